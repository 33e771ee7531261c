package rules_test

import (
	"fmt"
	"log"

	"extauthz/pkg/rules"
)

func Example() {
	set, err := rules.Parse(rules.File{Name: "rules.yaml", Data: []byte(`
rules:
  - name: api
    match:
      path: /api/**
    key: header.x-api-key
    limit: [20/second, 1000/hour]
`)})
	if err != nil {
		log.Fatal(err)
	}

	// Neither the odd path nor the second key is a way round.
	var m rules.Match
	set.Match(&rules.Request{
		Method:  "GET",
		Path:    "/x/../API//orders",
		Headers: []rules.Header{{Name: "x-api-key", Value: "alice,decoy"}},
	}, &m)
	for i, charge := range m.Charges {
		fmt.Println(charge.Policy.Name, m.Key(i), charge.Limits)
	}
	// Output:
	// api [alice] [20/second 1000/hour]
	// api [decoy] [20/second 1000/hour]
}

func ExampleParse_mistakes() {
	_, err := rules.Parse(rules.File{Name: "rules.yaml", Data: []byte(`rules:
  - name: api
    key: headers.x-api-key
    limits: 100/minute
`)})
	fmt.Println(err)
	// Output:
	// rules.yaml:3:10: unknown attribute `headers.x-api-key`; did you mean `header.x-api-key`?
	// rules.yaml:4:5: unknown field `limits`; did you mean `limit`?
}
