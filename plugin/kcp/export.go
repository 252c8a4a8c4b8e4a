package kcp

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
)

const (
	exportsPath = "/apis/apis.kcp.io/v1alpha1/apiexports"
	slicesPath  = "/apis/apis.kcp.io/v1alpha1/apiexportendpointslices"
)

// Ref names an APIExport.
type Ref struct{ Workspace, Name string }

func (r Ref) String() string { return r.Workspace + ":" + r.Name }

var refPattern = regexp.MustCompile(`^(?:([a-z0-9:-]+):)?([a-z0-9.-]+)$`)

// ParseRef reads PATH:NAME. Without a path, the export is in the current workspace.
func ParseRef(text string) (Ref, error) {
	match := refPattern.FindStringSubmatch(text)
	if match == nil {
		return Ref{}, fmt.Errorf("--export %q is not PATH:NAME, as in root:provider:example.com", text)
	}
	return Ref{match[1], match[2]}, nil
}

type endpointURL struct {
	URL string `json:"url"`
}

type apiExport struct {
	kube.Object
	Spec struct {
		Schemas []string `json:"latestResourceSchemas"`
		Claims  []claim  `json:"permissionClaims"`
	} `json:"spec"`
	Status struct {
		// Before v0.28, kcp makes no endpoint slice.
		VirtualWorkspaces []endpointURL `json:"virtualWorkspaces"`
	} `json:"status"`
}

// Export is an APIExport with its virtual workspace on each shard.
type Export struct {
	Ref
	// Metadata tells, among other things, which syncer serves the export.
	Metadata kube.Meta
	// Schemas names the APIResourceSchemas of its resources.
	Schemas []string
	// Claims names the tenants' resources that it asks to see.
	Claims []string
	// Endpoints holds the URLs of its virtual workspaces, in order.
	Endpoints []string
	// Complete says that no shard with a binding is missing from Endpoints.
	Complete bool

	// paths are the names by which a slice in another workspace may point to the export's.
	paths []string
	// cluster is the id of the export's workspace.
	cluster string
	// needsSearch says that the export's own workspace is known not to tell all its endpoints.
	needsSearch bool
}

// ResourceOf returns PLURAL.GROUP of an APIResourceSchema's name, which has a version before that.
// It returns PLURAL for the core group.
func ResourceOf(schema string) string {
	_, name, _ := strings.Cut(schema, ".")
	if plural, group, _ := strings.Cut(name, "."); group == "core" || group == "" {
		return plural
	}
	return name
}
