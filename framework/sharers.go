package framework

import (
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/api/v1alpha1"
)

const (
	// LabelKAIGPUGroup is how KAI Scheduler marks the pods that share a GPU, and the pod that holds it for them.
	LabelKAIGPUGroup = "runai-gpu-group"
	// CDIPrefix makes a GPU's UUID its name in the Container Device Interface.
	CDIPrefix = "k8s.device-plugin.nvidia.com/gpu="
)

// Devices returns the UUIDs that a bound sharer was given, in the order of its sorted indexes, or nil.
func (p *Pod) Devices() []string {
	if len(p.GPUs) == 0 || p.State < Running {
		return nil
	}
	devices := strings.Split(strings.ReplaceAll(p.Annotations[v1alpha1.AnnotationVisibleDevices], CDIPrefix, ""), ",")
	if len(devices) != len(p.GPUs) || slices.Contains(devices, "") {
		return nil
	}
	return devices
}

// Reservation describes a pod that holds one GPU for its sharers. The ledgers count
// that GPU and the pod's slot for the sharers, so the pod's shape asks for neither.
type Reservation struct {
	// Device is the GPU's UUID, once the pod has reported it. Until then it is taken to serve Index.
	Device string
	Index  int
	// KAIGroup is set instead of Index if the pod is KAI Scheduler's.
	KAIGroup string
}
