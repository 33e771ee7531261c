// Package deploytest tests what ships beside the program: the configuration in
// envoy/, the manifests in deploy/, the compose file and the manual.
//
// Tests that need helm, an API server or compose have the build tag chart, and
// run under `make test-chart`.
package deploytest
