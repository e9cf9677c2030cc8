package offline

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/berth-scheduler/berth/internal/input/objects"
)

const annotationDefaultClass = "storageclass.kubernetes.io/is-default-class"

// lacksClaims reports whether a controller may still have to make claims for a waiting pod.
func lacksClaims(pod *corev1.Pod) bool {
	return pod.Spec.NodeName == "" && (len(objects.ClaimNames(pod)) < len(pod.Spec.ResourceClaims) ||
		slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Ephemeral != nil }))
}

func (in *Input) noteStorage(o objects.Object) {
	switch v := o.Object.(type) {
	case *storagev1.StorageClass:
		if v.Annotations[annotationDefaultClass] == "true" {
			in.defaultClass = max(in.defaultClass, v.Name)
		}
	case *corev1.PersistentVolumeClaim:
		_, classByAnnotation := v.Annotations[corev1.BetaStorageClassAnnotation]
		if delete(in.classless, o.Ref()); v.Spec.StorageClassName == nil && v.Spec.VolumeName == "" && !classByAnnotation {
			in.classless[o.Ref()] = v
		}
	}
}

func byRef(a, b objects.Ref) int { return cmp.Compare(a.String(), b.String()) }

func (in *Input) createClaims() error {
	for _, ref := range slices.SortedFunc(maps.Keys(in.pods), byRef) {
		if err := in.createClaimsOf(objects.Object{Kind: objects.Pod, Object: in.pods[ref]}, in.pods[ref]); err != nil {
			return err
		}
	}
	for _, claim := range in.classless {
		if in.defaultClass != "" {
			claim.Spec.StorageClassName = &in.defaultClass
			in.store.Set(objects.Object{Kind: objects.VolumeClaim, Object: claim})
		}
	}
	return nil
}

func (in *Input) createClaimsOf(o objects.Object, pod *corev1.Pod) error {
	owned := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: pod.Namespace, Name: name, OwnerReferences: controlledBy(o)}
	}
	for i, volume := range pod.Spec.Volumes {
		name := ephemeral.VolumeClaimName(pod, &pod.Spec.Volumes[i])
		if volume.Ephemeral != nil && !in.store.Has(objects.VolumeClaim.Ref(pod.Namespace, name)) {
			claim := &corev1.PersistentVolumeClaim{ObjectMeta: owned(name), Spec: *volume.Ephemeral.VolumeClaimTemplate.Spec.DeepCopy()}
			if err := in.create(objects.VolumeClaim, claim); err != nil {
				return err
			}
		}
	}
	for i, wanted := range pod.Spec.ResourceClaims {
		if _, _, err := resourceclaim.Name(pod, &pod.Spec.ResourceClaims[i]); err == nil || wanted.ResourceClaimTemplateName == nil {
			continue
		}
		template, known := in.store.Get(objects.ClaimTemplate.Ref(pod.Namespace, *wanted.ResourceClaimTemplateName)).(*resourcev1.ResourceClaimTemplate)
		if !known {
			continue
		}
		claim := &resourcev1.ResourceClaim{ObjectMeta: owned(pod.Name + "-" + wanted.Name + "-planned"), Spec: *template.Spec.Spec.DeepCopy()}
		if err := in.create(objects.ResourceClaim, claim); err != nil {
			return err
		}
		pod.Status.ResourceClaimStatuses = append(pod.Status.ResourceClaimStatuses, corev1.PodResourceClaimStatus{Name: wanted.Name, ResourceClaimName: &claim.Name})
	}
	in.store.Set(o)
	return nil
}
