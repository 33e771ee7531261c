package yamltree

import (
	"strings"

	"gopkg.in/yaml.v3"

	"extauthz/internal/text"
)

// Filled reports a list's item that has nothing after its dash.
func (c *Checker) Filled(n *yaml.Node, what string) bool {
	if IsEmpty(n) {
		c.Errorf(n, "%s is empty; write it after the dash, or remove the dash", what)
	}
	return !IsEmpty(n)
}

// Items returns a list's items. Anything else counts as a list of one.
// A list inside a list gives its own items, since YAML has no other way to join anchored lists.
func (c *Checker) Items(n *yaml.Node, what string) []*yaml.Node { return c.appendItems(nil, n, what) }

func (c *Checker) appendItems(items []*yaml.Node, n *yaml.Node, what string) []*yaml.Node {
	switch {
	case n == nil || c.Full():
		return items
	case n.Kind != yaml.SequenceNode:
		return append(items, n)
	case len(n.Content) == 0:
		c.Errorf(n, "%s is an empty list; put something in it, or remove it", what)
	}
	for _, item := range n.Content {
		if c.Filled(item, "an item of "+what) {
			items = c.appendItems(items, item, what)
		}
	}
	return items
}

// Scalar returns a value's text as typed.
func (c *Checker) Scalar(n *yaml.Node, what string) (string, bool) {
	switch {
	case n == nil || c.Full():
		return "", false
	case n.Kind != yaml.ScalarNode:
		c.Errorf(n, "%s takes one value, not a list or a map; put text that starts with `{` or `[`, or that has `: `, in single quotes", what)
		return "", false
	case n.Style == 0 && (strings.HasPrefix(n.Value, "“") || strings.HasPrefix(n.Value, "‘")):
		c.Errorf(n, "%s is in curly quotes, which YAML takes for part of the text; write straight quotes", text.Quote(n.Value))
		return "", false
	}
	return n.Value, true
}

// Word returns a value's text without the spaces around it. It must not be empty.
func (c *Checker) Word(n *yaml.Node, what string) (string, bool) {
	s, ok := c.Scalar(n, what)
	if s = strings.TrimSpace(s); ok && s == "" {
		c.Errorf(n, "%s is empty; give it a value, or remove it", what)
	}
	return s, s != ""
}

// Choice returns the index of the word that n spells, or else zero.
func (c *Checker) Choice(n *yaml.Node, what string, words []string) int {
	s, ok := c.Word(n, what)
	i := FindWord(words, s)
	if ok && i < 0 {
		c.Errorf(n, "unknown %s %s; %s", strings.Trim(what, "`"), text.Quote(s), text.Advise(s, words))
	}
	return max(i, 0)
}

// Boolean reads `true` or `false`, and YAML's older words for them.
func (c *Checker) Boolean(n *yaml.Node, what string, fallback bool) bool {
	s, ok := c.Word(n, what)
	switch strings.ToLower(s) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off":
		return false
	}
	if ok {
		c.Errorf(n, "%s is %s; write `true` or `false`", what, text.Quote(s))
	}
	return fallback
}
