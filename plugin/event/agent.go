package event

import "time"

// AgentError is a failed pass in a syncer's log. Its time is that of the line.
type AgentError struct {
	// Service is the context of the cluster that the syncer runs in. It is empty for a log in a file, which does not tell.
	Service string `json:"service,omitempty"`
	// Text is the error.
	Text string `json:"text"`
	// CopyResource and CopyName are set if an API server's refusal in it names an object. They are PLURAL.GROUP, and a name without its namespace.
	CopyResource string `json:"copy_resource,omitempty"`
	CopyName     string `json:"copy_name,omitempty"`
	// Routine says that a healthy syncer has such errors too, as when it loses a race and tries again. They name no object.
	Routine bool `json:"routine,omitempty"`
}

// AgentStarted says that a log in a file shows an agent starting its controllers. With leader election, only the leader does.
type AgentStarted struct{}

// Agent tells how the syncer's instance that serves a followed export runs in one service cluster.
// It replaces the earlier one with the same Service and Name. Its times are by the run's clock.
type Agent struct {
	// Service is empty in a run without service clusters, where only the name is known.
	Service string     `json:"service,omitempty"`
	Name    string     `json:"name"`
	Pods    []AgentPod `json:"pods,omitempty"`
	// PodsGone is when its last pod went, if the run saw that.
	PodsGone time.Time `json:"pods_gone,omitzero"`
	Lease    Lease     `json:"lease"`
}

// AgentPod is one replica of an agent.
type AgentPod struct {
	Namespace    string `json:"namespace"`
	Name         string `json:"name"`
	ElectsLeader bool   `json:"elects_leader,omitempty"`
	// Problem is why it is not running and ready, such as CrashLoopBackOff. It is empty if it is.
	Problem string `json:"problem,omitempty"`
	// Failed says that the problem is no step of a normal start or shutdown.
	Failed bool `json:"failed,omitempty"`
	// Since is when the problem began or, without one, when the container started.
	Since    time.Time `json:"since,omitzero"`
	Restarts int       `json:"restarts,omitzero"`
	// LastExit is how its container last ended, as "OOMKilled, exit code 137".
	LastExit string `json:"last_exit,omitempty"`
}

// LeaseState is how long ago a Lease was renewed. It is empty if there is no Lease, or it cannot be read.
type LeaseState string

// The states of a Lease.
const (
	LeaseRenewed LeaseState = "renewed"
	// LeaseOverdue has missed some renewals, but a standby may yet take over.
	LeaseOverdue LeaseState = "overdue"
	LeaseExpired LeaseState = "expired"
)

// Lease is the lock that an agent's leader holds.
type Lease struct {
	Namespace string     `json:"namespace,omitempty"`
	Name      string     `json:"name"`
	State     LeaseState `json:"state,omitempty"`
	Holder    string     `json:"holder,omitempty"`
	// LastRenewed is set once the renewals have stopped.
	LastRenewed time.Time `json:"last_renewed,omitzero"`
}

// Disabled names the publications of a resource that are switched off, so that its changes wait for no fault of the agent.
// It replaces the earlier one for the resource.
type Disabled struct {
	Resource     string   `json:"resource"`
	Publications []string `json:"publications,omitempty"`
}

func (AgentError) event()   {}
func (AgentStarted) event() {}
func (Agent) event()        {}
func (Disabled) event()     {}
