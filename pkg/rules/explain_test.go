package rules_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestExplain(t *testing.T) {
	set := parse(t, `
client_ip: peer
rules:
  - {name: applies, key: [ip, header.k], limit: 1/s, overrides: [{match: {method: GET}, limit: 9/s, cost: 2}]}
  - {name: exempt, unless: [{path: /a}, {ip: 192.0.2.0/24}], limit: 1/s}
  - {name: wrong-method, match: [{method: PUT, host: b.test}, {method: POST, path: /api/login}], limit: 1/s}
  - {name: slip, match: {path: /api/logins}, limit: 1/s}
  - {name: far, match: {method: GET, path: /shop/**}, limit: 1/s}
  - {name: absent, match: {query.q: x}, unless: {method: GET}, limit: 1/s}
  - {name: invalid, key: body.a, limit: 1/s}
`)
	r := request("GET Example.com:80/API//login\ncontent-type: application/json\n\n{")
	e := set.Explain(r, nil)
	got := []string{fmt.Sprint(e.Request)}
	for _, rule := range e.Rules {
		data, err := json.Marshal(rule)
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, string(data))
	}
	want := []string{
		`{GET example.com /api/login 192.0.2.1}`,
		`{"name":"applies","outcome":"applies","charges":[{"key":["192.0.2.1",""],"id":"` + match(set, r).Charges[0].ID.String() + `","missing":true,"limits":["9/second"],"cost":2}],"overrides":["method: GET → 9/second, cost 2"]}`,
		`{"name":"exempt","outcome":"exempt","reason":"unless ip: 192.0.2.0/24"}`,
		`{"name":"wrong-method","outcome":"no_match","failed":{"attribute":"method","condition":"POST","seen":["GET"],"near_miss":true}}`,
		`{"name":"slip","outcome":"no_match","failed":{"attribute":"path","condition":"/api/logins","seen":["/api/login"],"near_miss":true}}`,
		`{"name":"far","outcome":"no_match","failed":{"attribute":"path","condition":"/shop/**","seen":["/api/login"],"near_miss":false}}`,
		`{"name":"absent","outcome":"no_match","failed":{"attribute":"query.q","condition":"x","seen":[],"near_miss":false}}`,
		`{"name":"invalid","outcome":"invalid","reason":"the body is not the JSON that its content-type says; send valid JSON in UTF-8"}`,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
