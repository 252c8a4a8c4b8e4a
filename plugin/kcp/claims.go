package kcp

import (
	"slices"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
)

// claim is a permission claim of an export, or a binding's answer to one.
type claim struct {
	Group    string `json:"group"`
	Resource string `json:"resource"`
	State    string `json:"state"`
}

// name returns PLURAL.GROUP, or PLURAL for the core group.
func (c claim) name() string { return strings.TrimSuffix(c.Resource+"."+c.Group, ".") }

func claimNames(claims []claim) (names []string) {
	for _, c := range claims {
		names = append(names, c.name())
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Binding is an APIBinding, at version v1alpha1.
type Binding struct {
	kube.Object
	Spec struct {
		Reference struct {
			Export struct {
				Path string `json:"path"`
				Name string `json:"name"`
			} `json:"export"`
		} `json:"reference"`
		Claims []claim `json:"permissionClaims"`
	} `json:"spec"`
	Status struct {
		BoundResources []struct {
			Group    string `json:"group"`
			Resource string `json:"resource"`
			Schema   struct {
				Name string `json:"name"`
			} `json:"schema"`
		} `json:"boundResources"`
		Conditions   []Condition `json:"conditions"`
		ExportClaims []claim     `json:"exportPermissionClaims"`
	} `json:"status"`
}

// Accepts reports whether the binding has accepted the claim of a resource.
func (b Binding) Accepts(resource string) bool {
	return slices.ContainsFunc(b.Spec.Claims, func(c claim) bool { return c.name() == resource && c.State == "Accepted" })
}

// Unaccepted returns the resources that the export claims, and that the binding has rejected or left open.
func (b Binding) Unaccepted() []string {
	return slices.DeleteFunc(claimNames(b.Status.ExportClaims), b.Accepts)
}
