package live

import (
	"context"
	"iter"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// fifo is a queue that never blocks the one who pushes.
type fifo[T any] struct {
	mu    sync.Mutex
	items []T
	wake  chan struct{}
}

func newFIFO[T any]() *fifo[T] { return &fifo[T]{wake: make(chan struct{}, 1)} }

func (q *fifo[T]) push(item T) {
	q.mu.Lock()
	q.items = append(q.items, item)
	q.mu.Unlock()
	q.signal()
}

func (q *fifo[T]) signal() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// all yields items as they come, until the context ends. Many workers may range over it.
func (q *fifo[T]) all(ctx context.Context) iter.Seq[T] {
	return func(yield func(T) bool) {
		for {
			select {
			case <-ctx.Done():
				return
			case <-q.wake:
			}
			for item, ok := q.pop(); ok && ctx.Err() == nil; item, ok = q.pop() {
				if !yield(item) {
					return
				}
			}
		}
	}
}

func (q *fifo[T]) pop() (item T, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.items) == 0 {
		return item, false
	}
	item, q.items[0], q.items = q.items[0], item, q.items[1:]
	if len(q.items) > 0 {
		q.signal()
	}
	return item, true
}

const (
	choreWorkers = 8
	// maxChores bounds memory while the API server is away.
	maxChores = 200_000
	// choreTries is how often a chore is sent before it is dropped.
	choreTries = 5
	// giveWayFor is the longest that one chore waits for binds.
	giveWayFor = 2 * time.Second
)

// writer does the chores: status, annotations and events. They go behind binds.
// A newer chore replaces an older one with the same key, and never overtakes it.
type writer struct {
	*runner
	keys *fifo[string]

	mu sync.Mutex
	// chores has the newest of each key that is queued, being sent, or waiting for another try.
	chores map[string]*chore
}

type chore struct {
	// write is nil for a chore that was cancelled.
	write func(context.Context) error
	// dropped, if set, is run by the loop if the write never succeeds.
	dropped func()
	tries   int
}

func newWriter(r *runner) *writer {
	return &writer{runner: r, keys: newFIFO[string](), chores: map[string]*chore{}}
}

func (w *writer) add(key string, c *chore) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.chores[key] != nil:
		w.chores[key] = c
	case len(w.chores) < maxChores:
		w.chores[key] = c
		w.keys.push(key)
	case c.dropped != nil:
		w.inbox.post(c.dropped)
	}
}

func (w *writer) cancel(key string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.chores[key] != nil {
		w.chores[key] = &chore{}
	}
}

func (w *writer) backlog() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.chores)
}

func (w *writer) work() {
	const poll = 50 * time.Millisecond
	for key := range w.keys.all(w.writes) {
		for waited := time.Duration(0); w.binder.backlog.Load() && waited < giveWayFor; waited += poll {
			sleep(w.writes, poll)
		}
		w.mu.Lock()
		c := w.chores[key]
		w.mu.Unlock()
		if c.write != nil && !w.do(key, c) {
			time.AfterFunc(backoff(c.tries), func() { w.keys.push(key) })
			continue
		}
		w.mu.Lock()
		if w.chores[key] == c {
			delete(w.chores, key)
		} else {
			w.keys.push(key)
		}
		w.mu.Unlock()
	}
}

// do reports whether the chore is done with.
func (w *writer) do(key string, c *chore) bool {
	err := w.call(c.write)
	// An object that is gone or has changed brings an event, and with it whatever is due then.
	if err == nil || w.writes.Err() != nil || apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err) {
		return true
	}
	conflict := apierrors.IsConflict(err)
	if c.tries++; transient(err) && c.tries < choreTries {
		return false
	}
	if !conflict {
		w.log.Warn("a write failed", "what", key, "error", err)
	}
	if (conflict || transient(err)) && c.dropped != nil {
		w.inbox.post(c.dropped)
	}
	return true
}

func (w *writer) awaitEmpty(ctx context.Context) {
	for w.backlog() > 0 && w.writes.Err() == nil && sleep(ctx, 10*time.Millisecond) {
	}
}
