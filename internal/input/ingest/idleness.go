package ingest

import (
	"github.com/berth-scheduler/berth/api/v1alpha1"

	corev1 "k8s.io/api/core/v1"

	fw "github.com/berth-scheduler/berth/framework"
)

func idlenessOf(pod *corev1.Pod) (idle fw.Idleness) {
	for i := range pod.Status.Conditions {
		if c := &pod.Status.Conditions[i]; c.Type == v1alpha1.ConditionIdle && c.Status == corev1.ConditionTrue {
			idle = fw.Idleness{Since: c.LastTransitionTime.Time, Seen: c.LastProbeTime.Time}
		}
	}
	return idle
}
