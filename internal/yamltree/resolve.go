package yamltree

import (
	"strings"

	"gopkg.in/yaml.v3"

	"extauthz/internal/text"
)

// An extent is the size that a node would have with its aliases written out.
type extent struct{ weight, height int }

// A resolver visits each node once, in the file's order, so an anchor is resolved before its aliases.
type resolver struct {
	reader   *reader
	anchors  map[*yaml.Node]extent
	problems []problem
}

func (r *resolver) report(n *yaml.Node, format string, args ...any) {
	r.problems = append(r.problems, problemAt(n, format, args...))
}

// resolve rewrites the tree at slot in place. It reports false if a bound is passed.
func (r *resolver) resolve(slot **yaml.Node, depth int) (extent, bool) {
	n := *slot
	if n.Kind == yaml.AliasNode {
		*slot = n.Alias
		return r.alias(n, depth)
	}
	size := extent{16 + len(n.Value), 1}
	if !r.fits(n, depth) || !r.isAsMeant(n) {
		return size, false
	}
	for i := range n.Content {
		child, ok := r.resolve(&n.Content[i], depth+1)
		if !ok {
			return size, false
		}
		size = extent{size.weight + child.weight, max(size.height, child.height+1)}
	}
	if n.Kind == yaml.MappingNode {
		r.flatten(n)
	}
	if n.Anchor != "" {
		r.anchors[n] = size
	}
	return size, true
}

// isAsMeant reports text that YAML does not read as its writer would.
func (r *resolver) isAsMeant(n *yaml.Node) bool {
	switch {
	case n.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(n.Tag, "!!"):
		r.report(n, "YAML reads %s as a tag; put the value in quotes, or write `not:` to negate a condition", text.Quote(n.Tag))
	case n.Style == 0 && hasOddSpace(n.Value):
		r.report(n, "%s has %s", text.Quote(n.Value), oddSpace)
	default:
		return true
	}
	return false
}

func hasOddSpace(s string) bool {
	return strings.HasPrefix(s, "\u00a0") || strings.HasPrefix(s, "\u3000") || strings.Contains(s, ":\u00a0")
}

func (r *resolver) fits(n *yaml.Node, depth int) bool {
	if depth > maxDepth {
		r.report(n, "nested more than %d deep; write it flatter", maxDepth)
	}
	return depth <= maxDepth
}

func (r *resolver) alias(n *yaml.Node, depth int) (extent, bool) {
	size, resolved := r.anchors[n.Alias]
	if !resolved {
		r.report(n, "alias %s is inside its own anchor; point it at a value that ends before it", text.Quote("*"+n.Value))
		return size, false
	}
	if r.reader.expansion += size.weight; r.reader.expansion > maxExpansion {
		r.report(n, "aliases expand to more than %d MB; repeat less, for example by putting a shared `unless` in `defaults`", maxExpansion>>20)
		return size, false
	}
	return size, r.fits(n, depth+size.height-1)
}

// flatten replaces a map's merge keys with the fields they bring. Its own fields win, then earlier sources.
func (r *resolver) flatten(n *yaml.Node) {
	var sources []*yaml.Node
	own := n.Content[:0]
	for i := 0; i < len(n.Content); i += 2 {
		switch key, value := n.Content[i], n.Content[i+1]; {
		case key.Kind != yaml.ScalarNode:
			r.report(key, "a list or map stands where a field's name should; put text that starts with `{` or `[` in quotes")
		case key.Tag != "!!merge":
			own = append(own, key, value)
		case value.Kind == yaml.SequenceNode:
			sources = append(sources, value.Content...)
		default:
			sources = append(sources, value)
		}
	}
	n.Content = own
	if len(sources) > 0 {
		r.merge(n, sources)
	}
}

func (r *resolver) merge(n *yaml.Node, sources []*yaml.Node) {
	const own = -1
	takenFrom := map[string]int{}
	for i := 0; i < len(n.Content); i += 2 {
		takenFrom[n.Content[i].Value] = own
	}
	for number, source := range sources {
		if source.Kind != yaml.MappingNode {
			r.report(source, "`<<` merges maps; write `<<: *name`, where `&name` marks a map")
			continue
		}
		for i := 0; i < len(source.Content); i += 2 {
			// A field that one source has twice is kept twice, for the caller to report.
			key := source.Content[i]
			if from, taken := takenFrom[key.Value]; !taken || from == number {
				takenFrom[key.Value] = number
				n.Content = append(n.Content, key, source.Content[i+1])
			}
		}
	}
}
