package ingest

import (
	"hash/maphash"
	"maps"
	"reflect"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fw "github.com/berth-scheduler/berth/framework"
)

// recent remembers values by their hash, each until another takes its slot, so
// that the replicas of a workload need only one copy. Like package unique it is
// shared by the process, and changes nothing but the memory in use.
type recent[T any] [1 << 14]atomic.Pointer[T]

// share returns an equal value from before, or else this one. Neither may be modified afterwards.
func (r *recent[T]) share(hash uint64, value T, equal func(a, b T) bool) T {
	slot := &r[hash%uint64(len(r))]
	if known := slot.Load(); known != nil && equal(*known, value) {
		return *known
	}
	slot.Store(new(value))
	return value
}

func (r *recent[T]) forget() {
	for i := range r {
		r[i].Store(nil)
	}
}

// ForgetRecent lets go of the values of pods that may be long gone. A process that lives long calls it now and then.
func ForgetRecent() {
	recentShapes.forget()
	recentLabels.forget()
	recentOwners.forget()
	recentSpecs.forget()
}

var (
	hashSeed     = maphash.MakeSeed()
	recentShapes recent[*fw.Shape]
	recentLabels recent[map[string]string]
	recentOwners recent[[]metav1.OwnerReference]
	recentSpecs  recent[*corev1.PodSpec]
)

func deepEqual[T any](a, b T) bool { return reflect.DeepEqual(a, b) }

func shareShape(shape *fw.Shape) *fw.Shape {
	return recentShapes.share(maphash.String(hashSeed, shape.Key), shape, func(a, b *fw.Shape) bool { return a.Key == b.Key })
}

func shareMeta(meta metav1.ObjectMeta) metav1.ObjectMeta {
	if len(meta.Labels) > 0 {
		var hash uint64
		for key, value := range meta.Labels {
			hash += maphash.Comparable(hashSeed, [2]string{key, value})
		}
		meta.Labels = recentLabels.share(hash, meta.Labels, maps.Equal)
	}
	if len(meta.OwnerReferences) > 0 {
		meta.OwnerReferences = recentOwners.share(maphash.Comparable(hashSeed, meta.OwnerReferences[0].UID), meta.OwnerReferences, deepEqual)
	}
	return meta
}

// shareSpec leaves a replica only its own node and volumes.
func shareSpec(pod *corev1.Pod) {
	if len(pod.OwnerReferences) == 0 {
		return
	}
	common := pod.Spec
	common.NodeName, common.Volumes = "", nil
	shared := *recentSpecs.share(maphash.Comparable(hashSeed, pod.OwnerReferences[0].UID), &common, deepEqual)
	shared.NodeName, shared.Volumes = pod.Spec.NodeName, pod.Spec.Volumes
	pod.Spec = shared
}
