package rules_test

import (
	"strconv"
	"strings"
	"testing"

	"extauthz/pkg/rules"
)

const (
	postJSON      = "POST /\ncontent-type: application/json; charset=utf-8\n\n"
	postForm      = "POST /\ncontent-type: application/x-www-form-urlencoded\n\n"
	postText      = "POST /\ncontent-type: text/plain\n\n"
	postMultipart = "POST /\ncontent-type: Multipart/Form-Data; boundary=B\n\n"
)

func part(name, value string) string {
	return "--B\r\nContent-Disposition: form-data; name=\"" + name + "\"\r\n\r\n" + value + "\r\n"
}

func TestBodyFields(t *testing.T) {
	check(t, oneRule(`key: body.user.phone`), keys,
		row{postJSON + `{"user": {"phone": "1"}}`, "<1>"},
		row{postJSON + "\uFEFF " + `{"a": "\\", "b": "\"}", "USER": {"ph\u006fne": "\u0031"}}`, "<1>"},
		row{postJSON + `{"uſer": {"phone": 1.50}}`, "<1.50>"},
		row{postJSON + `{"user": {"phone": true, "Phone": "2"}, "user": {"phone": ["3", ["4"]]}}`, "<true> <2> <3> <4>"},
		row{postJSON + `[{"user": [{"phone": 1}, {"phone": 2}]}]`, "<1> <2>"},
		row{postJSON + `{"user.phone": 1}`, "<1>"},
		row{postJSON + `{"user": {"phone": {"random": 1}}}`, "<{}>"},
		row{postJSON + `{"user": {"phone": 1}, "user": 2}`, "<1> <>"},
		row{postJSON + `{"phone": 1, "x": {"user": {"phone": 1}}}`, "<>"},
		row{postJSON + `"text"`, "<>"},
		row{postJSON, "<>"},
		row{postText + `{"user": {"phone": 1}}`, "<1>"},
		row{postText + `{"user": {"phone": 1}} {"user": {"phone": 2}} junk`, "<1> <2>"},
		row{postText + `user[phone]=1`, "<>"},
		row{postForm + `{"user": {"phone": 1}}`, "<1>"},
		row{postForm + `{"user": {"phone": 1}, "x": "&user[phone]=2&"}`, "<1> <2>"},
		row{postForm + `user%5Bphone%5D=%2B1+2&User.Phone=3&user[0][phone][]=4&user[phones]=5`, "<+1 2> <3> <4>"},
		row{"POST /\ncontent-type: text/plain,application/x-www-form-urlencoded\n\nuser[phone]=1", "<1>"},
		row{postMultipart + part("x", "0") + part("user[phone]", "1") + part("USER.phone", "2") + "--B--\r\n", "<1> <2>"},
		row{postMultipart + "--B\r\nContent-Disposition: form-data; name=user.phone\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\n=31\r\n--B--", "<=31> <1>"},
	)
	check(t, oneRule(`key: body.to.1`), keys, row{postJSON + `{"to": ["a", "b"]}`, "<b>"}, row{postJSON + `{"to": ["a"]}`, "<>"}, row{postForm + "to[0]=a&to[1]=b", "<b>"})
}

func TestBodiesThatCannotBeRead(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + `{"a":1}` + strings.Repeat("]", depth) }
	check(t, oneRule(`key: body.a`), keys,
		row{postJSON + `{"a": 1`, "invalid"},
		row{postJSON + `{"a": 1} x`, "invalid"},
		row{postJSON + `{"a": 1}{"a": 1}`, "invalid"},
		row{postJSON + `a=1`, "invalid"},
		row{"POST /\ncontent-type: application/vnd.api+JSON\n\n{'a': 1}", "invalid"},
		row{postJSON + nested(511), "<1>"},
		row{postText + nested(512), "invalid"},
		row{"POST /\ncontent-encoding: identity, gzip\n\n{\"a\": 1}", "invalid"},
		row{"POST /\ncontent-encoding: Identity\n\n{\"a\": 1}", "<1>"},
		row{postMultipart + part("a", "1"), "invalid"},
		row{postMultipart + "a=1", "invalid"},
		row{postMultipart + "--B\r\nContent-Disposition: form-data; name=x; name=a\r\n\r\n1\r\n--B--", "invalid"},
		row{postMultipart + strings.Repeat(part("a", "1"), 10_000) + "--B--", "<1>"},
		row{postMultipart + strings.Repeat(part("a", "1"), 10_001) + "--B--", "invalid"},
		row{"POST /\ncontent-type: multipart/form-data; boundary=B\n" + postMultipart[len("POST /\n"):] + part("a", "1") + "--B--", "invalid"},
	)
}

