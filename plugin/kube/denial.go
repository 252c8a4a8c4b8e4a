package kube

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
)

// doctorHint is the next step for a missing right.
const doctorHint = "`kubectl kcp-metrics doctor` prints the RBAC to apply"

var refusedUser = regexp.MustCompile(`User ("(?:[^"\\]|\\.)*") cannot`)

func (e Endpoint) denial(message, path string) *source.Error {
	denial := &event.Denial{Context: e.context, Workspace: e.workspace, Right: rightTo(path)}
	if e.right != nil {
		denial.Right = *e.right
	}
	who := "the user"
	if match := refusedUser.FindStringSubmatch(message); match != nil {
		denial.User, _ = strconv.Unquote(match[1]) // without a name, doctor asks for one
		who = "user " + match[1]
	}
	where := "context " + strconv.Quote(e.context)
	if e.workspace != "" {
		where = "workspace " + e.workspace
	}
	right := denial.Right
	what := cmp.Or(right.URL, strings.TrimSuffix(right.Resource+"."+right.Group, "."))
	denial.Problem = fmt.Sprintf("%s may not %s %s in %s (403)", who, strings.Join(right.Verbs, " and "), what, where)
	return Denied(denial)
}

// Denied returns the error for a request that RBAC refused.
func Denied(denial *event.Denial) *source.Error {
	return &source.Error{State: event.Forbidden, Code: http.StatusForbidden, Denied: denial, Detail: denial.Detail(doctorHint)}
}

var resourcePath = regexp.MustCompile(`^/(?:api|apis/([^/]+))/v[^/]+(?:/namespaces/[^/]+)?/([^/]+)(/[^/]+)?(/[^/]+)?`)

// rightTo returns the right that reading a path needs.
func rightTo(path string) event.Right {
	path, _, _ = strings.Cut(path, "?")
	match := resourcePath.FindStringSubmatch(path)
	switch {
	case match == nil:
		return event.Right{Verbs: []string{"get"}, URL: path}
	case match[3] == "":
		return event.Right{Verbs: []string{"list", "watch"}, Group: match[1], Resource: match[2]}
	}
	return event.Right{Verbs: []string{"get"}, Group: match[1], Resource: match[2] + match[4]}
}
