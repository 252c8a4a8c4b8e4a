package latency

import (
	"cmp"
	"math"
	"slices"

	"github.com/DataDog/sketches-go/ddsketch/mapping"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// This file holds the times of stages compactly. A Dist for each stage would double the memory of a busy workspace.

// bucket is a stage and its time, within accuracy. From the top it has 3 bits for the stage, one for untimed,
// and 12 for the time. 0 is none.
type bucket uint16

const (
	stageShift        = 13
	untimedBit bucket = 1 << 12
	timeBits          = untimedBit - 1
	// oneSecond is where a second lies among the times, which then reach from under a microsecond to years.
	oneSecond = 2048
)

var bucketScale, _ = mapping.NewCubicallyInterpolatedMapping(accuracy) // accuracy is in range

func bucketOf(stage event.Stage, seconds float64, untimed bool) bucket {
	if seconds <= 0 {
		return 0
	}
	b := bucket(stage)<<stageShift | bucket(min(max(bucketScale.Index(seconds)+oneSecond, 1), int(timeBits))) //nolint:gosec // it is in range
	if untimed {
		b |= untimedBit
	}
	return b
}

func (b bucket) stage() event.Stage { return event.Stage(b >> stageShift) }

func (b bucket) untimed() bool { return b&untimedBit != 0 }

func (b bucket) seconds() float64 {
	return math.Round(bucketScale.Value(int(b&timeBits)-oneSecond)*1e8) / 1e8
}

type bucketCount struct {
	bucket bucket
	count  uint16
}

// bucketCounts is in the order of its buckets. One whose count is full comes again, before itself.
type bucketCounts []bucketCount

func (counts *bucketCounts) add(b bucket) { counts.addMany(b, 1) }

func (counts *bucketCounts) addMany(b bucket, n uint16) {
	i, found := slices.BinarySearchFunc(*counts, b, func(c bucketCount, b bucket) int { return cmp.Compare(c.bucket, b) })
	if !found || (*counts)[i].count > math.MaxUint16-n {
		*counts = slices.Insert(*counts, i, bucketCount{bucket: b})
	}
	(*counts)[i].count += n
}