func TestCutBodies(t *testing.T) {
	set := parse(t, oneRule(`key: body.a`))
	pad := func(start, end string) string { return start + strings.Repeat("x", 2048-len(start)-len(end)) + end }
	sized := func(r string, length int) string {
		return strings.Replace(r, "\n\n", "\ncontent-length: "+strconv.Itoa(length)+"\n\n", 1)
	}
	for _, c := range []struct {
		state         rules.BodyState
		request, want string
	}{
		{rules.BodyCut, postForm + "a=1", "invalid"},
		{rules.BodyWithheld, postForm, "unjudged"},
		{rules.BodyWithheld, "POST /\nupgrade: websocket", "invalid"},
		{rules.BodyForwarded, postForm + "a=1", "<1>"},
		{rules.BodyForwarded, postForm, "<>"},
		{rules.BodyForwarded, sized(postForm+"a=1", 4), "invalid"},
		{rules.BodyForwarded, postForm + pad("a=1&b=", ""), "invalid"},
		{rules.BodyForwarded, postText + pad(`{"a":1,"b":"`, ""), "invalid"},
		{rules.BodyForwarded, postJSON + pad(`{"a":1,"b":"`, `"}`), "<1>"},
		{rules.BodyForwarded, sized(postForm+pad("a=1&b=", ""), 2048), "<1>"},
		{rules.BodyWhole, postForm + pad("a=1&b=", ""), "<1>"},
	} {
		r := request(c.request)
		r.BodyState = c.state
		if got := keys(match(set, r)); got != c.want {
			t.Errorf("state %d, %.100q: got %q, want %q", c.state, c.request, got, c.want)
		}
	}
}

func TestABadBodyFaultsOnlyRulesThatNeedIt(t *testing.T) {
	for fields, want := range map[string]string{
		`match: {body.a: x, path: /other}`:                                        "",
		`match: {body.a: x}`:                                                      "invalid",
		`match: [{body.a: x}, {method: POST}]`:                                    "<>",
		`match: {body.a: x}, unless: {method: POST}`:                              "",
		`unless: {body.a: x}`:                                                     "invalid",
		`unless: {body.a: x, method: GET}`:                                        "<>",
		`unless: [{body.a: x}, {method: POST}]`:                                   "",
		`key: method or body.a`:                                                   "<POST>",
		`cost: body.a`:                                                            "invalid",
		`overrides: [{match: {body.a: x}, cost: 2}]`:                              "invalid",
		`cost: body.a, overrides: [{match: {method: POST}, cost: 2}]`:             "<>",
		`overrides: [{match: {path: /}, cost: 2}, {match: {body.a: x}, cost: 3}]`: "<>",
	} {
		check(t, oneRule(fields), keys, row{postJSON + "{", want})
	}
}

func TestAFieldThatMayGoUnseenDoesNotExempt(t *testing.T) {
	check(t, oneRule(`unless: [{query.dry: true}, {body.dry: true}, {cookie.dry: true}, {"query.list[]": true}]`), keys,
		row{"GET /?dry=true", ""}, row{"GET /?%64ry=true", ""}, row{"GET /?list[]=true", ""},
		row{"GET /?+dry=true", "<>"}, row{"GET /?%20dry=true", "<>"}, row{"GET /?dry%09=true", "<>"}, row{"GET /?dry[]=true", "<>"},
		row{"GET /\ncookie: a=1; dry=true", ""}, row{"GET /\ncookie: a=1,dry=true", "<>"},
		row{postForm + "dry=true&to=5", ""}, row{postForm + "+dry=true", "<>"}, row{postForm + "dry[]=true", "<>"},
		row{postForm + `{"dry":true}`, ""}, row{postJSON + `{"dry":true,"x":"&to=5&"}`, ""},
		row{postForm + `{"dry":true}&to=5`, "<>"}, row{postForm + `{"dry":true,"x":"&to=5&"}`, "<>"},
		row{postMultipart + part("dry", "true") + "--B--", ""}, row{postMultipart + part("dry[]", "true") + "--B--", "<>"},
		row{postMultipart + "{\"dry\":true}\r\n" + part("to", "5") + "--B--", "<>"})
	check(t, oneRule(`match: {query.dry: true}`), keys, row{"GET /?+dry=true", "<>"}, row{"GET /?dry[]=true", "<>"})
}

