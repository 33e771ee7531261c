// Package rules turns YAML rate-limit rules into an immutable [Set], and a request into the charges it owes.
//
// [Parse] reads the files and reports every mistake with its place. [Set.Match] judges a
// [Request] and fills a reusable [Match] with charges for a store to decide. [Set.Explain]
// says in words what each rule makes of a request. The package does no I/O, and knows
// nothing of proxies or stores. The language is described in docs/rules.md.
//
// # Readings
//
// A request can often be read in several ways: a path as sent or cleaned, a header with two
// values, HEAD as GET. The limiter cannot know which way the application takes, so it keeps
// them all. A condition then holds under every reading, under some, or under none. A rule
// applies if its match may hold, is lifted only if its unless must hold, and charges each
// key that some reading gives.
//
// # Where things are
//
//	Loading YAML            parse*.go, into the types of set.go, rule.go and response.go
//	A request to charges    match.go, then key.go (who pays) and price.go (how much)
//	Telling people          explain.go, summary.go, schema.go
//
// The parts of the language have a package each, under internal:
//
//	attr    attributes: their names, and every reading of one in a request
//	cond    conditions: parsing, judging, and the index that picks the rules worth judging
//	rate    the syntax of limits, durations and costs
//
// Beneath those, urlpath, fields and clientip take apart paths, forms and addresses, canon folds and
// unescapes strings, and regex and table match values. Package extauthz/internal/yamltree reads the
// YAML itself, and collects mistakes with their places.
package rules
