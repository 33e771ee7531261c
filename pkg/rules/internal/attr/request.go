package attr

// A Request has the fields of rules.Request, which describes them for the library's users.
// That package converts its pointer to this type, so the compiler keeps the two alike.
type Request struct {
	Method, Host, Path string
	Headers            []Header
	PaddedRepeats      bool
	Peer               string
	Principal          string
	Body               string
	BodyState          BodyState
	Context            func(name string) string
	Metadata           func(namespace string) map[string]any
	Claims             map[string]any
	Verify             func(token string) (map[string]any, error)
}

// A Header is one field of a request or a response.
type Header struct{ Name, Value string }

// A BodyState says how far a request's Body can be trusted to be all of it.
type BodyState uint8

// The states of a body, which package rules describes.
const (
	BodyWhole BodyState = iota
	BodyForwarded
	BodyCut
	BodyWithheld
)

// header returns the first value of a header, or "".
func (r *Request) header(name string) string {
	for i := range r.Headers {
		if r.Headers[i].Name == name {
			return r.Headers[i].Value
		}
	}
	return ""
}
