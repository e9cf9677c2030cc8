//go:build !linux

package scenarios

import (
	"os"
	"time"
)

func peakMemory(*os.ProcessState) int64 { return 0 }

func ownCPU() time.Duration { return 0 }
