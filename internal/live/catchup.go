package live

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	apiwatch "k8s.io/apimachinery/pkg/watch"

	"github.com/berth-scheduler/berth/internal/input/objects"
)

// catchUp waits until the cache has the last leader's binds: on a watch that
// lags, their room would be given out again. It reports false if the context ends first.
func (w *watches) catchUp(ctx context.Context) bool {
	seen := w.store(objects.Pod).LastStoreSyncResourceVersion
	for {
		latest, err := w.latestChange(ctx, seen())
		if err == nil {
			for behind(seen(), latest) && sleep(ctx, 20*time.Millisecond) {
			}
			return ctx.Err() == nil
		}
		if w.log.Warn("waiting for the cache of pods to catch up", "error", err); !sleep(ctx, tick) {
			return false
		}
	}
}

func behind(version, other string) bool {
	order, err := resourceversion.CompareResourceVersion(version, other)
	return err == nil && order < 0
}

// latestChange listens for a second to what has happened to pods since a version.
// A list's version would not do: a watch reaches that only with its next event.
func (w *watches) latestChange(ctx context.Context, since string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	asked := time.Now()
	changes, err := w.metadata.Resource(objects.Pod.At("v1")).Watch(ctx, metav1.ListOptions{ResourceVersion: since, TimeoutSeconds: new(int64(1))})
	if err != nil {
		return "", err
	}
	defer changes.Stop()
	for change := range changes.ResultChan() {
		if change.Type == apiwatch.Error {
			return "", apierrors.FromObject(change.Object)
		} else if pod, is := change.Object.(metav1.Object); is {
			since = pod.GetResourceVersion()
		}
	}
	// client-go reports a broken connection as a watch that has ended.
	if time.Since(asked) < time.Second {
		return "", apierrors.NewTimeoutError("the watch was cut short", 0)
	}
	return since, ctx.Err()
}
