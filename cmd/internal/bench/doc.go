// Package bench measures the built plugin as whole processes, beside its peers. Run it with `make bench`.
package bench
