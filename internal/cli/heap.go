package cli

import (
	"os"
	"runtime/debug"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/input/objects"
)

// simulationGCPercent suits a small heap that is made anew many times.
const simulationGCPercent = 300

// setGCPercent yields to the user's own setting.
func setGCPercent(percent int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}

// largeCluster is how many bound pods make memory matter more than the garbage collector's time.
const largeCluster = 100_000

// limitHeapOfLargeCluster passes objects on to emit. Once they show a large cluster it
// keeps the process's heap near what is in use. By default the heap would be twice that.
func limitHeapOfLargeCluster(emit func(objects.Object) error) func(objects.Object) error {
	bound := 0
	return func(o objects.Object) error {
		if pod, is := o.Object.(*corev1.Pod); is && pod.Spec.NodeName != "" {
			bound++
			if bound == largeCluster {
				setGCPercent(40)
			}
		}
		return emit(o)
	}
}
