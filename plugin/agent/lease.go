package agent

import (
	"cmp"
	"context"
	"io"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/clock"
)

const (
	// readEvery is how often a Lease is read, and searchEvery how often one is looked for.
	readEvery   = 2 * time.Second
	searchEvery = 15 * time.Second
	// usualDuration is controller-runtime's. A leader that steps down writes a shorter one, which says nothing of its successor.
	usualDuration = 15 * time.Second
	// takeOver is the longest that a standby takes to notice that a Lease has run out.
	takeOver = 5 * time.Second
)

// leaseReader reads one agent's Lease. It polls, since a watch that has gone silent would look like a Lease that is not renewed.
type leaseReader struct {
	*cluster
	agent, name string
	reporter    *reporter
}

func (l *leaseReader) run(ctx context.Context) {
	defer l.reporter.limitStart()()
	var lease event.Lease
	for {
		var err error
		lease, err = l.read(ctx, lease)
		if ctx.Err() != nil {
			return
		}
		l.update(ctx, func() {
			agent := l.agents[l.agent]
			agent.Lease = lease
			l.set(agent)
		})
		l.reporter.report(err)
		pause := readEvery
		if source.Is(err, event.Absent) || source.Is(err, event.Forbidden) {
			pause = searchEvery
		} else if err != nil {
			pause = max(pause, source.Explain(err).RetryAfter)
		}
		if !clock.Sleep(ctx, pause) {
			return
		}
	}
}

// read returns the Lease, without a state if that fails. Of several in different namespaces, it takes the one renewed last.
func (l *leaseReader) read(ctx context.Context, before event.Lease) (event.Lease, error) {
	unknown := event.Lease{Name: l.name}
	ctx, cancel := context.WithTimeout(ctx, l.in.Server.Timeout())
	defer cancel()
	path := "/apis/coordination.k8s.io/v1/"
	if l.in.Namespace != "" {
		path += "namespaces/" + url.PathEscape(l.in.Namespace) + "/"
	}
	// With resourceVersion 0 the API server answers from its cache, and does not read every node's Lease from etcd.
	query := url.Values{"fieldSelector": {"metadata.name=" + l.name}, "resourceVersion": {"0"}}
	body, err := l.in.Server.Open(ctx, path+"leases?"+query.Encode(), "application/json")
	if err != nil {
		return unknown, err
	}
	defer body.Close()
	now := l.Clock.Now()
	var list coordinationv1.LeaseList
	if err := json.UnmarshalRead(io.LimitReader(body, kube.LargestObject), &list); err != nil {
		return unknown, l.in.Server.Failure(err)
	}
	if len(list.Items) == 0 {
		return unknown, source.Absent("there is none; the agent holds one only with --enable-leader-election")
	}
	latest := slices.MaxFunc(list.Items, func(a, b coordinationv1.Lease) int { return renewedAt(a).Compare(renewedAt(b)) })
	lease := judgeLease(latest, cmp.Or(body.Date, now), body.Skew(now))
	// The skew is known to half a second only, and must not make one renewal look like two.
	if !lease.LastRenewed.IsZero() && lease.LastRenewed.Sub(before.LastRenewed).Abs() <= time.Second {
		lease.LastRenewed = before.LastRenewed
	}
	return lease, nil
}

// judgeLease tells how a Lease stands at a time of the API server's clock, which is ahead of the run's by skew.
func judgeLease(lease coordinationv1.Lease, now time.Time, skew time.Duration) event.Lease {
	judged := event.Lease{Namespace: lease.Namespace, Name: lease.Name, Holder: *cmp.Or(lease.Spec.HolderIdentity, new(string)), State: event.LeaseOverdue}
	duration := max(usualDuration, time.Duration(*cmp.Or(lease.Spec.LeaseDurationSeconds, new(int32)))*time.Second)
	renewed := renewedAt(lease)
	switch age := now.Sub(renewed); {
	case age <= duration/3 && judged.Holder != "":
		judged.State = event.LeaseRenewed
		return judged
	case age > duration+takeOver:
		judged.State = event.LeaseExpired
	}
	judged.LastRenewed = renewed.Add(-skew).UTC().Truncate(time.Second)
	return judged
}

// renewedAt returns when a Lease was last renewed. renewTime is by its holder's clock, so the API server's own record comes first.
func renewedAt(lease coordinationv1.Lease) time.Time {
	for _, entry := range lease.ManagedFields {
		if entry.Time != nil && entry.FieldsV1 != nil && strings.Contains(entry.FieldsV1.String(), `"f:renewTime"`) {
			return entry.Time.Time
		}
	}
	if lease.Spec.RenewTime != nil {
		return lease.Spec.RenewTime.Time
	}
	return lease.CreationTimestamp.Time
}
