// Package evictlog remembers the latest evictions, as the victims' pods are gone by the time anyone asks.
// It tells each victim's owner, and keeps the log and each controller's count in ConfigMaps for the next leader.
package evictlog

import (
	"slices"
	"sync"
	"time"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/stored"
)

const (
	// kept is how many evictions the log has.
	kept = 500
	// keptForOwner is how many of them are written on a gang's own objects.
	keptForOwner = 5
	// settleTime is how long an entry waits for more pods of its gang before it is told.
	settleTime = time.Second
)

// Log is safe for concurrent use. Its zero value is empty.
type Log struct {
	mu sync.Mutex
	// settled are oldest first, and open may yet gain pods.
	settled []stored.Eviction
	open    []entry
}

type entry struct {
	stored.Eviction
	lastPod time.Time
}

// Add notes that one pod was evicted. It joins the others of its gang that have just gone for the same cause.
func (l *Log) Add(now time.Time, e stored.Eviction) {
	e.At = now
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range slices.Backward(l.open) {
		if o := &l.open[i]; o.Namespace == e.Namespace && o.Gang == e.Gang && o.Reason == e.Reason && o.For == e.For {
			o.Pods, o.LostGPUSeconds, o.lastPod = o.Pods+e.Pods, o.LostGPUSeconds+e.LostGPUSeconds, e.At
			return
		}
	}
	l.open = append(l.open, entry{e, e.At})
}

// settle closes and returns the entries that have gained no pod since a time.
func (l *Log) settle(since time.Time) (closed []stored.Eviction) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open = slices.DeleteFunc(l.open, func(e entry) bool {
		if e.lastPod.After(since) {
			return false
		}
		closed = append(closed, e.Eviction)
		return true
	})
	l.settled = last(append(l.settled, closed...), kept)
	return closed
}

// restore puts an earlier leader's entries before this one's.
func (l *Log) restore(earlier []stored.Eviction) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.settled = last(slices.Concat(earlier, l.settled), kept)
}

func last[T any](all []T, most int) []T { return all[max(0, len(all)-most):] }

// All returns the entries, oldest first.
func (l *Log) All() []stored.Eviction {
	l.mu.Lock()
	defer l.mu.Unlock()
	all := slices.Clone(l.settled)
	for _, e := range l.open {
		all = append(all, e.Eviction)
	}
	return last(all, kept)
}

// Of returns what the owner of a gang is told of its latest evictions, oldest first.
// An earlier job of the same name has other UIDs, and is left out.
func (l *Log) Of(namespace, gang string, owners []stored.Object, podGroup stored.Object) (told []v1alpha1.PastEviction) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range l.settled {
		e := &l.settled[i]
		sameOwner := slices.Equal(last(e.Owners, 1), last(owners, 1))
		if e.Namespace == namespace && e.Gang == gang && e.PodGroup == podGroup && (sameOwner || podGroup.UID != "") {
			told = append(told, e.ForOwner())
		}
	}
	return last(told, keptForOwner)
}
