package watch

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	apiwatch "k8s.io/apimachinery/pkg/watch"

	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/live/apiclient"
)

// CatchUp waits until the caches show every bind, eviction and allocation that the API server
// has accepted so far. On a watch that lags, their room would be given out again. It takes at least a second.
func (w *Watcher) CatchUp(ctx context.Context) error {
	var all sync.WaitGroup
	for _, kind := range []*objects.Kind{objects.Pod, objects.ResourceClaim, objects.Volume, objects.VolumeClaim} {
		all.Go(func() { w.catchUp(ctx, kind) })
	}
	all.Wait()
	return ctx.Err()
}

func (w *Watcher) catchUp(ctx context.Context, kind *objects.Kind) {
	var latest string
	_ = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		cached := w.cachedVersion(kind)
		if cached == "" {
			return true, nil
		}
		var err error
		latest, err = w.latestVersion(ctx, kind, cached)
		// A kind that may no longer be watched fails readiness, but only pods are worth stopping for.
		if apierrors.IsForbidden(err) && kind != objects.Pod {
			return true, nil
		}
		if err != nil && ctx.Err() == nil {
			w.log.Warn("waiting for a cache to catch up", "resource", kind.FullResource(), "error", err)
		}
		return err == nil, nil
	})
	_ = wait.PollUntilContextCancel(ctx, syncPoll, true, func(context.Context) (bool, error) {
		order, err := resourceversion.CompareResourceVersion(w.cachedVersion(kind), latest)
		// Versions that cannot be compared give nothing to wait for.
		return err != nil || order >= 0, nil
	})
}

// cachedVersion returns the resource version that a kind's cache has reached, or "" if there is no cache.
func (w *Watcher) cachedVersion(kind *objects.Kind) string {
	if store := w.store(kind); store != nil {
		return store.LastStoreSyncResourceVersion()
	}
	return ""
}

// latestVersion watches a kind for a second from a resource version, and returns that of the last change.
// A list's version would not do, since a cache reaches that only with its next event.
func (w *Watcher) latestVersion(ctx context.Context, kind *objects.Kind, since string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, apiclient.CallTimeout)
	defer cancel()
	asked := time.Now()
	changes, err := w.clients.Metadata.Resource(kind.At(kind.Versions[0])).Watch(ctx, metav1.ListOptions{ResourceVersion: since, TimeoutSeconds: new(int64(1))})
	if err != nil {
		return "", err
	}
	defer changes.Stop()
	for change := range changes.ResultChan() {
		if change.Type == apiwatch.Error {
			return "", apierrors.FromObject(change.Object)
		}
		if object, is := change.Object.(metav1.Object); is {
			since = object.GetResourceVersion()
		}
	}
	// client-go reports a broken connection as a watch that has ended.
	if time.Since(asked) < time.Second {
		return "", apierrors.NewTimeoutError("the watch was cut short", 0)
	}
	return since, ctx.Err()
}
