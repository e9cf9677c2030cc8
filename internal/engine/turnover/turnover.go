// Package turnover watches how often room comes free by itself, and who gets it. Where pods end all the
// time, a queue reaches its share and a large gang finds room with no work lost and no node kept idle.
package turnover

import (
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
)

// Turnover is brisk while, within the window, so many pods and such a part of the GPUs have been given up with no eviction.
const (
	window    = 12 * time.Hour
	briskPods = 16
	briskPart = 0.05
)

// Tracker follows one cluster. It knows only what this process has seen.
type Tracker struct {
	cluster *cluster.Cluster
	// ends are the fewest of the latest that make turnover brisk, and total is their sum. fresh has ended since the last cycle.
	ends         []ending
	total, fresh ending
	until        time.Time

	// byQueue has every gang's start, and unaided those that had no reservation.
	byQueue map[string]starts
	unaided starts
	// begun are the starts of the present cycle, which count from the next.
	begun []begun
}

type ending struct {
	at   time.Time
	pods int
	gpus float64
}

// New returns a tracker for a cluster that is still empty.
func New(c *cluster.Cluster) *Tracker {
	t := &Tracker{cluster: c, byQueue: map[string]starts{}}
	c.Attach(t)
	return t
}

// Name implements framework.Policy.
func (*Tracker) Name() string { return "Turnover" }

// PodMoved implements framework.PodObserver.
func (t *Tracker) PodMoved(pod *fw.Pod, from fw.Position) {
	if from.State != fw.Running || pod.State.Active() || pod.State == fw.Leaving && pod.Deleted.IsZero() {
		return
	}
	if gpus := t.cluster.GPUsOf(pod, from.Node); gpus > 0 {
		t.fresh.pods++
		t.fresh.gpus += gpus
	}
}

// StartCycle reports whether turnover has become brisk, or has ceased to be.
func (t *Tracker) StartCycle(now time.Time) (changed bool) {
	was := t.Brisk()
	t.countStarts()
	if t.fresh.pods > 0 {
		t.countEnds(now)
	}
	if !now.Before(t.until) {
		t.until = time.Time{}
	}
	return t.Brisk() != was
}

func (t *Tracker) countEnds(now time.Time) {
	var capacity float64
	for _, pool := range t.cluster.Pools() {
		capacity += pool.Capacity[fw.DimGPU].Float() / float64(fw.WholeGPU)
	}
	enoughWithout := func(e ending) bool {
		return t.total.pods-e.pods >= briskPods && t.total.gpus-e.gpus >= briskPart*capacity
	}
	t.ends = append(t.ends, ending{now, t.fresh.pods, t.fresh.gpus})
	t.total.pods += t.fresh.pods
	t.total.gpus += t.fresh.gpus
	t.fresh = ending{}
	for now.Sub(t.ends[0].at) > window || enoughWithout(t.ends[0]) {
		t.total.pods -= t.ends[0].pods
		t.total.gpus -= t.ends[0].gpus
		t.ends = t.ends[1:]
	}
	if enoughWithout(ending{}) {
		t.until = t.ends[0].at.Add(window)
	}
}

// Brisk reports whether pods end so often that room is soon had by waiting.
func (t *Tracker) Brisk() bool { return !t.until.IsZero() }

// Until returns when turnover stops being brisk if nothing more ends. It is zero unless it is brisk.
func (t *Tracker) Until() time.Time { return t.until }
