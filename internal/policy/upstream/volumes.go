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

var outOfReach = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, string(volumebinding.ErrReasonNodeConflict))

// reaches returns the node affinities of the pod's bound volumes. The plugin
// parses them anew for each node, so they are asked first. Those that it would
// translate, or match in its own way, are left to it.
func (s *stores) reaches(pod *corev1.Pod) (selectors []*nodeaffinity.NodeSelector) {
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

// volumeInformer lists only the volumes that the pod in hand could get. It
// lists them by name, or those of equal size would tie in map order.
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
	pod := i.stores.inHand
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
