package audit

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// resource returns what was asked for, as event.Request has it.
func (f *fields) resource() string {
	var resource, group, subresource string
	gjson.Parse(f.objectRef).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "resource":
			resource, _, _ = strings.Cut(value.Str, ":") // kcp may append the identity of an APIExport
		case "apiGroup":
			group = value.Str
		case "subresource":
			subresource = value.Str
		}
		return true
	})
	if resource == "" {
		return nonResourcePath(f.requestURI)
	}
	if group != "" {
		resource += "." + group
	}
	if subresource != "" {
		resource += "/" + subresource
	}
	return resource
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
func isLongRunning(verb, resource string) bool {
	_, subresource, _ := strings.Cut(resource, "/")
	return verb == "watch" || slices.Contains([]string{"attach", "exec", "log", "portforward", "proxy", "debug/*"}, subresource)
}
