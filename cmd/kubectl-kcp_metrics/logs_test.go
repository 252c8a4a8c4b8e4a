//go:build unix

package main

import (
	"bytes"
	"io"
	"maps"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/input/recording"
)

// The logs were captured from kcp v0.11's syncer. A separate program worked out their expected values.
func TestCapturedLogs(t *testing.T) {
	t.Parallel()
	for _, file := range []string{"text.log.gz", "json.log.gz", "retry.log.gz", "pasted.log"} {
		name, _, _ := strings.Cut(file, ".")
		expected := gjson.Parse(harness.ReadFile(t, "testdata/"+name+".expected.json")).Map()
		rows := plugin(t).Run("dump", "sync", "-o=json", "--from=testdata/"+file).Exits(0).Table("sync").Get("rows").Array()
		if len(rows) != len(expected) {
			t.Fatalf("%s has %d rows, want %d", name, len(rows), len(expected))
		}
		for _, row := range rows {
			between(t, row.Get("pending"), 0, 0)
			between(t, row.Get("dropped"), 0, 0)
			for direction, want := range expected[row.Get("cluster").Str].Map() {
				between(t, row.Get(direction+"_count"), want.Get("count").Num, want.Get("count").Num)
				for _, q := range []string{"p50", "p99", "max"} {
					between(t, row.Get(direction+"_"+q+"_seconds"), want.Get(q).Num*0.99, want.Get(q).Num*1.01)
				}
			}
		}
	}
}

func TestAStuckLog(t *testing.T) {
	t.Parallel()
	// Each of three workspaces has a Secret and a ConfigMap that never get through.
	result := plugin(t).Run("dump", "sync", "objects", "-o=json", "--from=testdata/stuck.log.gz").Exits(0).
		Shows("sync", "state down_count down_p99_seconds pending", "stalled 0 null 2", "stalled 0 null 2", "stalled 0 null 2")
	between(t, result.Table("sync").Get("totals.0.errors"), 169, 169) // grep -c 'failed to check DNS'
	if got := result.Table("objects").Get("rows.0.last_error").Str; !strings.HasSuffix(got, `endpoints "kubernetes" not found`) {
		t.Errorf("the last error is %q", got)
	}
}

func zipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	w.Close()
	return out.String()
}

// savedAs holds what editors, shells and terminals do to a file.
var savedAs = map[string]func(string) string{
	"CRLF":            func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
	"BOM":             func(s string) string { return "\uFEFF" + s },
	"no last newline": func(s string) string { return strings.TrimSuffix(s, "\n") },
	"empty lines":     func(s string) string { return "\n" + strings.ReplaceAll(s, "\n", "\n\n") },
	"trailing blanks": func(s string) string { return strings.ReplaceAll(s, "\n", "  \n") },
	"prompts":         func(s string) string { return "me@box:~$ kubectl get --raw /metrics\n" + s + "me@box:~$ " },
	"colour":          func(s string) string { return strings.ReplaceAll(s, "sync", "\x1b[01;31m\x1b[Ksync\x1b[m\x1b[K") },
	"gzip":            zipped,
	"UTF-16": func(s string) string {
		text, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
		return text
	},
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	prefixed := func(prefix string) func(string) string {
		return func(s string) string {
			return prefix + strings.ReplaceAll(strings.TrimSpace(s), "\n", "\n"+prefix) + "\n"
		}
	}
	const pod, stamp = "[pod/kcp-syncer-a-1/kcp-syncer] ", "2027-01-02T09:00:00.123456789Z "
	for file, own := range map[string]map[string]func(string) string{
		"retry.log.gz":        {"--prefix": prefixed(pod), "--timestamps": prefixed(stamp), "both": prefixed(pod + stamp)},
		"json.log.gz":         {"--prefix": prefixed(pod), "--timestamps": prefixed(stamp), "both": prefixed(pod + stamp)},
		"agent-after.prom.gz": {"grep": func(s string) string { return regexp.MustCompile(`(?m)^#.*\n`).ReplaceAllString(s, "") }},
	} {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			tables := func(text string) string {
				return plugin(t).Start(strings.NewReader(text), "dump", "sync", "objects", "components", "controllers", "-o=csv", "--from=-").Wait().Exits(0).Stdout
			}
			clean := harness.ReadFile(t, "testdata/"+file)
			want := tables(clean)
			maps.Copy(own, savedAs)
			for name, save := range own {
				if got := tables(save(clean)); got != want {
					t.Errorf("%s gives\n%s\nwant\n%s", name, got, want)
				}
			}
		})
	}
}

