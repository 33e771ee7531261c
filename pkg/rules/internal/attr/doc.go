// Package attr knows the attributes that rules name, such as ip or lower(header.x-user), and reads them from a request.
//
// [ParseExpression] reads an attribute's name when rules load. A [Reader] gives its values in one
// request: each [Reading] that an application might take, or the [Problem] that hides them.
//
// source.go lists where values come from, and collect.go hands each source to its code: header.go,
// path.go, ip.go, body.go, and for claims and metadata, claims.go and verified.go.
package attr
