// Package watch keeps one informer for each kind that berth reads and the API server
// serves, and follows definitions as they come and go.
package watch

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"

	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/live/apiclient"
)

// The time between two discoveries.
const (
	minDiscoveryInterval = time.Second
	// eagerDiscoveryInterval holds while a pod waits for an object, whose kind may be about to be defined.
	eagerDiscoveryInterval = 3 * time.Second
	discoveryInterval      = 30 * time.Second
)

const (
	// syncPoll is how often a wait for the caches looks at them.
	syncPoll = 10 * time.Millisecond
	// The log says what a start waits for each slowStart, and which kinds cannot be listed each failingReportInterval.
	slowStart             = 10 * time.Second
	failingReportInterval = time.Minute
)

// Handler is told of each object that is added, changed or deleted. A pod is an *ingest.Pod.
// It is called from several goroutines, in order for each kind, and must not block.
type Handler func(o objects.Object, deleted bool)

// Discover returns the version to watch for each kind that is served.
type Discover func(context.Context) (map[*objects.Kind]string, error)

// Watcher is safe for concurrent use.
type Watcher struct {
	clients    *apiclient.Clients
	log        *slog.Logger
	rediscover chan struct{}
	eager      atomic.Bool

	mu        sync.Mutex
	handler   Handler
	informers map[*objects.Kind]*informer
}

// New returns a watcher that has not started.
func New(clients *apiclient.Clients, log *slog.Logger) *Watcher {
	return &Watcher{clients: clients, log: log, rediscover: make(chan struct{}, 1), informers: map[*objects.Kind]*informer{}}
}

// Run discovers kinds and watches them, until the context ends.
func (w *Watcher) Run(ctx context.Context, discover Discover, handler Handler) {
	w.mu.Lock()
	w.handler = handler
	w.mu.Unlock()
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		served, err := discover(ctx)
		if err == nil {
			err = w.follow(ctx, served)
		}
		if err == nil {
			w.awaitNextDiscovery(ctx)
		} else if ctx.Err() == nil {
			w.log.Warn("discovery failed and will be retried", "error", err)
		}
	}, minDiscoveryInterval)
}

func (w *Watcher) awaitNextDiscovery(ctx context.Context) {
	interval := discoveryInterval
	if w.eager.Load() {
		interval = eagerDiscoveryInterval
	}
	select {
	case <-ctx.Done():
	case <-w.rediscover:
	case <-time.After(interval - minDiscoveryInterval):
	}
}

// Rediscover asks for a discovery as soon as one is allowed.
func (w *Watcher) Rediscover() {
	select {
	case w.rediscover <- struct{}{}:
	default:
	}
}

// SetEager says whether some pod waits for an object that berth does not see. Discovery is frequent while one does.
func (w *Watcher) SetEager(eager bool) {
	wasEager := w.eager.Swap(eager)
	if eager && !wasEager {
		w.Rediscover()
	}
}

// follow starts and stops informers to match the kinds that are served.
func (w *Watcher) follow(ctx context.Context, served map[*objects.Kind]string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, kind := range objects.Kinds {
		// Where Workloads are served, pods have a field that today's type lacks.
		old, version, untyped := w.informers[kind], served[kind], kind == objects.Pod && served[objects.NativeWorkload] != ""
		if kind.OnlyForWhatIf() || old != nil && old.version == version && old.untyped == untyped {
			continue
		}
		if old != nil {
			old.stop()
			delete(w.informers, kind)
		}
		if version == "" {
			w.dropObjects(old, nil)
			continue
		}
		started, err := startInformer(ctx, w.clients, kind, version, untyped, w.handler, w.log)
		if err != nil {
			return fmt.Errorf("watching %s: %w", kind.FullResource(), err)
		}
		w.informers[kind] = started
		if old != nil {
			go w.succeed(ctx, old, started)
		}
	}
	return nil
}

// succeed keeps the objects of a version that is no longer served, until those of the next are listed.
func (w *Watcher) succeed(ctx context.Context, old, next *informer) {
	if cache.WaitFor(ctx, "", next.HasSyncedChecker()) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.dropObjects(old, next)
	}
}

// dropObjects reports as deleted the objects of an informer that has stopped, but for those that the next has. Either may be nil.
func (w *Watcher) dropObjects(old, next *informer) {
	if old == nil {
		return
	}
	for _, item := range old.GetStore().List() {
		if next != nil {
			if _, kept, _ := next.GetStore().Get(item); kept {
				continue
			}
		}
		w.handler(objects.Object{Kind: old.kind, Object: item.(metav1.Object)}, true)
	}
}

// WaitForSync waits until every kind has been listed, and the handler has been given all of it.
// It does without a kind that is not essential and cannot be listed. From then on, such kinds are logged now and then.
func (w *Watcher) WaitForSync(ctx context.Context) error {
	lastReport := time.Now()
	err := wait.PollUntilContextCancel(ctx, syncPoll, true, func(context.Context) (bool, error) {
		problem := w.Problem()
		if problem != "" && time.Since(lastReport) > slowStart {
			lastReport = time.Now()
			w.log.Warn("scheduling has not started", "why", problem)
		}
		return problem == "" && w.delivered(), nil
	})
	go wait.Until(w.warnOfFailing, failingReportInterval, ctx.Done())
	return err
}

// delivered reports whether the handler has been given the first list of each kind that has one.
func (w *Watcher) delivered() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, one := range w.informers {
		if one.HasSynced() && !one.registration.HasSynced() {
			return false
		}
	}
	return true
}

// ReplaceHandler gives a new handler every object in the caches, with no list from the
// API server, and from then on the changes. It returns once the handler has had those objects.
func (w *Watcher) ReplaceHandler(ctx context.Context, handler Handler) error {
	if err := w.setHandler(handler); err != nil {
		return err
	}
	return wait.PollUntilContextCancel(ctx, syncPoll, true, func(context.Context) (bool, error) { return w.delivered(), nil })
}

func (w *Watcher) setHandler(handler Handler) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.handler = handler
	for _, one := range w.informers {
		if err := one.setHandler(handler); err != nil {
			return err
		}
	}
	return nil
}

// Problem says what berth must see and does not, and is empty if there is nothing.
func (w *Watcher) Problem() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.informers) == 0 {
		return "still asking the API server what it serves"
	}
	var problems []string
	for kind, one := range w.informers {
		switch {
		case one.forbidden():
			problems = append(problems, "berth's role needs a rule to get, list and watch "+kind.FullResource())
		case one.awaited():
			problems = append(problems, "still listing "+kind.FullResource())
		}
	}
	slices.Sort(problems)
	return strings.Join(problems, "\n")
}

// HasNode asks the cache, which may be ahead of what the handler has been told.
func (w *Watcher) HasNode(name string) bool {
	nodes := w.store(objects.Node)
	if nodes == nil {
		return false
	}
	_, has, _ := nodes.GetByKey(name)
	return has
}

// store returns the cache of a kind, or nil if the kind is not served or not yet listed.
func (w *Watcher) store(kind *objects.Kind) cache.Store {
	w.mu.Lock()
	defer w.mu.Unlock()
	if one := w.informers[kind]; one != nil && one.HasSynced() {
		return one.GetStore()
	}
	return nil
}
