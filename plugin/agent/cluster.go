package agent

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/task"
)

// cluster follows the agents in one service cluster.
type cluster struct {
	*Source
	in *kube.Cluster
	// named signals that leases has a new entry. Source.mu guards leases.
	named  chan struct{}
	leases map[string]*leaseReader

	// stateMu guards the rest. Source.mu is never taken under it.
	stateMu sync.Mutex
	// agents holds each agent as it was last emitted.
	agents map[string]event.Agent
	// pods is nil while they cannot be seen.
	pods []pod
	// skew is how far the cluster's clock is ahead of the run's.
	skew time.Duration
	logs task.Set[logKey]
}

// add announces an agent's Lease, and has run take it from there.
func (c *cluster) add(name string) {
	lease := c.Syncer.Process.LeaseName(name)
	c.leases[name] = &leaseReader{cluster: c, agent: name, name: lease, reporter: c.announce("Lease " + lease + " in " + c.in.Name())}
	select {
	case c.named <- struct{}{}:
	default:
	}
}

// run asks for nothing until an agent is named, so that a user who has none needs no rights for one.
func (c *cluster) run(ctx context.Context) {
	var readers sync.WaitGroup
	defer c.logs.Wait()
	defer readers.Wait()
	c.agents = map[string]event.Agent{}
	started := map[string]bool{}
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.named:
		}
		c.mu.Lock()
		leases := maps.Clone(c.leases)
		c.mu.Unlock()
		if len(started) == 0 {
			pods := c.announce(c.Syncer.Name + "'s pod status in " + c.in.Name())
			readers.Go(func() { c.followPods(ctx, pods) })
		}
		maps.DeleteFunc(leases, func(name string, _ *leaseReader) bool { return started[name] })
		c.update(ctx, func() {
			for _, name := range slices.Sorted(maps.Keys(leases)) {
				c.set(event.Agent{Service: c.in.Name(), Name: name, Lease: event.Lease{Name: leases[name].name}})
			}
		})
		for name, lease := range leases {
			started[name] = true
			readers.Go(func() { lease.run(ctx) })
		}
	}
}

func (c *cluster) followPods(ctx context.Context, r *reporter) {
	defer r.limitStart()()
	selector := kube.NameLabel + " in (" + strings.Join(c.Syncer.Process.PodNames, ",") + ")"
	skew := sync.OnceValue(func() time.Duration { return c.measureSkew(ctx) })
	lost := func(err error) {
		if err != nil {
			c.update(ctx, func() { c.pods = nil })
			r.report(err)
		}
	}
	kube.Mirror(ctx, c.Env, c.in.Pods(selector), lost, func(pods []pod) {
		if len(pods) == 0 {
			c.update(ctx, func() { c.pods = []pod{} })
			r.report(source.Absent("no pod has the label %s; if it runs elsewhere, --agent-log and --target take the pod's place", selector))
			return
		}
		ahead := skew()
		c.update(ctx, func() { c.pods, c.skew = pods, ahead })
		r.report(nil)
	})
}

// measureSkew returns how far the cluster's clock is ahead, or 0 if it does not tell.
func (c *cluster) measureSkew(ctx context.Context) time.Duration {
	body, err := c.in.Server.Open(ctx, "/version", "application/json")
	if err != nil {
		return 0
	}
	defer body.Close()
	return body.Skew(c.Clock.Now())
}

// update makes a change to what is known. Then it emits the agents whose pods differ, and follows the logs of those pods.
func (c *cluster) update(ctx context.Context, change func()) {
	c.stateMu.Lock()
	defer c.stateMu.Unlock()
	change()
	logs := map[logKey]*podLog{}
	for _, name := range slices.Sorted(maps.Keys(c.agents)) {
		agent := c.agents[name]
		hadPods := len(agent.Pods) > 0
		agent.Pods = nil
		for _, p := range c.podsOf(name) {
			replica := c.Syncer.Process.Replica(p.Pod)
			status := p.status(replica, c.skew)
			agent.Pods = append(agent.Pods, status)
			if container := p.container(replica.Container); c.LogFile == "" && hasRun(container) {
				logs[logKey{p.Key(), p.uid}] = &podLog{cluster: c, pod: p.Metadata, container: replica.Container, restarted: status.Restarts > 0, skew: c.skew}
			}
		}
		if len(agent.Pods) > 0 || c.pods == nil {
			agent.PodsGone = time.Time{}
		} else if hadPods {
			agent.PodsGone = c.Clock.Now()
		}
		c.set(agent)
	}
	if c.pods != nil && ctx.Err() == nil {
		c.logs.Keep(ctx, slices.Collect(maps.Keys(logs)), func(key logKey) func(context.Context) { return logs[key].Start() })
	}
}

// podsOf returns the pods that name an agent. If there are none and it is the only agent, it returns those that name no agent.
func (c *cluster) podsOf(agent string) []pod {
	naming := func(name string) []pod {
		return slices.DeleteFunc(slices.Clone(c.pods), func(p pod) bool { return c.Syncer.Process.Replica(p.Pod).Agent != name })
	}
	if pods := naming(agent); len(pods) > 0 || len(c.agents) > 1 {
		return pods
	}
	return naming("")
}

// set emits an agent, if it has changed.
func (c *cluster) set(agent event.Agent) {
	if !reflect.DeepEqual(c.agents[agent.Name], agent) {
		c.agents[agent.Name] = agent
		c.Emit(agent)
	}
}
