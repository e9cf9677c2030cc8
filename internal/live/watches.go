package live

import (
	"context"
	"fmt"
	"runtime/debug"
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
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/input/ingest"
	"github.com/berth-scheduler/berth/internal/input/kube"
	"github.com/berth-scheduler/berth/internal/input/objects"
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
	api     *kube.API
	hurried chan struct{}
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
	denied atomic.Bool
}

func newWatches(r *runner) *watches {
	return &watches{runner: r, hurried: make(chan struct{}, 1), byKind: map[*objects.Kind]*watch{}}
}

func (w *watches) start(ctx context.Context, api *kube.API) {
	w.api = api
	go func() {
		for awake := true; awake; awake = sleep(ctx, tick) {
			if err := w.discover(ctx); err != nil && ctx.Err() == nil {
				w.log.Warn("discovery failed and will be retried", "error", err)
				continue
			}
			select {
			case <-ctx.Done():
			case <-w.hurried:
			case <-time.After(rediscovery):
			}
		}
	}()
}

func sleep(ctx context.Context, d time.Duration) (awake bool) {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// hurryFor looks for new kinds soon if a new pod misses an object, which may be of one.
func (w *watches) hurryFor(pod *fw.Pod) {
	if reason := pod.Wait.Reason; (reason == fw.NoQueue || reason == fw.GangIncomplete || reason == fw.Topology) && time.Since(pod.Created) < hurriedFor {
		w.hurry()
	}
}

func (w *watches) hurry() {
	select {
	case w.hurried <- struct{}{}:
	default:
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
	case kind == objects.Pod:
		return w.newPodInformer(), nil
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
	_ = informer.SetTransform(func(item any) (any, error) { return compactOrSetAside(kind, item) })
	_ = informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, _ *cache.Reflector, err error) {
		if ctx.Err() == nil && !apierrors.IsResourceExpired(err) {
			w.log.Warn("a watch failed and will be retried", "resource", kind.FullResource(), "error", err)
		}
	})
	set := func(item any) {
		w.inbox.post(func() { w.set(objects.Object{Kind: kind, Object: item.(metav1.Object)}) })
	}
	one.handler, err = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    set,
		UpdateFunc: func(_, item any) { set(item) },
		DeleteFunc: func(item any) { w.deleted(kind, item) },
	})
	if err != nil {
		return nil, err
	}
	ctx, one.stop = context.WithCancel(context.WithValue(ctx, deniedKey{}, &one.denied))
	go informer.RunWithContext(ctx)
	go func() {
		if cache.WaitFor(ctx, "", one.handler.HasSyncedChecker()) {
			w.inbox.nudge()
		}
	}()
	return one, nil
}

// set gives an object to the model and to those who follow it.
func (w *watches) set(o objects.Object) {
	if pod, is := o.Object.(*ingest.Pod); is && pod.FailedWith != "" {
		if before, _ := w.Store.Pod(pod.Namespace, pod.Name); before != nil {
			w.metrics.podChanged(before, pod)
		}
	}
	if err := contain(func() { w.Store.Set(o) }); err != nil {
		w.Cluster.Warn(o.ID(), err.Error())
	}
	w.teller.changed(o)
	for _, follower := range w.duties.objectFollowers {
		follower.objectChanged(o, false)
	}
}

// replay fills a new model. The informers may be ahead of the events that the
// loop has had, so where the old store has a version of an object, that is the one.
func (w *watches) replay(old *ingest.Store) {
	for _, kind := range objects.Kinds {
		store := w.store(kind)
		if store == nil {
			continue
		}
		for _, item := range store.List() {
			o := objects.Object{Kind: kind, Object: item.(metav1.Object)}
			if pod, _ := old.Pod(o.GetNamespace(), o.GetName()); kind == objects.Pod && pod != nil {
				o.Object = pod
			} else if known := old.Get(o.Ref()); known != nil {
				o.Object = known
			} else if !old.Has(o.Ref()) {
				continue
			}
			w.set(o)
		}
	}
}

// store returns the cache of a kind, or nil if the API server does not serve it.
func (w *watches) store(kind *objects.Kind) cache.Store {
	w.mu.Lock()
	defer w.mu.Unlock()
	if one := w.byKind[kind]; one != nil {
		return one.informer.GetStore()
	}
	return nil
}

// hasNode may be called from any goroutine.
func (w *watches) hasNode(name string) bool {
	_, has, _ := w.store(objects.Node).GetByKey(name)
	return has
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
			delete(w.shadow.said, o.GetUID())
			for _, follower := range w.duties.objectFollowers {
				follower.objectChanged(o, true)
			}
		})
	}
}

// contain turns a panic into an error.
func contain(work func()) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%s, please report it: %v\n%s", engine.InternalError, cause, debug.Stack())
		}
	}()
	work()
	return nil
}

// compactOrSetAside keeps one object from ending the process.
func compactOrSetAside(kind *objects.Kind, item any) (kept any, err error) {
	if crash := contain(func() { kept, err = compact(kind, item) }); crash != nil {
		return &objects.Broken{ObjectMeta: objects.SlimMeta(item.(metav1.Object)), Problem: crash.Error()}, nil
	}
	return kept, err
}

// compact replaces an object with the little that berth keeps of it, before the informer stores it.
// Volumes and claims stay whole, as berth updates them.
func compact(kind *objects.Kind, item any) (any, error) {
	switch v := item.(type) {
	case *compacted:
		return v.Object, nil
	case *corev1.Pod:
		noteDevice(v)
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
		if o = objects.Scrub(o); kind == objects.VolcanoPodGroup {
			noteVolcanoPhase(v, o.Object)
		}
		return o.Object, nil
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
		case one.denied.Load():
			problems = append(problems, "berth's role needs a rule to get, list and watch "+kind.FullResource())
		case !one.handler.HasSynced():
			problems = append(problems, "still listing "+kind.FullResource())
		}
	}
	if len(w.byKind) == 0 {
		return "still asking the API server what it serves"
	}
	slices.Sort(problems)
	return strings.Join(problems, "\n")
}
