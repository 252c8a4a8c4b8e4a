//go:build unix

package main

import (
	"strings"
	"testing"
	"time"
)

func TestChangesAreTracedFromLevel4(t *testing.T) {
	t.Parallel()
	for level, want := range map[string]bool{"-v=0": false, "-v=3": false, "-v=4": true} {
		t.Run(level, func(t *testing.T) {
			w := newWorld(t, 1, 1)
			run := w.Record(service1, level)
			w.sync(widget("a"), 300*time.Millisecond)
			run.AwaitRows("sync", "workspace down_count", "root:shop 0", "root:web 1")
			stderr := run.Finish().Exits(0).Stderr
			for _, line := range []string{`"change opened"`, `"change landed"`} {
				if got := strings.Contains(stderr, line); got != want {
					t.Errorf("%s is logged: %t, want %t:\n%s", line, got, want, stderr)
				}
			}
		})
	}
}
