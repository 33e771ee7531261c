package rules

import (
	"errors"
	"time"

	"extauthz/pkg/limit"
)

// MaxSize bounds the bytes of all rules files together.
const MaxSize = 16 << 20

type File struct {
	Name string
	Data []byte
}

type Set struct{}

type Issuer struct {
	Issuer            string
	Audiences         []string
	JWKSURL, JWKSFile string
}

type Header struct{ Name, Value string }

type BodyState uint8

const (
	BodyWhole BodyState = iota
	BodyForwarded
	BodyCut
	BodyWithheld
)

type Request struct {
	Method, Host, Path string
	Headers            []Header
	Peer               string
	Principal          string
	Body               string
	BodyState          BodyState
	Context            func(name string) string
	Metadata           func(namespace string) map[string]any
	Claims             map[string]any
	Verify             func(token string) (map[string]any, error)
}

type Match struct {
	Hasher  *limit.Hasher
	Charges []limit.Charge
	Hits    []Hit
	Faults  []Fault
}

type Hit struct {
	Rule    *Rule
	Missing bool
}

type Fault struct {
	Rule    *Rule
	Invalid bool
	Reason  string
}

type Rule struct {
	limit.Policy
	Index         int
	File          string
	Line          int
	Response      Response
	AfterResponse AfterResponse
}

type Response struct {
	Status       int
	ContentType  string
	Headers      []Header
	QuotaHeaders bool
}

type StatusRange struct{ From, To int }

type AfterResponse struct {
	Count      []StatusRange
	CostHeader string
}

// A Summary describes a rule in short strings, for display.
type Summary struct {
	Name          string   `json:"name"`
	File          string   `json:"file"`
	Line          int      `json:"line"`
	Match         string   `json:"match,omitempty"`
	Unless        string   `json:"unless,omitempty"`
	Key           []string `json:"key,omitempty"`
	Limits        []string `json:"limits"`
	Algorithm     string   `json:"algorithm"`
	Cost          string   `json:"cost,omitempty"`
	Overrides     []string `json:"overrides,omitempty"`
	Ban           string   `json:"ban,omitempty"`
	Shadow        bool     `json:"shadow,omitempty"`
	OnError       string   `json:"on_error"`
	AfterResponse string   `json:"after_response,omitempty"`
}

var errDraft = errors.New("rules: not written yet")

func Parse(files ...File) (*Set, error)                                        { return nil, errDraft }
func Schema() []byte                                                           { return nil }
func ParseDuration(s string) (time.Duration, error)                            { return 0, errDraft }
func (s *Set) Rules() []*Rule                                                  { return nil }
func (s *Set) Rule(name string) *Rule                                          { return nil }
func (s *Set) Issuers() []Issuer                                               { return nil }
func (s *Set) ClientIPHeader() string                                          { return "" }
func (s *Set) Match(r *Request, m *Match)                                      {}
func (s *Set) Explain(r *Request, h *limit.Hasher) *Explanation                { return nil }
func (m *Match) Key(i int) []string                                            { return nil }
func (r *Rule) Limits() []limit.Limit                                          { return nil }
func (r *Rule) LimitFromAttribute() bool                                       { return false }
func (r *Rule) LimitFor(window time.Duration) limit.Limit                      { return limit.Limit{} }
func (r *Rule) IDs(h *limit.Hasher, parts []string) ([]limit.ID, error)        { return nil, errDraft }
func (r *Rule) Attributes() []string                                           { return nil }
func (r *Rule) Summary() Summary                                               { return Summary{} }
func (r *Response) HasBody() bool                                              { return false }
func (r *Response) AppendBody(b []byte, rule, limit, retryAfter string) []byte { return b }
func (a AfterResponse) Counts(status int) bool                                 { return true }
