//go:build unix

package harness

import (
	"os"
	"runtime"
	"syscall"
)

// PeakMemory returns the most resident memory that a process had, in bytes.
func PeakMemory(state *os.ProcessState) int64 {
	usage, _ := state.SysUsage().(*syscall.Rusage)
	if runtime.GOOS == "darwin" {
		return usage.Maxrss
	}
	return usage.Maxrss << 10
}
