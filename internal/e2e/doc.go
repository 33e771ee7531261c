// Package e2e tests the built program as users run it: behind a real Envoy, on a real Redis.
package e2e
