// Package coscheduling reads the PodGroups of scheduler-plugins.
package coscheduling

import (
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload"
)

// New returns the project.
func New() workload.Project {
	return workload.Project{
		Names: func(pod workload.Pod) (workload.Key, bool) {
			return workload.Of(objects.CoPodGroup, pod.Object, pod.GetLabels()["scheduling.x-k8s.io/pod-group"])
		},
		Declare: func(g *workload.Gang) bool {
			if g.Ref.GroupKind != objects.CoPodGroup.GroupKind {
				return false
			}
			if group, readable := workload.Declaring[*objects.PeerPodGroup](g); readable {
				g.Root.MinPods, g.OnePriority = max(0, int(group.Spec.MinMember)), true
			}
			return true
		},
	}
}
