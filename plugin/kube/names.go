package kube

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
)

// servedVersion is what discovery says of one version of a group.
type servedVersion struct {
	group, version string
	list           metav1.APIResourceList
	err            error
}

// ResolveName asks a server's discovery for a resource as kubectl takes it: by its plural, singular,
// kind or short name, with or without .GROUP or .VERSION.GROUP. As there, the first group that has it wins.
func ResolveName(ctx context.Context, e Endpoint, typed string) (Resource, error) {
	name, qualifier, _ := strings.Cut(strings.ToLower(typed), ".")
	versions, err := discover(ctx, e, qualifier)
	if err != nil {
		return Resource{}, err
	}
	for _, isNamed := range []func(metav1.APIResource) bool{
		func(r metav1.APIResource) bool {
			return r.Name == name || r.SingularName == name || strings.EqualFold(r.Kind, name)
		},
		func(r metav1.APIResource) bool { return slices.Contains(r.ShortNames, name) },
	} {
		for _, v := range versions {
			for _, r := range v.list.APIResources {
				if !strings.Contains(r.Name, "/") && isNamed(r) {
					return resourceOf(v.group, v.version, v.list, r), nil
				}
			}
		}
	}
	for _, v := range versions {
		if v.err != nil && !source.Is(v.err, event.Absent) {
			err = cmp.Or(err, v.err)
		}
	}
	return Resource{}, cmp.Or(err, source.Absent("%s serves no resource %q", e.Host(), typed))
}

// discover reads the versions of the groups that a qualifier may stand for, all at once.
func discover(ctx context.Context, e Endpoint, qualifier string) ([]servedVersion, error) {
	groups, err := Get[metav1.APIGroupList](ctx, e, "/apis")
	if err != nil {
		return nil, err
	}
	versions := []servedVersion{{version: "v1"}}
	for _, group := range groups.Groups {
		for _, v := range group.Versions {
			versions = append(versions, servedVersion{group: group.Name, version: v.Version})
		}
	}
	versions = slices.DeleteFunc(versions, func(v servedVersion) bool {
		return !strings.HasPrefix(v.group, qualifier) && qualifier != v.version+"."+v.group
	})
	var requests sync.WaitGroup
	for i := range versions {
		v := &versions[i]
		requests.Go(func() { v.list, v.err = Get[metav1.APIResourceList](ctx, e, groupPath(v.group)+"/"+v.version) })
	}
	requests.Wait()
	return versions, nil
}
