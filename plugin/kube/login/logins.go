// Package login runs the exec credential plugins of kubeconfig contexts, so that one which waits for the
// user neither hangs a run nor writes over its screen.
package login

import (
	"io"
	"os"
	"sync"
	"time"

	"k8s.io/client-go/pkg/apis/clientauthentication"
	"k8s.io/client-go/plugin/pkg/client/auth/exec"
	"k8s.io/client-go/rest"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
)

// Logins holds the exec plugins of a run's contexts.
type Logins struct {
	// terminal is nil unless a full-screen program shares it with the plugins.
	terminal        io.Writer
	all             []*login
	byAuthenticator map[*exec.Authenticator]*login
	abandoned       chan struct{}
	abandonOnce     sync.Once
}

// New returns logins whose plugins have stdin and stderr, as under kubectl.
func New() *Logins {
	return &Logins{byAuthenticator: map[*exec.Authenticator]*login{}, abandoned: make(chan struct{})}
}

// Connect is kube.NewCluster, and takes charge of the context's exec plugin if it has one.
func (ls *Logins) Connect(name string, config *rest.Config, namespace string) (*kube.Cluster, error) {
	if config.ExecProvider == nil {
		return kube.NewCluster(name, config, namespace)
	}
	own := *config.ExecProvider
	l := &login{exec: &own, mode: own.InteractiveMode, turn: make(chan struct{}, 1), abandoned: ls.abandoned}
	authenticator, err := ls.authenticatorFor(l, config)
	if err != nil {
		return nil, kube.UnusableCredentials(name, err)
	}
	c, err := kube.NewCluster(name, config, namespace)
	if err != nil {
		return nil, err
	}
	if ls.byAuthenticator[authenticator] == nil {
		l.cluster = c
		ls.byAuthenticator[authenticator], ls.all = l, append(ls.all, l)
	}
	err = c.UseTransports(ls.byAuthenticator[authenticator].transportFor)
	if err != nil {
		return nil, err
	}
	return c, nil
}

// authenticatorFor puts an authenticator into client-go's cache, where every transport with an equal exec section finds it.
func (ls *Logins) authenticatorFor(l *login, config *rest.Config) (*exec.Authenticator, error) {
	var cluster *clientauthentication.Cluster
	if l.exec.ProvideClusterInfo {
		var err error
		cluster, err = rest.ConfigToExecCluster(config)
		if err != nil {
			return nil, err
		}
	}
	if ls.terminal == nil {
		return exec.GetAuthenticator(l.exec, cluster)
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	l.stderr.passTo(ls.terminal)
	go func() { _, _ = io.Copy(&l.stderr, reader) }() // for as long as the process lives
	// client-go has no option for the plugin's stderr: it keeps what os.Stderr is when the authenticator is made.
	stderr := os.Stderr
	defer func() { os.Stderr = stderr }()
	os.Stderr = writer
	return exec.GetAuthenticator(l.exec, cluster)
}

// Any reports whether a context has an exec plugin.
func (ls *Logins) Any() bool { return len(ls.all) > 0 }

// Running returns how long a plugin has been running, or about 0 if none is.
func (ls *Logins) Running() (longest time.Duration) {
	for _, l := range ls.all {
		longest = max(longest, l.running())
	}
	return longest
}

// Hanging reports whether a plugin has run for so long that it probably waits for the user.
func (ls *Logins) Hanging() bool { return ls.Running() > promptPatience }

// Abandon fails every request that needs a plugin, now and from now on.
func (ls *Logins) Abandon() { ls.abandonOnce.Do(func() { close(ls.abandoned) }) }
