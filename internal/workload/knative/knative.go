// Package knative makes a gang of each Revision of Knative Serving, as KAI Scheduler does.
package knative

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload"
)

const labelRevision = "serving.knative.dev/revision"

// New returns the project.
func New() workload.Project {
	return workload.Project{
		Owners: map[*objects.Kind]workload.Owner{
			objects.KnativeRevision: {Grouping: workload.Below, Expand: expandRevision},
			objects.KnativeService:  {Grouping: workload.Below, Expand: expandService},
		},
		OwnerOf: func(pod metav1.Object) (objects.Ref, bool) {
			name := pod.GetLabels()[labelRevision]
			return objects.KnativeRevision.Ref(pod.GetNamespace(), name), name != ""
		},
		Implies: func(pod workload.Pod) (workload.Key, bool) {
			return workload.Of(objects.KnativeRevision, pod.Object, pod.GetLabels()[labelRevision])
		},
		Declare: declare,
	}
}

func minScaleOf(o metav1.Object) string {
	return cmp.Or(o.GetAnnotations()[objects.AnnotationMinScale], o.GetAnnotations()[objects.AnnotationOldMinScale])
}

func declare(g *workload.Gang) bool {
	if g.Ref.GroupKind != objects.KnativeRevision.GroupKind {
		return false
	}
	text := g.First(minScaleOf)
	if g.Object != nil {
		text = minScaleOf(g.Object)
	}
	minimum, err := workload.ParseCount(cmp.Or(text, "1"))
	if err != nil {
		g.Warn("annotation %s is ignored: %s", objects.AnnotationMinScale, err)
	}
	g.Root.MinPods = max(1, minimum)
	g.NeverStale() // The replicas that are left still serve.
	return true
}

// expandRevision leaves alone one from a dump, which may be scaled to zero.
func expandRevision(o objects.Object, _ workload.Catalog) (workload.Made, error) {
	revision := o.Object.(*objects.Revision)
	if !o.HandWritten() || len(revision.Spec.Containers) == 0 {
		return workload.Made{}, nil
	}
	minimum, _ := workload.ParseCount(minScaleOf(revision))
	template := &corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: revision.Labels, Annotations: revision.Annotations}, Spec: revision.Spec}
	return workload.Pods(workload.Replicas{Template: template, Count: max(1, minimum), Labels: workload.Same(labels.Set{labelRevision: revision.Name})}), nil
}

func expandService(o objects.Object, _ workload.Catalog) (workload.Made, error) {
	template := o.Object.(*objects.Workload).Spec.Template
	if !o.HandWritten() || template == nil {
		return workload.Made{}, nil
	}
	revision := &objects.Revision{ObjectMeta: *template.ObjectMeta.DeepCopy(), Spec: template.Spec}
	revision.Name = cmp.Or(template.Name, o.GetName()+"-00001")
	return workload.Made{Objects: []objects.Object{{Kind: objects.KnativeRevision, Object: revision}}}, nil
}
