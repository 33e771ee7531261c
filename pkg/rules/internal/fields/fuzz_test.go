package fields

import (
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"extauthz/pkg/rules/internal/canon"
)

// Each target checks that a search finds at least what Go's own decoder hands an application.

type found []string

func (f *found) Value(s string) { *f = append(*f, s) }
func (f *found) Also(s string)  { *f = append(*f, s) }
func (f *found) Doubt()         {}

func FuzzJSON(f *testing.F) {
	for _, s := range []string{`{"a":{"b":"1"}}`, `{"A":{"\u0062":"\"\\","b":"2"}} x`, `[[{"a":[{"b":1e3}]}],null]`, `{"a":`, `"\`, `{}{]`, " 1 "} {
		f.Add(s)
	}
	name, _ := NewName("a.b")
	f.Fuzz(func(t *testing.T, body string) {
		valid, shape := CheckJSON(body)
		if shape == TooDeep {
			return
		}
		if want := json.Valid([]byte(strings.TrimPrefix(body, "\uFEFF"))); want != (shape == WholeJSON) {
			t.Fatalf("%q has shape %d, but its validity is %v", body, shape, want)
		}
		var got found
		JSON(valid, &name, &got)
		var app struct{ A struct{ B string } }
		err := json.NewDecoder(strings.NewReader(body)).Decode(&app)
		// Go mends broken Unicode, which is no respelling of any sound value.
		if want := app.A.B; err == nil && want != "" && !strings.ContainsRune(want, utf8.RuneError) && !slices.Contains(got, want) {
			t.Errorf("%q gives %q, without %q", body, got, want)
		}
	})
}

func FuzzForm(f *testing.F) {
	for _, s := range []string{"a=1&%61=+2", "a", "a[]=%zz&&=", "b=1; a=\"2\",a=3"} {
		f.Add(s)
	}
	name, _ := NewName("a")
	f.Fuzz(func(t *testing.T, s string) {
		var fields, cookies found
		Form(new(canon.Arena), s, &name, &fields)
		values, _ := url.ParseQuery(s) // it keeps the pairs that it can read
		for _, want := range values["a"] {
			if !slices.Contains(fields, want) {
				t.Errorf("form %q gives %q, without %q", s, fields, want)
			}
		}
		if strings.ContainsAny(s, "\r\n") { // no header has these
			return
		}
		Cookie(new(canon.Arena), s, "a", false, &cookies)
		for _, c := range (&http.Request{Header: http.Header{"Cookie": {s}}}).CookiesNamed("a") {
			if want := canon.Trim(c.Value); want == c.Value && !slices.Contains(cookies, CookieValue(new(canon.Arena), want)) {
				t.Errorf("cookies %q give %q, without %q", s, cookies, want)
			}
		}
	})
}

func FuzzMultipart(f *testing.F) {
	f.Add("--B\r\nContent-Disposition: form-data; name=a\r\n\r\n1\r\n--B--")
	f.Add("--B\nContent-Disposition: form-data; name=\"a\"\nContent-Transfer-Encoding: quoted-printable\n\n=31\n--B--\n")
	const contentType = "multipart/form-data; boundary=B"
	name, _ := NewName("a")
	f.Fuzz(func(t *testing.T, body string) {
		parts, ok := SplitMultipart(contentType, body)
		r, _ := http.NewRequest(http.MethodPost, "/", strings.NewReader(body))
		r.Header.Set("Content-Type", contentType)
		if !ok || r.ParseMultipartForm(1<<30) != nil {
			return
		}
		var got found
		Multipart(parts, &name, &got)
		for _, want := range r.PostForm["a"] {
			if !slices.Contains(got, want) {
				t.Errorf("%q gives %q, without %q", body, got, want)
			}
		}
	})
}
