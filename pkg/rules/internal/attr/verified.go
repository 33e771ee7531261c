package attr

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

func (r *Reader) collectMetadata(c *Collector) {
	if r.request.Metadata != nil {
		namespace, field, _ := strings.Cut(c.attribute.Name, "/")
		c.addVerified(lookUp(r.request.Metadata(namespace), field))
	}
}

// lookUp finds a name whose dots and slashes may be its own, as in "https://example.com/plan", or lead into an object.
func lookUp(object map[string]any, name string) any {
	if value, ok := object[name]; ok {
		return value
	}
	for i := range len(name) {
		if name[i] != '.' && name[i] != '/' {
			continue
		}
		if inner, ok := object[name[:i]].(map[string]any); ok {
			if value := lookUp(inner, name[i+1:]); value != nil {
				return value
			}
		}
	}
	return nil
}

// addVerified adds a claim or a field of metadata as one reading.
func (c *Collector) addVerified(value any) {
	r, start := c.reader, len(c.reader.members)
	switch list := value.(type) {
	case []any:
		for _, member := range list {
			c.addMember(r.spell(member))
		}
	case []string:
		for _, member := range list {
			c.addMember(member)
		}
	default:
		if !c.attribute.IsScope() {
			c.Value(r.spell(value))
			return
		}
		for member := range strings.FieldsSeq(r.spell(value)) {
			c.addMember(member)
		}
	}
	slices.Sort(r.members[start:])
	members := slices.Compact(r.members[start:])
	joined := r.Arena.Build(func(b []byte) []byte { return appendSet(b, members, c.attribute.IsScope()) })
	c.keep(Reading{Cased: joined, Canonical: joined, Members: members})
}

func (c *Collector) addMember(s string) {
	if s, _ = c.attribute.Normalize(&c.reader.Arena, s); s != "" {
		c.reader.members = append(c.reader.members, s)
	}
}

// appendSet spells sorted members as one key: a scope with spaces, any other set with commas.
func appendSet(b []byte, members []string, scope bool) []byte {
	separator := byte(',')
	if scope {
		separator = ' '
	}
	for i, member := range members {
		if i > 0 {
			b = append(b, separator)
		}
		for _, c := range []byte(member) {
			if c == separator || c == '\\' {
				b = append(b, '\\')
			}
			b = append(b, c)
		}
	}
	return b
}

// spell returns a JSON-like value's text. A number is spelled the same whichever type it has.
func (r *Reader) spell(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case string:
		return v
	case bool:
		return strconv.FormatBool(v)
	case float64:
		return r.Arena.Build(func(b []byte) []byte { return strconv.AppendFloat(b, v, 'f', -1, 64) })
	case json.Number:
		if strings.ContainsAny(string(v), ".eE") {
			if f, err := v.Float64(); err == nil {
				return r.spell(f)
			}
		}
		return string(v)
	}
	return fmt.Sprint(value) // prints a map in the order of its keys
}
