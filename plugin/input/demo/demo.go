// Package demo embeds a recording of a real run: kcp and api-syncagent under uneven load, with a stall,
// an update that the service cluster refuses, and a delete that a finalizer holds.
package demo

import (
	"bytes"
	_ "embed"
	"io"
	"time"
)

// Lead is how far into the recording top starts, so that its first frame is busy.
const Lead = 40 * time.Second

// Notice labels the demo wherever it is shown.
const Notice = "demo: a replay of a run on real kcp and api-syncagent, not your cluster"

//go:embed demo.kcpm
var recording []byte

// Open returns the recording.
func Open() io.Reader { return bytes.NewReader(recording) }
