package explain

import (
	"errors"
	"fmt"
	"testing"
)

func TestRequestIsAsCurlWouldSendIt(t *testing.T) {
	const plain = "{x-forwarded-proto http}"
	for _, c := range []struct {
		in   Input
		want string
	}{
		{Input{URL: "/a/..//%6cogin?x=1#top"}, "GET localhost /a/..//%6cogin?x=1 [" + plain + "]"},
		{Input{URL: "example.com:8080?to=http://b/"}, "GET example.com:8080 /?to=http://b/ [" + plain + "]"},
		{Input{URL: "HTTPS://u:p@[2001:db8::1]:443/%zz"}, "GET [2001:db8::1] /%zz [{x-forwarded-proto https} {authorization Basic dTpw}]"},
		{Input{URL: "/", Body: "é"}, "POST localhost / [" + plain + " {content-type application/x-www-form-urlencoded} {content-length 2}]"},
		{Input{Method: "PUT", URL: "/", Body: "a", Headers: []string{"Content-Type:"}}, "PUT localhost / [" + plain + " {content-length 1}]"},
		{Input{URL: "/", Headers: []string{"HOST: b", "A:1", "a:  2 ", "B;"}}, "GET b / [{a 1} {a 2} {b } " + plain + "]"},
	} {
		r, err := c.in.Request()
		if err != nil {
			t.Errorf("%+v: %v", c.in, err)
		} else if got := fmt.Sprintf("%s %s %s %v", r.Method, r.Host, r.Path, r.Headers); got != c.want {
			t.Errorf("%+v:\n got %s\nwant %s", c.in, got, c.want)
		}
	}
}

func TestMistakesNameTheirField(t *testing.T) {
	for field, inputs := range map[string][]Input{
		"url":     {{}, {URL: "/a b"}, {URL: "ftp://a/"}, {URL: "http:///a"}, {URL: "a:port/"}},
		"method":  {{URL: "/", Method: "GET /"}},
		"ip":      {{URL: "/", IP: "10.0.0.0/8"}},
		"headers": {{URL: "/", Headers: []string{"a"}}, {URL: "/", Headers: []string{"a: 1\nb: 2"}}, {URL: "/", Headers: []string{": 1"}}},
	} {
		for _, in := range inputs {
			var mistake *InputError
			if _, err := in.Request(); !errors.As(err, &mistake) || mistake.Field != field {
				t.Errorf("%+v: got %v, want a mistake in %s", in, err, field)
			}
		}
	}
}
