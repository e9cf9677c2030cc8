package writequeue

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func start(t *testing.T, yield func() bool) *Queue {
	q := New(yield, slog.New(slog.DiscardHandler))
	go q.Run(t.Context(), 8)
	return q
}

func never() bool { return false }

func TestAnOlderWriteNeverLandsAfterANewerOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := start(t, never)
		var landed []string
		var mu sync.Mutex
		write := func(name string, takes time.Duration, failures int) Write {
			return Write{Send: func(context.Context) error {
				time.Sleep(takes)
				if failures > 0 {
					failures--
					return errors.New("no answer")
				}
				mu.Lock()
				defer mu.Unlock()
				landed = append(landed, name)
				return nil
			}}
		}
		q.Add("slow", write("slow and old", time.Second, 0))
		q.Add("failing", write("failed and old", 0, 1))
		q.Add("cancelled", write("cancelled", 0, 1))
		synctest.Wait()
		q.Add("slow", write("slow and new", time.Second/2, 0))
		q.Add("failing", write("failed and new", 2*time.Second, 0))
		q.Cancel("cancelled")
		time.Sleep(time.Minute)
		mu.Lock()
		defer mu.Unlock()
		if want := []string{"slow and old", "slow and new", "failed and new"}; !slices.Equal(landed, want) || q.Len() != 0 {
			t.Errorf("%q landed, not %q, and %d are left", landed, want, q.Len())
		}
	})
}

func TestOnlyTransientErrorsAreRetried(t *testing.T) {
	pods := corev1.Resource("pods")
	for _, c := range []struct {
		err     error
		tries   int64
		dropped bool
	}{
		{err: apierrors.NewInternalError(errors.New("down")), tries: maxTries, dropped: true},
		{err: apierrors.NewConflict(pods, "p", nil), tries: 1, dropped: true},
		{err: apierrors.NewForbidden(pods, "p", nil), tries: 1},
		{err: apierrors.NewNotFound(pods, "p"), tries: 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			q := start(t, never)
			var tries atomic.Int64
			var dropped atomic.Bool
			q.Add("key", Write{Send: func(context.Context) error { tries.Add(1); return c.err }, Dropped: func() { dropped.Store(true) }})
			q.Flush(t.Context())
			if tries.Load() != c.tries || dropped.Load() != c.dropped {
				t.Errorf("%v: sent %d times, and dropped: %v", c.err, tries.Load(), dropped.Load())
			}
		})
	}
}

func TestAWriteGivesWayButNotForEver(t *testing.T) {
	for _, busyFor := range []time.Duration{0, time.Second, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			q := start(t, func() bool { return time.Since(began) < busyFor })
			sent := make(chan time.Duration)
			q.Add("key", Write{Send: func(context.Context) error { sent <- time.Since(began); return nil }})
			if waited := <-sent; waited != min(busyFor, maxYield) {
				t.Errorf("with binds for %v, the write waited %v", busyFor, waited)
			}
		})
	}
}
