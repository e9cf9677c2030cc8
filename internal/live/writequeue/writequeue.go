// Package writequeue sends the writes that nothing waits for: status, annotations and events.
package writequeue

import (
	"context"
	"log/slog"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"

	"github.com/berth-scheduler/berth/internal/live/apiclient"
)

const (
	// capacity bounds memory while the API server is away.
	capacity = 200_000
	// maxTries is how often a write is sent before it is dropped.
	maxTries = 5
	// maxYield is the longest that one write waits for more urgent ones, and yieldPoll how often it looks.
	maxYield  = 2 * time.Second
	yieldPoll = 50 * time.Millisecond
)

// Write is one call to the API server.
type Write struct {
	Send func(context.Context) error
	// Dropped, if set, is called from any goroutine if the write was given up, and a later one may succeed.
	Dropped func()
}

// Queue keeps the newest write for each key. An older write never lands after a newer one with the same key.
// It is safe for concurrent use.
type Queue struct {
	keys  workqueue.TypedRateLimitingInterface[string]
	yield func() bool
	log   *slog.Logger

	mu sync.Mutex
	// newest has an entry for each key that is queued, being sent, or waiting for a retry.
	newest map[string]*Write
}

// New returns a queue whose writes wait while yield reports that more urgent ones are queued.
func New(yield func() bool, log *slog.Logger) *Queue {
	return &Queue{
		keys:  workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](time.Second, time.Minute)),
		yield: yield, log: log, newest: map[string]*Write{},
	}
}

// Add queues a write in place of any other with its key. The key also names the write in the log.
func (q *Queue) Add(key string, write Write) {
	q.mu.Lock()
	accepted := len(q.newest) < capacity || q.newest[key] != nil
	if accepted {
		q.newest[key] = &write
	}
	q.mu.Unlock()
	if accepted {
		q.keys.Add(key)
	} else if write.Dropped != nil {
		write.Dropped()
	}
}

// Cancel drops the write with a key, unless it is being sent.
func (q *Queue) Cancel(key string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.newest, key)
}

// Len returns how many writes are not done yet.
func (q *Queue) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.newest)
}

// Flush waits until every write is done, or the context ends.
func (q *Queue) Flush(ctx context.Context) {
	_ = wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) { return q.Len() == 0, nil })
}

// Run sends writes, so many at once, until the context ends.
func (q *Queue) Run(ctx context.Context, workers int) {
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for q.processNext(ctx) {
			}
		})
	}
	<-ctx.Done()
	q.keys.ShutDown()
	running.Wait()
}

func (q *Queue) processNext(ctx context.Context) bool {
	key, shutDown := q.keys.Get()
	if shutDown || ctx.Err() != nil {
		return false
	}
	defer q.keys.Done(key)
	if q.yield() {
		_ = wait.PollUntilContextTimeout(ctx, yieldPoll, maxYield, false, func(context.Context) (bool, error) { return !q.yield(), nil })
	}

	q.mu.Lock()
	write := q.newest[key]
	q.mu.Unlock()
	if write != nil && q.send(ctx, key, write) {
		q.keys.AddRateLimited(key)
		return true
	}
	q.keys.Forget(key)
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.newest[key] == write {
		delete(q.newest, key)
	}
	return true
}

// send reports whether the write is to be sent again.
func (q *Queue) send(ctx context.Context, key string, write *Write) (retry bool) {
	err := apiclient.Call(ctx, write.Send)
	// A write to an object that is gone is needed no more, and an object that exists was made by an earlier try.
	if err == nil || ctx.Err() != nil || apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err) {
		return false
	}
	transient, conflict := apiclient.Transient(err), apierrors.IsConflict(err)
	if transient && q.keys.NumRequeues(key)+1 < maxTries {
		return true
	}
	if !conflict {
		q.log.Warn("a write failed", "what", key, "error", err)
	}
	if (conflict || transient) && write.Dropped != nil {
		write.Dropped()
	}
	return false
}