func TestFilesThatAreRefused(t *testing.T) {
	t.Parallel()
	scrape, log := harness.ReadFile(t, "testdata/agent-after.prom.gz"), harness.ReadFile(t, "testdata/text.log.gz")
	for cause, text := range map[string]string{
		"it is empty":                      "\n",
		"line 4 repeats a":                 "# TYPE a gauge\na 1\n\n# TYPE a gauge\na 2\n",
		"line 3 repeats b":                 "b{x=\"1\"} 1\nb{x=\"2\"} 1\nb{x=\"1\"} 2\n",
		"line 3 comes after # EOF":         "a 1\n# EOF\na 1\n# EOF\n",
		"line 2 starts an HTML page":       "$ curl localhost\n<!DOCTYPE html>\n",
		`starts JSON, not metrics (it say`: "{\n  \"kind\": \"Status\",\n  \"message\": \"forbidden\"\n}\n",
		"line 3 cannot be read as metrics": "# TYPE go_goroutines gauge\n\ngo_goroutines many\n",
		"line 1 cannot be read as metrics": "Error from server (Forbidden): no\n",
		"CR alone":                         strings.ReplaceAll(scrape, "\n", "\r"),
		"half a scrape is never used":      zipped(scrape)[:5000],
		"-v=2":                             regexp.MustCompile(`.*(queueing|processing).*\n`).ReplaceAllString(log, ""),
		"no line is from kcp's syncer":     "I0102 09:27:27.323600    1 main.go:1] \"hello\"\n",
		"upgrade the plugin":               recording.Signature + `,"version":99}` + "\n",
	} {
		plugin(t).Start(strings.NewReader(text), "dump", "--from=-").Wait().Exits(1, cause)
	}
}

// endless repeats a text for ever.
type endless struct {
	block string
	at    int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.block[e.at:])
	e.at = (e.at + n) % len(e.block)
	return n, nil
}

// Input that unzips without an end meets a limit, in bounded time and memory.
func TestLimits(t *testing.T) {
	t.Parallel()
	for cause, in := range map[string][2]string{
		"scrape is larger than the limit of 256 MiB": {"a 1\n", "# padding padding padding\n"},
		"line is longer than the limit of 16 MiB":    {"I0102 09:27:27.323600    1 main.go:1] \"hello\"\n", "xxxxxxxx"},
		"record is larger than the limit of 64 MiB":  {recording.Signature + `,"version":1}` + "\n", "[[[[[[[["},
	} {
		pipe, out := io.Pipe()
		go func() {
			zipper, _ := gzip.NewWriterLevel(out, gzip.BestSpeed)
			_, _ = io.Copy(zipper, io.MultiReader(strings.NewReader(in[0]), &endless{block: strings.Repeat(in[1], 1<<12)}))
		}()
		process := plugin(t).Start(pipe, "dump", "--from=-")
		defer pipe.Close()
		defer time.AfterFunc(time.Minute, func() { _ = process.Process.Kill() }).Stop()
		process.Wait().Exits(1, cause)
		if peak := harness.PeakMemory(process.ProcessState); peak > 1<<30 && !raceDetector() {
			t.Errorf("%s: it took %d MiB", cause, peak>>20)
		}
	}
}

func raceDetector() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
