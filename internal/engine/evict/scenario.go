package evict

import (
	"cmp"
	"slices"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/plan"
)

// unit is pods that are evicted together, with what that costs.
type unit struct {
	*plan.Victim
	cost cost
}

// placement is a place for one of the step's pods, or for a victim that moves.
type placement struct {
	pod *fw.Pod
	fw.Position
	// replaces is the victim that a stand-in stands for.
	replaces *fw.Pod
}

// scenario is the evictions that are being tried for one claim. They are made
// inside the transaction, so every filter has its say, and a rollback takes them back.
type scenario struct {
	*tools
	claim *fw.Claim
	step  *fw.Step
	scope scope
	// plain says that only cached rules touch the step.
	plain bool
	// ownSurplus says that the gang's own surplus pods are within reach.
	ownSurplus  bool
	reservation []cluster.Hold
	allowance   allowance
	// estimating counts the claimant's own pods as victims, since other claimants share the estimates.
	estimating bool

	// stuck are the pods of gangs that have found no place to move to, though they had first pick.
	stuck map[*fw.Pod]bool

	// taken are the units so far, and totals the cost up to each of them.
	taken  []*unit
	totals []cost
}

func (s *scenario) total() cost {
	if len(s.totals) == 0 {
		return noCost
	}
	return s.totals[len(s.totals)-1]
}

func (s *scenario) moves() bool { return s.claim.Action == fw.Consolidate }

// mayTakeOwnSurplus reports whether a claim is for a subgroup without which a running gang is below its minimum. The pods
// that its other subgroups have above theirs are worth less than that. The step must be unplaced.
func mayTakeOwnSurplus(action fw.Action, step *fw.Step) bool {
	root := step.Gang.Root
	return action == fw.Preempt && len(root.Children) > 0 && root.Active > 0 && !root.Satisfied()
}

// reaches reports whether the claim's action applies to a pod at all.
func (s *scenario) reaches(pod *fw.Pod) bool {
	gang, claimant := pod.Gang, s.step.Gang
	if gang == nil || !s.draft.Evictable(pod) {
		return false
	}
	if gang == claimant && s.ownSurplus {
		return pod.State == fw.Running && plan.GoesWith(pod) == nil
	}
	if gang == claimant && !s.estimating {
		return false
	}
	if s.forfeited(gang) {
		return true
	}
	q := gang.Queue
	switch s.claim.Action {
	case fw.Idle:
		return false
	case fw.Consolidate:
		return !q.Implicit && !pod.StandIn && gang.Barred == nil && pod.Priority() <= s.step.Priority()
	case fw.Reclaim:
		return q != claimant.Queue
	}
	return q == claimant.Queue && s.step.Outranks(gang, pod.Priority()) || s.overstays(pod)
}

// backfilledReservation returns a gang's reservation, or nil if no pod there has an estimate that it could outrun.
func (t *tools) backfilledReservation(gang *fw.Gang) []cluster.Hold {
	reservation := t.cluster.ReservationOf(gang)
	for _, hold := range reservation {
		if node := t.cluster.Node(hold.Node); node != nil && slices.ContainsFunc(node.Pods, func(pod *fw.Pod) bool { return pod.Estimate != 0 }) {
			return reservation
		}
	}
	return nil
}

// overstays reports whether a pod backfilled the claimant's reservation, and has outrun its estimate.
func (s *scenario) overstays(pod *fw.Pod) bool {
	if s.reservation == nil || pod.StandIn || pod.Estimate == 0 || !pod.Gang.Preemptible || pod.Started.Before(s.reservation[0].Since) {
		return false
	}
	if !slices.ContainsFunc(s.reservation, func(hold cluster.Hold) bool { return hold.Node == pod.Node.Name }) {
		return false
	}
	end, onTime := pod.End(s.claim.Now)
	if onTime {
		s.claim.RetryAt(end.Add(time.Second))
	}
	return !onTime
}

func (s *scenario) causeFor(eviction fw.Eviction) plan.Cause {
	switch {
	case s.moves():
		return plan.Fragmentation
	case eviction.Gang == s.step.Gang:
		return plan.Surplus
	case s.forfeited(eviction.Gang):
		return plan.Forfeited
	case s.claim.Action == fw.Reclaim:
		return plan.Borrowed
	case eviction.Gang.Queue == s.step.Gang.Queue && s.step.Outranks(eviction.Gang, eviction.Priority()):
		return plan.LowerPriority
	}
	return plan.Overstayed
}

// assess returns what an eviction would cost. Its verdict is Forbidden if it is not allowed.
func (s *scenario) assess(eviction *plan.Measured) cost {
	c := s.costIn(eviction)
	c.verdict = fw.Forbidden
	if !s.movesTooMany(c) {
		c.verdict = s.draft.JudgeMeasured(s.claimOn(eviction.Gang), eviction)
	}
	return c
}

