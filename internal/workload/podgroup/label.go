package podgroup

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/workload"
)

const gangKind = "Gang"

// ByLabel returns the project of the gangs that need no object. Any PodGroup outranks it.
func ByLabel() workload.Project {
	return workload.Project{
		Names: func(pod workload.Pod) (workload.Key, bool) {
			return workload.Named(gangKind, pod.Object, pod.GetLabels()[v1alpha1.LabelGang])
		},
		Declare: declareByLabel,
	}
}

func declareByLabel(g *workload.Gang) bool {
	if g.Ref.GroupKind != (schema.GroupKind{Kind: gangKind}) {
		return false
	}
	stated := false
	for _, m := range g.Members {
		minimum, err := workload.ParseCount(m.GetAnnotations()[v1alpha1.AnnotationMinMembers])
		if err != nil {
			continue
		}
		if stated && minimum != g.Root.MinPods {
			g.Warn("its pods disagree on %s; the largest counts", v1alpha1.AnnotationMinMembers)
			minimum = max(minimum, g.Root.MinPods)
		}
		g.Root.MinPods, stated = minimum, true
	}
	if !stated {
		g.Warn("none of its pods has a usable annotation %s, so they start one by one", v1alpha1.AnnotationMinMembers)
	}
	g.OnePriority = true
	return true
}
