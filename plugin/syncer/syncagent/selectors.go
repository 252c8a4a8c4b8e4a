package syncagent

import (
	"crypto/sha1" //nolint:gosec // the agent's choice, for a label
	"fmt"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/match"
)

// CopySelectors selects copies as the agent does, by hashes of their origin's names. Those of v0.1 have no hashes.
func (objects) CopySelectors(origin match.Reference) []string {
	inCluster := clusterLabel + "=" + origin.Cluster
	return []string{
		fmt.Sprintf("%s,%s=%x", inCluster, nameHashLabel, sha1.Sum([]byte(origin.Name))), //nolint:gosec // as above
		inCluster + ",!" + nameHashLabel,
	}
}
