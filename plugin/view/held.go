package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/lifecycle"
)

// This file says when a Workspace or an APIBinding is stuck, and what holds it up.

// The resources under which Workspaces and APIBindings are listed among objects.
const (
	WorkspaceResource = "workspaces.tenancy.kcp.io"
	BindingResource   = "apibindings.apis.kcp.io"
)

// usualCreate is how long kcp may take to make a workspace or a binding usable before it counts as stuck.
const usualCreate = 10 * time.Second

// Held is a Workspace or an APIBinding that is being created or deleted, or that fails.
type Held struct{ *lifecycle.Object }

// Resource returns WorkspaceResource or BindingResource.
func (h Held) Resource() string {
	if h.Kind == event.WorkspaceKind {
		return WorkspaceResource
	}
	return BindingResource
}

// State returns its state in the objects view.
func (h Held) State() string {
	switch h.Op {
	case event.Create:
		return "pending"
	case event.Delete:
		return string(event.Terminating)
	default:
		return string(event.Failing)
	}
}

// IsStuck reports whether it has waited for longer than is routine.
func (h Held) IsStuck(now time.Time) bool {
	switch h.Op {
	case event.Create:
		return h.Age(now) >= usualCreate
	case event.Delete:
		return h.Age(now) >= usualCleanup
	default:
		return true
	}
}

// Trouble says what is the case, in words that " for 3m" can follow.
func (h Held) Trouble() string {
	switch isWorkspace := h.Kind == event.WorkspaceKind; {
	case h.Op == event.Delete:
		return "has been terminating"
	case h.Op == event.Create && isWorkspace:
		return "has been waiting to become Ready"
	case h.Op == event.Create:
		return "has been waiting to become Bound"
	case isWorkspace:
		return "has been Unavailable"
	}
	return "was Bound, and has been invalid"
}

// foreignFinalizers returns the finalizers other than kcp's own, which only wait for what the conditions tell.
func (h Held) foreignFinalizers() []string {
	return slices.DeleteFunc(strings.Split(h.Finalizers, ","), func(name string) bool {
		domain, _, _ := strings.Cut(name, "/")
		return name == "" || domain == "core.kcp.io" || domain == "apis.kcp.io" || domain == "tenancy.kcp.io"
	})
}

// Causes returns what holds it up, as far as the object tells.
func (h Held) Causes() (causes []string) {
	for _, holders := range [][2]string{{"initializer", h.Initializers}, {"terminator", h.Terminators}, {"finalizer", strings.Join(h.foreignFinalizers(), ",")}} {
		if holders[1] != "" {
			causes = append(causes, fmt.Sprintf("held by the %s %s", holders[0], strings.ReplaceAll(holders[1], ",", " and ")))
		}
	}
	repeatsInitializers := h.Initializers != "" && h.Reason == "InitializerExists"
	if h.Condition != "" && !repeatsInitializers {
		causes = append(causes, strings.TrimSuffix(h.Condition+" is not true: "+cmp.Or(h.Message, h.Reason), ": "))
	}
	if len(causes) == 0 && h.Finalizers != "" {
		causes = append(causes, "held by kcp's finalizer "+strings.ReplaceAll(h.Finalizers, ",", " and "))
	}
	return causes
}

// Advice says what to do about it.
func (h Held) Advice() string {
	isOthers := func(name string) bool { return name != "" && !strings.HasPrefix(name, "system:") }
	switch {
	case slices.ContainsFunc(strings.Split(h.Initializers, ","), isOthers):
		return "check the controller that initializes workspaces of the type " + h.Type + "; it must remove the initializer from the workspace's LogicalCluster"
	case slices.ContainsFunc(strings.Split(h.Terminators, ","), isOthers):
		return "check the controller that terminates workspaces of the type " + h.Type + "; it must remove the terminator from the workspace's LogicalCluster"
	case len(h.foreignFinalizers()) > 0:
		return "check the controller that owns the finalizer; removing it by hand skips that controller's cleanup"
	case h.Op == event.Delete && h.Condition != "":
		return "find the objects that remain, and check the controllers that own their finalizers"
	case h.Reason == "APIExportNotFound":
		return "restore the APIExport " + h.Export + " with its old identity; deleting the binding instead deletes its objects"
	case h.Initializers != "":
		return "check the APIBindings in the workspace, which its type's defaultAPIBindings ask for"
	case h.Condition != "":
		return "mend what the condition names; kcp then tries again by itself"
	}
	return "check that kcp's controllers keep up, with `kubectl kcp-metrics dump controllers`"
}

// held returns the selected Workspaces and APIBindings that keep accepts, oldest first.
func (s *selection) held(keep func(Held) bool) (all []Held) {
	for _, o := range s.Lifecycle.Unsettled {
		if o.Within(s.Workspace) && keep(Held{o}) {
			all = append(all, Held{o})
		}
	}
	slices.SortFunc(all, func(a, b Held) int {
		return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Path(), b.Path()), cmp.Compare(a.ID, b.ID))
	})
	return all
}
