package rules

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/net/http/httpguts"
	"gopkg.in/yaml.v3"

	"extauthz/internal/text"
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

// parseExpression reads "a or b". The result is empty after a mistake.
func (p *parser) parseExpression(n *yaml.Node, s string, in patternScope) expression {
	if e, ok := p.expressions[s]; ok {
		return e
	}
	e, err := parseAlternatives(strings.TrimSpace(s))
	if !p.check(n, err) {
		return nil
	}
	for i, a := range e {
		if a.source == fromIP && p.firstIP == nil {
			p.firstIP = new(p.placeOf(n))
		}
		if !a.isRouted() {
			e[i] = intern(p.attributes, a.String(), a)
		} else if e[i], err = p.bind(a, in); err != nil {
			if !p.brokenMatch {
				p.check(n, err)
			}
			return nil
		}
	}
	if !slices.ContainsFunc(e, (*attribute).isRouted) {
		p.expressions[s] = e
	}
	return e
}

func parseAlternatives(s string) (e expression, err error) {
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

// parseTerm reads an attribute, or a function of an expression.
func parseTerm(s string) (expression, error) {
	call := functionCall.FindStringSubmatch(s)
	if call == nil {
		a, err := parseAttribute(s)
		return expression{a}, err
	}
	function := strings.ToLower(call[1])
	if !slices.Contains(functionNames, function) {
		return nil, fmt.Errorf("unknown function %s; %s", text.Quote(call[1]), text.Advise(function, functionNames))
	}
	e, err := parseAlternatives(strings.TrimSpace(call[2]))
	for _, a := range e {
		if a.source == fromIP || a.source == fromRoute || function == "digits" && a.source <= fromPath {
			return nil, fmt.Errorf("`%s` does not apply to `%s`; write `%[2]s` alone", function, a.bareName())
		}
		a.exact, a.lower, a.digits = a.exact || function == "exact", a.lower || function == "lower", a.digits || function == "digits"
	}
	return e, err
}

func parseAttribute(s string) (*attribute, error) {
	a := &attribute{bits4: defaultBits4, bits6: defaultBits6}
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
	i := slices.Index(sourceNames[:], head)
	if i < 0 || dotted && name == "" {
		return nil, fmt.Errorf("unknown attribute %s; %s", text.Quote(s), adviseAttribute(strings.TrimSuffix(head, "."), name))
	}
	a.source, a.name = source(i), name
	return a, a.checkName()
}

func (a *attribute) setMasks(v4, v6 string) error {
	a.source = fromIP
	a.bits4, _ = strconv.Atoi(v4) // three digits at most
	if v6 != "" {
		a.bits6, _ = strconv.Atoi(v6)
	}
	if a.bits4 > 32 || a.bits6 > 128 {
		return errors.New("a mask is too long; write IPv4's (up to 32) and then IPv6's (up to 128), as in `ip/24/48`")
	}
	return nil
}

func (a *attribute) checkName() error {
	switch a.source {
	case fromHeader:
		a.name = strings.ToLower(a.name)
		if a.name == "host" || a.name == ":authority" {
			return fmt.Errorf("%s is never sent by Envoy; write `host`", text.Quote(a.bareName()))
		}
		if !httpguts.ValidHeaderFieldName(a.name) {
			return fmt.Errorf("%s is not a header's name; write letters, digits and hyphens, as in `header.x-api-key`", text.Quote(a.name))
		}
	case fromSegment:
		a.name = text.Fold(strings.Trim(a.name, "{}"))
		if a.name == "" {
			return errors.New("`path.` names no segment; write `path.id` for the `{id}` of a pattern")
		}
	case fromMetadata:
		if namespace, field, _ := strings.Cut(a.name, "/"); namespace == "" || field == "" {
			return fmt.Errorf("%s lacks a namespace or a field; write `metadata.NAMESPACE/FIELD`", text.Quote(a.bareName()))
		}
	case fromQuery, fromBody:
		var ok bool
		if a.field, ok = fields.NewName(a.name); !ok {
			return fmt.Errorf("%s names no field; write `%sNAME`", text.Quote(a.bareName()), sourceNames[a.source])
		}
	}
	return nil
}

func adviseAttribute(head, name string) string {
	var bare []string
	for _, s := range sourceNames {
		bare = append(bare, strings.TrimSuffix(s, "."))
	}
	near, ok := otherSources[squeeze(head)]
	if !ok {
		near = text.Closest(head, bare)
	}
	named, plain := slices.Contains(sourceNames[:], near+"."), slices.Contains(sourceNames[:], near)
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
