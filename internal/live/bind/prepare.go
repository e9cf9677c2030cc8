package bind

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/berth-scheduler/berth/internal/live/apiclient"
	"github.com/berth-scheduler/berth/internal/panics"
)

// prepareTimeout is how long volumes and devices may take to be ready.
const prepareTimeout = 10 * time.Minute

// Preparation is something that must be ready before a pod is bound. No pod of
// a step is bound until all of the step's preparations are written. They run off the loop.
type Preparation interface {
	// Write returns once the thing is ready. An error other than ErrObsolete backs the gang off.
	Write(ctx context.Context) error
	// Undo follows for a pod that will not be bound, whether or not Write was called or succeeded.
	Undo(ctx context.Context)
}

// Annotator is a Preparation with annotations for the Binding. It is asked on the loop, after Write.
type Annotator interface {
	Annotations() map[string]string
}

// Failed returns a Preparation that fails, for a pod that is known not to be bindable.
func Failed(err error) Preparation { return failed{err} }

type failed struct{ err error }

func (f failed) Write(context.Context) error { return f.err }
func (failed) Undo(context.Context)          {}

// prepare puts a step in line once its preparations are written.
func (b *Binder) prepare(s *step) {
	if !slices.ContainsFunc(s.binds, func(one *bind) bool { return len(one.Preparations) > 0 }) {
		b.ready = append(b.ready, s)
		return
	}
	var err error
	b.Tasks.Go(func() { err = b.writePreparations(s) }, func() {
		switch {
		case s.preparations.Err() != nil:
			b.abandon(s, ErrObsolete)
		case err != nil:
			b.abandon(s, err)
		default:
			s.collectAnnotations()
			b.ready = append(b.ready, s)
		}
	})
}

// writePreparations writes them all at once. The first error ends the others.
func (b *Binder) writePreparations(s *step) error {
	ctx, fail := context.WithCancelCause(s.preparations)
	defer fail(nil)
	limited, cancel := context.WithTimeout(ctx, prepareTimeout)
	defer cancel()
	var all sync.WaitGroup
	for _, one := range s.binds {
		for _, p := range one.Preparations {
			all.Go(func() {
				if err := b.callSafely(one, func() error { return p.Write(limited) }); err != nil {
					fail(fmt.Errorf("preparing %s: %w", one.Pod.Name, err))
				}
			})
		}
	}
	all.Wait()
	return context.Cause(ctx)
}

func (s *step) collectAnnotations() {
	for _, one := range s.binds {
		all := map[string]string{}
		maps.Copy(all, one.Annotations)
		for _, p := range one.Preparations {
			if annotator, is := p.(Annotator); is {
				maps.Copy(all, annotator.Annotations())
			}
		}
		one.Annotations = all
	}
}

func (b *Binder) undoPreparations(one *bind) {
	for _, p := range one.Preparations {
		ctx, cancel := context.WithTimeout(b.ctx, apiclient.CallTimeout)
		_ = b.callSafely(one, func() error { p.Undo(ctx); return nil })
		cancel()
	}
}

// callSafely logs a panic, and returns it as an error.
func (b *Binder) callSafely(one *bind, work func() error) (err error) {
	if caught := panics.Catch(func() { err = work() }); caught != nil {
		b.Log.Warn(caught.Report(), "object", "Pod/"+one.Pod.String())
		return caught
	}
	return err
}
