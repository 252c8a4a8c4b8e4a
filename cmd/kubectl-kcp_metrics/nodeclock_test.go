//go:build unix

package main

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/standin"
)

// podLog plays a kubelet that serves a syncer's log, on a node with a clock of its own.
type podLog struct {
	ahead time.Duration

	mu     sync.Mutex
	stamps []time.Time
	lines  []string
}

// write logs a message about an object of the workspace "old", at a time of the test's clock.
func (l *podLog) write(at time.Time, message, object string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	at = at.Add(l.ahead).UTC()
	l.stamps = append(l.stamps, at)
	l.lines = append(l.lines, fmt.Sprintf(`%s I%s       1 x.go:1] %q syncTarget.name="east" syncTarget.key="k" reconciler="kcp-workload-syncer-spec" key="old|ns/%s" gvr="apps/v1, Resource=deployments"`+"\n",
		at.Format(time.RFC3339Nano), at.Format("0102 15:04:05.000000"), message, object))
}

func (l *podLog) land(at time.Time, object string) {
	l.write(at, "processing key", object)
	l.write(at, "Upserted upstream resource to downstream", object)
}

func (l *podLog) serve(w http.ResponseWriter, r *http.Request) bool {
	if !strings.HasSuffix(r.URL.Path, "/log") {
		return false
	}
	query := r.URL.Query()
	since, _ := time.Parse(time.RFC3339, query.Get("sinceTime"))
	if seconds, err := strconv.Atoi(query.Get("sinceSeconds")); err == nil {
		since = time.Now().Add(l.ahead - time.Duration(seconds)*time.Second)
	}
	for sent := 0; r.Context().Err() == nil; time.Sleep(10 * time.Millisecond) {
		l.mu.Lock()
		if query.Get("tailLines") == "1" {
			sent = max(0, len(l.lines)-1)
		}
		for ; sent < len(l.lines); sent++ {
			if !l.stamps[sent].Before(since) {
				fmt.Fprint(w, l.lines[sent])
			}
		}
		l.mu.Unlock()
		if query.Get("follow") == "" {
			break
		}
		_ = http.NewResponseController(w).Flush()
	}
	return true
}

func TestALogFromANodeWithAnotherClock(t *testing.T) {
	t.Parallel()
	for _, ahead := range []time.Duration{0, 30 * time.Second, -30 * time.Second, -time.Hour} {
		for _, hasPast := range []bool{true, false} {
			t.Run(fmt.Sprint(ahead, " past ", hasPast), func(t *testing.T) {
				w, log := newWorld(t, 1, 1), &podLog{ahead: ahead}
				began := time.Now()
				stuckSince := began.Add(-100 * time.Second)
				if hasPast {
					log.write(stuckSince, "queueing GVR", "stuck")
					log.write(began.Add(-11*time.Second), "queueing GVR", "earlier")
					log.land(began.Add(-10*time.Second), "earlier")
				}
				w.service.Intercept(log.serve)
				w.service.Put(pods, `{"metadata":{"namespace":"n","name":"kcp-syncer-east","labels":{"app":"syncer"}},"status":{"phase":"Running"}}`)
				run := w.Record(service1, "--views=sync", "--drain=0")
				w.kcp.Put(standin.Originals, widget("unrelated").Original())
				queued := time.Now()
				if !hasPast {
					stuckSince = queued
					log.write(stuckSince, "queueing GVR", "stuck")
				}
				log.write(queued, "queueing GVR", "a")
				time.Sleep(250 * time.Millisecond)
				log.land(queued.Add(250*time.Millisecond), "a")
				harness.Await(t, func() string { return fmt.Sprint(run.SoFar("sync").Rows("sync", "workspace", "down_max_seconds")) }, "old 0.25")
				ending := time.Now()
				live := run.Finish().Exits(0).Table("sync")

				old := live.Get(`rows.#(workspace=="old")`)
				between(t, old.Get("down_count"), 1, 1)
				between(t, old.Get("down_max_seconds"), 0.25, 0.25)
				between(t, old.Get("oldest_seconds"), ending.Sub(stuckSince).Seconds()-1.5, time.Since(stuckSince).Seconds()+1)
				between(t, live.Get(`rows.#(workspace=="root:web").oldest_seconds`), 0, time.Since(began).Seconds())
				if replayed := w.Run("dump", "sync", "-o=json", "--from", run.File).Exits(0).Table("sync"); replayed.Get("rows").Raw != live.Get("rows").Raw {
					t.Errorf("the replay has %s\nthe run had %s", replayed.Get("rows"), live.Get("rows"))
				}
			})
		}
	}
}

// A run that ends freezes its ages, so only one that goes on shows whether the present has moved.
func TestALogThatIsAheadStallsNoOtherWorkspace(t *testing.T) {
	w, log, began := newWorld(t, 1, 1), &podLog{ahead: 30 * time.Second}, time.Now()
	w.service.Intercept(log.serve)
	w.service.Put(pods, `{"metadata":{"namespace":"n","name":"kcp-syncer-east","labels":{"app":"syncer"}},"status":{"phase":"Running"}}`)
	address := "127.0.0.1:" + harness.FreePort(t)
	server := w.Serve("serve", service1, "--listen", address)
	harness.Await(t, server.Err.String, "widgets.example.com in service1: ok", "widgets.example.com on shard root: ok")
	w.kcp.Put(standin.Originals, widget("unrelated").Original())
	log.write(time.Now(), "queueing GVR", "a")
	look := func() harness.Result {
		return plugin(t).Run("dump", "sync", "--for=0", "-o=json", "--target=http://"+address)
	}
	harness.Await(t, func() string { return fmt.Sprint(look().Rows("sync", "workspace", "pending")) }, "old 1", "root:web 1")
	between(t, look().Table("sync").Get(`rows.#(workspace=="root:web").oldest_seconds`), 0, time.Since(began).Seconds())
}
