package agent

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer"
)

// pod is a kube.Pod with its whole status.
type pod struct {
	kube.Pod
	uid     string
	created time.Time
	state   corev1.PodStatus
}

func (p *pod) UnmarshalJSON(raw []byte) error {
	var rest struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Status   corev1.PodStatus  `json:"status"`
	}
	err := cmp.Or(json.Unmarshal(raw, &p.Pod), json.Unmarshal(raw, &rest))
	p.uid, p.created, p.state = string(rest.Metadata.UID), rest.Metadata.CreationTimestamp.Time, rest.Status
	return err
}

// container returns a container's status, which is empty until the kubelet has written one.
func (p pod) container(name string) corev1.ContainerStatus {
	if i := slices.IndexFunc(p.state.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.Name == name }); i >= 0 {
		return p.state.ContainerStatuses[i]
	}
	return corev1.ContainerStatus{}
}

func (p pod) condition(kind corev1.PodConditionType) corev1.PodCondition {
	if i := slices.IndexFunc(p.state.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); i >= 0 {
		return p.state.Conditions[i]
	}
	return corev1.PodCondition{}
}

// hasRun reports whether a container has a log.
func hasRun(c corev1.ContainerStatus) bool {
	return c.State.Running != nil || c.State.Terminated != nil || c.LastTerminationState.Terminated != nil
}

// status tells how the agent's container is doing. skew is how far the cluster's clock is ahead.
func (p pod) status(replica syncer.Replica, skew time.Duration) event.AgentPod {
	container, ready := p.container(replica.Container), p.condition(corev1.PodReady)
	status := event.AgentPod{Namespace: p.Metadata.Namespace, Name: p.Metadata.Name, ElectsLeader: replica.ElectsLeader, Restarts: int(container.RestartCount)}
	var started, ended, unready time.Time
	exit := cmp.Or(container.State.Terminated, container.LastTerminationState.Terminated)
	if exit != nil {
		status.LastExit, ended = fmt.Sprintf("%s, exit code %d", cmp.Or(exit.Reason, "Error"), exit.ExitCode), exit.FinishedAt.Time
	}
	if ready.Status != corev1.ConditionTrue {
		unready = ready.LastTransitionTime.Time
	}
	if container.State.Running != nil {
		started = container.State.Running.StartedAt.Time
	}
	since := cmp.Or(unready, ended, p.created)
	switch waiting := container.State.Waiting; {
	case p.state.Phase == corev1.PodFailed:
		status.Problem, status.Failed = cmp.Or(p.state.Reason, string(corev1.PodFailed)), true
	case waiting != nil:
		status.Problem = cmp.Or(waiting.Reason, "Waiting")
		status.Failed = !slices.Contains([]string{"Waiting", "ContainerCreating", "PodInitializing"}, status.Problem)
	case container.State.Terminated != nil:
		status.Problem, status.Failed = "Terminated", exit.ExitCode != 0
	case !p.Running():
		status.Problem = cmp.Or(p.condition(corev1.PodScheduled).Reason, string(p.state.Phase), string(corev1.PodPending))
	// The kubelet of a lost node leaves its containers ready, and only the pod's condition changes. A sidecar changes both conditions.
	case container.Name != "" && !container.Ready,
		ready.Status != "" && ready.Status != corev1.ConditionTrue && p.condition(corev1.ContainersReady).Status != corev1.ConditionFalse:
		status.Problem = "NotReady"
	default:
		since = cmp.Or(started, p.created)
	}
	if !since.IsZero() {
		status.Since = since.Add(-skew).UTC().Truncate(time.Second)
	}
	return status
}
