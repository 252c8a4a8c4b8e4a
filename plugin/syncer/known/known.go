// Package known lists the syncers that the plugin knows.
package known

import (
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/inplace"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/synclog"
)

// Syncers returns every known syncer. An export that none claims is taken to be answered in place.
func Syncers() []syncer.Syncer {
	return []syncer.Syncer{
		syncagent.Describe(),
		inplace.Describe(),
		synclog.Describe(),
	}
}
