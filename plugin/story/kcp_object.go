package story

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/lifecycle"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

// This file tells the story of a Workspace or an APIBinding.

// The states that only a Workspace or an APIBinding can have.
const (
	// Ready is for a Workspace that is Ready, and an APIBinding that is Bound and valid.
	Ready State = "ready"
	// Inactive workspaces were closed to requests on purpose.
	Inactive State = "inactive"
)

// AsKCPObject reports whether a Ref, as a user typed it, is to a Workspace or an APIBinding. If so, it returns
// the Ref with the resource's full name. A Workspace that was named by its path gets its parent as Workspace.
func (r Ref) AsKCPObject() (Ref, bool) {
	switch {
	case strings.EqualFold(r.Resource, "ws") || isCalled(view.WorkspaceResource, r.Resource):
		r.Resource = view.WorkspaceResource
		if i := strings.LastIndexByte(r.Name, ':'); i >= 0 {
			parent, isAbsolute := strings.CutPrefix(r.Name[:i], ":")
			if top, _, _ := strings.Cut(parent, ":"); r.Workspace != "" && !isAbsolute && top != kcp.RootWorkspace {
				parent = r.Workspace + ":" + parent
			}
			r.Workspace, r.Name = parent, r.Name[i+1:]
		}
	case isCalled(view.BindingResource, r.Resource):
		r.Resource = view.BindingResource
	default:
		return r, false
	}
	r.Namespace = ""
	return r, true
}

// KCPEvidence is all that was read about a Workspace or an APIBinding.
type KCPEvidence struct {
	Ref
	At time.Time
	// Context is how kubectl reaches kcp, and ServerOf gives its --server for a workspace.
	Context  string
	ServerOf func(workspace string) string

	// Object is empty if there is none. Standing tells what holds it up, unless it is Usable.
	Object   kube.Answer
	Standing lifecycle.Object
	Usable   bool
	// Binding is set for an APIBinding.
	Binding kcp.Binding
	// Backing is a Workspace's LogicalCluster, or an APIBinding's APIExport.
	Backing    kube.Answer
	BackingErr error
	// Namespaces holds those that are left in a Workspace that is being deleted.
	Namespaces    kube.Answer
	NamespacesErr error
}

// TellKCPObject returns the story of a Workspace or an APIBinding.
func TellKCPObject(e *KCPEvidence) Story {
	s := Story{Subject: e.Ref, At: e.At.UTC()}
	object := only(e.Object)
	if !object.Exists() {
		s.Verdict = Verdict{State: Missing, Summary: "it does not exist", Next: "check the name and --context; --workspace is the workspace that it is in"}
		return s
	}
	s.Verdict = e.verdict()
	s.add("sides", "Where it is", e.places())
	s.add("conditions", "Conditions", e.conditions())
	for _, list := range [][3]string{{"initializers", "Initializers", "status"}, {"terminators", "Terminators", "status"}, {"finalizers", "Finalizers", "metadata"}} {
		entries := listEntry(string(e.Standing.Kind), object.Get(list[2]+"."+list[0]))
		s.add(list[0], list[1], append(entries, listEntry("logical cluster", e.logicalCluster().Get(list[2]+"."+list[0]))...))
	}
	s.add("content", "What remains of its content", e.remains())
	s.add("claims", "Permission claims", e.claims())
	s.add("unseen", "Not seen", append(unseenEntry(e.backingKind(), e.BackingErr), unseenEntry("namespaces", e.NamespacesErr)...))
	return s
}

func unseenEntry(name string, err error) []Entry {
	if err == nil || source.Is(err, event.Absent) {
		return nil
	}
	return []Entry{{Name: name, Text: err.Error()}}
}

func (e *KCPEvidence) isWorkspace() bool { return e.Standing.Kind == event.WorkspaceKind }

func (e *KCPEvidence) backingKind() string {
	if e.isWorkspace() {
		return "logical cluster"
	}
	return "export"
}

func (e *KCPEvidence) logicalCluster() gjson.Result {
	if e.isWorkspace() {
		return only(e.Backing)
	}
	return gjson.Result{}
}

