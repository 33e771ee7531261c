package fields

import (
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"extauthz/pkg/rules/internal/canon"
)

// maxDepth bounds the nesting of a JSON body.
const maxDepth = 512

// A Shape says how much of a body is JSON.
type Shape uint8

// The shapes.
const (
	// NotJSON does not start with a JSON value.
	NotJSON Shape = iota
	// WholeJSON is one JSON value.
	WholeJSON
	// LeadingJSON starts with objects or arrays. A streaming decoder reads those, whatever follows.
	LeadingJSON
	// TooDeep is nested beyond [maxDepth].
	TooDeep
)

// CheckJSON returns the objects and arrays that a body starts with, for [JSON] to search.
func CheckJSON(body string) (valid string, shape Shape) {
	body = strings.TrimPrefix(body, "\uFEFF")
	end, values := 0, 0
	for ; ; values++ {
		start := skipSpace(body, end)
		if start == len(body) && values == 1 {
			return body, WholeJSON
		}
		if start == len(body) || body[start] != '{' && body[start] != '[' {
			break
		}
		// The depth comes first, because the validator recurses.
		next, depth := skipNested(body, start)
		if depth > maxDepth {
			return "", TooDeep
		}
		if !gjson.Valid(body[start:next]) {
			if values == 0 {
				return "", NotJSON
			}
			break
		}
		end = next
	}
	switch {
	case values > 0:
		return body[:end], LeadingJSON
	case gjson.Valid(body): // a lone string, number or word, which has no fields
		return "", WholeJSON
	}
	return "", NotJSON
}

// OpensObject reports whether a body starts with a brace, perhaps inside arrays, and whether a quoted name follows.
func OpensObject(body string) (brace, quoted bool) {
	rest, brace := strings.CutPrefix(strings.TrimLeft(strings.TrimPrefix(body, "\uFEFF"), "[ \t\r\n"), "{")
	return brace, brace && strings.HasPrefix(rest[skipSpace(rest, 0):], `"`)
}

// JSON finds a field in text that [CheckJSON] returned. Repeated names and arrays give several values.
func JSON(valid string, name *Name, sink Sink) {
	w := walker{valid, sink}
	for i := skipSpace(valid, 0); i < len(valid); {
		i = skipSpace(valid, w.value(i, name.parts))
	}
}

// A walker's methods take the offset of a value and the parts of the name still
// to find, and return the offset after the value.
type walker struct {
	json string
	sink Sink
}

func (w walker) value(i int, parts []string) int {
	if w.json[i] == '[' {
		return w.array(i, parts)
	}
	if w.json[i] == '{' && len(parts) > 0 {
		return w.object(i, parts)
	}
	end := skipValue(w.json, i)
	switch raw := w.json[i:end]; {
	case len(parts) > 0 || raw == "null":
		w.sink.Value("")
	case raw[0] == '{':
		w.sink.Value(Object)
	case raw[0] == '"':
		w.sink.Value(unquote(raw))
	default:
		w.sink.Value(raw)
	}
	return end
}

func (w walker) array(i int, parts []string) int {
	const every = -1
	wanted, found := every, false
	if len(parts) > 0 && canon.IsNumber(parts[0]) {
		wanted, _ = strconv.Atoi(parts[0]) // on overflow, an index that no array has
		parts = parts[1:]
	}
	i = skipSpace(w.json, i+1)
	for n := 0; w.json[i] != ']'; n++ {
		if wanted == every || wanted == n {
			i, found = w.value(i, parts), true
		} else {
			i = skipValue(w.json, i)
		}
		i = skipComma(w.json, i)
	}
	if !found {
		w.sink.Value("")
	}
	return i + 1
}

func (w walker) object(i int, parts []string) int {
	found, exact := false, false
	for i = skipSpace(w.json, i+1); w.json[i] != '}'; i = skipComma(w.json, i) {
		end := skipString(w.json, i)
		key := unquote(w.json[i:end])
		i = skipSpace(w.json, skipSpace(w.json, end)+len(":"))
		if rest, left := consume(key, parts); rest == "" && len(left) < len(parts) {
			i = w.value(i, left)
			found, exact = true, exact || key == parts[0]
		} else {
			i = skipValue(w.json, i)
		}
	}
	if !found {
		w.sink.Value("")
	} else if !exact {
		w.sink.Doubt()
	}
	return i + 1
}

func unquote(raw string) string {
	if strings.IndexByte(raw, '\\') < 0 {
		return raw[1 : len(raw)-1]
	}
	return gjson.Parse(raw).Str
}

func skipSpace(s string, i int) int {
	for i < len(s) && (s[i] == ' ' || s[i] == '\n' || s[i] == '\r' || s[i] == '\t') {
		i++
	}
	return i
}

func skipComma(s string, i int) int {
	if i = skipSpace(s, i); s[i] == ',' {
		return skipSpace(s, i+1)
	}
	return i
}

func skipValue(s string, i int) int {
	switch s[i] {
	case '"':
		return skipString(s, i)
	case '{', '[':
		end, _ := skipNested(s, i)
		return end
	}
	for s[i] > ' ' && s[i] != ',' && s[i] != ']' && s[i] != '}' {
		i++
	}
	return i
}

// skipString and skipNested take any text, and stop at its end.
func skipString(s string, i int) int {
	for i++; ; i++ {
		quote := strings.IndexByte(s[i:], '"')
		if quote < 0 {
			return len(s)
		}
		i += quote
		backslashes := 0
		for s[i-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return i + 1
		}
	}
}

func skipNested(s string, i int) (end, deepest int) {
	for depth := 0; i < len(s) && deepest <= maxDepth; i++ {
		switch s[i] {
		case '"':
			i = skipString(s, i) - 1
		case '{', '[':
			depth++
			deepest = max(deepest, depth)
		case '}', ']':
			if depth--; depth == 0 {
				return i + 1, deepest
			}
		}
	}
	return i, deepest
}
