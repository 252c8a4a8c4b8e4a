package view_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

func TestAgentFindings(t *testing.T) {
	const web = "root:web"
	type step func(*watchedRun)
	emit := func(at float64, e event.Event) step { return func(r *watchedRun) { r.Apply(second(at), e) } }
	agent := func(lease event.LeaseState, pods ...event.AgentPod) step {
		return emit(1, event.Agent{Service: "east", Name: "a", Pods: pods, Lease: event.Lease{Name: "syncagent.a", State: lease, LastRenewed: second(10)}})
	}
	metrics := func(text string) step { return func(r *watchedRun) { r.scrapeAs("api-syncagent/a", 99, text) } }
	waits := func(r *watchedRun) { r.start(web, event.Update, 50) }
	lands := func(at float64) step { return func(r *watchedRun) { r.land(web, event.Update, at-0.1, at) } }
	fails := func(e event.AgentError, times ...float64) step {
		return func(r *watchedRun) {
			for _, at := range times {
				r.Apply(second(at), e)
			}
		}
	}
	ready := event.AgentPod{Name: "p", ElectsLeader: true, Since: second(-100)}
	crashed := event.AgentPod{Name: "q", ElectsLeader: true, Problem: "CrashLoopBackOff", Failed: true, Restarts: 2, Since: second(95)}
	boom := event.AgentError{Service: "east", Text: "boom"}
	const standby = `leader_election_master_status{name="syncagent.a"} 0` + "\n"

	for name, c := range map[string]struct {
		steps []step
		want  string
	}{
		"idle, with a Lease":          {[]step{agent(event.LeaseRenewed)}, ""},
		"idle, with /metrics":         {[]step{agent(""), metrics("go_goroutines 1\n")}, ""},
		"idle, with nothing":          {[]step{agent("")}, "info agent-unseen"},
		"another agent's /metrics":    {[]step{agent(""), emit(1, event.Agent{Service: "west", Name: "a"}), metrics("go_goroutines 1\n")}, "info agent-unseen, info agent-unseen"},
		"calm":                        {[]step{agent(""), lands(20)}, ""},
		"crashing":                    {[]step{agent("", crashed), waits}, "fail agent-down"},
		"one replica of two crashing": {[]step{agent(event.LeaseRenewed, ready, crashed)}, ""},
		"starting":                    {[]step{agent(event.LeaseExpired, event.AgentPod{ElectsLeader: true, Problem: "Pending", Since: second(90)})}, "info agent-unseen"},
		"never starting":              {[]step{agent("", event.AgentPod{Problem: "Unschedulable", Since: second(5)})}, "fail agent-down"},
		"scaled to zero":              {[]step{emit(20, event.Agent{Service: "east", Name: "a", PodsGone: second(20)})}, "fail agent-down"},
		"expired":                     {[]step{agent(event.LeaseExpired), lands(9)}, "fail agent-down"},
		"expired, with a pod":         {[]step{agent(event.LeaseExpired, ready)}, "fail agent-no-leader"},
		"handing over":                {[]step{agent(event.LeaseOverdue, ready), metrics(standby)}, ""},
		"just restarted":              {[]step{agent(event.LeaseExpired), metrics(standby + fmt.Sprintln("process_start_time_seconds", epoch+90))}, ""},
		"only standbys":               {[]step{agent(""), metrics(standby)}, "fail agent-no-leader"},
		"a leader elsewhere":          {[]step{agent(""), metrics(standby), lands(80)}, ""},
		"an old Lease, by its pod":    {[]step{agent(event.LeaseExpired, event.AgentPod{Name: "p"})}, ""},
		"an old Lease, by a landing":  {[]step{agent(event.LeaseExpired), lands(80)}, ""},
		"an old Lease, by /metrics":   {[]step{agent(event.LeaseExpired), metrics("go_goroutines 1\n")}, ""},
		"an old Lease, by its log":    {[]step{agent(event.LeaseExpired), emit(20, event.AgentStarted{})}, "info agent-unseen"},
		"dead soon after its start":   {[]step{agent(event.LeaseExpired), emit(11, event.AgentStarted{})}, "fail agent-down"},
		"stuck":                       {[]step{agent(event.LeaseRenewed), lands(40), waits}, "fail agent-not-syncing"},
		"busy":                        {[]step{agent(event.LeaseRenewed), waits, lands(99)}, ""},
		"a short look":                {[]step{agent(event.LeaseRenewed), waits, func(r *watchedRun) { r.Agents.WatchedSince = second(99) }}, "warn agent-not-syncing"},
		"switched off":                {[]step{agent(event.LeaseRenewed), waits, emit(1, event.Disabled{Resource: "widgets", Publications: []string{"w"}})}, "fail publication-disabled"},
		"an error that goes on":       {[]step{agent(event.LeaseRenewed), waits, fails(boom, 50, 60, 80)}, "warn agent-error"},
		"an error that is over":       {[]step{agent(event.LeaseRenewed), fails(boom, 50, 51, 53)}, "info agent-error"},
		"an old error":                {[]step{agent(event.LeaseRenewed), fails(boom, -900, -890, -870)}, ""},
		"conflicts":                   {[]step{agent(event.LeaseRenewed), fails(event.AgentError{Text: "conflict", Routine: true}, 50, 70, 99)}, ""},
		"an object's error":           {[]step{agent(event.LeaseRenewed), waits, emit(60, event.Failed{ID: 1, Error: "boom"}), fails(boom, 50, 60, 80)}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := newWatchedRun(t, web)
			for _, apply := range c.steps {
				apply(r)
			}
			table := r.table(view.Findings, view.Query{})
			var got []string
			for _, row := range table.Rows {
				if code := table.Cell(row, "code").Text; slices.Contains(strings.Fields("agent-down agent-no-leader agent-not-syncing agent-error agent-unseen publication-disabled"), code) {
					got = append(got, table.Cell(row, "severity").Text+" "+code)
				}
			}
			if strings.Join(got, ", ") != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
			if hasGap := strings.Contains(fmt.Sprint(table.Gaps), "sign of life"); hasGap != strings.Contains(c.want, "unseen") {
				t.Errorf("the gaps are %v", table.Gaps)
			}
		})
	}
}

func TestAStormOfAgentErrorsStaysBounded(t *testing.T) {
	r := newWatchedRun(t)
	for i := range 2000 {
		name := fmt.Sprint("copy", i)
		r.Apply(second(float64(i)/100), event.AgentError{Text: fmt.Sprintf("widgets %q is forbidden", name), CopyName: name})
		r.Apply(second(float64(i)/100), event.AgentError{Text: fmt.Sprint("error ", i)})
	}
	if errors := r.Agents.Errors; len(errors) != 100 || errors[0].Count != 2000 {
		t.Errorf("%d errors are kept, the first with a count of %d", len(errors), errors[0].Count)
	}
}
