package record

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/berth-scheduler/berth/internal/humanize"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// saveInterval is how much of a recording a crash can lose.
const saveInterval = 30 * time.Second

// Watch records a cluster until the context ends. It only lists and watches.
type Watch struct {
	Recorder *Recorder
	Client   dynamic.Interface
	// Served has the version of each kind that the API server has.
	Served map[*objects.Kind]string
	// Save is called after the first look, then now and then, and last before Run returns.
	Save func() error
	Warn func(message string)
}

type change struct {
	Seen
	deleted bool
}

// Run returns nil once the context has ended and the recording is saved.
func (w *Watch) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	changes := make(chan change)
	synced, err := w.start(ctx, changes)
	if err != nil {
		return err
	}
	var saved time.Time
	for ticks := time.Tick(time.Second); ; {
		select {
		case c := <-changes:
			if c.deleted {
				w.Recorder.Delete(c.Seen, time.Now())
			} else {
				w.Recorder.Set(c.Seen)
			}
		case now := <-ticks:
			if saved, err = w.tick(now, saved, synced); err != nil {
				return err
			}
		case <-ctx.Done():
			_, err := w.tick(time.Now(), time.Time{}, synced)
			return err
		}
	}
}

// tick saves if that is due, and returns when it last did. A list that is not whole yet would give wrong gangs, and false ends.
func (w *Watch) tick(now, saved time.Time, synced []cache.InformerSynced) (time.Time, error) {
	if slices.ContainsFunc(synced, func(has cache.InformerSynced) bool { return !has() }) {
		return saved, nil
	}
	if missed := w.Recorder.CatchUp(); missed > 0 {
		w.Warn(humanize.Count(missed, "pod") + " went while nothing was recording, and count as ended when the last recording stopped")
	}
	w.Recorder.Watched(now)
	w.Recorder.Describe()
	if now.Sub(saved) < saveInterval {
		return saved, nil
	}
	return now, w.Save()
}

func (w *Watch) start(ctx context.Context, changes chan<- change) (synced []cache.InformerSynced, _ error) {
	for _, kind := range objects.Kinds {
		if w.Served[kind] == "" || !Reads(kind) {
			continue
		}
		resource := w.Client.Resource(kind.At(w.Served[kind]))
		if _, err := resource.List(ctx, metav1.ListOptions{Limit: 1}); err != nil && (kind == objects.Pod || kind == objects.Node) {
			return nil, fmt.Errorf("listing %s: %w", kind.FullResource(), err)
		} else if err != nil {
			w.Warn(fmt.Sprintf("%s cannot be listed, so the recording goes without them: %.200v", kind.FullResource(), err))
			continue
		}
		send := func(item any, deleted bool) {
			if tombstone, is := item.(cache.DeletedFinalStateUnknown); is {
				item = tombstone.Obj
			}
			if seen, is := item.(*Seen); is {
				select {
				case changes <- change{*seen, deleted}:
				case <-ctx.Done():
				}
			}
		}
		_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
			ListerWatcher: &cache.ListWatch{
				ListWithContextFunc:  func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return resource.List(ctx, o) },
				WatchFuncWithContext: resource.Watch,
			},
			ObjectType: &unstructured.Unstructured{},
			Transform:  func(item any) (any, error) { return decode(kind, item), nil },
			Handler: cache.ResourceEventHandlerFuncs{
				AddFunc:    func(item any) { send(item, false) },
				UpdateFunc: func(_, item any) { send(item, false) },
				DeleteFunc: func(item any) { send(item, true) },
			},
		})
		go informer.RunWithContext(ctx)
		synced = append(synced, informer.HasSynced)
	}
	return synced, nil
}

// decode leaves an item as it is if it has been decoded already, or cannot be.
func decode(kind *objects.Kind, item any) any {
	raw, is := item.(*unstructured.Unstructured)
	if !is {
		return item
	}
	source, err := raw.MarshalJSON()
	if err != nil {
		return item
	}
	o, err := kind.DecodeVersion(raw.GetAPIVersion(), source)
	if err != nil {
		return item
	}
	return new(See(o, source))
}
