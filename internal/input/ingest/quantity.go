package ingest

import (
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// tameQuantities replaces absurd amounts, whose exact sums could take minutes,
// and returns the name of a negative one.
func tameQuantities(pod *corev1.Pod) (negative corev1.ResourceName) {
	tame := func(list corev1.ResourceList) {
		for name, q := range list {
			if q.Sign() < 0 {
				negative = max(negative, name)
			}
			if approx := math.Abs(q.AsApproximateFloat64()); approx > 1e19 || math.IsNaN(approx) {
				list[name] = *resource.NewQuantity(math.MaxInt64*int64(q.Sign()), resource.DecimalSI)
			}
		}
	}
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			tame(containers[i].Resources.Requests)
		}
	}
	if tame(pod.Spec.Overhead); pod.Spec.Resources != nil {
		tame(pod.Spec.Resources.Requests)
	}
	return negative
}
