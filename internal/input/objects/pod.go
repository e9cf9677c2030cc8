package objects

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/component-helpers/nodedeclaredfeatures"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
)

// BuiltInPriorities are KAI Scheduler's classes, known without an object.
var BuiltInPriorities = map[string]int32{"train": 50, "build-preemptible": 75, "build": 100, "inference": 125}

// PodGroupOf returns the PodGroup that a pod joins, and a nil kind if it joins
// none. The kind PodGroup stands for KAI Scheduler's as well.
func PodGroupOf(pod metav1.Object, native *corev1.PodSchedulingGroup) (*Kind, string) {
	notes := pod.GetAnnotations()
	if name := notes["pod-group-name"]; name != "" {
		return PodGroup, name
	}
	if name := cmp.Or(notes["scheduling.k8s.io/group-name"], notes["scheduling.volcano.sh/group-name"]); name != "" {
		return VolcanoPodGroup, name
	}
	if name := pod.GetLabels()["scheduling.x-k8s.io/pod-group"]; name != "" {
		return CoPodGroup, name
	}
	if native != nil && native.PodGroupName != nil {
		return NativePodGroup, *native.PodGroupName
	}
	return nil, ""
}

// ControllerUID returns "" for an object that has no controller.
func ControllerUID(o metav1.Object) types.UID {
	if owner := metav1.GetControllerOfNoCopy(o); owner != nil {
		return owner.UID
	}
	return ""
}

// IsDaemon reports whether a pod belongs to its node, as DaemonSet and mirror pods do.
func IsDaemon(pod metav1.Object) bool {
	_, mirror := pod.GetAnnotations()[corev1.MirrorPodAnnotationKey]
	owner := metav1.GetControllerOfNoCopy(pod)
	return mirror || owner != nil && (owner.Kind == "DaemonSet" || owner.Kind == "Node")
}

// ClaimNames returns the names of those of a pod's resource claims that have been made.
func ClaimNames(pod *corev1.Pod) (names []string) {
	for i := range pod.Spec.ResourceClaims {
		if name, _, _ := resourceclaim.Name(pod, &pod.Spec.ResourceClaims[i]); name != nil {
			names = append(names, *name)
		}
	}
	return names
}

// LinkedVersion is the release of Kubernetes whose scheduler code berth links.
var LinkedVersion = version.MajorMinor(1, 37)

// NeedsNodeFeatures reports whether a pod runs only on nodes that declare some feature.
func NeedsNodeFeatures(pod *corev1.Pod) bool {
	features, _ := nodedeclaredfeatures.DefaultFramework.InferForPodScheduling(&nodedeclaredfeatures.PodInfo{Spec: &pod.Spec}, LinkedVersion)
	return !features.IsEmpty()
}

// PodAffinityTerms yields every inter-pod term of a pod, hard or soft, for or against.
func PodAffinityTerms(pod *corev1.Pod) func(yield func(*corev1.PodAffinityTerm) bool) {
	return func(yield func(*corev1.PodAffinityTerm) bool) {
		if pod.Spec.Affinity == nil {
			return
		}
		for _, a := range []*corev1.PodAffinity{pod.Spec.Affinity.PodAffinity, (*corev1.PodAffinity)(pod.Spec.Affinity.PodAntiAffinity)} {
			if a == nil {
				continue
			}
			for i := range a.RequiredDuringSchedulingIgnoredDuringExecution {
				if !yield(&a.RequiredDuringSchedulingIgnoredDuringExecution[i]) {
					return
				}
			}
			for i := range a.PreferredDuringSchedulingIgnoredDuringExecution {
				if !yield(&a.PreferredDuringSchedulingIgnoredDuringExecution[i].PodAffinityTerm) {
					return
				}
			}
		}
	}
}
