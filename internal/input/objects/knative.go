package objects

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The two spellings of a Revision's least number of pods.
const (
	AnnotationMinScale    = "autoscaling.knative.dev/min-scale"
	AnnotationOldMinScale = "autoscaling.knative.dev/minScale"
)

// Revision is Knative's.
type Revision struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec corev1.PodSpec `json:"spec,omitzero"`
}

// DropTemplates implements templateHolder.
func (r *Revision) DropTemplates() { r.Spec = corev1.PodSpec{} }
