//go:build unix

package main

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/standin"
)

// behind puts a network in front of a context's server.
func (w world) behind(t *testing.T, context string, server *standin.Server, delay time.Duration) *standin.Network {
	t.Helper()
	network := standin.NewNetwork(t, server, delay)
	w.Config.Clusters[context].ProxyURL = network.URL
	w.Save()
	return network
}

func listsOfWidgets(server *standin.Server) int {
	return len(slices.DeleteFunc(server.Requests(), func(r standin.Request) bool {
		return !strings.Contains(r.URI, "/widgets") || strings.Contains(r.URI, "watch=true") || strings.Contains(r.URI, "limit=")
	}))
}

func TestEachSidesDelayIsTakenOff(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.behind(t, "root", w.kcp, 400*time.Millisecond)
	flags := []string{service1, "--export", standin.Export}
	run := w.Record(append(flags, "--workspace=root:web")...)
	// A busy machine holds events up as a network does, which leaves them untimed. So there are several changes.
	var took []float64
	for _, name := range []string{"a", "b", "c", "d", "e", "f", "g", "h"} {
		began := time.Now()
		w.sync(widget(name), 200*time.Millisecond)
		took = append(took, time.Since(began).Seconds())
		time.Sleep(300 * time.Millisecond)
	}
	run.AwaitRows("sync", "objects", "0", "8")
	between(t, run.Finish().Exits(0).Table("sync").Get("rows.0.down_p50_seconds"), slices.Min(took)-0.15, slices.Max(took)+0.15)
	doctor := w.Run(append([]string{"doctor", "-o=json"}, flags...)...).Exits(0).Table("doctor")
	between(t, doctor.Get(`rows.#(source=="widgets.example.com on shard root").round_trip_seconds`), 0.8, 1)
}

func TestHeldEventsAreUntimedAndStallNothing(t *testing.T) {
	for _, side := range []string{"root", "service1"} {
		t.Run(side, func(t *testing.T) {
			w := newWorld(t, 1, 1)
			network := w.behind(t, side, map[string]*standin.Server{"root": w.kcp, "service1": w.service}[side], 0)
			run := w.Record(service1, "--workspace=root:web")
			release := network.Hold()
			w.sync(widget("a"), 0)
			run.AwaitNote("are held up")
			run.AwaitRows("sync", "state pending", "unknown 0", "unknown 0")
			release()
			run.AwaitRows("sync", "down_count untimed pending dropped", "0 0 0 0", "0 1 0 0")
			run.Finish().Exits(0, "untimed changes: 1 ")
			run.SoFar("--fail-if=down_p99>1s").Exits(3, "data is missing")
		})
	}
}

func TestASwallowedConnectionIsReplaced(t *testing.T) {
	w := newWorld(t, 1, 1)
	network := w.behind(t, "service1", w.service, 0)
	run := w.Record(service1, "--workspace=root:web")
	network.Swallow()
	w.sync(widget("a"), 0)
	run.AwaitRows("sync", "untimed pending", "0 0", "1 0")
	between(t, run.Finish().Exits(0, "are held up").Table("sync").Get("rows.0.untimed_at_most_seconds"), 3.5, 12)
	if lists := listsOfWidgets(w.service); lists != 1 {
		t.Errorf("%d lists", lists)
	}
}

func TestABrokenWatchResumes(t *testing.T) {
	for name, end := range map[string]func(world, *standin.Network){
		"the server ends it": func(w world, _ *standin.Network) { w.kcp.Break(standin.Close) },
		"it is cut":          func(_ world, n *standin.Network) { n.Cut() },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, 1)
			network := w.behind(t, "root", w.kcp, 0)
			run := w.Record(service1, "--workspace=root:web", "--fail-if=dropped>0", "--fail-if=pending>0")
			// The change happens while the watch is being opened again, and the first try gets a 401.
			var tries atomic.Int32
			w.kcp.Intercept(func(rw http.ResponseWriter, r *http.Request) bool {
				if !strings.HasSuffix(r.URL.Path, "/widgets") {
					return false
				}
				switch tries.Add(1) {
				case 1:
					rw.WriteHeader(http.StatusUnauthorized)
					return true
				case 2:
					w.sync(widget("a"), 0)
					time.Sleep(400 * time.Millisecond)
				}
				return false
			})
			end(w, network)
			run.AwaitRows("sync", "down_count untimed", "0 0", "0 1")
			result := run.Finish().Exits(0, "1 fell into a gap")
			if lists := listsOfWidgets(w.kcp); lists != 1 || strings.Contains(result.Stderr, "on shard root: gap") {
				t.Errorf("%d lists, and the notes %s", lists, result.Stderr)
			}
		})
	}
}

func TestAGapInAWatchThatTimesNothingFailsNoGate(t *testing.T) {
	w := newWorld(t, 1, 1)
	run := w.Record(service1, "--workspace=root:web", "--fail-if=dropped>0")
	w.service.Refuse("/publishedresources", http.StatusServiceUnavailable)
	w.service.Break(standin.Close)
	run.AwaitNote("PublishedResources in service1: not seen since")
	run.Finish().Exits(0).Shows("sync", "state", "idle")
}
