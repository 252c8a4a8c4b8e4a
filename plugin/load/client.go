// Package load makes, changes and deletes objects in kcp for a bench. It is the only package that writes.
//
// It writes only at or below one workspace. All that it makes has the run's label and name prefix, and it changes
// or deletes an object only on the condition that its UID is still that of one such object.
package load

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
	"k8s.io/client-go/rest"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"
)

var workspacePath = regexp.MustCompile(`^[a-z0-9-]+(:[a-z0-9-]+)*$`)

// Client writes at or below one workspace. It limits no rate, and retries no write that may have had an effect.
type Client struct {
	kcp       *kcp.KCP
	root      string
	transport http.RoundTripper
}

// NewClient returns a client for the workspace at a path. It sends nothing.
func NewClient(k *kcp.KCP, root string) (*Client, error) {
	if !workspacePath.MatchString(root) {
		return nil, fmt.Errorf("--workspace %q is not a path such as root:acme", root)
	}
	// client-go shares no transport that has a proxy function. So the writes get a connection of their own, and never hold up a watch.
	config := rest.CopyConfig(k.Cluster.Config())
	if config.Proxy == nil {
		config.Proxy = http.ProxyFromEnvironment
	}
	transport, err := k.Cluster.TransportFor(config)
	return &Client{kcp: k, root: root, transport: transport}, err
}

// Covers reports whether a path is that of the client's workspace, or of one below it.
func (c *Client) Covers(path string) bool {
	return strings.HasPrefix(path+":", c.root+":") && workspacePath.MatchString(path)
}

// Refusal is an API server's answer to a write that it did not make.
type Refusal struct {
	Code    int
	Message string
}

func (r *Refusal) Error() string { return fmt.Sprintf("%s (%d)", r.Message, r.Code) }

// place is a collection in a workspace.
type place struct{ workspace, path string }

// create makes an object, and returns its UID. With dryRun, the server only says whether it would.
func (c *Client) create(in place, object []byte, dryRun bool) (uid string, err error) {
	in.path += "?fieldValidation=Strict"
	if dryRun {
		in.path += "&dryRun=All"
	}
	answer, err := c.send(http.MethodPost, in, "application/json", object)
	return gjson.GetBytes(answer, "metadata.uid").Str, err
}

// patch applies a merge patch, which must hold the object's UID.
func (c *Client) patch(in place, name string, patch []byte) error {
	in.path += "/" + name
	_, err := c.send(http.MethodPatch, in, "application/merge-patch+json", patch)
	return err
}

func (c *Client) delete(in place, name, uid string) error {
	in.path += "/" + name
	_, err := c.send(http.MethodDelete, in, "application/json", fmt.Appendf(nil, `{"apiVersion":"v1","kind":"DeleteOptions","preconditions":{"uid":%q}}`, uid))
	return err
}

// checkRights asks whether the user may use some verbs on a resource. The question leaves nothing behind.
func (c *Client) checkRights(workspace, namespace, group, plural string, verbs ...string) error {
	for _, verb := range verbs {
		answer, err := c.send(http.MethodPost, place{workspace, "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"}, "application/json", fmt.Appendf(nil,
			`{"apiVersion":"authorization.k8s.io/v1","kind":"SelfSubjectAccessReview","spec":{"resourceAttributes":{"namespace":%q,"group":%q,"resource":%q,"verb":%q}}}`,
			namespace, group, plural, verb))
		if err != nil {
			return fmt.Errorf("cannot ask for the rights in %s: %w", workspace, err)
		}
		if !gjson.GetBytes(answer, "status.allowed").Bool() {
			return fmt.Errorf("the user may not %s %s in %s; grant %s on them there, or choose another --workspace", verb, plural, workspace, strings.Join(verbs, ", "))
		}
	}
	return nil
}

// largestAnswer is the most that is read of an answer.
const largestAnswer = 4 << 20

// send makes a request. It is never cancelled, only timed out: a create that was given up could land after the clean-up.
func (c *Client) send(method string, to place, contentType string, body []byte) ([]byte, error) {
	if !c.Covers(to.workspace) {
		return nil, fmt.Errorf("%q is not at or below %s, so nothing is written there", to.workspace, c.root)
	}
	ctx, cancel := context.WithTimeout(context.Background(), c.kcp.Timeout())
	defer cancel()
	code, answer, err := c.roundTrip(ctx, method, to, contentType, body)
	if code == http.StatusUnauthorized { // which has client-go refresh the credentials
		code, answer, err = c.roundTrip(ctx, method, to, contentType, body)
	}
	switch {
	case err != nil:
		return nil, c.kcp.Failure(err)
	case code/100 != 2:
		return nil, &Refusal{code, cmp.Or(gjson.GetBytes(answer, "message").Str, http.StatusText(code))}
	}
	return answer, nil
}

// roundTrip follows no redirect, as the credentials would go along.
func (c *Client) roundTrip(ctx context.Context, method string, to place, contentType string, body []byte) (code int, answer []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, method, c.kcp.URL+"/clusters/"+to.workspace+to.path, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	request.Header = http.Header{"Content-Type": {contentType}, "Accept": {"application/json"}}
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	answer, err = io.ReadAll(io.LimitReader(response.Body, largestAnswer))
	return response.StatusCode, answer, err
}
