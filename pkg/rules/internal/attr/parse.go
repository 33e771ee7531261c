package attr

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/net/http/httpguts"

	"extauthz/internal/text"
	"extauthz/internal/yamltree"
	"extauthz/pkg/rules/internal/canon"
	"extauthz/pkg/rules/internal/fields"
)

// Bounds on an expression's bytes, and on its attributes.
const maxExpression, maxAlternatives = 1024, 8

var (
	orWord       = regexp.MustCompile(`(?i)[\s\pZ]+or[\s\pZ]+`)
	functionCall = regexp.MustCompile(`(?s)^(\w+)\s*\((.*)\)$`)
	ipMasks      = regexp.MustCompile(`^(?i:ip)\s*/\s*(\d{1,3})(?:\s*/\s*(\d{1,3}))?$`)

	// otherSources has what other tools call a source.
	otherSources = map[string]string{
		"claim": "jwt", "claims": "jwt", "token": "jwt", "param": "query", "params": "query", "arg": "query", "args": "query",
		"json": "body", "form": "body", "url": "path", "uri": "path", "domain": "host", "authority": "host",
		"remoteaddr": "ip", "remoteaddress": "ip", "clientip": "ip", "sourceip": "ip", "address": "ip",
	}
)

// ParseExpression reads "a or b", with any functions. Its errors say what to write.
func ParseExpression(s string) (e Expression, err error) {
	s = strings.TrimSpace(s)
	if len(s) > maxExpression {
		return nil, fmt.Errorf("%s is longer than %d bytes; write a shorter one", text.Quote(s), maxExpression)
	}
	start := 0
	for _, at := range append(orWord.FindAllStringIndex(s, -1), []int{len(s), len(s)}) {
		term := s[start:at[0]]
		if at[0] < len(s) && strings.Count(term, "(") > strings.Count(term, ")") {
			continue // this "or" is inside a function
		}
		some, err := parseTerm(strings.TrimSpace(term))
		if err != nil {
			return nil, err
		}
		e, start = append(e, some...), at[1]
	}
	if len(e) > maxAlternatives {
		return nil, fmt.Errorf("%s has more than %d alternatives; write fewer", text.Quote(s), maxAlternatives)
	}
	return e, nil
}

// CutFallback splits "a or b or 5" into "a or b" and "5". Without an "or", all of s is last.
func CutFallback(s string) (from, last string) {
	found := orWord.FindAllStringIndex(s, -1)
	if found == nil {
		return "", s
	}
	at := found[len(found)-1]
	return s[:at[0]], s[at[1]:]
}

// parseTerm reads an attribute, or a function of an expression.
func parseTerm(s string) (Expression, error) {
	call := functionCall.FindStringSubmatch(s)
	if call == nil {
		a, err := Parse(s)
		return Expression{a}, err
	}
	function := strings.ToLower(call[1])
	if !slices.Contains(FunctionNames, function) {
		return nil, fmt.Errorf("unknown function %s; %s", text.Quote(call[1]), text.Advise(function, FunctionNames))
	}
	e, err := ParseExpression(call[2])
	if err != nil {
		return nil, err
	}
	for _, a := range e {
		if !a.apply(function) {
			return nil, fmt.Errorf("`%s` does not apply to `%s`; write `%[2]s` alone", function, a.BareName())
		}
	}
	return e, nil
}

// apply puts the attribute in a function, and reports whether that makes sense.
func (a *Attribute) apply(function string) bool {
	if a.Source == FromIP || a.Source == FromRoute {
		return false
	}
	switch function {
	case "exact":
		a.Exact = true
	case "lower":
		a.Lower = true
	case "digits":
		a.Digits = true
		return a.Source != FromMethod && a.Source != FromHost && a.Source != FromPath
	}
	return true
}

// Parse reads one attribute, without functions.
func Parse(s string) (*Attribute, error) {
	a := &Attribute{bits4: defaultBits4, bits6: defaultBits6}
	if m := ipMasks.FindStringSubmatch(s); m != nil {
		return a, a.setMasks(m[1], m[2])
	}
	if strings.ContainsAny(s, ",()") || strings.ContainsFunc(s, unicode.IsSpace) {
		return nil, fmt.Errorf("%s is not an attribute; write one such as `header.x-api-key`, `a or b`, `lower(a)`, or in `key` a list such as `[ip, path]`", text.Quote(s))
	}
	head, name, dotted := strings.Cut(s, ".")
	if head = strings.ToLower(head); dotted {
		head += "."
	}
	i := slices.Index(SourceNames[:], head)
	if i < 0 || dotted && name == "" {
		return nil, fmt.Errorf("unknown attribute %s; %s", text.Quote(s), adviseAttribute(strings.TrimSuffix(head, "."), name))
	}
	a.Source, a.Name = Source(i), name
	return a, a.checkName()
}

func (a *Attribute) setMasks(v4, v6 string) error {
	a.Source = FromIP
	a.bits4, _ = strconv.Atoi(v4) // three digits at most
	if v6 != "" {
		a.bits6, _ = strconv.Atoi(v6)
	}
	if a.bits4 > 32 || a.bits6 > 128 {
		return errors.New("a mask is too long; write IPv4's (up to 32) and then IPv6's (up to 128), as in `ip/24/48`")
	}
	return nil
}

func (a *Attribute) checkName() error {
	switch a.Source {
	case FromHeader:
		a.Name = strings.ToLower(a.Name)
		if a.Name == "host" || a.Name == ":authority" {
			return fmt.Errorf("%s is never sent by Envoy; write `host`", text.Quote(a.BareName()))
		}
		if !httpguts.ValidHeaderFieldName(a.Name) {
			return fmt.Errorf("%s is not a header's name; write letters, digits and hyphens, as in `header.x-api-key`", text.Quote(a.Name))
		}
	case FromSegment:
		a.Name = canon.Fold(strings.Trim(a.Name, "{}"))
		if a.Name == "" {
			return errors.New("`path.` names no segment; write `path.id` for the `{id}` of a pattern")
		}
	case FromMetadata:
		if namespace, field, _ := strings.Cut(a.Name, "/"); namespace == "" || field == "" {
			return fmt.Errorf("%s lacks a namespace or a field; write `metadata.NAMESPACE/FIELD`", text.Quote(a.BareName()))
		}
	case FromQuery, FromBody:
		var ok bool
		if a.field, ok = fields.NewName(a.Name); !ok {
			return fmt.Errorf("%s names no field; write `%sNAME`", text.Quote(a.BareName()), SourceNames[a.Source])
		}
	}
	return nil
}

func adviseAttribute(head, name string) string {
	var bare []string
	for _, s := range SourceNames {
		bare = append(bare, strings.TrimSuffix(s, "."))
	}
	near, ok := otherSources[yamltree.Squeeze(head)]
	if !ok {
		near = text.Closest(head, bare)
	}
	named, plain := slices.Contains(SourceNames[:], near+"."), slices.Contains(SourceNames[:], near)
	switch {
	case named && name != "":
		return "did you mean " + text.Quote(near+"."+name) + "?"
	case plain:
		return "did you mean " + text.Quote(near) + "?"
	case named:
		return "write " + text.Quote(near+".NAME") + ", with the name after the dot"
	case strings.HasPrefix(head, "x-") || head == "authorization" || head == "user-agent":
		return "did you mean " + text.Quote("header."+head) + "?"
	}
	return "write `ip`, `method`, `host`, `path`, `route` or `principal`, or a name after `header.`, `query.`, `cookie.`, `body.`, `path.`, `jwt.`, `context.` or `metadata.`"
}
