package audit

import (
	"slices"
	"strings"
)

// resource returns what was asked for, which may be a path.
func (f *fields) resource() (resource, group, subresource string) {
	eachMember(f.objectRef, func(key, value string) bool {
		switch key {
		case "resource":
			resource, _, _ = strings.Cut(stringOf(value), ":") // kcp may append the identity of an APIExport
		case "apiGroup":
			group = stringOf(value)
		case "subresource":
			subresource = stringOf(value)
		}
		return true
	})
	if resource == "" {
		return nonResourcePath(stringOf(f.requestURI)), "", ""
	}
	return resource, group, subresource
}

// servedPaths are the first segments of the paths that API servers serve beside resources.
var servedPaths = []string{
	"api", "apis", "openapi", "version", "healthz", "livez", "readyz", "metrics", "statusz", "flagz", "debug", "logs", ".well-known", "openid", "clusters", "services",
}

// nonResourcePath shortens a URI to one of a few paths, as a client can put anything into it.
func nonResourcePath(uri string) string {
	path, _, _ := strings.Cut(uri, "?")
	if inCluster, found := strings.CutPrefix(path, "/clusters/"); found {
		_, path, _ = strings.Cut(inCluster, "/")
	}
	first, rest, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	switch {
	case first != "" && !slices.Contains(servedPaths, first):
		return "/*"
	case rest != "":
		return "/" + first + "/*"
	}
	return "/" + first
}

// isLongRunning reports whether a request may outlast the server's timeout.
func (f *fields) isLongRunning() bool {
	resource, _, subresource := f.resource()
	return f.verb == "watch" || resource == "/debug/*" || slices.Contains([]string{"attach", "exec", "log", "portforward", "proxy"}, subresource)
}