func (e *KCPEvidence) verdict() Verdict {
	if !e.Usable {
		v := verdictOnHeld(view.Held{Object: &e.Standing}, e.At)
		for _, namespace := range e.namespacesLeft() {
			if message := messageOf(namespace, "NamespaceFinalizersRemaining"); message != "" {
				v.Causes = append(v.Causes, "in the namespace "+namespace.Get("metadata.name").Str+": "+message)
			}
		}
		return v
	}
	switch unaccepted := e.Binding.Unaccepted(); {
	case e.Standing.Phase == "Inactive":
		return Verdict{State: Inactive, Summary: "it was made inactive, so kcp refuses requests to it"}
	case e.isWorkspace():
		return Verdict{State: Ready, Summary: "it is Ready"}
	case source.Is(e.BackingErr, event.Absent):
		return Verdict{State: failing, Summary: "it is Bound, but its export " + e.Standing.Export + " does not exist", Next: "restore the APIExport with its old identity"}
	case len(unaccepted) > 0:
		return Verdict{
			State: Incomplete, Summary: "it is Bound, but has not accepted the claim of " + strings.Join(unaccepted, " and "),
			Next: "if the provider needs them, accept them in its spec.permissionClaims",
		}
	}
	return Verdict{State: Ready, Summary: "it is Bound to " + e.Standing.Export}
}

func verdictOnHeld(h view.Held, now time.Time) Verdict {
	v := Verdict{State: State(h.State()), Summary: "it " + h.Trouble(), Causes: h.Causes(), Next: h.Advice()}
	if h.Since.IsZero() {
		return v
	}
	if !h.IsStuck(now) {
		v.Next = "ask again in a few seconds, as this much is routine"
	}
	return v.aged(h.Age(now), h.LowerBound)
}

func (e *KCPEvidence) get(resource, name, workspace string) Command {
	return Get(resource, name, "--context", e.Context, "--server", e.ServerOf(workspace), "-o", "yaml")
}

func (e *KCPEvidence) places() []Entry {
	o, created := e.Standing, timeOf(only(e.Object).Get("metadata.creationTimestamp"), e.Object.Skew)
	facts := []string{"created " + ago(created, e.At)}
	for _, fact := range [][2]string{{"phase", o.Phase}, {"type", o.Type}, {"shard", o.Shard}} {
		if fact[1] != "" {
			facts = append(facts, fact[0]+" "+fact[1])
		}
	}
	entries := []Entry{{Name: string(o.Kind), Text: strings.Join(facts, ", "), At: created, Command: e.get(e.Resource, e.Name, e.Workspace)}}
	cluster := only(e.Object).Get("spec.cluster").Str
	export, err := kcp.ParseRef(o.Export)
	switch isGone := source.Is(e.BackingErr, event.Absent); {
	case e.isWorkspace() && cluster != "" && !isGone:
		entries = append(entries, Entry{Name: e.backingKind(), Text: cluster, Command: e.get("logicalclusters.core.kcp.io", "cluster", cluster)})
	case e.isWorkspace() || err != nil:
	case isGone:
		entries = append(entries, Entry{Name: e.backingKind(), Text: o.Export + " does not exist"})
	default:
		entries = append(entries, Entry{Name: e.backingKind(), Text: o.Export, Command: e.get("apiexports.apis.kcp.io", export.Name, export.Workspace)})
	}
	return entries
}

// conditions lists the object's conditions, those that are not true first.
func (e *KCPEvidence) conditions() (entries []Entry) {
	all := only(e.Object).Get("status.conditions").Array()
	slices.SortStableFunc(all, func(a, b gjson.Result) int { return strings.Compare(a.Get("status").Str, b.Get("status").Str) })
	for _, c := range all {
		entry := Entry{Text: c.Get("type").Str + " is " + c.Get("status").Str, At: timeOf(c.Get("lastTransitionTime"), e.Object.Skew)}
		if !entry.At.IsZero() {
			entry.Name = ago(entry.At, e.At)
		}
		if detail := cmp.Or(c.Get("message").Str, c.Get("reason").Str); detail != "" {
			entry.Text += ": " + detail
		}
		entries = append(entries, entry)
	}
	return entries
}

