package fields

import (
	"encoding/base64"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"mime/quotedprintable"
	"strings"
)

// maxParts bounds the parts of a multipart form.
const maxParts = 10_000

// A Part is one field of a multipart form.
type Part struct{ Name, Value string }

// SplitMultipart takes a multipart form apart. It reports false if the form is
// malformed or has more than [maxParts] parts.
func SplitMultipart(contentType, body string) (parts []Part, ok bool) {
	params, ok := parameters(contentType, "boundary")
	if !ok {
		return nil, false
	}
	reader := multipart.NewReader(strings.NewReader(body), params["boundary"])
	buffer := make([]byte, 4096)
	for range maxParts + 1 {
		part, err := reader.NextRawPart()
		if err != nil {
			// The reader wraps io.EOF for a form that stops short, and returns it bare at a proper end.
			return parts, errors.Is(err, io.EOF) && errors.Unwrap(err) == nil
		}
		if parts, ok = appendPart(parts, part, buffer); !ok {
			break
		}
	}
	return nil, false
}

// appendPart adds a part under each reading that applications differ on.
func appendPart(parts []Part, part *multipart.Part, buffer []byte) ([]Part, bool) {
	dispositions := part.Header.Values("Content-Disposition")
	if len(dispositions) == 0 {
		return parts, true
	}
	params, ok := parameters(dispositions[0], "name")
	encodings := part.Header.Values("Content-Transfer-Encoding")
	if !ok || len(dispositions) > 1 || len(encodings) > 1 {
		return nil, false
	}
	// A file may be in any charset.
	if params["filename"] == "" && !KeepsASCII(strings.ToLower(strings.Join(part.Header.Values("Content-Type"), ";"))) {
		return nil, false
	}
	var value strings.Builder
	if _, err := io.CopyBuffer(&value, part, buffer); err != nil {
		return nil, false
	}
	parts = append(parts, Part{params["name"], value.String()})
	var decoded []byte
	var err error
	switch strings.ToLower(strings.Join(encodings, "")) {
	case "quoted-printable":
		decoded, err = io.ReadAll(quotedprintable.NewReader(strings.NewReader(value.String())))
	case "base64":
		decoded, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(value.String(), "=\r\n"))
	default:
		return parts, true
	}
	return append(parts, Part{params["name"], string(decoded)}), err == nil
}

// parameters reads a header's parameters. It refuses the starred forms of the one
// called plain, such as "name*", which replace it for some applications and not for others.
func parameters(header, plain string) (map[string]string, bool) {
	if strings.Contains(header, "*") {
		// With another character for the star, the parser leaves such names as they are.
		_, unmerged, err := mime.ParseMediaType(strings.ReplaceAll(header, "*", "~"))
		for name := range unmerged {
			if strings.HasPrefix(name, plain+"~") {
				return nil, false
			}
		}
		if err != nil {
			return nil, false
		}
	}
	_, params, err := mime.ParseMediaType(header)
	return params, err == nil
}

// Multipart finds a field among a form's parts.
func Multipart(parts []Part, name *Name, sink Sink) {
	s := search{name: name}
	for _, part := range parts {
		if wanted, inside := s.wants(part.Name); inside {
			sink.Value(Object)
		} else if wanted {
			sink.Value(part.Value)
		}
	}
	s.finish(sink)
}
