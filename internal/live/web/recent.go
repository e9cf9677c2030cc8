package web

import (
	"slices"
	"sync"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

// keptEvictions is how many evictions the page can show.
const keptEvictions = 500

// Eviction is one that the API server accepted. Pod and For are namespace/name.
type Eviction struct {
	At     time.Time `json:"at"`
	Pod    string    `json:"pod"`
	Node   string    `json:"node"`
	Reason fw.Action `json:"reason"`
	For    string    `json:"for"`
	To     string    `json:"to"`
}

// Recent is what the page shows and the model does not keep. Its zero value is
// ready, and it is safe for concurrent use.
type Recent struct {
	mu        sync.Mutex
	evictions []Eviction
	last      lastCycle
}

// lastCycle points into the model, so it is read on the scheduler's loop only.
type lastCycle struct {
	// ran is false on a standby.
	ran bool
	// queues are those that the cycle worked out shares for.
	queues       []*fw.Queue
	reservations []plan.Reservation
}

// Planned notes a cycle. It must be called inside it.
func (r *Recent) Planned(s *scheduler.Scheduler, result *plan.Plan) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.last = lastCycle{true, s.Cluster.Queues(), result.Reservations}
}

// Evicted notes an eviction, and forgets the oldest when there are too many.
func (r *Recent) Evicted(e Eviction) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.evictions = append(r.evictions[max(0, len(r.evictions)+1-keptEvictions):], e)
}

// read returns the evictions, newest first.
func (r *Recent) read() ([]Eviction, lastCycle) {
	r.mu.Lock()
	defer r.mu.Unlock()
	evictions := slices.Clone(r.evictions)
	slices.Reverse(evictions)
	return evictions, r.last
}
