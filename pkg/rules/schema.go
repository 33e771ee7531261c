package rules

import _ "embed"

//go:embed schema.json
var schema string

// Schema returns a JSON Schema of rules files, which gives editors completion and help.
// It describes the usual spellings; [Parse] accepts a few more, and checks much that a schema cannot.
func Schema() []byte { return []byte(schema) }
