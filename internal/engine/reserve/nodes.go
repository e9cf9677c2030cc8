package reserve

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
)

// finder works out where and when a step could start, once running pods have gone.
type finder struct {
	cluster  *cluster.Cluster
	policies *policyset.Set
	draft    *plan.Draft
	placer   *place.Placer
	// lapsed has the candidates whose reservation has led nowhere.
	lapsed map[*fw.Gang]lapse
}

// findNodes returns the holds that would keep room for a step, or nil if it would not fit the emptied cluster.
func (r *finder) findNodes(request place.Request, since time.Time) (holds []cluster.Hold) {
	defer r.cluster.RollBack(r.cluster.Mark())
	if !r.afterClosures(request).FitsEmptyNodes() {
		return nil
	}
	start, ok := r.placeSomeTime(request)
	if !ok {
		return nil
	}
	step := request.Step
	for _, pod := range step.Pods {
		holds = append(holds, cluster.Hold{Node: pod.Node.Name, Gang: step.Gang, Pod: pod, Since: since, Start: start})
	}
	return holds
}

// placeAfterEnds places the step at the earliest of the attempt's time and the known ends of running pods.
func (r *finder) placeAfterEnds(a *place.Attempt) (start time.Time, ok bool) {
	now, from := r.draft.Now, cmp.Or(a.At, r.draft.Now)
	ending := map[int64][]*fw.Pod{}
	for _, node := range r.cluster.Nodes() {
		emptied := r.emptiedAt(node)
		for _, pod := range node.Pods {
			if pod.Estimate == 0 && emptied.IsZero() || !pod.State.Active() {
				continue
			}
			end, known := pod.End(now)
			if !known {
				end = time.Time{}
			}
			if pod.Gang != nil && !pod.Daemon {
				end = plan.Earliest(end, emptied)
			}
			if second := max(end.Unix(), from.Unix()); !end.IsZero() {
				ending[second] = append(ending[second], pod)
			}
		}
	}
	ends := slices.Sorted(maps.Keys(ending))
	n, ok := r.placeAfterFewest(a, len(ends), func(i int) []*fw.Pod { return ending[ends[i]] })
	switch {
	case !ok:
		return time.Time{}, false
	case n == 0:
		return from, true
	}
	return time.Unix(ends[n-1], 0).UTC(), true
}

func endsByItself(pod *fw.Pod) bool { return !pod.Endless || pod.Estimate > 0 }

func mayLeave(pod *fw.Pod) bool { return endsByItself(pod) || pod.Gang != nil && pod.Gang.Preemptible }

// placeOnEmptiedNodes places the step on the nodes with the most free GPUs, once they are rid of the pods that leave.
// Those on which its reservation has lapsed come last.
func (r *finder) placeOnEmptiedNodes(a *place.Attempt, leaves func(*fw.Pod) bool) bool {
	lapsed := r.lapsed[a.Step.Gang].nodes
	nodes := slices.SortedFunc(slices.Values(r.cluster.Nodes()), func(x, y *fw.Node) int {
		return cmp.Or(fw.TrueFirst(!lapsed[x.Name], !lapsed[y.Name]), emptierFirst(x, y), strings.Compare(x.Name, y.Name))
	})
	_, ok := r.placeAfterFewest(a, len(nodes), func(i int) []*fw.Pod {
		return slices.DeleteFunc(slices.Clone(nodes[i].Pods), func(pod *fw.Pod) bool {
			return pod.Daemon || !pod.State.Active() || pod.Gang == a.Step.Gang || !leaves(pod)
		})
	})
	return ok
}

// keptOutForGood reports whether a step that finds no nodes would, but for pods that have no end and cannot be evicted.
func (r *finder) keptOutForGood(step *fw.Step) bool {
	defer r.cluster.RollBack(r.cluster.Mark())
	a := r.placer.Attempt(place.Request{Step: step, IgnoreReservations: true})
	return a.FitsEmptyNodes() && !r.placeOnEmptiedNodes(a, mayLeave) && r.placeOnEmptiedNodes(a, func(*fw.Pod) bool { return true })
}

func emptierFirst(x, y *fw.Node) int {
	return cmp.Or(cmp.Compare(y.FreeGPU(&y.Soon), x.FreeGPU(&x.Soon)), cmp.Compare(y.Free(&y.Soon, fw.CPU), x.Free(&x.Soon, fw.CPU)))
}

// placeAfterFewest takes away as few of the batches of pods, in order, as let the
// step fit, and places it. It doubles and then bisects, so a short answer is cheap.
func (r *finder) placeAfterFewest(a *place.Attempt, batches int, batch func(i int) []*fw.Pod) (n int, ok bool) {
	c := r.cluster
	start := c.Mark()
	takeAway := func(from, to int) {
		for i := from; i < to; i++ {
			for _, pod := range batch(i) {
				c.Move(pod, pod.In(fw.Leaving))
			}
		}
	}
	if a.Place() {
		return 0, true
	}
	// The first few batches are gone, and are too few. enough, if above 0, is known to do.
	few, enough := 0, 0
	for enough == 0 && few < batches || enough > few+1 {
		next := min(2*few+1, batches)
		if enough > 0 {
			next = (few + enough) / 2
		}
		mark := c.Mark()
		takeAway(few, next)
		if a.WouldFit() {
			enough = next
			c.RollBack(mark)
		} else {
			few = next
		}
	}
	takeAway(few, enough)
	if enough == 0 || !a.Place() {
		c.RollBack(start)
		return 0, false
	}
	return enough, true
}
