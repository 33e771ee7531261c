package rules

import (
	"extauthz/internal/yamltree"
	"extauthz/pkg/rules/internal/attr"
	"extauthz/pkg/rules/internal/cond"
)

// The kinds of map in a rules file. schema.json lists the same fields.
var (
	topFields = &yamltree.Section{
		What:         "the file's top level",
		Fields:       []string{"rules", "defaults", "client_ip", "jwt", "timezone"},
		HoldsAnchors: true,
		IfEmpty:      map[string]string{"rules": "list rules under it, or write `rules: []` if there are to be none"},
	}
	ruleFields = &yamltree.Section{
		What: "a rule",
		Fields: []string{
			"name", "match", "unless", "key", "limit", "algorithm", "max_delay", "cost",
			"overrides", "ban", "shadow", "on_error", "response", "after_response",
		},
		Advise: adviseIfAttribute,
	}
	defaultsFields = section("`defaults`", "unless", "on_error", "shadow", "response")
	clientIPFields = section("`client_ip`", "header", "trusted_proxies", "trusted_hops")
	issuerFields   = section("an entry of `jwt`", "issuer", "audiences", "jwks_url", "jwks_file")
	overrideFields = section("an override", "match", "limit", "cost")
	responseFields = section("`response`", "status", "body", "content_type", "headers", "quota_headers")
	afterFields    = section("`after_response`", "count", "cost")

	// sections are where a misplaced field is said to belong: in the first that has it.
	sections = []*yamltree.Section{ruleFields, topFields, responseFields, afterFields, clientIPFields, issuerFields, cond.Operators}
)

func section(what string, names ...string) *yamltree.Section {
	return &yamltree.Section{What: what, Fields: names}
}

func adviseIfAttribute(name string) string {
	if _, err := attr.Parse(name); err != nil {
		return ""
	}
	return "it is an attribute, so indent it under `match:`"
}

// otherWords advises on the names that other limiters use.
var otherWords = map[string]string{
	"burst":       "write it in the limit, as in `limit: 10/second burst 50`, with `algorithm: token_bucket`",
	"window":      "write it in the limit, as in `limit: 100/minute`",
	"period":      "write it in the limit, as in `limit: 100/minute`",
	"unit":        "write it in the limit, as in `limit: 100/minute`",
	"description": "write it as a comment, after `#`",
	"dryrun":      "did you mean `shadow`?",
	"exact":       "write the value itself, with no operator",
	"equals":      "write the value itself, with no operator",
	"in":          "write the list itself, with no operator",
}
