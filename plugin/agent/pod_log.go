package agent

import (
	"context"
	"iter"
	"net/url"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
)

// pastLines is the most lines of the past that are read from one container.
const pastLines = "5000"

// logKey tells a pod from a later one of the same name.
type logKey struct{ pod, uid string }

// podLog is the source that follows one pod's log.
type podLog struct {
	*cluster
	pod       kube.Meta
	container string
	// restarted says that an earlier container has left a log.
	restarted bool
	// skew is how far the cluster's clock is ahead.
	skew time.Duration
}

// Start implements source.Source.
func (p *podLog) Start() func(context.Context) {
	r := p.announce("log of " + p.pod.Namespace + "/" + p.pod.Name + " in " + p.in.Name())
	return func(ctx context.Context) {
		defer r.row.Close(ctx)
		defer r.limitStart()()
		log := p.in.PodLog(p.pod, p.container)
		read := func(query url.Values) error {
			_, err := log.Read(ctx, query, lookBack, func() {}, p.take)
			return err
		}
		var backoff source.Backoff
		for hasPrevious := p.restarted; ; hasPrevious = true {
			before := log.Last
			readPrevious := hasPrevious && read(url.Values{"previous": {"true"}, "tailLines": {pastLines}}) == nil
			// The past has a request of its own, as a followed log does not tell when it has caught up.
			err := read(url.Values{"tailLines": {pastLines}})
			if ctx.Err() != nil {
				return
			}
			if readPrevious { // a container that waits to start again may have no log of its own
				r.report(nil)
			} else {
				r.report(err)
			}
			if err == nil {
				err = read(url.Values{"follow": {"true"}, "tailLines": {pastLines}})
			}
			if log.Last.After(before) {
				backoff = source.Backoff{}
			}
			if !backoff.Wait(ctx, err) {
				return
			}
		}
	}
}

func (p *podLog) take(lines iter.Seq2[time.Time, string]) {
	for stamp, text := range lines {
		if line, ok := p.Syncer.Process.ParseLine(text); ok && line.Failure != nil {
			line.Failure.Service = p.in.Name()
			p.emitError(stamp, p.skew, *line.Failure)
		}
	}
}
