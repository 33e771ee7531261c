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
package rules
