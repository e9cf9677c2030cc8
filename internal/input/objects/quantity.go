package objects

import (
	"math"
	"slices"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	fw "github.com/berth-scheduler/berth/framework"
)

// Amount converts a quantity to berth's integers, rounding up, and never wraps.
func Amount(name corev1.ResourceName, q resource.Quantity) int64 {
	scale, factor := resource.Scale(0), 1.0
	if name == corev1.ResourceCPU {
		scale, factor = resource.Milli, 1000
	}
	switch {
	case q.Sign() <= 0:
		return 0
	case q.AsApproximateFloat64()*factor >= 9e18:
		return math.MaxInt64
	}
	return q.ScaledValue(scale)
}

// Resources converts a list, with no amount above most.
func Resources(list corev1.ResourceList, most int64) (r fw.Resources) {
	for name, q := range list {
		switch value := min(Amount(name, q), most); name {
		case fw.CPU:
			r.CPU = value
		case fw.Memory:
			r.Memory = value
		case fw.Pods:
			r.Pods = value
		case fw.GPU:
			r.GPUs = value
		default:
			if value > 0 {
				r.Other = append(r.Other, fw.Amount{Name: unique.Make(string(name)).Value(), Value: value})
			}
		}
	}
	slices.SortFunc(r.Other, func(a, b fw.Amount) int { return strings.Compare(a.Name, b.Name) })
	return r
}
