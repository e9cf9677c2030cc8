package upstream

import fw "github.com/berth-scheduler/berth/framework"

// DependsOnPods implements policyset.Dependency.
func (*Policy) DependsOnPods(pod *fw.Pod) bool {
	return pod.Object != nil && pod.Object.Spec.Affinity != nil && pod.Object.Spec.Affinity.PodAffinity != nil
}
