package audit

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// result is all that a read has emitted.
type result struct {
	requests []event.Request
	paths    map[string]string
	notes    map[string]event.Note
	start    time.Time
	err      error
}

func readAll(inputs ...io.Reader) result {
	var logs []Log
	for i, in := range inputs {
		logs = append(logs, Log{Name: fmt.Sprint("log", i), In: in})
	}
	r := result{paths: map[string]string{}, notes: map[string]event.Note{}}
	r.err = Read(context.Background(), logs, func(at time.Time, e event.Event) {
		switch e := e.(type) {
		case event.Requests:
			r.requests = append(r.requests, e...)
		case event.Path:
			r.paths[e.Cluster] = e.Path
		case event.Note:
			r.notes[e.Key] = e
		case event.Health:
			if r.start.IsZero() || at.Before(r.start) {
				r.start = at
			}
		}
	})
	slices.SortFunc(r.requests, func(a, b event.Request) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Latency, b.Latency)) })
	return r
}

func read(texts ...string) result {
	var inputs []io.Reader
	for _, text := range texts {
		inputs = append(inputs, strings.NewReader(text))
	}
	return readAll(inputs...)
}

// remarks returns the notes, with a mark on the gaps, and the error.
func (r result) remarks() string {
	var texts []string
	for _, key := range slices.Sorted(maps.Keys(r.notes)) {
		texts = append(texts, map[bool]string{true: "gap: ", false: "note: "}[r.notes[key].Gap]+r.notes[key].Text)
	}
	if r.err != nil {
		texts = append(texts, "error: "+r.err.Error())
	}
	return strings.Join(texts, "\n")
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// captured returns some lines of a real kcp's log.
func captured() string {
	return string(must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile("testdata/kcp.log.gz"))))))))
}

var began = time.Date(2027, 1, 2, 9, 0, 0, 0, time.UTC)

// line returns an event of a request that came some seconds in, and took 250ms. Pairs of old and new text change it.
func line(stage string, seconds int, changes ...string) string {
	const micro = "2006-01-02T15:04:05.000000Z"
	start := began.Add(time.Duration(seconds) * time.Second)
	at := start.Add(250 * time.Millisecond)
	if stage == "RequestReceived" {
		at = start
	}
	return strings.NewReplacer(changes...).Replace(fmt.Sprintf(`{"kind":"Event","apiVersion":"audit.k8s.io/v1","auditID":"same","stage":%q,`+
		`"requestURI":"/api/v1/pods?x=PRIVATE","verb":"list","user":{"username":"ann","groups":["dev"],"extra":{"username":["PRIVATE"]}},`+
		`"userAgent":"kubectl/v1.34.3 (linux/amd64) kubernetes/df11db1","objectRef":{"resource":"pods"},"responseStatus":{"message":"PRIVATE","details":{"code":1},"code":200},`+
		`"requestObject":{"stage":"RequestReceived","verb":"PRIVATE","annotations":{"kcp.io/cluster":"PRIVATE"},"items":[{"stage":"Panic"}],"text":"}\\"},`+
		`"requestReceivedTimestamp":%q,"stageTimestamp":%q,"annotations":{"kcp.io/cluster":"c1","kcp.io/path":"root:a"}}`+"\n", stage, start.Format(micro), at.Format(micro)))
}

func done(seconds int, changes ...string) string {
	return line("ResponseComplete", seconds, changes...)
}

