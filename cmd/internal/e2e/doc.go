// Package e2e tests the built plugin against real servers from PATH. Run it with `make e2e`.
package e2e
