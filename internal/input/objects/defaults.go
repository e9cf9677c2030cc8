package objects

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/volume"
	podutil "k8s.io/kubernetes/pkg/api/pod"
	"k8s.io/kubernetes/pkg/apis/core"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	resourcedefaults "k8s.io/kubernetes/pkg/apis/resource/v1"
	storagedefaults "k8s.io/kubernetes/pkg/apis/storage/v1"
)

// Default does to an object from a file what the API server would have done on creating it.
func Default(o Object) {
	if o.Kind.Namespaced {
		o.SetNamespace(cmp.Or(o.GetNamespace(), metav1.NamespaceDefault))
	} else {
		o.SetNamespace("")
	}
	if o.GetUID() == "" {
		o.SetUID(MadeUID(o.Ref()))
	}
	switch v := o.Object.(type) {
	case *corev1.Pod:
		defaultPod(v)
	case *corev1.Node:
		coredefaults.SetObjectDefaults_Node(v)
	case *corev1.Namespace:
		coredefaults.SetObjectDefaults_Namespace(v)
	case *corev1.PersistentVolume:
		if v.Status.Phase == "" && v.Spec.ClaimRef == nil {
			v.Status.Phase = corev1.VolumeAvailable
		}
		coredefaults.SetObjectDefaults_PersistentVolume(v)
	case *corev1.PersistentVolumeClaim:
		if v.Spec.VolumeName != "" && (v.Status.Phase == corev1.ClaimBound || v.Status.Phase == "") {
			metav1.SetMetaDataAnnotation(&v.ObjectMeta, volume.AnnBindCompleted, "yes")
			v.Status.Phase = corev1.ClaimBound
		}
		coredefaults.SetObjectDefaults_PersistentVolumeClaim(v)
	case *storagev1.StorageClass:
		storagedefaults.SetObjectDefaults_StorageClass(v)
	case *storagev1.CSIDriver:
		storagedefaults.SetObjectDefaults_CSIDriver(v)
	case *resourcev1.ResourceClaim:
		resourcedefaults.SetObjectDefaults_ResourceClaim(v)
	}
}

// MadeUID is the UID of an object that no API server has given one.
func MadeUID(ref Ref) types.UID { return types.UID(ref.String()) }

// HandWritten reports whether an object came without a UID.
func (o Object) HandWritten() bool { return o.GetUID() == MadeUID(o.Ref()) }

func defaultPod(pod *corev1.Pod) {
	coredefaults.SetObjectDefaults_Pod(pod)
	if pod.Spec.Resources != nil {
		var internal core.Pod
		if coredefaults.Convert_v1_PodSpec_To_core_PodSpec(&pod.Spec, &internal.Spec, nil) == nil {
			podutil.DefaultPodLevelResources(&internal)
			_ = coredefaults.Convert_core_ResourceRequirements_To_v1_ResourceRequirements(internal.Spec.Resources, pod.Spec.Resources, nil)
		}
	}
	for term := range PodAffinityTerms(pod) {
		mergeLabelKeys(term.LabelSelector, term.MatchLabelKeys, metav1.LabelSelectorOpIn, pod.Labels)
		mergeLabelKeys(term.LabelSelector, term.MismatchLabelKeys, metav1.LabelSelectorOpNotIn, pod.Labels)
	}
	for _, spread := range pod.Spec.TopologySpreadConstraints {
		mergeLabelKeys(spread.LabelSelector, spread.MatchLabelKeys, metav1.LabelSelectorOpIn, pod.Labels)
	}
}

func mergeLabelKeys(selector *metav1.LabelSelector, keys []string, op metav1.LabelSelectorOperator, labels map[string]string) {
	for _, key := range keys {
		value, has := labels[key]
		if selector != nil && has && !slices.ContainsFunc(selector.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool { return r.Key == key && r.Operator == op }) {
			selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{Key: key, Operator: op, Values: []string{value}})
		}
	}
}
