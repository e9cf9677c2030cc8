package cluster

import (
	"math"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
)

// saturated reports whether a sum has hit its cap, and so lost its true value.
func saturated(r *fw.Resources) bool {
	return max(r.CPU, r.Memory, r.Pods, r.GPUs) == math.MaxInt64 ||
		slices.ContainsFunc(r.Other, func(a fw.Amount) bool { return a.Value == math.MaxInt64 })
}

// excess returns by how much r exceeds o, resource by resource.
func excess(r, o *fw.Resources) fw.Resources {
	beyond := fw.Resources{CPU: max(0, r.CPU-o.CPU), Memory: max(0, r.Memory-o.Memory), Pods: max(0, r.Pods-o.Pods), GPUs: max(0, r.GPUs-o.GPUs)}
	for _, a := range r.Other {
		if more := a.Value - o.Get(a.Name); more > 0 {
			beyond.Other = append(beyond.Other, fw.Amount{Name: a.Name, Value: more})
		}
	}
	return beyond
}
