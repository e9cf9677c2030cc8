package watch

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/input/kube"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/live/apiclient"
)

// How long a start waits for a kind that is not essential: while its lists fail, and while one is only slow.
const (
	failingListPatience = 3 * time.Second
	slowListPatience    = 30 * time.Second
)

func (i *informer) forbidden() bool { return i.lastStatus.Load() == http.StatusForbidden }

// failing reports whether the cache is empty or out of date because its lists fail or hang.
func (i *informer) failing() bool {
	if i.lastStatus.Load() >= http.StatusBadRequest {
		return time.Since(i.started) > failingListPatience
	}
	return !i.HasSynced() && time.Since(i.started) > slowListPatience
}

// awaited reports whether scheduling must still wait for the kind's first list.
func (i *informer) awaited() bool { return !i.HasSynced() && (kube.Essential(i.kind) || !i.failing()) }

// Failing returns the resources that are served and cannot be listed, sorted.
func (w *Watcher) Failing() (resources []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for kind, one := range w.informers {
		if one.failing() {
			resources = append(resources, kind.FullResource())
		}
	}
	slices.Sort(resources)
	return resources
}

func (w *Watcher) warnOfFailing() {
	for _, resource := range w.Failing() {
		w.log.Warn("a kind cannot be listed, so the pods that depend on its objects wait", "resource", resource)
	}
}

// IsAbsent asks the API server whether an object that the caches lack does not exist, or is only not seen yet.
func (w *Watcher) IsAbsent(ctx context.Context, ref objects.Ref) (bool, error) {
	kind := objects.Lookup(ref.GroupKind)
	watched := w.versionOf(kind)
	version := cmp.Or(watched, kind.Versions[0])
	err := apiclient.Call(ctx, func(ctx context.Context) error {
		_, err := w.clients.Metadata.Resource(kind.At(version)).Namespace(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		return err
	})
	switch {
	// A bad request is for a name that no object can have. A role need not name a kind that is not served.
	case apierrors.IsNotFound(err), apierrors.IsBadRequest(err), watched == "" && apierrors.IsForbidden(err):
		return true, nil
	case err == nil && watched == "":
		w.Rediscover()
	}
	return false, err
}
