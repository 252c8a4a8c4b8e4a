package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
)

// place is where a role is applied, and for whom.
type place struct{ context, workspace, user string }

// grants returns a command for each place that refused something. One refusal hides the next, so
// in kcp it grants all that a run needs there, and not only what was refused.
func grants(s *monitor.Snapshot) []string {
	rights := map[place][]event.Right{}
	for _, source := range s.Sources() {
		if d := source.Denied; d != nil {
			for _, workspace := range append([]string{d.Workspace}, d.Others...) {
				p := place{d.Context, workspace, d.User}
				rights[p] = append(rights[p], neededRights(source)...)
			}
		}
	}
	var commands []string
	if slices.ContainsFunc(s.Sources(), func(source *monitor.SourceHealth) bool {
		return source.Role == event.ExportSearch && source.Denied != nil
	}) {
		commands = append(commands, "# The search for exports needs rights in each workspace on its way, so run doctor again after each step.\n"+
			"# With --export PATH:NAME, it prints all that is needed at once, and less of it.")
	}
	for _, p := range slices.SortedFunc(maps.Keys(rights), func(a, b place) int {
		return cmp.Or(cmp.Compare(a.context, b.context), cmp.Compare(a.workspace, b.workspace))
	}) {
		commands = append(commands, command(p, s.Labels[event.ServerLabel], rights[p]))
	}
	return commands
}

// neededRights returns the right that a source was refused, and those that it would go on to need.
func neededRights(source *monitor.SourceHealth) []event.Right {
	rights := append([]event.Right{source.Denied.Right}, furtherRights(source)...)
	for i, right := range rights {
		// Root has other exports, whose content is not needed.
		if source.Role == event.WorkspaceWatch && right.Resource == "apiexports/content" {
			rights[i].Name = kcp.TenancyExport.Name
		}
	}
	return rights
}

// furtherRights returns the rights that a source would go on to need.
func furtherRights(source *monitor.SourceHealth) []event.Right {
	access := event.Right{Verbs: []string{"access"}, URL: "/"}
	export := func(resource string) event.Right {
		return event.Right{Verbs: []string{"get", "list", "watch"}, Group: "apis.kcp.io", Resource: resource}
	}
	switch inKCP := source.Denied.Workspace != ""; {
	case !inKCP && source.Denied.Right.Resource == "pods" && source.Area == event.AreaMetrics:
		return []event.Right{{Verbs: []string{"get", "create"}, Resource: "pods/portforward"}}
	case !inKCP:
		return nil
	case !source.Area.Watched():
		return []event.Right{access, {Verbs: []string{"get"}, URL: "/metrics"}}
	case source.Role == event.SliceSearch:
		return []event.Right{access}
	case source.Role == event.ExportSearch:
		return []event.Right{access, export("apiexports"), {Verbs: []string{"list"}, Group: "tenancy.kcp.io", Resource: "workspaces"}}
	}
	return []event.Right{access, export("apiexports"), export("apiexports/content"), export("apiexportendpointslices")}
}

func command(p place, server string, rights []event.Right) string {
	user := cmp.Or(p.user, "YOUR-USER")
	// The role is this user's and these rules' own, so that applying it takes nothing away that an earlier one gave.
	rules := rulesOf(rights)
	meta := metav1.ObjectMeta{Name: fmt.Sprintf("kcp-metrics-observer-%06x", xxhash.Sum64String(fmt.Sprint(user, rules))>>40)}
	role := rbacv1.ClusterRole{TypeMeta: typeMeta("ClusterRole"), ObjectMeta: meta, Rules: rules}
	binding := rbacv1.ClusterRoleBinding{
		TypeMeta: typeMeta("ClusterRoleBinding"), ObjectMeta: meta,
		RoleRef:  rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: role.Kind, Name: role.Name},
		Subjects: []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: user}},
	}
	roleText, _ := yaml.Marshal(role)       // plain data
	bindingText, _ := yaml.Marshal(binding) // plain data
	where, flag := "the cluster of context "+p.context, "--context "+format.ShellWord(p.context)
	if p.workspace != "" {
		where, flag = "workspace "+p.workspace, "--server "+format.ShellWord(server+"/clusters/"+p.workspace)
	}
	return fmt.Sprintf("# As an admin of %s:\nkubectl %s apply -f - <<'EOF'\n%s---\n%sEOF", format.Clean(where), flag, roleText, bindingText)
}

func typeMeta(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: kind}
}

// rulesOf gives one rule to each URL, and to the resources of a group that have the same verbs.
func rulesOf(rights []event.Right) []rbacv1.PolicyRule {
	verbs := map[[4]string][]string{}
	for _, r := range rights {
		key := [4]string{r.Group, r.Resource, r.URL, r.Name}
		verbs[key] = append(verbs[key], r.Verbs...)
	}
	var rules []rbacv1.PolicyRule
	for _, key := range slices.SortedFunc(maps.Keys(verbs), func(a, b [4]string) int { return slices.Compare(a[:], b[:]) }) {
		rule := rbacv1.PolicyRule{Verbs: slices.Compact(slices.Sorted(slices.Values(verbs[key])))}
		switch last := len(rules) - 1; {
		case key[2] != "":
			rule.NonResourceURLs = []string{key[2]}
		case key[3] != "":
			rule.APIGroups, rule.Resources, rule.ResourceNames = []string{key[0]}, []string{key[1]}, []string{key[3]}
		case last >= 0 && rules[last].ResourceNames == nil && slices.Equal(rules[last].APIGroups, key[:1]) && slices.Equal(rules[last].Verbs, rule.Verbs):
			rules[last].Resources = append(rules[last].Resources, key[1])
			continue
		default:
			rule.APIGroups, rule.Resources = []string{key[0]}, []string{key[1]}
		}
		rules = append(rules, rule)
	}
	return rules
}