func (s *scenario) movesTooMany(more cost) bool {
	return s.moves() && s.total().pods+more.pods > s.batch.MaxMoves
}

func (s *scenario) affords(more cost) bool { return s.allowance.covers(s.total().plus(more)) }

// takePod evicts the least that must go with a pod.
func (s *scenario) takePod(pod *fw.Pod) bool {
	return s.reaches(pod) && s.take(s.draft.EvictionOf(pod))
}

func (s *scenario) take(eviction fw.Eviction) bool {
	// What was all the rest of a gang is so no longer once a spare victim is back.
	eviction.Whole = fw.CountExisting(eviction.Pods) == eviction.Gang.Root.Active
	c := s.costIn(new(s.draft.Measure(eviction)))
	if s.movesTooMany(c) || !s.affords(c) {
		return false
	}
	victim := s.draft.Evict(s.claimOn(eviction.Gang), eviction, s.causeFor(eviction))
	if victim == nil {
		return false
	}
	c.verdict = victim.Verdict
	s.taken, s.totals = append(s.taken, &unit{victim, c}), append(s.totals, s.total().plus(c))
	s.cluster.OnRollBack(s.dropLast)
	return true
}

func (s *scenario) dropLast() {
	s.taken, s.totals = s.taken[:len(s.taken)-1], s.totals[:len(s.totals)-1]
}

func (s *scenario) takeAll(units []*unit) bool {
	return !slices.ContainsFunc(units, func(u *unit) bool { return !s.take(u.Eviction) })
}

// scenarioTrials is the backtracking allowed inside one scenario.
const scenarioTrials = 128

// findPlaces finds places for the step, and for the units if they are to move. It changes nothing.
func (s *scenario) findPlaces(units []*unit) (places []placement, ok bool) {
	if s.policies.Admit(s.step) != nil {
		return nil, false
	}
	mark := s.cluster.Mark()
	defer s.cluster.RollBack(mark)
	places, ok = s.placeStep()
	if !ok {
		return nil, false
	}
	moves, ok := s.relocate(units)
	if ok || len(s.step.Pods) == 1 {
		return append(places, moves...), ok
	}
	// One of the step's pods may have taken the only room that suits a victim.
	s.cluster.RollBack(mark)
	moves, ok = s.relocate(units)
	if !ok || s.policies.Admit(s.step) != nil {
		return nil, false
	}
	places, ok = s.placeStep()
	return append(moves, places...), ok
}

func (s *scenario) placeStep() (places []placement, ok bool) {
	if !s.placer.Place(place.Request{Step: s.step, Budget: scenarioTrials}) {
		return nil, false
	}
	for _, pod := range s.step.Pods {
		places = append(places, placement{pod: pod, Position: pod.Position})
	}
	return places, true
}

// relocate gives every victim of a consolidation a new place: whole gangs before
// their surplus, and the largest first.
func (s *scenario) relocate(units []*unit) (places []placement, ok bool) {
	if !s.moves() {
		return nil, true
	}
	units = slices.SortedStableFunc(slices.Values(units), func(x, y *unit) int {
		return cmp.Or(fw.TrueFirst(x.Whole, y.Whole), place.LargestFirst(x.Pods[0], y.Pods[0]))
	})
	for _, u := range units {
		placed := s.restart(u.Gang, u.Pods, s.step.Gang)
		if placed == nil {
			for i := 0; len(places) == 0 && len(u.Pods) > 1 && i < len(u.Pods); i++ {
				s.stuck[u.Pods[i]] = true
			}
			return nil, false
		}
		for i, pod := range placed {
			places = append(places, placement{pod, pod.Position, u.Pods[i]})
		}
	}
	return places, true
}

// restart places pods that have lost their room elsewhere, all or none. For one
// that is leaving it places a stand-in. It returns what it placed, in order.
// The nodes that are reserved for the claimant, if there is one, are open to them.
func (t *tools) restart(gang *fw.Gang, pods []*fw.Pod, claimant *fw.Gang) []*fw.Pod {
	if gang.Barred != nil || slices.ContainsFunc(pods, func(pod *fw.Pod) bool { return pod.StandIn }) {
		return nil
	}
	pods = slices.Clone(pods)
	for i, pod := range pods {
		if pod.State == fw.Leaving {
			pods[i] = plan.StandInFor(pod)
		}
	}
	step, mark := t.draft.StepOf(pods...), t.cluster.Mark()
	// It must not start to run below its minimum, as surplus would whose gang was stopped later.
	if t.policies.Admit(step) != nil || !t.placer.Place(place.Request{Step: step, For: claimant}) || !gang.Root.Satisfied() {
		t.cluster.RollBack(mark)
		return nil
	}
	t.draft.Promise(step)
	return pods
}
