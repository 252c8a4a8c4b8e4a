package scrape

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

// Spec is a value of --target.
type Spec struct {
	Name string
	// Either URL is set, or the others are.
	URL                           string
	Kind, Namespace, Object, Port string
}

var (
	named     = regexp.MustCompile(`^([^=:]+)=(.+)$`)
	inCluster = regexp.MustCompile(`^(pod|svc)/([a-z0-9-]+)/([a-z0-9.-]+):([a-z0-9-]+)$`)
)

// ParseSpec reads [NAME=]URL, [NAME=]pod/NS/NAME:PORT or [NAME=]svc/NS/NAME:PORT.
func ParseSpec(text string) (Spec, error) {
	var s Spec
	if match := named.FindStringSubmatch(text); match != nil {
		s.Name, text = match[1], match[2]
	}
	if match := inCluster.FindStringSubmatch(text); match != nil {
		s.Kind, s.Namespace, s.Object, s.Port = match[1], match[2], match[3], match[4]
		s.Name = cmp.Or(s.Name, s.Object)
		return s, nil
	}
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return s, fmt.Errorf("--target %q is none of http(s)://HOST:PORT/metrics, pod/NS/NAME:PORT and svc/NS/NAME:PORT", text)
	}
	if u.Path == "" {
		u.Path = "/metrics"
	}
	if isFederateURL(text) && u.RawQuery == "" {
		u.RawQuery = url.Values{"match[]": {`{job!=""}`}}.Encode() // without a selector, Prometheus answers with nothing
	}
	s.URL, s.Name = u.String(), cmp.Or(s.Name, u.Host+strings.TrimSuffix(u.Path, "/metrics"))
	return s, nil
}

func isFederateURL(address string) bool {
	beforeQuery, _, _ := strings.Cut(address, "?")
	return strings.HasSuffix(beforeQuery, "/federate")
}
