package offline

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// fail does to a failed node and its pods what Kubernetes would. It reports false for a pod that is just gone.
func (in *Input) fail(o objects.Object) bool {
	switch v := o.Object.(type) {
	case *corev1.Node:
		if slices.Contains(in.Fail, v.Name) {
			v.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}}
			v.Spec.Taints = append(v.Spec.Taints, corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoSchedule})
		}
	case *corev1.Pod:
		switch {
		case in.collateral[o.Ref()] == toFailure:
			in.unbind(v)
		case !slices.Contains(in.Fail, v.Spec.NodeName) || finished(v) || objects.IsDaemon(v) || v.DeletionTimestamp != nil:
		case v.Annotations[v1alpha1.AnnotationBackupNode] != "":
			if metav1.GetControllerOfNoCopy(v) != nil {
				in.lost[o.Ref()] = objects.SlimPod(v).DeepCopy()
			}
		case metav1.GetControllerOfNoCopy(v) == nil:
			in.cluster.Warn(o.ID(), "it would be lost with "+v.Spec.NodeName+", as it has no controller")
			return false
		default:
			in.unbind(v)
		}
	}
	return true
}

// replaceLost makes the pods that the controllers of lost pods would.
func (in *Input) replaceLost() error {
	for pod := range maps.Values(in.lost) {
		in.unbind(pod)
		pod.Name, pod.UID, pod.ResourceVersion = pod.Name+"-replacement", "", ""
		if err := in.create(objects.Pod, pod); err != nil {
			return err
		}
	}
	return nil
}
