// Package joint chooses hosts and backups for many latency-bound pods at once, so that the
// placeholders which they share come out small. It is deterministic: its budgets count steps.
package joint

// Vector is an amount of each resource: memory, CPU, pod slots, then any others.
// All vectors of a problem have one length.
type Vector []int64

const (
	memory = 0
	cpu    = 1
)

// None stands for no node.
const None = -1

// Seat is a pod's placement: its host and its backup, as node indexes or None.
type Seat struct{ Host, Backup int }

var unplaced = Seat{None, None}

// Pod is a pod to find a placement for. Its slices may be shared with other pods, and are never changed.
type Pod struct {
	// Need is what the pod takes on its host, and Spare what its backup must hold for it.
	Need, Spare Vector
	// Hosts is where it may run, the preferred host first. A running pod that may not move has only its host.
	Hosts []int
	// Backups is where its backup may be. It is empty for a pod that wants none.
	Backups []int
	// Start is a running pod's placement, whose Backup may be None, or {None, None} for a waiting pod.
	Start Seat
	// Frozen keeps Start as it is, for a pod whose host has failed.
	Frozen bool
}

// Problem is what Solve decides on.
type Problem struct {
	// Free is, by node, what is allocatable less the pods that are not in the problem.
	// No placeholder is taken off. It may be negative.
	Free []Vector
	// Pods has the waiting pods in queue order, and the running ones anywhere among them.
	Pods []Pod
}

// Options tunes a search.
type Options struct {
	// Effort scales the step budget: 1 is all of it, and 0 places pod after pod without a search.
	Effort float64
	// Progress, if set, is told now and then how far the search has come.
	Progress func(done, total int)
}

// Solve returns a placement for each pod. Its aims are, in order:
//
//  1. running pods stay placed and keep a backup, and those without one get one;
//  2. each waiting pod is placed if the pods before it allow, with a backup if it wants one;
//  3. the least placeholder memory, then the least placeholder CPU;
//  4. the fewest moves, and none without a gain in pods or memory;
//  5. the fewest changed backups;
//  6. the order of each pod's Hosts.
func Solve(p Problem, o Options) []Seat {
	st := newState(p)
	var searches []*search
	m := &progress{report: o.Progress}
	components, wanted := st.components(), 0.0
	for _, pods := range components {
		wanted += fullBudget(len(pods))
	}
	for _, pods := range components {
		s := newSearch(st, pods, o.Effort*min(1, mostSteps/wanted), m)
		searches = append(searches, s)
		m.total += s.allowance()
	}
	for _, s := range searches {
		s.solve()
	}
	placements := make([]Seat, len(p.Pods))
	for i := range placements {
		placements[i] = st.pods[i].placement
	}
	return placements
}

// progress reports the steps done as a part of all steps.
type progress struct {
	report      func(done, total int)
	total, base int64 // base is the allowance of the components that are finished
	shown       int
}

const progressScale = 1000

func (m *progress) update(steps int64) {
	if m.report == nil || m.total == 0 {
		return
	}
	if done := int((m.base + steps) * progressScale / m.total); done > m.shown {
		m.shown = done
		m.report(done, progressScale)
	}
}
