package live

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
)

// prepareTimeout is how long volumes and devices may take to be ready.
const prepareTimeout = 10 * time.Minute

// errOvertaken ends a preparation through nobody's fault, so its gang is not backed off.
var errOvertaken = errors.New("the placement no longer stands")

// prepare readies all of a step's pods, off the loop, before any is bound.
func (b *binder) prepare(step bindStep) {
	b.preparing++
	parent := b.preparations
	b.workers.Go(func() {
		err := step.write(parent)
		b.inbox.post(func() {
			switch b.preparing--; {
			case parent.Err() != nil || errors.Is(err, errOvertaken):
				b.giveUp(step, nil)
			case err != nil:
				b.giveUp(step, err)
			default:
				step.annotate()
				b.ready = append(b.ready, step)
			}
		})
	})
}

func (step bindStep) write(ctx context.Context) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	limited, cancel := context.WithTimeout(ctx, prepareTimeout)
	defer cancel()
	var all sync.WaitGroup
	for _, one := range step {
		for _, p := range one.preparations {
			all.Go(func() {
				if err := p.Write(limited); err != nil {
					fail(fmt.Errorf("preparing %s: %w", one.binding.Name, err))
				}
			})
		}
	}
	all.Wait()
	return context.Cause(ctx)
}

func (step bindStep) annotate() {
	for _, one := range step {
		for _, p := range one.preparations {
			if a, is := p.(annotator); is {
				one.annotate(a.Annotations())
			}
		}
	}
}

// interrupt gives up the steps that are being prepared. They are placed again later.
func (b *binder) interrupt() { b.stopPreparations() }

// giveUp frees the room of pods that will not be bound. With a cause, their gang must wait its turn out.
func (b *binder) giveUp(step bindStep, cause error) {
	var undo []preparation
	for _, one := range step {
		// So that none is sent on as another leaves its lane.
		one.released = false
	}
	for _, one := range step {
		if b.close(one); one.pod.State != fw.Running {
			undo = append(undo, one.preparations...)
		}
	}
	// The claims must be given back before the pods can be placed again.
	b.preparing++
	b.workers.Go(func() {
		for _, p := range undo {
			_ = b.call(func(ctx context.Context) error { p.Undo(ctx); return nil })
		}
		b.inbox.post(func() {
			b.preparing--
			b.free(step, cause)
		})
	})
}

func (b *binder) free(step bindStep, cause error) {
	for _, one := range step {
		if one.pod.State == fw.Binding {
			b.Cluster.SetPosition(one.pod, fw.Position{State: fw.Waiting})
		}
	}
	if gang := step[0].gang; cause != nil {
		b.failures[gang]++
		b.Engine.Postpone(gang, time.Now().Add(backoff(b.failures[gang])), fw.Waitf(fw.SchedulerError, "binding failed: %s", cause))
		b.log.Warn("binding failed", "gang", gang.Key(), "error", cause)
	}
}
