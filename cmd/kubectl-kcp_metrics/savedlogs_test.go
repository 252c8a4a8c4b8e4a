//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
)

func jsonString(text string) string {
	quoted, _ := json.Marshal(text) //nolint:errchkjson // a string cannot fail
	return string(quoted)
}

// wrappers save a line as a container runtime or a log tool does. A runtime splits it at cut.
var wrappers = []func(line string, cut int) string{
	func(line string, _ int) string { return line + "\n" },
	func(line string, cut int) string {
		const record = `{"log":%s,"stream":"stderr","time":"2027-01-02T09:00:00Z"}` + "\n"
		return fmt.Sprintf(record+record, jsonString(line[:cut]), jsonString(line[cut:]+"\n"))
	},
	func(line string, cut int) string {
		return "2027-01-02T09:00:00Z stderr P " + line[:cut] + "\n2027-01-02T09:00:00Z stderr F " + line[cut:] + "\n"
	},
	func(line string, _ int) string { return `{"message":` + jsonString(line) + `,"podName":"p"}` + "\n" },
	func(line string, _ int) string { return "1798880400000\t2027-01-02T09:00:00Z\t" + line + "\n" },
}

// Pieces that cover a log give its tables, however they overlap, are ordered, are wrapped or are put in files.
// TestCapturedLogs and TestAStuckLog check the tables of the whole logs.
func TestPiecesOfALog(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	dump := []string{"dump", "sync", "objects", "-o=csv"}
	for _, name := range []string{"text", "json", "retry", "stuck"} {
		path := "testdata/" + name + ".log.gz"
		want := plugin(t).Run(append(dump, "--from="+path)...).Exits(0).Stdout
		log := strings.Split(strings.TrimSpace(harness.ReadFile(t, path)), "\n")
		for round := range 2 * len(wrappers) {
			var pieces []string
			newestFirst, wrap := random.IntN(2) == 0, wrappers[round%len(wrappers)]
			for end := 0; end < len(log); {
				start := random.IntN(end + 1)
				end = min(len(log), end+50+random.IntN(len(log)))
				var lines []string
				for _, line := range log[start:end] {
					lines = append(lines, wrap(line, random.IntN(len(line))))
				}
				if newestFirst {
					slices.Reverse(lines)
				}
				pieces = append(pieces, strings.Join(lines, ""))
			}
			random.Shuffle(len(pieces), func(i, j int) { pieces[i], pieces[j] = pieces[j], pieces[i] })
			if round < len(wrappers) {
				pieces = []string{strings.Join(pieces, "")}
			}
			args := slices.Clone(dump)
			for i, piece := range pieces {
				args = append(args, "--from="+harness.WriteFile(t, fmt.Sprint(i, ".log"), piece))
			}
			got := plugin(t).Run(args...).Exits(0)
			if got.Stdout != want || strings.Contains(got.Stderr, "wrongly") || strings.Contains(got.Stderr, "damaged") {
				t.Errorf("%s, round %d, gives\n%s%s\nwant\n%s", name, round, got.Stdout, got.Stderr, want)
			}
		}
	}
}

// update returns the JSON lines of an update that is queued at a second and takes 250 ms.
func update(name string, second int) []string {
	var lines []string
	for i, message := range []string{"queueing GVR", "processing key", "Upserted upstream resource to downstream"} {
		lines = append(lines, fmt.Sprintf(`{"ts":%d,"msg":%q,"syncTarget.name":"east","syncTarget.key":"k","reconciler":"kcp-workload-syncer-spec",`+
			`"key":"ws|ns/%s","gvr":"/v1, Resource=secrets"}`+"\n", 1700000000000+1000*int64(second)+250*int64(i/2), message, name))
	}
	return lines
}

func TestNotesOnSavedLogs(t *testing.T) {
	t.Parallel()
	a, b, c, d := update("a", 0), update("b", 10), update("c", 20), update("d", 30)
	reversed := slices.Concat(a, b)
	slices.Reverse(reversed) // its first two lines of each update share an instant
	indent := strings.NewReplacer("{", "{\n  ", `,"`, ",\n  \"", "}", "\n}").Replace
	for _, test := range []struct {
		lines     []string
		row, note string
	}{
		{reversed, "2 0", "sorted by time"},
		{slices.Concat(a, a, b), "2 0", "skipped 3 repeated lines"},
		{slices.Concat(a, c, b), "3 0", "sorted by time"},
		{slices.Concat(a, a, []string{strings.ReplaceAll(strings.Join(b, ""), " ", "\u00a0")}), "2 0", "3 repeated lines"},
		{slices.Concat(a, b[:2], []string{strings.Replace(b[2], "-spec", "-s  pec", 1)}), "1 1", "skipped 1 cut or damaged line"},
		{slices.Concat(a, c, b, d), "4 0", "a clock was set back"},
		{slices.Concat(a, b[:2], []string{b[2][:90]}), "1 1", "skipped 1 cut or damaged line"},
		{slices.Concat(a, []string{b[0][:90]}, c[2:], d), "2 0", "skipped 1 cut or damaged line"},
		{slices.Concat(a, []string{`I1114 22:13:21.000000 1 x.go:1] "queueing GVR" syncTarget.name="east"`}), "1 0", "skipped 1 cut or damaged line"},
		{[]string{"$ jq . log\n", indent(strings.Join(a, ""))}, "1 0", "skipped 1 line in no known log format"},
	} {
		file := harness.WriteFile(t, "saved.log", strings.Join(test.lines, ""))
		plugin(t).Run("dump", "sync", "--from="+file).Exits(0, test.note)
		plugin(t).Run("dump", "sync", "-o=json", "--from="+file).Exits(0).Shows("sync", "down_count pending", test.row)
	}
}

func TestLogsAreRefusedAsLogs(t *testing.T) {
	t.Parallel()
	const foreign, unknownForm = "api-syncagent is measured live", "the syncer's log in a form that is not read"
	line := strings.TrimSpace(update("a", 0)[0])
	for text, cause := range map[string]string{
		`{"level":"info","time":"2027-01-02T09:00:00.000Z","caller":"main.go:1","msg":"Starting"}`: foreign,
		"2027-01-02T09:00:00.000Z\tinfo\tmain.go:1\tStarting\t{\"name\": \"a\"}":                   foreign,
		`{"log":"GET / 200\n","stream":"stdout"}`:                                                  foreign,
		"[" + line + "]": unknownForm,
		"time,line\n1,\"" + strings.ReplaceAll(line, `"`, `""`) + `"`: unknownForm,
	} {
		plugin(t).Start(strings.NewReader(text+"\n"), "dump", "--from=-").Wait().Exits(1, cause)
	}
}