// The expected values are from an independent script.
func TestACapturedLog(t *testing.T) {
	type row struct {
		Workspace     string
		Count, Errors int
		P50, P99      float64
	}
	var want map[string]row
	if err := json.Unmarshal(must(os.ReadFile("testdata/kcp.expected.json")), &want); err != nil {
		t.Fatal(err)
	}
	r := read(captured())
	got, latencies := map[string]row{}, map[string][]float64{}
	for _, request := range r.requests {
		row := got[request.Cluster]
		row.Workspace = r.paths[request.Cluster]
		row.Count++
		if request.Code >= 500 {
			row.Errors++
		}
		if request.Timed {
			sorted := append(latencies[request.Cluster], float64(request.Latency.Microseconds())/1e6) //nolint:gocritic // stored below
			slices.Sort(sorted)
			latencies[request.Cluster] = sorted
			rank := func(q float64) float64 { return sorted[int(math.Ceil(q*float64(len(sorted))))-1] }
			row.P50, row.P99 = rank(0.5), rank(0.99)
		}
		got[request.Cluster] = row
	}
	if !maps.Equal(got, want) || r.remarks() != "" {
		t.Errorf("got %v\nwant %v\n%s", got, want, r.remarks())
	}
}

func TestWhatALineTells(t *testing.T) {
	const (
		kubectl     = "kubectl/v1.34.3 (linux/amd64) kubernetes/df11db1"
		forwarder   = "kcp/v1.36.0+kcp (linux/amd64) kubernetes/dac74f5/apiexport-virtual-workspace"
		annotations = `"kcp.io/cluster":"c1","kcp.io/path":"root:a"`
		granted     = `"authorization.k8s.io/reason":"access granted",`
		controller  = `"system:serviceaccount:kube-system:job-controller"`
		pods        = `"objectRef":{"resource":"pods"},`
	)
	for want, changes := range map[string][]string{
		"c1 tenant ann kubectl list pods 200 250ms":                               nil,
		"c1 tenant ann kubectl list pods 500 250ms":                               {"ResponseComplete", "Panic", "200", "500"},
		"c1 tenant ann kubectl watch pods 200 0s":                                 {`"list"`, `"watch"`},
		"c1 tenant ann kubectl list widgets.example.com/status 200 250ms":         {`"pods"}`, `"widgets:217a0c","apiGroup":"example.com","subresource":"status"}`},
		"c1 tenant ann kubectl list /api/* 200 250ms":                             {pods, ""},
		"c1 tenant ann kubectl list /readyz 200 250ms":                            {pods, "", "/api/v1/pods", "/clusters/root/readyz"},
		"c1 tenant ann kubectl list /* 200 250ms":                                 {pods, "", "/api/v1/pods", "/PRIVATE"},
		"c1 tenant ann Mozilla list pods 200 250ms":                               {kubectl, "Mozilla/5.0 (X11) Gecko/2010"},
		"c1 tenant ann kcp/apiexport-virtual-workspace list pods 200 250ms":       {kubectl, forwarder},
		"c1 system system:apiserver kubectl list pods 200 250ms":                  {`"ann"`, `"system:apiserver"`},
		"c1 system ann kubectl list pods 200 250ms":                               {`"dev"`, `"system:kcp:logical-cluster-admin"`},
		"c1 provider bob kcp/apiexport-virtual-workspace list pods 200 250ms":     {kubectl, forwarder, `"dev"`, `"system:masters"`, pods, pods + `"impersonatedUser":{"username":"bob"},`},
		"c1 provider ann kubectl list pods 200 250ms":                             {annotations, granted + annotations},
		"c1 tenant ann kubectl list pods 201 250ms":                               {"200", "201", annotations, granted + annotations + `,"request.auth.kcp.io/02-content-decision":"Allowed"`},
		"c1 tenant " + controller[1:len(controller)-1] + " k list pods 200 250ms": {`"ann"`, controller, kubectl, "k"},
		" system " + controller[1:len(controller)-1] + " k list pods 200 250ms":   {`"ann"`, controller, kubectl, "k", annotations, ""},
	} {
		r := read(done(0, changes...))
		var got string
		for _, q := range r.requests {
			got += fmt.Sprint(q.Cluster, " ", q.Origin, " ", q.User, " ", q.Agent, " ", q.Verb, " ", q.Resource, " ", q.Code, " ", q.Latency)
		}
		if got += r.remarks(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestNotes(t *testing.T) {
	for _, c := range []struct {
		log      string
		requests int
		remarks  string
	}{
		{line("RequestReceived", 0) + done(0) + line("RequestReceived", 1, `"list"`, `"watch"`) + done(500) + line("RequestReceived", 501), 2, ""},
		{done(500) + done(0) + line("RequestReceived", 0), 2, ""},
		{"\r\n" + done(0, "\n", "\r\n") + "\x00\x00" + done(1, "\n", ""), 2, ""},
		{done(0) + done(1) + done(0), 2, "note: the audit logs overlap: skipped the repeats of 1 request"},
		{"$ cat audit.log\n" + `{"msg":"started"}` + "\n" + done(0), 1, "note: log0: skipped 2 lines with no audit event"},
		{done(0) + line("ResponseStarted", 1, "200", "401"), 1, "note: not counted: 1 request that failed authentication"},
		{done(0) + done(1, "ResponseComplete", "Resp#nse"), 1, "gap: log0: skipped 1 cut or damaged line"},
		{done(0) + done(1, "PRIVATE", strings.Repeat("x", LongestLine/5)) + done(2), 2, "gap: log0: skipped 1 line of over 16 MiB"},
		{done(0, `,"code":200`, ""), 1, "gap: the audit log has no status code for 1 request"},
		{done(0, "requestReceivedTimestamp", "other"), 1, "gap: the audit log has no requestReceivedTimestamp"},
		{line("RequestReceived", 0) + done(500), 1, "gap: log0: not counted: 1 request with a start and no end"},
		{line("RequestReceived", 0), 0, "gap: log0: no request in it is complete"},
		{done(0)[:300], 0, "error: log0: it has no whole audit event"},
	} {
		r := read(c.log)
		got := r.remarks()
		if len(r.requests) != c.requests || !strings.HasPrefix(got, c.remarks) || c.remarks == "" && got != "" || len(r.notes) > 1 || strings.Contains(got, "PRIVATE") {
			t.Errorf("got %d requests and %q, want %d and %q", len(r.requests), got, c.requests, c.remarks)
		}
	}
}

func TestACutFileIsAGap(t *testing.T) {
	r := readAll(io.MultiReader(strings.NewReader(done(0)), iotest.ErrReader(io.ErrUnexpectedEOF)))
	if want := "gap: log0 was cut short, and is read up to there"; len(r.requests) != 1 || r.remarks() != want {
		t.Errorf("got %d requests and %q", len(r.requests), r.remarks())
	}
}

// Wherever a line is cut, either all its requests are read as they were, or a gap says that some are missing.
func TestALineCutAnywhere(t *testing.T) {
	whole := strings.TrimSpace(done(1))
	all := read(done(0) + done(1) + done(2)).requests
	for cut := 1; cut < len(whole)-2; cut++ {
		for _, log := range []string{done(0) + done(2) + whole[:cut+2], whole[cut:] + "\n" + done(0) + done(2), done(0) + whole[:cut] + done(2)} {
			r := read(log)
			isWrong := slices.ContainsFunc(r.requests, func(q event.Request) bool { return !slices.Contains(all, q) })
			if got := r.remarks(); isWrong || len(r.requests) == 3 || !strings.HasPrefix(got, "gap: log0: skipped 1 cut") || strings.Contains(got, "PRIVATE") {
				t.Fatalf("cut at %d: %v, %q, from\n%s", cut, r.requests, got, log)
			}
		}
	}
}

func quoted(text string) string { return string(must(json.Marshal(text))) }

func indented(text string) string {
	var out bytes.Buffer
	if err := json.Indent(&out, []byte(text), "", "  "); err != nil {
		panic(err)
	}
	return out.String()
}

func eachLine(wrap func(line string) string) func([]string) string {
	return func(lines []string) string {
		var text strings.Builder
		for _, line := range lines {
			text.WriteString(wrap(line) + "\n")
		}
		return text.String()
	}
}

func eventList(lines []string) string {
	return `{"kind":"EventList","apiVersion":"audit.k8s.io/v1","metadata":{},"items":[` + strings.Join(lines, ",") + "]}\n"
}

var forms = []func(lines []string) string{
	eachLine(func(line string) string { return line }),
	eachLine(indented),
	eachLine(func(line string) string { return "[pod/kcp-0/kcp] 2027-01-02T09:00:00Z " + line }),
	eachLine(func(line string) string { return `{"log":` + quoted(line+"\n") + `,"stream":"stdout"}` }),
	eachLine(func(line string) string {
		return "2027-01-02T09:00:00Z stdout P " + line[:99] + "\n2027-01-02T09:00:00Z stdout F " + line[99:]
	}),
	eventList,
	func(lines []string) string { return indented(eventList(lines)) },
	func(lines []string) string { return "[" + strings.Join(lines, ",") + "]" },
}

// Pieces that cover a log give its requests, however they overlap, are ordered or are wrapped.
func TestPiecesOfALog(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	want, log := read(captured()), strings.Split(strings.TrimSpace(captured()), "\n")
	for round := range len(forms) {
		var pieces []string
		for end := 0; end < len(log); {
			start := random.IntN(end + 1)
			end = min(len(log), end+20+random.IntN(len(log)/2))
			lines := slices.Clone(log[start:end])
			if random.IntN(4) == 0 {
				slices.Reverse(lines)
			}
			pieces = append(pieces, forms[(round+len(pieces))%len(forms)](lines))
		}
		random.Shuffle(len(pieces), func(i, j int) { pieces[i], pieces[j] = pieces[j], pieces[i] })
		got := read(pieces...)
		delete(got.notes, "audit repeated")
		if !slices.Equal(got.requests, want.requests) || !maps.Equal(got.paths, want.paths) || !got.start.Equal(want.start) || got.remarks() != "" {
			t.Errorf("round %d: got %d requests from %s, want %d from %s\n%s", round, len(got.requests), got.start, len(want.requests), want.start, got.remarks())
		}
	}
}

func TestRepeatsFromTooFarBackAreNoticed(t *testing.T) {
	random, r := rand.New(rand.NewPCG(1, 2)), newRepeats()
	ids := make([]uint64, 3*mostRemembered/2)
	add := func(i int) bool { return r.add(ids[i], began.Add(time.Duration(i)*time.Millisecond)) }
	for i := range ids {
		ids[i] = random.Uint64()
		if add(i) || !add(max(0, i-mostRemembered*9/10)) || r.missedSome {
			t.Fatalf("wrong at %d", i)
		}
	}
	for i := range 2000 {
		add(i)
	}
	kept := len(r.sample)
	for _, set := range r.bySecond {
		kept += len(set)
	}
	if !r.missedSome || kept > mostRemembered+mostSampled {
		t.Errorf("noticed: %t, with %d ids", r.missedSome, kept)
	}
}

func TestAPipeIsFollowed(t *testing.T) {
	in, out := io.Pipe()
	defer out.Close()
	type dated struct {
		at time.Time
		event.Event
	}
	events, ended := make(chan dated, 1000), make(chan error)
	ctx, cancel := context.WithCancel(t.Context())
	logs := []Log{{Name: "pipe", In: in, MayFollow: true, IsLive: true}, {Name: "file", In: strings.NewReader(done(5))}}
	go func() { ended <- Read(ctx, logs, func(at time.Time, e event.Event) { events <- dated{at, e} }) }()
	await := func(holds func(dated) bool) {
		for !holds(<-events) {
			continue
		}
	}
	awaitRequest := func(seconds int) {
		await(func(e dated) bool {
			batch, _ := e.Event.(event.Requests)
			return slices.ContainsFunc(batch, func(r event.Request) bool { return r.At.Second() == seconds })
		})
	}
	fmt.Fprint(out, done(1))
	awaitRequest(1)
	awaitRequest(5) // a silent pipe does not hold up a file for good
	await(func(e dated) bool { return e.Event == event.Tick{} && e.at.After(began.Add(5500*time.Millisecond)) })
	fmt.Fprint(out, done(9))
	awaitRequest(9)
	cancel()
	if err := <-ended; err != nil {
		t.Error(err)
	}
}
