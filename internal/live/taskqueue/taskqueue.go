// Package taskqueue passes work to the one goroutine that owns the model, which the
// packages of the live scheduler call the loop. Nothing else may touch the model, so it needs no lock.
package taskqueue

import (
	"context"
	"sync"
	"sync/atomic"
)

// Queue holds functions until the loop runs them, in the order in which they were posted.
// It is safe for concurrent use, and posting never blocks.
type Queue struct {
	mu         sync.Mutex
	tasks      []func()
	ready      chan struct{}
	goroutines sync.WaitGroup
}

// New returns an empty queue.
func New() *Queue { return &Queue{ready: make(chan struct{}, 1)} }

// Post has the loop run a task.
func (q *Queue) Post(task func()) {
	q.mu.Lock()
	q.tasks = append(q.tasks, task)
	q.mu.Unlock()
	q.Wake()
}

// Wake makes the loop run once more, with or without a task.
func (q *Queue) Wake() {
	select {
	case q.ready <- struct{}{}:
	default:
	}
}

// Ready receives a value after Post or Wake.
func (q *Queue) Ready() <-chan struct{} { return q.ready }

// RunPending runs the tasks that have been posted so far. Only the loop calls it.
func (q *Queue) RunPending() {
	q.mu.Lock()
	tasks := q.tasks
	q.tasks = nil
	q.mu.Unlock()
	for _, task := range tasks {
		task()
	}
}

// Call has the loop run a task, and waits for it. If it returns an error, the task has not run and never will.
func (q *Queue) Call(ctx context.Context, task func()) error {
	// Whichever of the loop and the caller sets taken first decides whether the task runs.
	var taken atomic.Bool
	done := make(chan struct{})
	q.Post(func() {
		defer close(done)
		if taken.CompareAndSwap(false, true) {
			task()
		}
	})
	select {
	case <-done:
	case <-ctx.Done():
		if taken.CompareAndSwap(false, true) {
			return ctx.Err()
		}
		<-done
	}
	return nil
}

// Go runs work in a goroutine of its own, and then has the loop run then.
func (q *Queue) Go(work, then func()) {
	q.goroutines.Go(func() {
		work()
		q.Post(then)
	})
}

// Background runs work in a goroutine of its own.
func (q *Queue) Background(work func()) { q.goroutines.Go(work) }

// Wait returns once the goroutines of Go and Background have ended.
func (q *Queue) Wait() { q.goroutines.Wait() }
