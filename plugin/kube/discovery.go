package kube

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"net/url"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
)

// Kind names a resource by its kind or its plural. Without a version, it is the one that is stored.
type Kind struct{ Group, Version, Kind, Plural string }

// Resource is how a server serves a kind.
type Resource struct {
	Group, Version, Kind string
	Path                 string
	HasStatus            bool
	Namespaced           bool
}

// PathIn returns the path of the resource's objects in a namespace, or of all if there is none.
func (r Resource) PathIn(namespace string) string {
	if namespace == "" {
		return r.Path
	}
	return path.Dir(r.Path) + "/namespaces/" + url.PathEscape(namespace) + "/" + path.Base(r.Path)
}

// Name returns PLURAL.GROUP, or PLURAL for a core resource.
func (r Resource) Name() string { return strings.TrimSuffix(path.Base(r.Path)+"."+r.Group, ".") }

func groupPath(group string) string {
	if group == "" {
		return "/api"
	}
	return "/apis/" + group
}

// Resolve asks a server's discovery for a kind.
func Resolve(ctx context.Context, e Endpoint, kind Kind) (Resource, error) {
	versions := []string{kind.Version}
	if kind.Group == "" {
		versions = []string{"v1"}
	} else if kind.Version == "" {
		group, err := Get[metav1.APIGroup](ctx, e, groupPath(kind.Group))
		if err != nil {
			return Resource{}, err
		}
		versions = nil
		for _, v := range group.Versions {
			versions = append(versions, v.Version)
		}
	}
	var found Resource
	for _, version := range versions {
		versionPath := groupPath(kind.Group) + "/" + version
		list, err := Get[metav1.APIResourceList](ctx, e, versionPath)
		if err != nil {
			return Resource{}, err
		}
		for _, r := range list.APIResources {
			if strings.Contains(r.Name, "/") || r.Name != kind.Plural && r.Kind != kind.Kind {
				continue
			}
			// Discovery tells the storage version only by this hash. kcp hashes another way, and so gives its highest version.
			hash := sha256.Sum256([]byte(kind.Group + "/" + version + "/" + r.Kind))
			if found.Path == "" || r.StorageVersionHash == base64.StdEncoding.EncodeToString(hash[:8]) {
				found = resourceOf(kind.Group, version, list, r)
			}
		}
	}
	if found.Path == "" {
		return found, source.Absent("%s does not serve %s%s.%s; check that its CRD or schema is installed", e.Host(), kind.Kind, kind.Plural, kind.Group)
	}
	return found, nil
}

func resourceOf(group, version string, list metav1.APIResourceList, r metav1.APIResource) Resource {
	return Resource{
		Group: group, Version: version, Kind: r.Kind, Path: groupPath(group) + "/" + version + "/" + r.Name, Namespaced: r.Namespaced,
		HasStatus: slices.ContainsFunc(list.APIResources, func(sub metav1.APIResource) bool { return sub.Name == r.Name+"/status" }),
	}
}
