package watch

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	json "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/informers"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"

	"github.com/berth-scheduler/berth/internal/input/ingest"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/live/apiclient"
	"github.com/berth-scheduler/berth/internal/panics"
)

// informer watches one kind in one version.
type informer struct {
	cache.SharedIndexInformer
	kind    *objects.Kind
	version string
	// untyped says that pods are read as JSON.
	untyped      bool
	registration cache.ResourceEventHandlerRegistration
	stop         context.CancelFunc
	started      time.Time
	// lastStatus is the status code of the last list or watch that was answered.
	lastStatus atomic.Int32
}

func startInformer(ctx context.Context, clients *apiclient.Clients, kind *objects.Kind, version string, untyped bool, handler Handler, log *slog.Logger) (*informer, error) {
	reader := &ingest.PodReader{}
	shared, err := newSharedInformer(clients, kind, version, untyped, reader)
	if err != nil {
		return nil, err
	}
	// These two fail only on an informer that has started.
	_ = shared.SetTransform(func(item any) (any, error) {
		if listed, is := item.(*listItem); is {
			return listed.Object, nil
		}
		return trim(kind, item.(metav1.Object), reader), nil
	})
	_ = shared.SetWatchErrorHandlerWithContext(func(ctx context.Context, _ *cache.Reflector, err error) {
		if ctx.Err() == nil && !apierrors.IsResourceExpired(err) {
			log.Warn("a watch failed and will be retried", "resource", kind.FullResource(), "error", err)
		}
	})
	one := &informer{SharedIndexInformer: shared, kind: kind, version: version, untyped: untyped, started: time.Now()}
	if err := one.setHandler(handler); err != nil {
		return nil, err
	}
	ctx, one.stop = context.WithCancel(apiclient.TrackStatus(ctx, &one.lastStatus))
	go shared.RunWithContext(ctx)
	return one, nil
}

func (i *informer) setHandler(handler Handler) error {
	if i.registration != nil {
		if err := i.RemoveEventHandler(i.registration); err != nil {
			return err
		}
	}
	registration, err := i.AddEventHandler(handler.For(i.kind))
	if err == nil {
		i.registration = registration
	}
	return err
}

// For returns what passes the events of one kind's informer to the handler.
func (h Handler) For(kind *objects.Kind) cache.ResourceEventHandler {
	notify := func(item any, deleted bool) {
		if tombstone, is := item.(cache.DeletedFinalStateUnknown); is {
			item = tombstone.Obj
		}
		if object, is := item.(metav1.Object); is {
			h(objects.Object{Kind: kind, Object: object}, deleted)
		}
	}
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    func(item any) { notify(item, false) },
		UpdateFunc: func(_, item any) { notify(item, false) },
		DeleteFunc: func(item any) { notify(item, true) },
	}
}

func newSharedInformer(clients *apiclient.Clients, kind *objects.Kind, version string, untyped bool, reader *ingest.PodReader) (cache.SharedIndexInformer, error) {
	resource := kind.At(version)
	switch {
	case kind == objects.Pod && !untyped:
		return newPodInformer(clients.General.CoreV1().Pods(metav1.NamespaceAll), reader), nil
	case kind.Custom || untyped || version != kind.Versions[0]:
		return dynamicinformer.NewFilteredDynamicInformer(clients.Dynamic, resource, metav1.NamespaceAll, 0, nil, nil).Informer(), nil
	case kind == objects.CronJob || kind == objects.DaemonSet:
		// Of these only the metadata bears on scheduling. The other workloads say how many pods they want.
		return metadatainformer.NewFilteredMetadataInformer(clients.Metadata, resource, metav1.NamespaceAll, 0, nil, nil).Informer(), nil
	}
	generic, err := informers.NewSharedInformerFactory(clients.General, 0).ForResource(resource)
	if err != nil {
		return nil, err
	}
	return generic.Informer(), nil
}

// newPodInformer trims each page of a list as it arrives, where the API server cannot stream.
// An informer's usual list holds every pod whole, and may come from a stale cache.
func newPodInformer(pods coreclient.PodInterface, reader *ingest.PodReader) cache.SharedIndexInformer {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, err := pods.List(ctx, options)
		if err != nil {
			return nil, err
		}
		trimmed := &metainternal.List{ListMeta: page.ListMeta}
		for i := range page.Items {
			trimmed.Items = append(trimmed.Items, &listItem{trim(objects.Pod, &page.Items[i], reader)})
		}
		return trimmed, nil
	})
	pages.FullListIfExpired = false
	list := func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
		all, _, err := pages.List(ctx, metav1.ListOptions{})
		return all, err
	}
	return cache.NewSharedIndexInformer(&cache.ListWatch{ListWithContextFunc: list, WatchFuncWithContext: pods.Watch}, &corev1.Pod{}, 0, nil)
}

// listItem carries a trimmed object through a list, which takes only runtime.Objects.
type listItem struct{ metav1.Object }

func (*listItem) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (l *listItem) DeepCopyObject() runtime.Object { return l }

// trim returns the little that berth keeps of an object, for the cache to hold in its place.
// An object that cannot be read, or that causes a panic, becomes an *objects.Broken.
func trim(kind *objects.Kind, object metav1.Object, reader *ingest.PodReader) (kept metav1.Object) {
	var err error
	if caught := panics.Catch(func() { kept, err = convert(kind, object, reader) }); caught != nil {
		return &objects.Broken{ObjectMeta: objects.SlimMeta(object), Problem: caught.Report()}
	}
	if err != nil {
		return objects.Scrub(objects.Object{Kind: kind, Object: &objects.Broken{ObjectMeta: objects.SlimMeta(object), Problem: err.Error()}}).Object
	}
	return kept
}

func readUntypedPod(object *unstructured.Unstructured, reader *ingest.PodReader) (metav1.Object, error) {
	pod := &corev1.Pod{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, pod); err != nil {
		return nil, err
	}
	if ref, found, _ := unstructured.NestedStringMap(object.Object, "spec", "workloadRef"); found {
		pod.Spec.SchedulingGroup = objects.WorkloadRef{Name: ref["name"], PodGroup: ref["podGroup"], ReplicaKey: ref["podGroupReplicaKey"]}.AsGroup()
	}
	return reader.Read(pod), nil
}

// convert leaves volumes and claims whole, as berth updates them.
func convert(kind *objects.Kind, object metav1.Object, reader *ingest.PodReader) (metav1.Object, error) {
	switch v := object.(type) {
	case *corev1.Pod:
		return reader.Read(v), nil
	case *corev1.Node:
		return objects.SlimNode(v), nil
	case *metav1.PartialObjectMetadata:
		return &objects.Workload{ObjectMeta: objects.SlimMeta(v)}, nil
	case *unstructured.Unstructured:
		if kind == objects.Pod {
			return readUntypedPod(v, reader)
		}
		if kind.Group == resourcev1.GroupName {
			return readOlderDRA(kind, v)
		}
		return recode(kind, v.Object)
	}
	if kind.IsWorkload() {
		return recode(kind, object)
	}
	object.SetManagedFields(nil)
	return object, nil
}

// recode turns an object into the type that berth has for its kind.
func recode[T any](kind *objects.Kind, object T) (metav1.Object, error) {
	data, err := json.Marshal(object, objects.EncodeOptions, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil, err
	}
	decoded, err := kind.Decode(data)
	if err != nil {
		return nil, err
	}
	return objects.Scrub(decoded).Object, nil
}
