package ingest

import (
	"hash/maphash"
	"maps"
	"reflect"
	"sync"
	"weak"

	corev1 "k8s.io/api/core/v1"

	fw "github.com/berth-scheduler/berth/framework"
)

// PodReader converts pods. The replicas of a workload that go through one reader
// share their shape, labels, owner and spec, so use one reader for all the pods
// of a cluster. The zero value is ready, and it is safe for concurrent use.
type PodReader struct {
	mu       sync.Mutex
	seed     maphash.Seed
	shapes   weakTable[fw.Shape]
	byLabels weakTable[Pod]
	byOwner  weakTable[Pod]
}

// Read converts a pod, which it may modify and keeps parts of. The maps and
// slices of the result may be shared with other pods, and must not be modified.
func (r *PodReader) Read(pod *corev1.Pod) *Pod {
	p := readPod(pod)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.shapes == nil {
		r.seed, r.shapes, r.byLabels, r.byOwner = maphash.MakeSeed(), weakTable[fw.Shape]{}, weakTable[Pod]{}, weakTable[Pod]{}
	}
	p.info.Shape = r.shapes.intern(maphash.String(r.seed, p.info.Shape.Key), p.info.Shape, func(a, b *fw.Shape) bool { return a.Key == b.Key })
	r.shareLabels(p)
	r.shareWithReplica(p)
	if object := p.info.Object; object != nil {
		object.ObjectMeta = p.ObjectMeta
	}
	return p
}

func (r *PodReader) shareLabels(p *Pod) {
	if len(p.Labels) == 0 {
		return
	}
	var hash uint64
	for key, value := range p.Labels {
		hash += maphash.Comparable(r.seed, [2]string{key, value})
	}
	p.Labels = r.byLabels.intern(hash, p, func(a, b *Pod) bool { return maps.Equal(a.Labels, b.Labels) }).Labels
	p.info.Labels = p.Labels
}

// shareWithReplica leaves a pod that equals an earlier one of its controller only its own node and volumes.
func (r *PodReader) shareWithReplica(p *Pod) {
	if len(p.OwnerReferences) == 0 {
		return
	}
	replica := r.byOwner.intern(maphash.Comparable(r.seed, p.OwnerReferences[0].UID), p, areReplicas)
	p.OwnerReferences = replica.OwnerReferences
	p.info.Controller, p.info.ControllerName = replica.info.Controller, replica.info.ControllerName
	if own := p.info.Object; own != nil {
		own.Spec = withPlacementOf(replica.info.Object.Spec, own)
	}
}

func areReplicas(a, b *Pod) bool {
	if !reflect.DeepEqual(&a.OwnerReferences[0], &b.OwnerReferences[0]) {
		return false
	}
	if a.info.Object == nil || b.info.Object == nil {
		return a.info.Object == b.info.Object
	}
	spec := withPlacementOf(a.info.Object.Spec, b.info.Object)
	return reflect.DeepEqual(&spec, &b.info.Object.Spec)
}

// withPlacementOf returns a spec with the node and the volumes of a pod.
func withPlacementOf(spec corev1.PodSpec, pod *corev1.Pod) corev1.PodSpec {
	spec.NodeName, spec.Volumes = pod.Spec.NodeName, pod.Spec.Volumes
	return spec
}

// weakTable remembers one value for each slot of a hash. It keeps no value alive,
// so nothing need be removed from it. Package unique cannot hold maps and slices.
type weakTable[T any] map[uint64]weak.Pointer[T]

const weakTableSlots = 1 << 14

// intern returns an equal value from before, or else stores and returns this one.
func (t weakTable[T]) intern(hash uint64, value *T, equal func(a, b *T) bool) *T {
	slot := hash % weakTableSlots
	if known := t[slot].Value(); known != nil && equal(known, value) {
		return known
	}
	t[slot] = weak.Make(value)
	return value
}
