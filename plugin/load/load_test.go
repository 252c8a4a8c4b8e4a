package load

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheScheduleDoesNotWaitForAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, starts := time.Now(), make(chan time.Duration, 100)
		sent := For(10*time.Second, 10).Run(t.Context(), func() Write {
			return func() error {
				starts <- time.Since(began)
				time.Sleep(3 * time.Second)
				return nil
			}
		})
		for i := range 100 {
			if start := <-starts; (start - time.Duration(i)*100*time.Millisecond).Abs() > time.Microsecond {
				t.Fatalf("write %d started after %s", i, start)
			}
		}
		if sent.Planned != 100 || sent.Accepted != 100 || sent.Late != 100 || sent.Seconds != 10 || sent.RequestP99 != 3 {
			t.Errorf("got %+v", sent)
		}
	})
}

func TestAStallOfTheSenderCountsFromThePlannedStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		writes := 0
		sent := For(10*time.Second, 10).Run(t.Context(), func() Write {
			if writes++; writes == 51 {
				time.Sleep(2050 * time.Millisecond)
			}
			return func() error { return nil }
		})
		// The writes of seconds 5.0 to 6.0 are over a second late, and the second worst of all is that of 5.1.
		if sent.Accepted != 100 || sent.Late != 11 || math.Abs(sent.RequestP99-1.95) > 1e-5 {
			t.Errorf("got %+v", sent)
		}
	})
}

func TestEveryWriteIsAccountedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		schedule := For(time.Second, 5000)
		sent := schedule.Run(t.Context(), func() Write {
			return func() error {
				time.Sleep(time.Minute)
				return &Refusal{422, "the value is secret"}
			}
		})
		if sent.Failed != 4096 || sent.Unsent != 904 || sent.Accepted != 0 || sent.Failure != "422 Unprocessable Entity" || schedule.FirstFailure() == nil {
			t.Errorf("got %+v", sent)
		}
	})
}

func TestAnInterruptedScheduleWaitsForWhatItHasSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 2500*time.Millisecond)
		defer cancel()
		sent := For(time.Minute, 1).Run(ctx, func() Write {
			return func() error {
				time.Sleep(900 * time.Millisecond)
				return nil
			}
		})
		if sent.Planned != 60 || sent.Accepted != 3 {
			t.Errorf("got %+v", sent)
		}
	})
}

func TestTheSearchEndsWithinAFifthOfAnyLimit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		limit, rate := 0.1*math.Pow(10, 5*random.Float64()), math.Pow(10, 2*random.Float64())
		var s Search
		steps := 0
		for more := true; more; steps++ {
			rate, more = s.Next(rate, rate <= limit)
		}
		if s.Held > limit || s.Broke <= limit || s.Broke > 1.2*s.Held || steps > 18 {
			t.Fatalf("a limit of %g gave %+v after %d steps", limit, s, steps)
		}
	}
	for _, always := range []bool{true, false} {
		var s Search
		for rate, more := 1.0, true; more; {
			rate, more = s.Next(rate, always)
		}
		if want := map[bool]Search{true: {Held: 20_000}, false: {Broke: 0.1}}[always]; s != want {
			t.Errorf("got %+v, want %+v", s, want)
		}
	}
}

const manifest = "apiVersion: example.com/v1\nkind: Widget\nmetadata:\n  name: a\nspec:\n  size: 5\n  color: red\n  ready: true\n  deep: {ratio: 0.5}\n"

func read(t *testing.T, text string) Manifests {
	t.Helper()
	all, err := ReadManifests(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func TestManifestsAsPeopleSaveThem(t *testing.T) {
	const want = `{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"labels":{"kcp-metrics/bench":"x"},"name":"n"},"spec":{"color":"red","deep":{"ratio":0.5},"ready":true,"size":5}}`
	for name, text := range map[string]string{
		"plain": manifest, "CRLF": strings.ReplaceAll(manifest, "\n", "\r\n"), "BOM": "\ufeff" + manifest, "no last newline": strings.TrimSpace(manifest),
		"empty documents": "---\n# a comment\n\n---\n" + manifest + "---\n", "JSON with a BOM": "\ufeff" + want,
		"from a server": strings.Replace(manifest, "name: a", "name: a\n  uid: u\n  resourceVersion: '7'\n  finalizers: [f]", 1) + "status: {phase: Ready}\n",
	} {
		all := read(t, text)
		if got, _ := labelled(all[0], "x", "n"); len(all) != 1 || strings.TrimSpace(string(got)) != want {
			t.Errorf("%s: got %d, the first %s", name, len(all), got)
		}
	}
	for text, want := range map[string]string{
		"": "no object", "size: 1": "an apiVersion and a kind", "$ kubectl get widget a -o yaml\n" + manifest: "not YAML",
		"apiVersion: v1\nkind: Secret": "Secret", "apiVersion: v1\nkind: List\nitems: []": "a list",
		manifest + "---\napiVersion: v1\nkind: ConfigMap": "one kind", strings.Repeat("#", 5<<20): "4 MiB",
	} {
		if _, err := ReadManifests(strings.NewReader(text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func TestPatches(t *testing.T) {
	m := read(t, manifest)[0]
	for field, want := range map[string]string{
		"spec.size":                 `"spec":{"size":6}} "spec":{"size":7}}`,
		".spec.color":               `"spec":{"color":"red-1"}} "spec":{"color":"red-2"}}`,
		"spec.deep.ratio":           `"spec":{"deep":{"ratio":1.5}}} "spec":{"deep":{"ratio":2.5}}}`,
		"spec.color=red,blue,green": `"spec":{"color":"blue"}} "spec":{"color":"green"}}`,
		"spec.size=1,2":             `"spec":{"size":1}} "spec":{"size":2}}`,
		"spec.ready=true,false":     `"spec":{"ready":false}} "spec":{"ready":true}}`,
		"spec.ready":                "give its values", "spec.size=a,b": "no number", "spec.size=1": "two or more", "spec.size=1,2,1": "follows itself",
		"metadata.finalizers": "a field that the tenant sets", "spec.size.more": "no such field",
	} {
		c, err := ParseField(field)
		var got []string
		for n := 1; err == nil && n <= 2; n++ {
			var patch []byte
			patch, err = c.patch(n, m, "u")
			got = append(got, strings.TrimPrefix(string(patch), `{"metadata":{"uid":"u"},`))
		}
		if err != nil && !strings.Contains(err.Error(), want) || err == nil && strings.Join(got, " ") != want {
			t.Errorf("%s: got %q and %v, want %q", field, got, err, want)
		}
	}
}

func TestNothingIsSentOutsideTheWorkspace(t *testing.T) {
	c := &Client{root: "root:test"}
	for path, want := range map[string]bool{"root:test": true, "root:test:a": true, "root:testing": false, "root": false, "root:test:a/../x": false, "": false} {
		if c.Covers(path) != want {
			t.Errorf("Covers(%q) is not %t", path, want)
		}
	}
	if err := c.delete(place{"root:other", "/api/v1/pods"}, "a", "u"); !strings.Contains(fmt.Sprint(err), "nothing is written there") {
		t.Errorf("got %v", err)
	}
}
