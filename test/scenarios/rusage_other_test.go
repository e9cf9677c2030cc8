//go:build !linux

package scenarios

import "os"

func peakMemory(*os.ProcessState) int64 { return 0 }
