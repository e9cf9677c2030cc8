package offline

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/humanize"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// noteNeeds counts the kinds without which a waiting pod cannot be judged.
func (in *Input) noteNeeds(pod *corev1.Pod) {
	if pod.Spec.NodeName != "" || finished(pod) {
		return
	}
	need := func(kind *objects.Kind, needed bool) {
		if needed {
			in.needs[kind]++
		}
	}
	spec, has := &pod.Spec, func(values map[string]string, key string) bool { return values[key] != "" }
	claimsVolume := slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })
	need(objects.Node, true)
	need(objects.VolumeClaim, claimsVolume)
	need(objects.ResourceClaim, len(objects.ClaimNames(pod)) > 0)
	need(objects.ClaimTemplate, len(objects.ClaimNames(pod)) < len(spec.ResourceClaims))
	need(objects.PriorityClass, spec.Priority == nil && spec.PriorityClassName != "" && objects.BuiltInPriorities[spec.PriorityClassName] == 0)
	need(objects.Queue, has(pod.Labels, v1alpha1.LabelQueue))
	need(objects.KAIQueue, has(pod.Labels, "kai.scheduler/queue"))
	if kind, _ := objects.PodGroupOf(pod, spec.SchedulingGroup); kind != nil {
		need(kind, true)
	} else if owner, owned := objects.ControllerOf(pod); owned && !has(pod.Labels, v1alpha1.LabelGang) {
		kind := objects.Lookup(owner.GroupKind)
		need(kind, kind != nil && kind.Custom && !kind.OnlyForWhatIf())
		need(objects.JobSet, has(pod.Labels, objects.LabelJobSet))
		need(objects.LeaderWorkerSet, has(pod.Labels, objects.LabelLWS))
	}
	for term := range objects.PodAffinityTerms(pod) {
		if s := term.NamespaceSelector; s != nil && len(s.MatchLabels)+len(s.MatchExpressions) > 0 {
			need(objects.Namespace, true)
			break
		}
	}
	for _, volume := range spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			in.volumeClaims = append(in.volumeClaims, objects.VolumeClaim.Ref(pod.Namespace, volume.PersistentVolumeClaim.ClaimName))
		}
	}
	need(objects.ResourceSlice, len(spec.ResourceClaims) > 0)
	need(objects.DeviceClass, len(spec.ResourceClaims) > 0)
}

func (in *Input) warnOfMissingKinds() {
	for _, ref := range in.volumeClaims {
		if claim, known := in.store.Get(ref).(*corev1.PersistentVolumeClaim); known && claim.Spec.VolumeName != "" {
			in.needs[objects.Volume]++
		} else if known && claim.Spec.StorageClassName != nil && *claim.Spec.StorageClassName != "" {
			in.needs[objects.StorageClass]++
		}
	}
	for kind, pods := range in.needs {
		if in.counts[kind.Kind] > 0 {
			continue
		}
		resource := kind.FullResource()
		if kind == objects.PodGroup {
			resource += " (or " + objects.KAIPodGroup.FullResource() + ")"
		}
		in.cluster.Warn(kind.Kind, fmt.Sprintf("the input has no %s, but %s may need one: add %s to the dump", kind.Kind, humanize.Count(pods, "waiting pod"), resource))
	}
}

// createNamespaces adds those that pods are in and the input lacks. The plugins
// would take them to have no labels, not even their name.
func (in *Input) createNamespaces() {
	for namespace := range in.namespaces {
		if !in.store.Has(objects.Namespace.Ref("", namespace)) {
			object := &corev1.Namespace{}
			object.Name, object.Labels = namespace, map[string]string{corev1.LabelMetadataName: namespace}
			in.store.Set(objects.Object{Kind: objects.Namespace, Object: object})
		}
	}
}

// warnOfOtherSchedulers says so if pods that a what-if brought are not going to be planned.
func (in *Input) warnOfOtherSchedulers() {
	left := map[string]int{}
	for pod := range in.store.Pods {
		if !pod.Waits() || in.store.Serves(pod) {
			continue
		}
		if o := (objects.Object{Kind: objects.Pod, Object: pod}); in.drained[o.Ref()] != nil || o.HandWritten() {
			left[pod.Scheduler]++
		}
	}
	for name, pods := range left {
		in.cluster.Warn("Scheduler/"+name, fmt.Sprintf("%s of the what-if will not be planned; add --scheduler-name %s beside the others", humanize.Count(pods, "pod"), name))
	}
}
