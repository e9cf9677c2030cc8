package live

import (
	"context"
	"sync"
)

// inbox is the loop's queue of things to do.
type inbox struct {
	mu    sync.Mutex
	tasks []func()
	wake  chan struct{}
}

func (in *inbox) post(task func()) {
	in.mu.Lock()
	in.tasks = append(in.tasks, task)
	in.mu.Unlock()
	in.nudge()
}

// nudge has the loop come round.
func (in *inbox) nudge() {
	select {
	case in.wake <- struct{}{}:
	default:
	}
}

func (in *inbox) drain() {
	in.mu.Lock()
	tasks := in.tasks
	in.tasks = nil
	in.mu.Unlock()
	for _, task := range tasks {
		task()
	}
}

// onLoop runs a task on the loop and waits for it. If it returns an error, the task has not run and never will.
func (r *runner) onLoop(ctx context.Context, task func()) error {
	claim, done := make(chan struct{}, 1), make(chan struct{})
	r.inbox.post(func() {
		defer close(done)
		select {
		case claim <- struct{}{}:
			task()
		default:
		}
	})
	select {
	case <-done:
	case <-ctx.Done():
		select {
		case claim <- struct{}{}:
			return ctx.Err()
		default:
			<-done
		}
	}
	return nil
}
