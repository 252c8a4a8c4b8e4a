package synclog

import (
	"fmt"
	"iter"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/clock"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

const (
	upsert   = "Upserted upstream resource to downstream"
	failure  = "Error upserting upstream resource to downstream"
	specKeys = ` reconciler="kcp-workload-syncer-spec" key="ws|ns/a" gvr="apps/v1, Resource=deployments"`
	upKeys   = ` reconciler="kcp-workload-syncer-status" key="kcp-1/a" gvr="apps/v1, Resource=deployments"`
)

// klog returns a line of the sync target east. when is "MMDD hh:mm:ss", or a second of a fixed minute.
func klog(when, message, keys string) string {
	if len(when) == 2 {
		when = "0601 12:00:" + when
	}
	return fmt.Sprintf("I%s.000000       1 x.go:1] %q syncTarget.name=\"east\" syncTarget.key=\"key-east\"%s\n", when, message, keys)
}

func pass(queued, began, ended, message string) string {
	return klog(queued, "queueing GVR", specKeys) + klog(began, "processing key", specKeys) + klog(ended, message, specKeys)
}

// saved is a file on disk.
type saved struct{ *strings.Reader }

func (saved) MayFollow() bool { return false }

func readLogs(tb testing.TB, logs ...string) (*monitor.Snapshot, error) {
	tb.Helper()
	s := monitor.NewSnapshot(latency.Options{})
	m := NewMatcher(s.Apply, &source.IDs{})
	defer m.Finish()
	for _, log := range logs {
		if err := m.Read(tb.Context(), "log", saved{strings.NewReader(log)}, time.Date(2027, 7, 1, 0, 0, 0, 0, time.UTC)); err != nil {
			return s, err
		}
	}
	return s, nil
}

func TestPairing(t *testing.T) {
	west := strings.NewReplacer("east", "west").Replace
	const columns = "service down_count down_max down_wait_p50 up_count pending oldest errors retries upsync_count upsync_wait_p99"
	for name, c := range map[string]struct {
		logs []string
		want string
	}{
		"wait and work":                              {[]string{pass("00", "02", "05", upsert)}, "east 1 5s 2s 0 0 - 0 0 0 -"},
		"midnight and New Year":                      {[]string{pass("1231 23:59:59", "0101 00:00:00", "0101 00:00:01", upsert)}, "east 1 2s 1s 0 0 - 0 0 0 -"},
		"a leap day, in a year guessed to have none": {[]string{pass("0229 23:59:59", "0301 00:00:00", "0301 00:00:01", upsert)}, "east 1 2s 1s 0 0 - 0 0 0 -"},
		"a failed pass hands on its start":           {[]string{pass("00", "01", "02", failure) + pass("03", "07", "08", upsert)}, "east 1 8s 7s 0 0 - 1 1 0 -"},
		"so does one that fails without a line of its own": {[]string{pass("00", "01", "01", "other") +
			"E0601 12:00:02.000000       1 x.go:1] kcp-workload-syncer-spec failed to sync {{\"apps\" \"v1\" \"deployments\"} \"ws|ns/a\"}, err: no\n" +
			klog("04", "processing key", specKeys) + klog("05", upsert, specKeys)}, "east 1 5s 4s 0 0 - 1 1 0 -"},
		"an error of several lines":       {[]string{klog("00", "queueing GVR", specKeys) + klog("01", "processing key", specKeys) + "E0601 12:00:09.000000 1 x.go:1] \"" + failure + "\" err=<\n\tfirst\n\t\"second\"\n > syncTarget.key=\"key-east\"" + specKeys + "\n"}, "east 0 - - 0 1 9s 1 0 0 -"},
		"it starts in mid-pass":           {[]string{klog("00", upsert, specKeys) + pass("01", "01", "02", upsert)}, "east 1 1s 0s 0 0 - 0 0 0 -"},
		"it starts among retries":         {[]string{klog("00", failure, specKeys) + pass("01", "03", "04", failure)}, "east 0 - - 0 1 >4s 2 1 0 -"},
		"it ends in mid-pass":             {[]string{strings.TrimSuffix(pass("00", "01", "02", upsert), "ments\"\n")}, "east 0 - - 0 1 1s 0 0 0 -"},
		"a pass goes on in the next file": {[]string{pass("00", "01", "01", "other"), klog("03", upsert, specKeys)}, "east 1 3s 1s 0 0 - 0 0 0 -"},
		"two syncers, one after the other": {[]string{pass("30", "31", "32", upsert) + west(pass("00", "01", "04", failure))},
			"east 1 2s 1s 0 0 - 0 0 0 -|west 0 - - 0 1 4s 1 0 0 -"},
		"a restart loses what it does not queue again": {[]string{pass("00", "01", "02", failure) + "I0601 12:00:03.000000 1 x.go:1] \"starting syncer\" syncTarget.name=\"east\"\n" + klog("0601 12:03:00", "other", "")}, "east 0 - - 0 0 - 1 0 0 -"},
		"a silent status pass is nothing":              {[]string{klog("00", "queueing GVR", upKeys) + klog("00", "processing key", upKeys) + pass("10", "10", "11", upsert)}, "east 1 1s 0s 0 0 - 0 0 0 -"},
		"upsync has a wait and no latency": {[]string{strings.NewReplacer("kcp-workload-syncer-spec", "kcp-resource-upsyncer", " GVR", "").Replace(pass("00", "03", "04", "Creating resource upstream"))},
			"east 0 - - 0 0 - 0 0 1 3s"},
		"a line of several MB, and values without quotes": {[]string{klog("00", "queueing GVR", ` list=[a b] n=1`+specKeys) + klog("00", "Response Body", ` body="`+strings.Repeat("x", 5<<20)+`"`) + pass("01", "01", "02", upsert)},
			"east 1 2s 1s 0 0 - 0 0 0 -"},
	} {
		s, err := readLogs(t, c.logs...)
		table := view.Sync.Table(s, view.Query{By: []string{"service"}})
		var indexes []int
		for name := range strings.FieldsSeq(columns) {
			indexes = append(indexes, format.Find(table.Columns, name))
		}
		var rows []string
		for _, row := range table.Rows {
			rows = append(rows, strings.Join(table.Display(row, indexes), " "))
		}
		if slices.Sort(rows); err != nil || strings.Join(rows, "|") != c.want {
			t.Errorf("%s: [%s]\n got %q, %v\nwant %q", name, columns, rows, err, c.want)
		}
	}
}

// A new stream repeats the lines of the last whole second. Several lines may share one stamp.
func TestNoLineIsTakenTwice(t *testing.T) {
	s := monitor.NewSnapshot(latency.Options{})
	now := time.Date(2027, 6, 1, 10, 0, 0, 0, time.UTC) // the syncer's zone is two hours ahead
	follower := NewFollower(source.Env{IDs: &source.IDs{}, Sink: s.Apply, Clock: clock.From(func() (time.Time, time.Duration) { return now, 0 })}, nil, func(string) {})
	log := slices.Collect(strings.Lines(pass("01", "01", "01", upsert) + pass("01", "01", "01", upsert)))
	answers := make(chan []string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for _, line := range <-answers {
			fmt.Fprint(w, "2027-06-01T10:00:01.000000001Z "+line)
		}
	}))
	defer server.Close()
	service := &kube.Cluster{Server: kube.Anonymous(server.URL, 0)}
	pod := &stream{Follower: follower, log: service.PodLog(kube.Meta{Name: "syncer"}, container), parser: parser{calendar: calendar{now: now}}}
	for _, upTo := range []int{1, 4, 4, 6, 6} {
		answers <- log[:upTo]
		_, err := pod.log.Read(t.Context(), url.Values{}, lookBack, func() {}, func(lines iter.Seq2[time.Time, string]) {
			for at, line := range lines {
				pod.take(at, line, now.Add(2*time.Second))
			}
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	table := view.Sync.Table(s, view.Query{})
	if got := table.Cell(table.Rows[0], "down_count").Number; got != 2 || !s.Now.Equal(now.Add(time.Second)) {
		t.Errorf("%v samples, the last at %s; want 2 at 10:00:01", got, s.Now.UTC())
	}
}

// Whatever a log holds, reading it ends, and no latency is negative.
func FuzzRead(f *testing.F) {
	f.Add(pass("00", "01", "02", failure) + pass("03", "07", "08", upsert) + klog("09", "queueing GVR", upKeys))
	f.Add("E0601 12:00:09.000000 1 x.go:1] \"a\" err=<\n\tb\n > c=1 d=\"\\\"\"\n")
	f.Add(`[pod/a/b] {"ts":1.8e12,"msg":"queueing GVR","syncTarget.key":"k","reconciler":"kcp-workload-syncer-spec","key":"a|b","gvr":"c"}`)
	f.Fuzz(func(t *testing.T, log string) {
		s, _ := readLogs(t, log)
		for _, row := range view.Sync.Table(s, view.Query{}).Rows {
			if slices.ContainsFunc(row, func(v format.Value) bool { return v.Number < 0 }) {
				t.Errorf("a row has %v", row)
			}
		}
	})
}