func listEntry(name string, list gjson.Result) []Entry {
	var items []string
	for _, item := range list.Array() {
		items = append(items, item.Str)
	}
	if len(items) == 0 {
		return nil
	}
	return []Entry{{Name: name, Text: strings.Join(items, ", ")}}
}

// remains repeats what kcp says is left of something that is being deleted. None of it is read, as it may be a Secret.
func (e *KCPEvidence) remains() (entries []Entry) {
	if e.Standing.Op == event.Delete && e.Standing.Message != "" {
		entries = append(entries, Entry{Name: "in all", Text: e.Standing.Message})
	}
	for _, namespace := range e.namespacesLeft() {
		name := namespace.Get("metadata.name").Str
		text := messageOf(namespace, "NamespaceContentRemaining")
		if finalizers := finalizersOf(namespace); len(finalizers) > 0 {
			text = strings.TrimPrefix(text+"; the namespace has the finalizer "+strings.Join(finalizers, " and "), "; ")
		}
		entries = append(entries, Entry{
			Name: "namespace " + name, Text: cmp.Or(text, "it still exists"),
			Command: e.get("namespace", name, only(e.Object).Get("spec.cluster").Str),
		})
	}
	return entries
}

// mostNamespaces bounds the namespaces that a story tells of.
const mostNamespaces = 5

func (e *KCPEvidence) namespacesLeft() []gjson.Result {
	return e.Namespaces.Objects[:min(len(e.Namespaces.Objects), mostNamespaces)]
}

// messageOf returns the message of one of an object's conditions, if that is true.
func messageOf(object gjson.Result, condition string) string {
	if c := object.Get(`status.conditions.#(type=="` + condition + `")`); c.Get("status").Str == "True" {
		return c.Get("message").Str
	}
	return ""
}

func (e *KCPEvidence) claims() (entries []Entry) {
	for _, c := range e.Binding.Status.ExportClaims {
		resource := strings.TrimSuffix(c.Resource+"."+c.Group, ".")
		entry := Entry{Name: resource, Text: "not accepted"}
		if e.Binding.Accepts(resource) {
			entry.Text = "accepted"
		}
		entries = append(entries, entry)
	}
	return entries
}

// heldAs returns the Workspaces or APIBindings of a snapshot that wait and fit a Ref, whose empty Workspace stands for any.
func heldAs(snapshot *monitor.Snapshot, ref Ref) (found []view.Held) {
	for _, o := range snapshot.Lifecycle.Unsettled {
		if h := (view.Held{Object: o}); h.Resource() == ref.Resource && h.Name == ref.Name && cmp.Or(ref.Workspace, h.Parent) == h.Parent {
			found = append(found, h)
		}
	}
	slices.SortFunc(found, func(a, b view.Held) int { return cmp.Or(strings.Compare(a.Parent, b.Parent), cmp.Compare(a.ID, b.ID)) })
	return found
}

// RecallKCPObject returns the story that a run's snapshot holds of a Workspace or an APIBinding. With an error, its state is Unknown.
func RecallKCPObject(snapshot *monitor.Snapshot, ref Ref) (Story, error) {
	s := Story{Subject: ref, At: snapshot.Now.UTC(), Verdict: Verdict{State: Unknown, Summary: "it is not seen to be pending or amiss"}}
	found := heldAs(snapshot, ref)
	if len(found) == 0 {
		return s, fmt.Errorf("no %s %s is pending or amiss at the end of this input; `dump objects` lists those that are", ref.Resource, ref.Name)
	}
	if last := found[len(found)-1]; last.Parent != found[0].Parent {
		return s, fmt.Errorf("%d objects have that name, such as in %s and %s; add --workspace", len(found), found[0].Parent, last.Parent)
	}
	s.Subject.Workspace, s.Verdict = found[0].Parent, verdictOnHeld(found[0], snapshot.Now)
	s.add("sides", "Where it is", []Entry{{Name: string(found[0].Kind), Text: "phase " + cmp.Or(found[0].Phase, "not set"), Command: InKCP(snapshot, s.Subject)}})
	return s, nil
}
