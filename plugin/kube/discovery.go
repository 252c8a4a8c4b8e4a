package kube

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Kind names a resource by its kind or its plural. Without a version, it is the one that is stored.
type Kind struct{ Group, Version, Kind, Plural string }

// Resource is how a server serves a kind.
type Resource struct {
	Group, Version, Kind string
	Path                 string
	HasStatus            bool
}

// Resolve asks a server's discovery for a kind.
func Resolve(ctx context.Context, e Endpoint, kind Kind) (Resource, error) {
	versions := []string{kind.Version}
	if kind.Version == "" {
		group, err := Get[metav1.APIGroup](ctx, e, "/apis/"+kind.Group)
		if err != nil {
			return Resource{}, err
		}
		versions = versions[:0]
		for _, v := range group.Versions {
			versions = append(versions, v.Version)
		}
	}
	var found Resource
	for _, version := range versions {
		path := "/apis/" + kind.Group + "/" + version
		list, err := Get[metav1.APIResourceList](ctx, e, path)
		if err != nil {
			return Resource{}, err
		}
		for _, r := range list.APIResources {
			if strings.Contains(r.Name, "/") || r.Name != kind.Plural && r.Kind != kind.Kind {
				continue
			}
			// Discovery tells the storage version only by this hash. kcp hashes another way and so gives its preferred
			// version, which has the same content, as kcp does not convert.
			hash := sha256.Sum256([]byte(kind.Group + "/" + version + "/" + r.Kind))
			if found.Path == "" || r.StorageVersionHash == base64.StdEncoding.EncodeToString(hash[:8]) {
				hasStatus := slices.ContainsFunc(list.APIResources, func(sub metav1.APIResource) bool { return sub.Name == r.Name+"/status" })
				found = Resource{Group: kind.Group, Version: version, Kind: r.Kind, Path: path + "/" + r.Name, HasStatus: hasStatus}
			}
		}
	}
	if found.Path == "" {
		return found, Absent("%s does not serve %s%s.%s; check that its CRD or schema is installed", e.Host(), kind.Kind, kind.Plural, kind.Group)
	}
	return found, nil
}
