package kcp

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
)

// This file is the credential rule. A context's credentials go to its own server as kubectl would
// send them. Beyond that they go only to the hosts in root's Shard objects and to those named with
// --trust-host, and only over verified TLS.

// ErrUntrusted is the cause of a refusal to send credentials.
var ErrUntrusted = errors.New("untrusted host")

// Reach returns the way to a URL of kcp, with the credentials that are meant for it.
func (k *KCP) Reach(ctx context.Context, address string) (kube.Endpoint, error) {
	address = strings.TrimSuffix(address, "/")
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return kube.Endpoint{}, fmt.Errorf("%q is not a URL; mend the object that holds it", address)
	}
	host := kube.HostOf(address)
	own := k.isOwnServer(address)
	if !own || len(k.ShardContexts) > 0 {
		_, _ = k.Shards(ctx) // without the right to list them, only the flags extend trust
	}
	if shard := k.shardContextAt(address); shard != nil {
		e := Base(shard)
		e.URL += strings.TrimPrefix(u.RequestURI(), pathOf(e.URL)) // a proxy's prefix stays, once
		e.URL = strings.TrimSuffix(e.URL, "/")
		return e, nil
	}
	e := k.Endpoint
	e.URL = address
	switch {
	case own:
		return e, nil
	case u.Scheme != "https":
		return kube.Endpoint{}, untrusted("%s is not HTTPS, so it gets no credentials; give that shard a context with --shard-context", host)
	case !slices.ContainsFunc(k.trusted(), func(t string) bool { return t == host || t == strings.ToLower(u.Hostname()) }):
		return kube.Endpoint{}, untrusted("%s is in no Shard object that can be read, so it gets no credentials; if it is a part of this kcp, add --trust-host %s", host, host)
	}
	e.Advice.Unauthorized = otherClientCA(k.ShardAt(address))
	transport, err := k.sharedTransport()
	return e.WithTransport(transport), err
}

// isOwnServer reports whether a URL is on the context's server.
func (k *KCP) isOwnServer(address string) bool {
	scheme, _, _ := strings.Cut(strings.ToLower(address), "://")
	return kube.HostOf(address) == k.Host() && strings.HasPrefix(k.URL, scheme+"://")
}

// shardContextAt returns the context that --shard-context gives for a URL's shard, or nil.
func (k *KCP) shardContextAt(address string) *kube.Cluster {
	if named := k.ShardContexts[k.ShardAt(address)]; named != nil {
		return named
	}
	for _, shard := range k.ShardContexts {
		if !k.isOwnServer(address) && shard.Server.Host() == kube.HostOf(address) {
			return shard
		}
	}
	return nil
}

// otherClientCA is the next step after a 401 from a shard that was reached past the front-proxy. shard is "" if it is not known.
func otherClientCA(shard string) string {
	return "it likely trusts another client CA than the front-proxy does, so give it a context of its own with --shard-context " + cmp.Or(shard, "SHARD") + "=CONTEXT"
}

func pathOf(address string) string {
	u, _ := url.Parse(address) // it was parsed before
	return u.EscapedPath()
}

func untrusted(format string, args ...any) error {
	return &source.Error{State: event.Forbidden, Detail: fmt.Sprintf(format, args...), Cause: ErrUntrusted}
}

// trusted returns the hosts that may get the credentials, beside the context's own.
func (k *KCP) trusted() []string {
	k.mu.Lock()
	defer k.mu.Unlock()
	var hosts []string
	for _, host := range k.TrustedHosts {
		hosts = append(hosts, strings.ToLower(cmp.Or(kube.HostOf(host), host)))
	}
	for _, shard := range k.shards {
		hosts = append(hosts, kube.HostOf(shard.Spec.BaseURL), kube.HostOf(shard.Spec.ExternalURL), kube.HostOf(shard.Spec.VirtualWorkspaceURL))
	}
	return slices.DeleteFunc(hosts, func(host string) bool { return host == "" })
}

// sharedTransport carries the credentials to other hosts, each verified under its own name,
// even if the context skips that for its own server.
func (k *KCP) sharedTransport() (http.RoundTripper, error) {
	k.sharedOnce.Do(func() {
		config := rest.CopyConfig(k.Cluster.Config())
		config.Insecure, config.ServerName = false, ""
		if k.HostCluster != nil {
			config.Dial = k.dial
			config.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil } //nolint:nilnil // no proxy
		}
		k.shared, k.sharedErr = k.Cluster.TransportFor(config)
	})
	return k.shared, k.sharedErr
}

// ForwardTLS returns the ways to a pod's HTTPS port, best first. A pod has no name of its own, so it
// gets the credentials if its certificate is valid for a trusted host. Any other is asked anonymously.
func (k *KCP) ForwardTLS(ctx context.Context, in *kube.Cluster, p kube.PodPort, shard string) []kube.Endpoint {
	anonymous := in.ForwardTLS(p)
	if k == nil {
		return []kube.Endpoint{anonymous}
	}
	_, _ = k.Shards(ctx) // as in Reach
	owner := cmp.Or(k.ShardContexts[shard], k.Cluster)
	names := func() []string { return append(k.trusted(), owner.Server.Host(), owner.Config().ServerName) }
	verified, err := rest.TLSConfigFor(owner.Config())
	if err != nil {
		return []kube.Endpoint{anonymous}
	}
	verified = cmp.Or(verified, &tls.Config{})
	verified.InsecureSkipVerify = true // VerifyConnection does it, against several names
	verified.VerifyConnection = func(state tls.ConnectionState) error {
		return verify(state.PeerCertificates, verified.RootCAs, names())
	}
	e := owner.Server
	e.URL = anonymous.URL
	switch {
	case owner != k.Cluster:
	case shard != "":
		e.Advice.Unauthorized = otherClientCA(shard)
	default:
		e.Advice.Unauthorized = "it likely trusts another client CA than that context's server does"
	}
	transport, err := rest.HTTPWrappersForConfig(owner.Config(), in.PodTransport(p, verified))
	if err != nil {
		return []kube.Endpoint{anonymous}
	}
	return []kube.Endpoint{e.WithTransport(transport).GrantedIn(RootWorkspace), anonymous}
}

func verify(chain []*x509.Certificate, roots *x509.CertPool, hosts []string) error {
	intermediates := x509.NewCertPool()
	for _, certificate := range chain[1:] {
		intermediates.AddCert(certificate)
	}
	if _, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: intermediates}); err != nil {
		return untrusted("the pod gets no credentials, as its certificate is not from the context's authority (%v); give the shard a context with --shard-context", err)
	}
	for _, host := range hosts {
		if name, _, err := net.SplitHostPort(host); err == nil {
			host = name
		}
		if host != "" && chain[0].VerifyHostname(host) == nil {
			return nil
		}
	}
	return untrusted("the pod gets no credentials, as its certificate names no trusted host; if it is a part of this kcp, add --trust-host %s", cmp.Or(append(chain[0].DNSNames, "HOST")...))
}
