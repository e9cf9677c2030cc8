package web

import (
	"maps"
	"slices"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
)

const (
	// A history has at most maxBuckets. It doubles their length from firstBucket until they reach lastBucket, and then drops the oldest.
	maxBuckets  = 256
	firstBucket = 5 * time.Second
	lastBucket  = 128 * firstBucket
	// sampleInterval bounds what a busy loop spends on the history.
	sampleInterval = 500 * time.Millisecond
	// maxHistories is how many queues are followed.
	maxHistories = 1000
)

// history has what each queue has held and waited for. A bucket keeps the most that it saw, so that bursts survive.
type history struct {
	start, sampled time.Time
	bucket         time.Duration
	buckets        int
	byQueue        map[string]*series
}

// series has one value for each of the latest buckets, up to the history's last.
type series struct {
	Used    []amounts `json:"used"`
	Waiting []amounts `json:"waiting"`
}

func (a amounts) most(b amounts) amounts {
	for dim := range a {
		a[dim] = max(a[dim], b[dim])
	}
	return a
}

func (h *history) add(now time.Time, queues []*fw.Queue) {
	if h.byQueue == nil {
		*h = history{start: now, bucket: firstBucket, byQueue: map[string]*series{}}
	} else if now.Sub(h.sampled) < sampleInterval {
		return
	}
	h.sampled = now
	h.extendTo(now)
	for _, q := range queues {
		used := amountsOf(func(dim int) float64 { return q.Accounts[dim].Allocated.Float() })
		waiting := amountsOf(func(dim int) float64 { return q.Accounts[dim].Waiting.Float() })
		s := h.byQueue[q.Name]
		if s == nil && (used == amounts{} && waiting == amounts{} || len(h.byQueue) == maxHistories) {
			continue
		} else if s == nil {
			s = &series{make([]amounts, h.buckets), make([]amounts, h.buckets)}
			h.byQueue[q.Name] = s
		}
		last := h.buckets - 1
		s.Used[last], s.Waiting[last] = s.Used[last].most(used), s.Waiting[last].most(waiting)
	}
}

// extendTo adds empty buckets up to the one that a time falls in.
func (h *history) extendTo(now time.Time) {
	for !now.Before(h.start.Add(time.Duration(h.buckets) * h.bucket)) {
		switch {
		case h.buckets < maxBuckets:
			h.buckets++
			h.change(func(values []amounts) []amounts { return append(values, amounts{}) })
		case h.bucket < lastBucket:
			h.buckets, h.bucket = maxBuckets/2, 2*h.bucket
			h.change(halved)
		default:
			h.buckets, h.start = h.buckets-1, h.start.Add(h.bucket)
			h.change(func(values []amounts) []amounts { return values[1:] })
			maps.DeleteFunc(h.byQueue, func(_ string, s *series) bool { return isZero(s.Used) && isZero(s.Waiting) })
		}
	}
}

func (h *history) change(of func([]amounts) []amounts) {
	for _, s := range h.byQueue {
		s.Used, s.Waiting = of(s.Used), of(s.Waiting)
	}
}

func halved(values []amounts) []amounts {
	for i := range len(values) / 2 {
		values[i] = values[2*i].most(values[2*i+1])
	}
	return values[:len(values)/2]
}

func isZero(values []amounts) bool {
	return !slices.ContainsFunc(values, func(a amounts) bool { return a != amounts{} })
}

// charts is the history of some queues. It shares nothing with the loop.
type charts struct {
	Start         time.Time         `json:"start"`
	BucketSeconds float64           `json:"bucketSeconds"`
	Queues        map[string]series `json:"queues"`
}

func (h *history) read(names []string) charts {
	c := charts{h.start, h.bucket.Seconds(), map[string]series{}}
	for _, name := range names {
		if s := h.byQueue[name]; s != nil {
			c.Queues[name] = series{slices.Clone(s.Used), slices.Clone(s.Waiting)}
		}
	}
	return c
}
