package sim

import (
	"cmp"
	"maps"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
)

// PodRun is one time that a pod held a node, in the trace's seconds.
type PodRun struct {
	Pod, Node  string
	Start, End float64
}

// Harm is what waiting and evictions have cost some pods.
type Harm struct {
	// MeanDelaySeconds is how much later than its arrival plus its duration a pod finished.
	MeanDelaySeconds float64 `json:"meanDelaySeconds"`
	Evictions        int     `json:"evictions"`
	// LostGPUHours were held and did no lasting work. LostPercent is that as a part of the work that was done.
	LostGPUHours float64 `json:"lostGPUHours"`
	LostPercent  float64 `json:"lostPercent"`

	finished                int
	delay, usefulGPUSeconds float64
}

// QueueOutcome is how one queue's pods did in a replay.
type QueueOutcome struct {
	Name string `json:"name"`
	Pods int    `json:"pods"`
	Harm
	// DeniedSeconds is the time for which its longest-waiting job would have fitted its GPU quota. DeniedPercent is that as a part of the replay.
	DeniedSeconds float64 `json:"deniedSeconds"`
	DeniedPercent float64 `json:"deniedPercent"`
}

func (h *Harm) add(l *life) {
	h.Evictions += l.evictions
	h.LostGPUHours += l.demand() * l.lost / 3600
	h.usefulGPUSeconds += l.demand() * l.saved
	if l.finished {
		h.finished++
		h.delay += l.ended - l.Arrival - l.Duration
		h.MeanDelaySeconds = h.delay / float64(h.finished)
	}
	if h.usefulGPUSeconds > 0 {
		h.LostPercent = 100 * 3600 * h.LostGPUHours / h.usefulGPUSeconds
	}
}

// countHarm adds up the pods' lives, in all and by queue.
func (out *Outcome) countHarm(lives []*life) {
	byName := map[string]*QueueOutcome{}
	for _, l := range lives {
		name := cmp.Or(l.Queue, fw.DefaultQueue)
		if byName[name] == nil {
			byName[name] = &QueueOutcome{Name: name}
		}
		byName[name].Pods++
		byName[name].add(l)
		out.add(l)
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		out.Queues = append(out.Queues, *byName[name])
	}
}

func (out *Outcome) countDenials(seconds map[string]float64, length float64) {
	for i := range out.Queues {
		q := &out.Queues[i]
		q.DeniedSeconds, q.DeniedPercent = seconds[q.Name], 100*seconds[q.Name]/max(length, 1)
	}
}
