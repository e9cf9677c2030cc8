package upstream

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/component-helpers/storage/ephemeral"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/volumebinding"
)

func volumeClaimNames(pod *corev1.Pod) (names []string) {
	for i := range pod.Spec.Volumes {
		if v := &pod.Spec.Volumes[i]; v.PersistentVolumeClaim != nil {
			names = append(names, v.PersistentVolumeClaim.ClaimName)
		} else if v.Ephemeral != nil {
			names = append(names, ephemeral.VolumeClaimName(pod, v))
		}
	}
	return names
}

var volumeNodeConflict = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, string(volumebinding.ErrReasonNodeConflict))

// volumeNodeSelectors returns the node affinities of the pod's bound volumes.
// VolumeBinding parses them again for each node, so matching them first is faster.
// In-tree volumes, which it translates, and terms with matchFields are left to it.
func (s *stores) volumeNodeSelectors(pod *corev1.Pod) (selectors []*nodeaffinity.NodeSelector) {
	core := s.factory.Core().V1()
	for _, name := range volumeClaimNames(pod) {
		claim, err := core.PersistentVolumeClaims().Lister().PersistentVolumeClaims(pod.Namespace).Get(name)
		if err != nil {
			continue
		}
		volume, err := core.PersistentVolumes().Lister().Get(claim.Spec.VolumeName)
		if err != nil || volume.Spec.CSI == nil && volume.Spec.Local == nil || volume.Spec.NodeAffinity == nil || volume.Spec.NodeAffinity.Required == nil {
			continue
		}
		required := volume.Spec.NodeAffinity.Required
		byField := slices.ContainsFunc(required.NodeSelectorTerms, func(t corev1.NodeSelectorTerm) bool { return len(t.MatchFields) > 0 })
		if selector, err := nodeaffinity.NewNodeSelector(required); err == nil && !byField {
			selectors = append(selectors, selector)
		}
	}
	return selectors
}

// volumeInformer lists only the volumes that the current pod could bind. It
// sorts them by name, since volumes of equal size would otherwise tie in map order.
type volumeInformer struct {
	cache.SharedIndexInformer
	stores *stores
}

func (i volumeInformer) GetIndexer() cache.Indexer {
	return volumeIndexer{i.SharedIndexInformer.GetIndexer(), i.stores}
}

type volumeIndexer struct {
	cache.Indexer
	stores *stores
}

func (i volumeIndexer) ByIndex(index, value string) ([]any, error) {
	volumes, err := i.Indexer.ByIndex(index, value)
	pod := i.stores.currentPod
	own := volumeClaimNames(pod)
	volumes = slices.DeleteFunc(volumes, func(volume any) bool {
		ref := volume.(*corev1.PersistentVolume).Spec.ClaimRef
		return ref != nil && (ref.Namespace != pod.Namespace || !slices.Contains(own, ref.Name))
	})
	slices.SortFunc(volumes, func(a, b any) int {
		return cmp.Compare(a.(*corev1.PersistentVolume).Name, b.(*corev1.PersistentVolume).Name)
	})
	return volumes, err
}
