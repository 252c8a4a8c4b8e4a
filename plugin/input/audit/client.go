package audit

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// client returns who made a request, and with which program.
func (f *fields) client(inKCP bool) (user, agent string, origin event.Origin) {
	user = gjson.Get(f.user, "username").Str
	program, controller := splitUserAgent(f.userAgent)
	agent = program
	if controller != "" {
		agent += "/" + controller
	}
	// Anyone can send any User-Agent, so it tells the origin only for a privileged user.
	isPrivileged := user == "system:apiserver" || f.isInGroup("system:masters")
	switch {
	case isPrivileged && controller == "apiexport-virtual-workspace":
		return cmp.Or(gjson.Get(f.impersonatedUser, "username").Str, user), agent, event.OriginProvider
	case user == "system:apiserver", isPrivileged && program == "kcp",
		f.isInGroup("system:kcp:logical-cluster-admin", "system:kcp:external-logical-cluster-admin"),
		!inKCP && isKubernetesComponent(user): // in kcp, each tenant has a kube-system of its own
		return user, agent, event.OriginSystem
	case f.isForVirtualWorkspace():
		return user, agent, event.OriginProvider
	}
	return user, agent, event.OriginTenant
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
	gjson.Get(f.user, "groups").ForEach(func(_, group gjson.Result) bool {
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
	reason := gjson.Get(f.annotations, `authorization\.k8s\.io/reason`).Str
	return (reason == "access granted" || reason == "access denied") && !strings.Contains(f.annotations, `"request.auth.kcp.io/`)
}
