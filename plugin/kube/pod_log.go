package kube

import (
	"context"
	"iter"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/lines"
)

// LongestLogLine is the most bytes that a line of a pod's log may have.
const LongestLogLine = 16 << 20

// PodLog is one container's log, across broken connections and restarts. It gives each line once.
type PodLog struct {
	Server Endpoint
	// Last is the kubelet's stamp of the last line given, and atLast the number of lines with that stamp.
	Last   time.Time
	atLast int

	path, container string
}

// PodLog returns the log of a pod's container. It sends nothing.
func (c *Cluster) PodLog(pod Meta, container string) *PodLog {
	return &PodLog{Server: c.Server, path: CorePath(pod.Namespace, "pods/"+pod.Name+"/log"), container: container}
}

// Open returns the lines that a query selects, each after the kubelet's stamp. It adds to the query.
func (l *PodLog) Open(ctx context.Context, query url.Values) (*Body, error) {
	query.Set("container", l.container)
	query.Set("timestamps", "true")
	return l.Server.Open(ctx, l.path+"?"+query.Encode(), "*/*")
}

// Read hands take the new lines with their stamps, as many at a time as have arrived, until the answer ends.
// If it has given none before, it starts with those of some age. It reports whether the log was opened.
func (l *PodLog) Read(ctx context.Context, query url.Values, age time.Duration, opened func(), take func(iter.Seq2[time.Time, string])) (bool, error) {
	if l.Last.IsZero() {
		query.Set("sinceSeconds", strconv.Itoa(int(age.Seconds())))
	} else {
		query.Set("sinceTime", l.Last.UTC().Format(time.RFC3339))
	}
	in, err := l.Open(ctx, query)
	if err != nil {
		return false, err
	}
	defer in.Close()
	opened()
	scanner, repeats := lines.Scan(in, lines.Options{Longest: LongestLogLine, Blocks: true}), l.atLast
	for scanner.Scan() {
		take(func(yield func(time.Time, string) bool) {
			for line := range strings.Lines(scanner.Text()) {
				stamp, text, _ := strings.Cut(line, " ")
				at, err := time.Parse(time.RFC3339Nano, stamp)
				if err == nil && l.advance(at, &repeats) && !yield(at, text) {
					return
				}
			}
		})
	}
	return true, scanner.Err()
}

// advance counts a line, and reports whether it is new: sinceTime counts in whole seconds, so each answer repeats some.
// repeats is the number of lines with the stamp Last that this answer has yet to repeat.
func (l *PodLog) advance(at time.Time, repeats *int) bool {
	switch {
	case at.Before(l.Last):
		return false
	case at.After(l.Last):
		l.Last, l.atLast, *repeats = at, 0, 0
	case *repeats > 0:
		*repeats--
		return false
	}
	l.atLast++
	return true
}
