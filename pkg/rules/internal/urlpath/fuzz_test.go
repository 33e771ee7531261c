package urlpath

import (
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"extauthz/pkg/rules/internal/canon"
)

// FuzzCanonical compares the canonical reading with one made of the standard library's parts.
func FuzzCanonical(f *testing.F) {
	for _, s := range []string{"", "*", "/a/b/", "/a//./b/../c?x", `/x/..;a\%6c%2Fb#c`, "/%", "/%zz%2", "/../..", "/.a/.../", "/a//../b/..;/../c"} {
		f.Add(s)
	}
	escape, parameters := regexp.MustCompile(`%[0-9a-fA-F]{2}`), regexp.MustCompile(`;[^/]*`)
	plain := regexp.MustCompile(`^/[a-z./;]*$`)
	f.Fuzz(func(t *testing.T, target string) {
		want := escape.ReplaceAllStringFunc(target[:strings.IndexAny(target+"?", "?#")], func(s string) string {
			decoded, _ := url.PathUnescape(s)
			return decoded
		})
		want = path.Clean("/" + parameters.ReplaceAllString(strings.ReplaceAll(want, `\`, "/"), ""))
		r := Read(new(canon.Arena), target)
		if r.Canonical != want {
			t.Errorf("%q is read as %q, want %q", target, r.Canonical, want)
		}
		// An application that follows RFC 3986 resolves dots before it looks at empty segments or parameters.
		if plain.MatchString(target) {
			resolved := Read(new(canon.Arena), new(url.URL).ResolveReference(&url.URL{Path: target}).Path).Canonical
			if resolved != r.Canonical && !slices.Contains(r.Elsewhere, resolved) {
				t.Errorf("%q is read as %q and %q, but not as %q", target, r.Canonical, r.Elsewhere, resolved)
			}
		}
		for _, reading := range append(r.Others, r.Decoded, r.Sent) {
			if !strings.HasPrefix(reading, "/") {
				t.Errorf("%q has the reading %q", target, reading)
			}
		}
	})
}

// FuzzPatterns checks what two patterns say of each other against what they say of a path.
func FuzzPatterns(f *testing.F) {
	f.Add("/a/**", "/a/{id}", "/a/1")
	f.Add("/*/b", "/A/*/**", "/a/b")
	f.Fuzz(func(t *testing.T, first, second, target string) {
		p, err := ParsePattern(first)
		q, otherErr := ParsePattern(second)
		if err != nil || otherErr != nil {
			return
		}
		path := Read(new(canon.Arena), target).Decoded
		if p.Match(path) && !p.MatchFolded(canon.Fold(path)) {
			t.Errorf("%q matches %q only in its own case", first, path)
		}
		if q.Match(path) && (p.Covers(q) && !p.Match(path) || p.Match(path) && !p.Overlaps(q)) {
			t.Errorf("%q and %q are misjudged, as %q shows", first, second, path)
		}
	})
}
