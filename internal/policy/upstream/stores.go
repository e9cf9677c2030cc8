package upstream

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

// stores are the informers that the plugins read. They are never started: the
// model's own events fill them, so the plugins see just what the engine sees.
type stores struct {
	factory informers.SharedInformerFactory
	// currentPod is the pod for which PreFilter last ran.
	currentPod *corev1.Pod
}

func newStores() *stores {
	s := &stores{factory: informers.NewSharedInformerFactory(nil, 0)}
	s.factory.InformerFor(&corev1.PersistentVolume{}, func(client kubernetes.Interface, _ time.Duration) cache.SharedIndexInformer {
		return volumeInformer{coreinformers.NewPersistentVolumeInformer(client, 0, cache.Indexers{}), s}
	})
	return s
}

func (s *stores) of(object runtime.Object) cache.Indexer {
	core, storage := s.factory.Core().V1(), s.factory.Storage().V1()
	switch object.(type) {
	case *corev1.Namespace:
		return core.Namespaces().Informer().GetIndexer()
	case *corev1.Node:
		return core.Nodes().Informer().GetIndexer()
	case *corev1.Pod:
		return core.Pods().Informer().GetIndexer()
	case *corev1.PersistentVolume:
		return core.PersistentVolumes().Informer().GetIndexer()
	case *corev1.PersistentVolumeClaim:
		return core.PersistentVolumeClaims().Informer().GetIndexer()
	case *storagev1.StorageClass:
		return storage.StorageClasses().Informer().GetIndexer()
	case *storagev1.CSINode:
		return storage.CSINodes().Informer().GetIndexer()
	case *storagev1.CSIDriver:
		return storage.CSIDrivers().Informer().GetIndexer()
	case *storagev1.CSIStorageCapacity:
		return storage.CSIStorageCapacities().Informer().GetIndexer()
	case *storagev1.VolumeAttachment:
		return storage.VolumeAttachments().Informer().GetIndexer()
	}
	return nil
}

// change applies a watch event. It cannot fail, as every object has a name for its key.
func (s *stores) change(before, after runtime.Object) {
	if store := s.of(after); store != nil {
		_ = store.Update(after)
	} else if store := s.of(before); store != nil {
		_ = store.Delete(before)
	}
}