func TestMultipartEncodings(t *testing.T) {
	form := func(disposition, value string) string {
		return postMultipart + "--B\r\nContent-Disposition: form-data; " + disposition + "\r\n\r\n" + value + "\r\n--B--"
	}
	const base64 = "name=a\r\nContent-Transfer-Encoding: Base64"
	check(t, oneRule(`key: body.a`), keys,
		row{form(`name=a; name*=utf-8''x`, "1"), "invalid"},
		row{form(`name=a; NAME*0=x`, "1"), "invalid"},
		row{form(`name=a; filename="; name*=x"; filename*=utf-8''%C3%A9`, "1"), "<1>"},
		row{strings.Replace(form("name=a", "1"), "boundary=B", "boundary=A; boundary*=utf-8''B", 1), "invalid"},
		row{form(base64, "MQ=="), "<MQ==> <1>"},
		row{form(base64, "M\r\nQ"), "<M\r\nQ> <1>"},
		row{form(base64, "M!Q=="), "invalid"},
		row{form("name=a\r\nContent-Transfer-Encoding: binary\r\nContent-Transfer-Encoding: base64", "MQ=="), "invalid"},
		row{form("name=a\r\nContent-Transfer-Encoding: 8bit", "1"), "<1>"},
	)
}

func TestCharsets(t *testing.T) {
	post := func(contentType, body string) string { return "POST /\ncontent-type: " + contentType + "\n\n" + body }
	inPart := func(params string) string {
		return postMultipart + "--B\r\nContent-Disposition: form-data; name=a" + params + "\r\nContent-Type: text/plain; charset=UTF-16\r\n\r\n1\r\n--B--"
	}
	rows := []row{
		{post("application/x-www-form-urlencoded; charset=ibm037", "a=1"), "invalid"},
		{post("text/plain; charset=utf-7", `{"a": 1}`), "invalid"},
		{post("text/xml; charset=utf-16", "<\x00"), "<>"},
		{inPart(""), "invalid"},
		{inPart("; filename=notes.txt"), "<1>"},
	}
	for _, charset := range []string{"=UTF-8", `="utf8"`, "=ISO-8859-1", "=windows-1252", "=GBK", "=Shift_JIS", "="} {
		rows = append(rows, row{post("application/json;charset"+charset, `{"a": 1}`), "<1>"})
	}
	for _, charset := range []string{"=utf-7", ` = "UTF-16LE"`, "=cp037", "=iso-2022-jp", "=utf-8; charset=utf-7", "*=utf-8''utf-7"} {
		rows = append(rows, row{post("application/json; charset"+charset, `{"a": 1}`), "invalid"})
	}
	check(t, oneRule(`key: body.a`), keys, rows...)
}

func TestBodiesThatAreNearlyJSON(t *testing.T) {
	check(t, oneRule(`match: {body.a: 1}`), keys,
		row{"POST /\n\n" + `{"a": 1, "b": NaN}`, "invalid"},
		row{postText + "\uFEFF {a: 1}", "invalid"},
		row{postText + `[{"a": 1},]`, "invalid"},
		row{postForm + `{"a": 1, "b": NaN}`, "invalid"},
		row{"POST /\ncontent-type: image/png\n\n" + `{ "a": 1, "b": NaN}`, "invalid"},
		row{"POST /\ncontent-type: application/graphql\n\n{ user { id } }", ""},
		row{"POST /\ncontent-type: application/rtf\n\n{\\rtf1}", ""},
		row{postText + "[INFO] started", ""},
		row{postForm + "{x}=2&a=1", "<>"},
	)
}
