package scrape

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/clock"
)

// rig scrapes a server of its own on request, with a clock that only the test moves.
type rig struct {
	*loop
	elapsed atomic.Int64
	scrapes []event.Scrape
	health  event.Health
}

func newRig(t *testing.T, demand *Demand, handler http.HandlerFunc) *rig {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	r := &rig{}
	env := source.Env{
		Clock: clock.From(func() (time.Time, time.Duration) {
			elapsed := time.Duration(r.elapsed.Load())
			return time.Unix(1.8e9, 0).Add(elapsed), elapsed
		}),
		Sink: func(_ time.Time, e event.Event) {
			switch e := e.(type) {
			case event.Scrape:
				r.scrapes = append(r.scrapes, e)
			case event.Health:
				r.health = e
			}
		},
	}
	target := Target{Target: event.Target{Area: event.AreaMetrics, Name: "t"}, Routes: Via(kube.Anonymous(server.URL, 0))}
	r.loop = &loop{Scraper: &Scraper{Env: env, Demand: demand}, target: target, reporter: env.Announce(event.Health{Name: "t"})}
	return r
}

func (r *rig) mustScrape(t *testing.T) event.Scrape {
	t.Helper()
	if err := r.scrape(t.Context()); err != nil {
		t.Fatal(err)
	}
	return r.scrapes[len(r.scrapes)-1]
}

func answering(code int, text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(code)
		fmt.Fprint(w, text)
	}
}

func TestAnAnswerGivesAWholeScrapeOrNone(t *testing.T) {
	for name, test := range map[string]struct {
		code   int
		text   string
		state  event.State
		detail string
	}{
		"whole":               {200, "a 1\n", event.OK, ""},
		"standby":             {200, "", event.OK, ""},
		"cut in a line":       {200, "a 1\nb 2", event.Unusable, "last line has no newline"},
		"cut in a series":     {200, "# TYPE h histogram\nh_bucket{le=\"1\"} 1\n", event.Unusable, "ends before its +Inf bucket"},
		"not metrics":         {200, "<html>\n", event.Unusable, "is unusable"},
		"refused":             {403, "", event.Forbidden, "wants credentials"},
		"missing":             {404, "", event.Unusable, "(404)"},
		"its own error":       {503, "busy", event.Unusable, "answered 503"},
		"a proxy's error":     {502, "", event.Unreachable, "answered 502"},
		"a pod proxy's error": {503, "error trying to reach service", event.Unreachable, "answered 503"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, nil, answering(test.code, test.text))
			err := r.scrape(t.Context())
			if r.health.State != test.state || !strings.Contains(r.health.Detail, test.detail) {
				t.Errorf("it is %s (%s), want %s (%s)", r.health.State, r.health.Detail, test.state, test.detail)
			}
			if ok := test.state == event.OK; (err == nil) != ok || (len(r.scrapes) == 1) != ok {
				t.Errorf("%d scrapes were emitted, with the error %v", len(r.scrapes), err)
			}
		})
	}
}

func TestScrapesAreNotSubtractedAcrossASuspend(t *testing.T) {
	r := newRig(t, nil, answering(200, "a_total 1\n"))
	for i, step := range []struct {
		after time.Duration
		fresh bool
	}{{0, false}, {time.Second, false}, {time.Hour, true}, {time.Second, false}} {
		r.elapsed.Add(int64(step.after))
		if got := r.mustScrape(t).Fresh; got != step.fresh {
			t.Errorf("scrape %d, after %s, is fresh: %t", i, step.after, got)
		}
	}
}

func TestAScrapeDuringASuspendIsLeftOut(t *testing.T) {
	var r *rig
	r = newRig(t, nil, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "a_total 1\n")
		r.elapsed.Add(int64(time.Hour))
	})
	_ = r.scrape(t.Context()) // its health tells the error
	if len(r.scrapes) > 0 || !strings.Contains(r.health.Detail, "suspended") {
		t.Errorf("%d scrapes were emitted, and the detail is %q", len(r.scrapes), r.health.Detail)
	}
}

func TestDemandSelectsTheFamilies(t *testing.T) {
	onlyA := func(family string) bool { return family == "a" }
	widened := NewDemand(onlyA)
	widened.Widen()
	widened.Widen()
	for name, test := range map[string]struct {
		demand   *Demand
		families int
		widened  bool
	}{
		"none":     {nil, 2, false},
		"all":      {NewDemand(nil), 2, false},
		"selected": {NewDemand(onlyA), 1, false},
		"widened":  {widened, 2, true},
		"initial":  {widened.Initial(), 1, false},
	} {
		got := newRig(t, test.demand, answering(200, "a 1\nb 2\n")).mustScrape(t)
		if len(got.Families) != test.families || got.Widened != test.widened {
			t.Errorf("%s: %d families, widened: %t", name, len(got.Families), got.Widened)
		}
	}
}

func TestWideningWakesOnlyATargetThatLacksFamilies(t *testing.T) {
	demand := NewDemand(nil)
	before := demand.current()
	demand.Widen()
	if !sleep(t.Context(), time.Minute, before) {
		t.Error("a target that was scraped before the demand was widened sleeps on")
	}
	if sleep(t.Context(), 0, demand.current()) {
		t.Error("a target that has every family is woken")
	}
}
