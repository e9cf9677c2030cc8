package live

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/ingest"
	"github.com/berth-scheduler/berth/internal/kube"
	"github.com/berth-scheduler/berth/internal/objects"
)

const (
	// rediscovery is how often berth looks for kinds that have come or gone.
	rediscovery = 30 * time.Second
	// hurriedFor is how long a new pod that misses an object makes berth look every second.
	hurriedFor = 10 * time.Second
)

// watches has one informer for each kind that the API server serves.
type watches struct {
	*runner
	api      *kube.API
	metadata metadata.Interface
	hurried  chan struct{}
	// once is set when the first lists are all in.
	once atomic.Bool

	mu     sync.Mutex
	byKind map[*objects.Kind]*watch
}

type watch struct {
	version  string
	informer cache.SharedIndexInformer
	handler  cache.ResourceEventHandlerRegistration
	stop     context.CancelFunc
	// denied is set while the API server answers 403.
	denied bool
}

func newWatches(r *runner, api *kube.API, client metadata.Interface) *watches {
	return &watches{runner: r, api: api, metadata: client, hurried: make(chan struct{}, 1), byKind: map[*objects.Kind]*watch{}}
}

func (w *watches) start(ctx context.Context) error {
	if err := w.discover(ctx); err != nil {
		return err
	}
	go func() {
		for sleep(ctx, tick) {
			select {
			case <-ctx.Done():
			case <-w.hurried:
			case <-time.After(rediscovery):
			}
			if err := w.discover(ctx); err != nil && ctx.Err() == nil {
				w.log.Warn("discovery failed", "error", err)
			}
		}
	}()
	return nil
}

func sleep(ctx context.Context, d time.Duration) (awake bool) {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// hurry looks for new kinds soon: the object that a new pod misses may be of one.
func (w *watches) hurry(pod *fw.Pod) {
	if time.Since(pod.Created) < hurriedFor {
		select {
		case w.hurried <- struct{}{}:
		default:
		}
	}
}

func (w *watches) discover(ctx context.Context) error {
	served, err := w.api.Served(ctx)
	if err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, kind := range objects.Kinds {
		old, version := w.byKind[kind], served[kind]
		if kind.OnlyForWhatIf() || old != nil && old.version == version {
			continue
		}
		if old != nil {
			old.stop()
			delete(w.byKind, kind)
			for _, item := range old.informer.GetStore().List() {
				w.deleted(kind, item)
			}
		}
		if version != "" {
			if w.byKind[kind], err = w.watch(ctx, kind, version); err != nil {
				delete(w.byKind, kind)
				return fmt.Errorf("watching %s: %w", kind.FullResource(), err)
			}
		}
	}
	return nil
}

func (w *watches) newInformer(kind *objects.Kind, version string) (cache.SharedIndexInformer, error) {
	resource := kind.At(version)
	switch {
	case kind.Custom:
		return dynamicinformer.NewFilteredDynamicInformer(w.dynamic, resource, metav1.NamespaceAll, 0, nil, nil).Informer(), nil
	case kind.IsWorkload():
		// Of Kubernetes' own workloads only the metadata bears on scheduling.
		return metadatainformer.NewFilteredMetadataInformer(w.metadata, resource, metav1.NamespaceAll, 0, nil, nil).Informer(), nil
	}
	generic, err := informers.NewSharedInformerFactory(w.chores, 0).ForResource(resource)
	if err != nil {
		return nil, err
	}
	return generic.Informer(), nil
}

func (w *watches) watch(ctx context.Context, kind *objects.Kind, version string) (*watch, error) {
	informer, err := w.newInformer(kind, version)
	if err != nil {
		return nil, err
	}
	one := &watch{version: version, informer: informer}
	// These two fail only on an informer that has started.
	_ = informer.SetTransform(func(item any) (any, error) { return compact(kind, item) })
	_ = informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, _ *cache.Reflector, err error) {
		w.mu.Lock()
		one.denied = apierrors.IsForbidden(err)
		w.mu.Unlock()
		if ctx.Err() == nil && !apierrors.IsResourceExpired(err) {
			w.log.Warn("a watch failed and will be retried", "resource", kind.FullResource(), "error", err)
		}
	})
	set := func(item any) {
		o := objects.Object{Kind: kind, Object: item.(metav1.Object)}
		w.inbox.post(func() {
			w.Store.Set(o)
			w.teller.changed(o)
			for _, follower := range w.duties.objectFollowers {
				follower.objectChanged(o, false)
			}
		})
	}
	one.handler, err = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    set,
		UpdateFunc: func(_, item any) { set(item) },
		DeleteFunc: func(item any) { w.deleted(kind, item) },
	})
	if err != nil {
		return nil, err
	}
	ctx, one.stop = context.WithCancel(ctx)
	go informer.RunWithContext(ctx)
	go func() {
		if cache.WaitFor(ctx, "", one.handler.HasSyncedChecker()) {
			w.inbox.post(func() {})
		}
	}()
	return one, nil
}

func (w *watches) deleted(kind *objects.Kind, item any) {
	if tombstone, is := item.(cache.DeletedFinalStateUnknown); is {
		item = tombstone.Obj
	}
	if object, ok := item.(metav1.Object); ok {
		o := objects.Object{Kind: kind, Object: object}
		w.inbox.post(func() {
			w.Store.Delete(o)
			w.teller.changed(o)
			w.status.forget(o)
			for _, follower := range w.duties.objectFollowers {
				follower.objectChanged(o, true)
			}
		})
	}
}

// compact replaces an object with the little that berth keeps of it, before the informer stores it.
// Volumes and claims stay whole, as berth updates them.
func compact(kind *objects.Kind, item any) (any, error) {
	switch v := item.(type) {
	case *corev1.Pod:
		return ingest.ReadPod(v), nil
	case *corev1.Node:
		return objects.SlimNode(v), nil
	case *metav1.PartialObjectMetadata:
		return &objects.Workload{ObjectMeta: objects.SlimMeta(v)}, nil
	case *unstructured.Unstructured:
		data, err := v.MarshalJSON()
		if err != nil {
			return nil, err
		}
		o, err := kind.Decode(data)
		if err != nil {
			o.Object = &objects.Broken{ObjectMeta: objects.SlimMeta(v), Problem: err.Error()}
		}
		return objects.Scrub(o).Object, nil
	case metav1.Object:
		v.SetManagedFields(nil)
	}
	return item, nil
}

// synced reports whether every handler has seen its first list.
func (w *watches) synced() bool { return w.problem() == "" }

// problem says what berth cannot see yet.
func (w *watches) problem() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	var problems []string
	for kind, one := range w.byKind {
		switch {
		case one.handler.HasSynced():
		case one.denied:
			problems = append(problems, "berth's role needs a rule to get, list and watch "+kind.FullResource())
		default:
			problems = append(problems, "still listing "+kind.FullResource())
		}
	}
	if len(w.byKind) == 0 {
		return "still asking the API server what it serves"
	}
	slices.Sort(problems)
	return strings.Join(problems, "\n")
}
