package taskqueue

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestATaskRunsIfAndOnlyIfItsCallSucceeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := New()
		for _, c := range []struct {
			loopDelay, taskTakes time.Duration
			runs                 bool
		}{{runs: true}, {loopDelay: 2 * time.Second}, {taskTakes: 2 * time.Second, runs: true}} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			go func() {
				<-q.Ready()
				time.Sleep(c.loopDelay)
				q.RunPending()
			}()
			ran := false
			err := q.Call(ctx, func() {
				time.Sleep(c.taskTakes)
				ran = true
			})
			ranByThen := ran
			time.Sleep(time.Minute)
			if (err == nil) != c.runs || ranByThen != c.runs || ran != c.runs {
				t.Errorf("%+v: the call gives %v, and the task ran: %v", c, err, ran)
			}
			cancel()
		}
	})
}
