package workload

import (
	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// pod holds only what the scheduler's sums and the search for claims need, as decoding is most of the cost.
type pod struct {
	Metadata struct {
		Name      string `json:"name"`
		Namespace string `json:"namespace"`
	} `json:"metadata"`
	Spec struct {
		NodeName       string                       `json:"nodeName"`
		Containers     []container                  `json:"containers"`
		InitContainers []container                  `json:"initContainers"`
		Overhead       corev1.ResourceList          `json:"overhead"`
		Resources      *corev1.ResourceRequirements `json:"resources"`
		Volumes        []struct {
			Name      string                                    `json:"name"`
			Claim     *corev1.PersistentVolumeClaimVolumeSource `json:"persistentVolumeClaim"`
			Ephemeral *struct{}                                 `json:"ephemeral"`
		} `json:"volumes"`
	} `json:"spec"`
}

type container struct {
	Resources     corev1.ResourceRequirements    `json:"resources"`
	RestartPolicy *corev1.ContainerRestartPolicy `json:"restartPolicy"`
}

func (p pod) summary() event.Pod {
	whole := func(containers []container) (all []corev1.Container) {
		for _, c := range containers {
			all = append(all, corev1.Container{Resources: c.Resources, RestartPolicy: c.RestartPolicy})
		}
		return all
	}
	counted := &corev1.Pod{Spec: corev1.PodSpec{
		Containers: whole(p.Spec.Containers), InitContainers: whole(p.Spec.InitContainers), Overhead: p.Spec.Overhead, Resources: p.Spec.Resources,
	}}
	// Empty options are what the scheduler's metric uses.
	summary := event.Pod{
		Namespace: p.Metadata.Namespace, Name: p.Metadata.Name, Node: p.Spec.NodeName,
		Requests: amounts(resourcehelper.PodRequests(counted, resourcehelper.PodResourcesOptions{})),
		Limits:   amounts(resourcehelper.PodLimits(counted, resourcehelper.PodResourcesOptions{})),
	}
	for _, volume := range p.Spec.Volumes {
		if volume.Claim != nil {
			summary.Claims = append(summary.Claims, volume.Claim.ClaimName)
		} else if volume.Ephemeral != nil {
			summary.Claims = append(summary.Claims, p.Metadata.Name+"-"+volume.Name)
		}
	}
	return summary
}

// amounts leaves out zeros, as the scheduler does.
func amounts(list corev1.ResourceList) (all event.Amounts) {
	for name, quantity := range list {
		if !quantity.IsZero() {
			if all == nil {
				all = event.Amounts{}
			}
			all[string(name)] = quantity.AsApproximateFloat64()
		}
	}
	return all
}
