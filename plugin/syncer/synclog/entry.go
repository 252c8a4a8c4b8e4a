package synclog

import (
	"regexp"
	"strings"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// step is what a log line means for a pass.
type step uint8

const (
	other step = iota
	restarted
	queued
	processing
	// upserted, deleted and statusWritten are done lines.
	upserted
	deleted
	statusWritten
	// finalized and deferred hand the start on to the next pass, as failed does.
	finalized
	deferred
	failed
	// objectGone and needless end a pass without a sample.
	objectGone
	needless
)

// steps holds the messages of kcp v0.11's syncer.
var steps = map[string]step{
	"starting syncer": restarted,
	"queueing GVR":    queued,
	"queueing":        queued,
	"processing key":  processing,

	"Upserted upstream resource to downstream":           upserted,
	"Deleted upstream resource from downstream":          deleted,
	"Updated status of upstream resource":                statusWritten,
	"Updated the status annotation of upstream resource": statusWritten,

	"Updated upstream resource with syncer finalizer":                                              finalized,
	"DNS Server is not ready for the deployment resource to sync: requeue the deployment in 500ms": deferred,

	"failed to check DNS nameserver is up and running (retrying)": failed,
	"Error upserting upstream resource to downstream":             failed,
	"Error deleting upstream resource from downstream":            failed,
	"Failed adding finalizer on upstream upstreamresource":        failed,
	"Failed updating status of upstream resource":                 failed,
	"Failed updating the status annotation of upstream resource":  failed,
	"Error getting upstream resource":                             failed,

	"Deleting downstream object for upstream object":                          objectGone,
	"Downstream object does not exist. Removing finalizer on upstream object": objectGone,

	"Updated upstream resource to remove the syncer finalizer":                                        needless,
	"Failed updating upstream resource after removing the syncer finalizer":                           needless, // the delete has landed
	"No need to update the status annotation of upstream resource":                                    needless,
	"Downstream resource doesn't contain a status. Skipping updating the status of upstream resource": needless,
}

// opOf returns the first guess at the operation of a reconciler's passes, or "" for one that syncs nothing.
func opOf(reconciler string) event.Op {
	switch reconciler {
	case "kcp-workload-syncer-spec":
		return event.Update
	case "kcp-workload-syncer-status":
		return event.Status
	case "kcp-resource-upsyncer":
		return event.Upsync
	}
	return ""
}

// entry is a log line. Its strings are parts of a large block: what is kept must be copied.
type entry struct {
	at                            time.Time
	step                          step
	op                            event.Op
	message, err                  string
	targetKey, targetName         string
	gvr, key                      string
	workspace, namespace, name    string
	copyNamespace, copyObjectName string
	// clock is what at was corrected by. It is nil in a file.
	clock *nodeClock
	// hash is that of the line, without its wrapping or prefix.
	hash uint64
}

func (e *entry) isDoneLine() bool {
	return e.step == upserted || e.step == deleted || e.step == statusWritten
}

func (e *entry) namesTarget() bool { return e.targetKey != "" || e.targetName != "" }

// field returns where a key's value goes, or nil for a key that is not used.
func (e *entry) field(key string) *string {
	switch key {
	case "msg":
		return &e.message
	case "err":
		return &e.err
	case "syncTarget.key":
		return &e.targetKey
	case "syncTarget.name":
		return &e.targetName
	case "gvr":
		return &e.gvr
	case "key": // it may come twice, and the last one counts
		return &e.key
	case "workspace":
		return &e.workspace
	case "namespace":
		return &e.namespace
	case "name":
		return &e.name
	case "downstream.namespace":
		return &e.copyNamespace
	case "downstream.name":
		return &e.copyObjectName
	}
	return nil
}

// retryLine is logged after any failed pass, also one that logged no error of its own. It names no sync target.
var retryLine = regexp.MustCompile(`^(kcp-workload-syncer-\w+) failed to sync \{\{"([^"]*)" "([^"]*)" "([^"]*)"\} "([^"]*)"\}, err: (.*)`)

func (e *entry) readRetryLine(text string) {
	if !strings.HasPrefix(text, "kcp-workload-syncer-") {
		return
	}
	if m := retryLine.FindStringSubmatch(text); m != nil {
		e.step, e.op, e.gvr, e.key, e.message, e.err = failed, opOf(m[1]), m[2]+"/"+m[3]+", Resource="+m[4], m[5], "", m[6]
	}
}

// resourceOf turns "apps/v1, Resource=deployments" into "deployments.apps".
func resourceOf(gvr string) string {
	group, _, _ := strings.Cut(gvr, "/")
	_, plural, _ := strings.Cut(gvr, "Resource=")
	return strings.TrimSuffix(plural+"."+group, ".")
}
