package fields

import (
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"mime/quotedprintable"
	"strings"
)

// MaxParts bounds the parts of a multipart form.
const MaxParts = 10_000

// A Part is one field of a multipart form.
type Part struct{ Name, Value string }

// SplitMultipart takes a multipart form apart. It reports false if the form is
// malformed or has more than [MaxParts] parts.
func SplitMultipart(contentType, body string) (parts []Part, ok bool) {
	_, params, err := mime.ParseMediaType(contentType)
	if err != nil {
		return nil, false
	}
	reader := multipart.NewReader(strings.NewReader(body), params["boundary"])
	buffer := make([]byte, 4096)
	for range MaxParts + 1 {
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
	_, params, err := mime.ParseMediaType(dispositions[0])
	if err != nil || len(dispositions) > 1 {
		return nil, false
	}
	var value strings.Builder
	if _, err := io.CopyBuffer(&value, part, buffer); err != nil {
		return nil, false
	}
	parts = append(parts, Part{params["name"], value.String()})
	if strings.EqualFold(part.Header.Get("Content-Transfer-Encoding"), "quoted-printable") {
		decoded, err := io.ReadAll(quotedprintable.NewReader(strings.NewReader(value.String())))
		return append(parts, Part{params["name"], string(decoded)}), err == nil
	}
	return parts, true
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
