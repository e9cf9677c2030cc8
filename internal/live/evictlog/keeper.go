package evictlog

import (
	"context"
	"log/slog"
	"sync"
	"time"

	json "github.com/go-json-experiment/json"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/input/stored"
	"github.com/berth-scheduler/berth/internal/live/apiclient"
	"github.com/berth-scheduler/berth/internal/live/events"
	"github.com/berth-scheduler/berth/internal/live/writequeue"
)

// loadRetry is how long a log that could not be read is left before the next try.
const loadRetry = 10 * time.Second

// Keeper does the writing for a Log. It is safe for concurrent use.
type Keeper struct {
	Log        *Log
	ConfigMaps coreclient.ConfigMapsGetter
	Dynamic    dynamic.Interface
	Events     *events.Recorder
	Writes     *writequeue.Queue
	// Namespace and Scheduler name the ConfigMap.
	Namespace, Scheduler string
	// Writing reports whether this replica carries out its plans.
	Writing func() bool
	Logger  *slog.Logger

	// loaded says that the ConfigMap has been read, before which it must not be written.
	loaded, unsaved bool
	nextLoad        time.Time
	mu              sync.Mutex
}

// Run keeps the log until the context ends.
func (k *Keeper) Run(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) { k.flush(ctx, time.Now().Add(-settleTime)) }, settleTime/2)
}

// Flush queues the writes for every entry, before an exit.
func (k *Keeper) Flush(ctx context.Context) { k.flush(ctx, time.Now()) }

func (k *Keeper) flush(ctx context.Context, quietSince time.Time) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !k.Writing() {
		k.Log.settle(quietSince)
		return
	}
	k.load(ctx)
	for _, e := range k.Log.settle(quietSince) {
		k.tell(e)
		k.unsaved = true
	}
	if k.loaded && k.unsaved {
		k.unsaved = false
		k.Writes.Add("the log of evictions", writequeue.Write{Send: k.save})
	}
}

func (k *Keeper) load(ctx context.Context) {
	if k.loaded || time.Now().Before(k.nextLoad) {
		return
	}
	checkpoint, err := apiclient.LoadConfigMap(ctx, k.ConfigMaps, k.Namespace, stored.EvictionLogName(k.Scheduler))
	// A role with no rights in berth's namespace gets a log that lasts as long as the process.
	k.loaded, k.nextLoad = err == nil || apierrors.IsNotFound(err) || apierrors.IsForbidden(err), time.Now().Add(loadRetry)
	if err != nil {
		return
	}
	earlier, err := stored.ReadEvictionLog(checkpoint)
	if err != nil {
		k.Logger.Warn("the log of evictions cannot be read, and starts anew", "error", err)
	}
	k.Log.restore(earlier)
}

func (k *Keeper) save(ctx context.Context) error {
	k.Log.mu.Lock()
	checkpoint := stored.WriteEvictionLog(k.Namespace, k.Scheduler, k.Log.settled)
	k.Log.mu.Unlock()
	return apiclient.SaveConfigMap(ctx, k.ConfigMaps, checkpoint)
}

// tell writes an Event on the victims' top owner and on their PodGroup, and the status of berth's own PodGroup.
func (k *Keeper) tell(e stored.Eviction) {
	message := e.ForOwner().Message
	for _, owner := range last(e.Owners, 1) {
		k.Events.Evicted(e.Namespace, owner, message)
	}
	if e.PodGroup.Name == "" {
		return
	}
	k.Events.Evicted(e.Namespace, e.PodGroup, message)
	if e.PodGroup.APIVersion != v1alpha1.APIVersion {
		return
	}
	k.Writes.Add("evictions of PodGroup "+e.Namespace+"/"+e.PodGroup.Name, writequeue.Write{Send: func(ctx context.Context) error {
		var patch struct {
			Status v1alpha1.PodGroupStatus `json:"status"`
		}
		patch.Status.Evictions = k.Log.Of(e.Namespace, e.Gang, e.Owners, e.PodGroup)
		data, err := json.Marshal(patch, objects.EncodeOptions)
		if err == nil {
			groups := k.Dynamic.Resource(objects.PodGroup.At(v1alpha1.Version)).Namespace(e.Namespace)
			_, err = groups.Patch(ctx, e.PodGroup.Name, types.MergePatchType, data, metav1.PatchOptions{}, "status")
		}
		return err
	}})
}
