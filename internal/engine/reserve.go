package engine

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
)

// reservation keeps nodes for a gang that has waited long, so that small pods
// cannot take each GPU as it frees.
type reservation struct {
	gang *fw.Gang
	step *fw.Step
	// since is when the gang could first reserve. start is when it is expected
	// to fit, and is zero if that is unknown.
	since, start time.Time
	shapes       map[*fw.Node][]*fw.Shape
}

type reservations struct {
	all    []*reservation
	byNode map[*fw.Node][]*reservation
	stale  bool
	// hopeless has steps that would not fit the emptied cluster of nodeEpoch.
	hopeless  failures
	nodeEpoch uint64
}

func (rs *reservations) of(gang *fw.Gang) *reservation {
	if i := slices.IndexFunc(rs.all, func(r *reservation) bool { return r.gang == gang }); i >= 0 {
		return rs.all[i]
	}
	return nil
}

func (rs *reservations) outdate(gang *fw.Gang) { rs.stale = rs.stale || rs.of(gang) != nil }

func (rs *reservations) set(all []*reservation) {
	rs.all, rs.byNode = all, map[*fw.Node][]*reservation{}
	for _, r := range all {
		for node := range r.shapes {
			rs.byNode[node] = append(rs.byNode[node], r)
		}
	}
}

// release ends a gang's reservation, and reports whether it had one.
func (rs *reservations) release(gang *fw.Gang) bool {
	r := rs.of(gang)
	if r != nil {
		rs.set(slices.DeleteFunc(rs.all, func(other *reservation) bool { return other == r }))
		rs.stale = true
	}
	return r != nil
}

func (rs *reservations) describe() (all []Reservation) {
	for _, r := range rs.all {
		d := Reservation{Gang: r.gang, Start: r.start}
		for node := range r.shapes {
			d.Nodes = append(d.Nodes, node.Name)
		}
		slices.Sort(d.Nodes)
		all = append(all, d)
	}
	return all
}

// reserve picks the gangs that have waited longest, and their nodes. Finding
// them takes a look at every pod, so they stand between periodic cycles.
func (e *Engine) reserve(periodic bool) {
	rs := &e.reservations
	if rs.nodeEpoch != e.c.NodeEpoch() {
		rs.nodeEpoch, rs.hopeless, rs.stale = e.c.NodeEpoch(), nil, true
	}
	if e.Batch.MaxReservations == 0 || !periodic && !rs.stale {
		return
	}
	before := rs.all
	rs.set(nil)
	rs.stale = false
	defer func() {
		for _, r := range rs.all {
			e.play(r.gang)
		}
		if len(before) > 0 && !periodic {
			e.wakeAll()
		}
	}()
	for _, r := range e.longestWaiting() {
		if len(rs.all) == e.Batch.MaxReservations {
			return
		}
		if t := e.newTurn(r.gang); t != nil {
			e.guard(t, func() {
				if slices.ContainsFunc(t.steps, func(step *fw.Step) bool { return e.findNodes(r, step) }) {
					rs.set(append(rs.all, r))
				}
			})
		}
	}
}

func (e *Engine) longestWaiting() (all []*reservation) {
	for gang := range e.waiting {
		if gang.Root.Satisfied() || gang.Root.Waiting == 1 && !slices.ContainsFunc(gang.Pods, mayWantSeveralGPUs) {
			continue
		}
		if e.beyondHope(gang) {
			continue
		}
		oldest := e.now
		for _, pod := range gang.Pods {
			if pod.Eligible() && pod.Created.Before(oldest) {
				oldest = pod.Created
			}
		}
		if since := oldest.Add(e.Batch.ReservationAfter.Duration); !since.After(e.now) {
			all = append(all, &reservation{gang: gang, since: since})
		}
	}
	slices.SortFunc(all, func(a, b *reservation) int { return cmp.Or(a.since.Compare(b.since), compareGangNames(a.gang, b.gang)) })
	return all
}

func mayWantSeveralGPUs(pod *fw.Pod) bool {
	return pod.Shape.Requests.GPUs+pod.Shape.MIGs > 1 || pod.Shape.Slice.Devices > 1 || len(pod.Claims) > 0
}

