package audit

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// client returns who made a request. program and controller are from its User-Agent.
func (f *fields) client(program, controller string, inKCP bool) (user string, origin event.Origin) {
	user = stringOf(member(f.user, "username"))
	// Anyone can send any User-Agent, so it tells the origin only for a privileged user.
	isPrivileged := user == "system:apiserver" || f.isInGroup("system:masters")
	switch {
	case isPrivileged && controller == "apiexport-virtual-workspace":
		return cmp.Or(stringOf(member(f.impersonatedUser, "username")), user), event.OriginProvider
	case user == "system:apiserver", isPrivileged && program == "kcp",
		f.isInGroup("system:kcp:logical-cluster-admin", "system:kcp:external-logical-cluster-admin"),
		!inKCP && isKubernetesComponent(user): // in kcp, each tenant has a kube-system of its own
		return user, event.OriginSystem
	case f.isForVirtualWorkspace():
		return user, event.OriginProvider
	}
	return user, event.OriginTenant
}

// splitUserAgent reads client-go's PROGRAM/VERSION (OS/ARCH) kubernetes/COMMIT[/CONTROLLER], and the first word of any other.
func splitUserAgent(header string) (program, controller string) {
	program, _, _ = strings.Cut(header, "/")
	program, _, _ = strings.Cut(program, " ")
	_, commit, _ := strings.Cut(header, ") kubernetes/")
	_, controller, _ = strings.Cut(commit, "/")
	controller, _, _ = strings.Cut(controller, "/")
	return program, controller
}

func (f *fields) isInGroup(groups ...string) (found bool) {
	gjson.Parse(member(f.user, "groups")).ForEach(func(_, group gjson.Result) bool {
		found = slices.Contains(groups, group.Str)
		return !found
	})
	return found
}

func isKubernetesComponent(user string) bool {
	return strings.HasPrefix(user, "system:kube-") || strings.HasPrefix(user, "system:node:") || strings.HasPrefix(user, "system:serviceaccount:kube-system:")
}

// isForVirtualWorkspace reports whether a virtual workspace that runs inside a shard authorized the request.
// The log has lost /services/ from its URI. But only kcp's authorizers give these reasons, and those of a workspace also annotate each step.
func (f *fields) isForVirtualWorkspace() bool {
	reason := stringOf(member(f.annotations, "authorization.k8s.io/reason"))
	return (reason == "access granted" || reason == "access denied") && !strings.Contains(f.annotations, `"request.auth.kcp.io/`)
}
