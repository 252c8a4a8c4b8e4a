//go:build bench

package bench

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
)

const fixtures = "../../kubectl-kcp_metrics/testdata/"

// grownScrape grows a capture of kcp v0.11 as kcp v0.30 grows: by two work queues for each workspace. The result is synthetic.
func grownScrape(b *testing.B, workspaces int) string {
	b.Helper()
	capture := harness.ReadFile(b, "testdata/kcp-v0.11.prom.gz")
	model := regexp.MustCompile(`quota-[0-9a-z]{16}`).FindString(capture)
	grown := regexp.MustCompile(`(?m)(^.*`+model+`.*\n)+`).ReplaceAllStringFunc(capture, func(block string) string {
		var text strings.Builder
		for i := range 2 * workspaces {
			text.WriteString(strings.ReplaceAll(block, model, fmt.Sprintf("%s-%016x", []string{"gc", "quota"}[i/workspaces], uint64(i%workspaces+1)*0x9e3779b97f4a7c15)))
		}
		return text.String() + block
	})
	return harness.WriteFile(b, "large.prom", grown)
}

func BenchmarkScrape(b *testing.B) {
	plugin, peer := harness.Built(b), harness.Program(b, "prom2json")
	for _, size := range []struct {
		name               string
		workspaces, rounds int
	}{{"capture", 0, 11}, {"large", 3000, 11}, {"ten-times", 30_000, 3}} {
		file := grownScrape(b, size.workspaces)
		for _, line := range []string{"raw -o json", "components", "controllers"} {
			b.Run(size.name+"/"+line, func(b *testing.B) {
				against(b, size.rounds, command(plugin, strings.Fields("dump "+line+" --from "+file)...), command(peer, file))
			})
		}
	}
}

// grownLog repeats a captured log, later each time and for other workspaces, and returns its path and its number of lines.
func grownLog(b *testing.B, name string, rounds int) (string, float64) {
	b.Helper()
	capture := slices.Collect(strings.Lines(harness.ReadFile(b, fixtures+name+".log.gz")))
	path := filepath.Join(b.TempDir(), name+".log")
	file, err := os.Create(path)
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	out := bufio.NewWriter(file)
	defer out.Flush()
	for round := range rounds {
		later := time.Duration(round) * time.Minute
		for _, line := range capture {
			line = strings.ReplaceAll(strings.ReplaceAll(line, "1a9bqwmewe90wc6q", fmt.Sprintf("%016d", round%500)), "2etm9h354z47", fmt.Sprintf("%012d", round%500))
			if at, err := time.Parse("0102 15:04:05", line[1:14]); err == nil {
				line = line[:1] + at.Add(later).Format("0102 15:04:05") + line[14:]
			} else if ts := gjson.Get(line, "ts"); ts.Exists() {
				line = strings.Replace(line, ts.Raw, strconv.FormatFloat(ts.Num+float64(later.Milliseconds()), 'f', 4, 64), 1)
			}
			out.WriteString(line)
		}
	}
	return path, float64(rounds * len(capture))
}

func BenchmarkLog(b *testing.B) {
	const rounds = 1825 // 500 MB of JSON
	plugin, jq := harness.Built(b), harness.Program(b, "jq")
	json, jsonLines := grownLog(b, "json", rounds)
	text, textLines := grownLog(b, "text", rounds)
	c := measure(b, 3, command(plugin, "dump", "--from", json), command(plugin, "dump", "--from", text), command(jq, "-c", ".msg", json))
	report(b, map[string]float64{
		"s": c[0].seconds, "MB": max(c[0].megabytes, c[1].megabytes), "peer-s": c[2].seconds, "times-as-fast": c[2].seconds / c[0].seconds,
		"json-ns/line": 1e9 * c[0].seconds / jsonLines, "text-ns/line": 1e9 * c[1].seconds / textLines,
	})
}

// grownAuditLog repeats a captured audit log up to a size, later each time, and spreads its workspaces over 10,000.
func grownAuditLog(b *testing.B, bytes int) string {
	b.Helper()
	capture := slices.Collect(strings.Lines(harness.ReadFile(b, "../../../plugin/input/audit/testdata/kcp.log.gz")))
	path := filepath.Join(b.TempDir(), "audit.log")
	file, err := os.Create(path)
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	out, random := bufio.NewWriter(file), rand.New(rand.NewPCG(1, 2))
	defer out.Flush()
	const micro = "2006-01-02T15:04:05.000000Z"
	at := time.Date(2027, 1, 2, 9, 0, 0, 0, time.UTC)
	for i := 0; bytes > 0; i++ {
		line := capture[i%len(capture)]
		f := gjson.GetMany(line, "requestReceivedTimestamp", "stageTimestamp", `annotations.kcp\.io/cluster`, `annotations.kcp\.io/path`)
		at = at.Add(2 * time.Millisecond)
		line = strings.Replace(line, f[0].Raw, strconv.Quote(at.Add(f[0].Time().Sub(f[1].Time())).Format(micro)), 1)
		line = strings.Replace(line, f[1].Raw, strconv.Quote(at.Format(micro)), 1)
		if workspace := random.IntN(10_000); f[3].Str != "" {
			line = strings.ReplaceAll(line, f[2].Str, fmt.Sprintf("%016d", workspace))
			line = strings.ReplaceAll(line, f[3].Raw, fmt.Sprintf(`"root:org-%d:team-%d"`, workspace/100, workspace%100))
		}
		out.WriteString(line)
		bytes -= len(line)
	}
	return path
}

func BenchmarkAuditLog(b *testing.B) {
	plugin, jq := harness.Built(b), harness.Program(b, "jq")
	for _, megabytes := range []int{100, 1000} {
		b.Run(fmt.Sprint(megabytes, "MB"), func(b *testing.B) {
			file := grownAuditLog(b, megabytes*1e6)
			c := measure(b, 3, command(plugin, "dump", "--from", file), command(jq, "-r", `.annotations["kcp.io/cluster"]`, file))
			report(b, map[string]float64{
				"s": c[0].seconds, "cpu-s": c[0].cpuSeconds, "MB": c[0].megabytes,
				"peer-s": c[1].seconds, "peer-cpu-s": c[1].cpuSeconds, "times-as-fast": c[1].seconds / c[0].seconds,
			})
		})
	}
}

func BenchmarkStart(b *testing.B) {
	for _, argument := range []string{"version", "--help"} {
		b.Run(argument, func(b *testing.B) {
			against(b, 31, command(harness.Built(b), argument), command(harness.Program(b, "kubectl"), "version", "--client"))
		})
	}
}