// findNodes fills in a reservation for the step, if it deserves one.
func (e *Engine) findNodes(r *reservation, step *fw.Step) bool {
	small := len(step.Pods) < 2 && step.Charge[fw.DimGPU] < 2*float64(fw.WholeGPU)
	if small || e.admit(step) != nil || !e.withinFairShare(step) || e.reservations.hopeless.cover(e.failureOf(step)) {
		return false
	}
	defer e.c.RollBack(e.c.Mark())
	a := e.attempt(step)
	a.profile.tune()
	if start, ok := a.fitWhenPodsEnd(); ok {
		r.start = start
	} else if !a.fitOnEmptiedNodes() {
		if len(e.reservations.all) == 0 {
			e.reservations.hopeless.add(e.failureOf(step))
		}
		return false
	}
	r.step, r.shapes = step, map[*fw.Node][]*fw.Shape{}
	for _, pod := range step.Pods {
		r.shapes[pod.Node] = append(r.shapes[pod.Node], pod.Shape)
	}
	return true
}

// withinFairShare reports whether the step alone is within the share of every queue above it.
func (e *Engine) withinFairShare(step *fw.Step) bool {
	for q := step.Gang.Queue; q != nil; q = q.Parent {
		for dim, share := range e.shares.FairShare(q) {
			if fw.Above(dim, step.Charge[dim], share) {
				return false
			}
		}
	}
	return true
}

// fitWhenPodsEnd places the step at the earliest of now and the known ends of running pods.
func (a *attempt) fitWhenPodsEnd() (start time.Time, ok bool) {
	now := a.e.now
	ending := map[int64][]*fw.Pod{}
	for _, node := range a.e.c.Nodes() {
		for _, pod := range node.Pods {
			if pod.Estimate > 0 && pod.State.Active() {
				if end, known := pod.End(now); known {
					ending[end.Unix()] = append(ending[end.Unix()], pod)
				}
			}
		}
	}
	ends := slices.Sorted(maps.Keys(ending))
	n, ok := a.fitAfterFewest(len(ends), func(i int) []*fw.Pod { return ending[ends[i]] })
	if !ok || n == 0 {
		return now, ok
	}
	return time.Unix(ends[n-1], 0).UTC(), true
}

// fitOnEmptiedNodes places the step on the nodes with the most free GPUs, once they are empty.
func (a *attempt) fitOnEmptiedNodes() bool {
	nodes := slices.Clone(a.e.c.Nodes())
	slices.SortFunc(nodes, func(x, y *fw.Node) int {
		return cmp.Or(cmp.Compare(y.FreeGPU(&y.Soon), x.FreeGPU(&x.Soon)),
			cmp.Compare(y.Free(&y.Soon, fw.CPU), x.Free(&x.Soon, fw.CPU)), strings.Compare(x.Name, y.Name))
	})
	_, ok := a.fitAfterFewest(len(nodes), func(i int) []*fw.Pod {
		return slices.DeleteFunc(slices.Clone(nodes[i].Pods), func(pod *fw.Pod) bool {
			return pod.Daemon || !pod.State.Active() || pod.Gang == a.step.Gang
		})
	})
	return ok
}

// fitAfterFewest takes away as few of the batches of pods, in order, as let the
// step fit, and places it. It doubles and then bisects, so a short answer is cheap.
func (a *attempt) fitAfterFewest(batches int, batch func(i int) []*fw.Pod) (n int, ok bool) {
	c := a.e.c
	start := c.Mark()
	clear := func(from, to int) {
		for i := from; i < to; i++ {
			for _, pod := range batch(i) {
				c.Move(pod, pod.In(fw.Leaving))
			}
		}
	}
	if a.fit() {
		return 0, true
	}
	// The first few batches are gone and are too few; enough, if above 0, is known to do.
	few, enough := 0, 0
	for enough == 0 && few < batches || enough > few+1 {
		next := min(2*few+1, batches)
		if enough > 0 {
			next = (few + enough) / 2
		}
		mark := c.Mark()
		if clear(few, next); a.wouldFit() {
			enough = next
			c.RollBack(mark)
		} else {
			few = next
		}
	}
	if clear(few, enough); enough == 0 || !a.fit() {
		c.RollBack(start)
		return 0, false
	}
	return enough, true
}
