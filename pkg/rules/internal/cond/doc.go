// Package cond is the conditions of match, unless and overrides.
//
// When rules load, a [Parser] turns YAML into a [Selector] (parse*.go, scope.go), a [Prover] finds
// selectors that can never hold (prove.go), and an [Indexer] sorts many of them into an [Index] (indexer.go).
//
// For a request, [Index.Search] finds the few selectors worth judging (index.go), and
// [Selector.Judge] says under which of the request's readings one holds (judge.go, literal.go).
package cond
