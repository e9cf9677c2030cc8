package ingest

import (
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

func hasPodResources(spec *corev1.PodSpec) bool {
	return spec.Resources != nil && len(spec.Resources.Requests)+len(spec.Resources.Limits) > 0
}

// readAligned returns the containers that a kubelet may tie to NUMA zones.
func readAligned(spec *corev1.PodSpec, shape *fw.Shape) (aligned []fw.Container) {
	exclusive := shape.Guaranteed && !hasPodResources(spec)
	if !exclusive && shape.Requests.GPUs == 0 && len(shape.Requests.Other) == 0 {
		return nil
	}
	add := func(c *corev1.Container, ends bool) {
		r := objects.Resources(c.Resources.Requests, math.MaxInt64)
		if !exclusive || r.CPU%1000 != 0 {
			r.CPU = 0
		}
		r.Pods = 0
		if !exclusive {
			r.Memory = 0
		}
		r.Other = slices.DeleteFunc(r.Other, func(a fw.Amount) bool {
			isDevice, isHugePages := strings.Contains(a.Name, "/"), strings.HasPrefix(a.Name, corev1.ResourceHugePagesPrefix)
			return !isDevice && (!isHugePages || !exclusive)
		})
		if max(r.CPU, r.Memory, r.GPUs) > 0 || len(r.Other) > 0 {
			aligned = append(aligned, fw.Container{Requests: r, Ends: ends})
		}
	}
	for i := range spec.InitContainers {
		c := &spec.InitContainers[i]
		add(c, c.RestartPolicy == nil || *c.RestartPolicy != corev1.ContainerRestartPolicyAlways)
	}
	for i := range spec.Containers {
		add(&spec.Containers[i], false)
	}
	return aligned
}
