package advisor

import (
	"context"
	"log/slog"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/live/watch"
)

// Watch starts an informer and feeds the model from it. changed, if set, is called after each event, with the lock held.
func (a *Advisor) Watch(ctx context.Context, kind *objects.Kind, informer cache.SharedIndexInformer, changed func(objects.Object)) (cache.DoneChecker, error) {
	handler, err := informer.AddEventHandler(watch.Handler(func(o objects.Object, deleted bool) {
		a.Lock()
		defer a.Unlock()
		if deleted {
			a.Store.Delete(o)
		} else {
			a.Store.Set(o)
		}
		if changed != nil {
			changed(o)
		}
	}).For(kind))
	if err != nil {
		return nil, err
	}
	go informer.RunWithContext(ctx)
	return handler.HasSyncedChecker(), nil
}

// WatchZones feeds the model NodeResourceTopology objects, whose definition may
// come later. It returns once they are listed, or are known not to be there.
func (a *Advisor) WatchZones(ctx context.Context, config *rest.Config, log *slog.Logger) error {
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	kind := objects.NodeTopology
	informer := dynamicinformer.NewFilteredDynamicInformer(client, kind.At(kind.Versions[0]), metav1.NamespaceAll, 0, nil, nil).Informer()
	waiting, giveUp := context.WithCancel(ctx)
	defer giveUp()
	var warned sync.Once
	// These two fail only on an informer that has started.
	_ = informer.SetTransform(decodeZones)
	_ = informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, reflector *cache.Reflector, err error) {
		if !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
			cache.DefaultWatchErrorHandler(ctx, reflector, err)
			return
		}
		warned.Do(func() { log.Warn("NUMA zones are unknown until "+kind.FullResource()+" can be listed", "error", err) })
		giveUp()
	})
	synced, err := a.Watch(ctx, kind, informer, nil)
	if err == nil {
		cache.WaitFor(waiting, "", synced)
	}
	return err
}

func decodeZones(item any) (any, error) {
	raw, is := item.(*unstructured.Unstructured)
	if !is {
		return item, nil
	}
	data, err := raw.MarshalJSON()
	if err != nil {
		return nil, err
	}
	o, err := objects.NodeTopology.Decode(data)
	if err != nil {
		o.Object = &objects.Broken{ObjectMeta: objects.SlimMeta(raw), Problem: err.Error()}
	}
	return objects.Scrub(o).Object, nil
}
