package turnover

import (
	"slices"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
)

// starts has, the latest last, those that no later one was as large as.
type starts []start

type start struct {
	at   time.Time
	gpus float64
}

type begun struct {
	start
	queue    string
	reserved bool
}

func (all starts) with(latest start) starts {
	return append(slices.DeleteFunc(all, func(earlier start) bool { return earlier.gpus <= latest.gpus }), latest)
}

// last returns when a gang with at least as many GPUs as a step last started, or zero.
func (all starts) last(step *fw.Step) time.Time {
	gpus := step.Charge[fw.DimGPU]
	for _, s := range slices.Backward(all) {
		if gpus > 0 && s.gpus >= gpus {
			return s.at
		}
	}
	return time.Time{}
}

// NoteStart is told of each step that is to be bound, and whether nodes were reserved for it.
func (t *Tracker) NoteStart(step *fw.Step, now time.Time, reserved bool) {
	if t.Brisk() {
		t.begun = append(t.begun, begun{start{now, step.Charge[fw.DimGPU]}, step.Gang.Queue.Name, reserved})
	}
}

func (t *Tracker) countStarts() {
	for _, b := range t.begun {
		t.byQueue[b.queue] = t.byQueue[b.queue].with(b.start)
		if !b.reserved {
			t.unaided = t.unaided.with(b.start)
		}
	}
	t.begun = t.begun[:0]
}

// UnservedSince returns when a step's queue last started a gang as large, or waitingSince if that is later.
func (t *Tracker) UnservedSince(step *fw.Step, waitingSince time.Time) time.Time {
	if len(t.byQueue) == 0 {
		return waitingSince
	}
	if last := t.byQueue[step.Gang.Queue.Name].last(step); last.After(waitingSince) {
		return last
	}
	return waitingSince
}

const (
	// unaidedMemory is for how long one large gang that found room by itself is taken to show that others will.
	unaidedMemory = 48 * time.Hour
	// longestUnaided is the longest that a gang is left to turnover.
	longestUnaided = 7 * 24 * time.Hour
)

// ServesUntil returns until when a step is likely to find room with no nodes kept idle for it. That may be past, or zero.
func (t *Tracker) ServesUntil(step *fw.Step, waitingSince time.Time) time.Time {
	last := t.unaided.last(step)
	if !t.Brisk() || last.IsZero() {
		return time.Time{}
	}
	return slices.MinFunc([]time.Time{t.until, last.Add(unaidedMemory), t.UnservedSince(step, waitingSince).Add(longestUnaided)}, time.Time.Compare)
}
