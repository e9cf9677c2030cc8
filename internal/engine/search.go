package engine

import (
	"cmp"
	"iter"
	"slices"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
)

// search looks for the least harmful evictions that let one step fit. Every
// scenario is tried for real inside the transaction, so every filter has its say.
type search struct {
	*phase
	claim       *fw.Claim
	step        *fw.Step
	key         poolKey
	reservation *reservation
	base        cluster.Mark
	// plain says that only cached rules touch the step.
	plain bool

	// taken is the present scenario, and totals the harm up to each of its units.
	taken  []*unit
	totals []harm
	best   *scenario

	trials, limit int
	deadline      time.Duration
	avoided       map[*fw.Node]bool
	lastSeat      *fw.Node
	// mostSeated is the most pods that MakeRoom has found room for at once.
	mostSeated int

	groupHarms   map[*fw.Group]harm
	groupHarmsAt fw.Cursor
}

// scenario is evictions that work, with where everything goes.
type scenario struct {
	units []*unit
	harm  harm
	seats []seat
}

// seat is a place for one of the step's pods, or for a victim that moves.
type seat struct {
	pod *fw.Pod
	fw.Position
	// replaces is the victim that a stand-in stands for.
	replaces *fw.Pod
}

func newSearch(p *phase, claim *fw.Claim) *search {
	e := p.e
	s := &search{phase: p, claim: claim, step: claim.Step, reservation: e.reservations.of(claim.Step.Gang),
		key: p.poolKey(claim.Step), base: e.c.Mark(), plain: !e.examined(claim.Step.Pods)}
	if e.Elapsed != nil {
		s.deadline = e.Elapsed() + abortAfter
	}
	return s
}

func (s *search) run() {
	for _, starter := range s.e.searchStarters {
		starter.StartSearch(s.claim)
	}
	batch := &s.e.Batch
	for _, generator := range s.e.generators {
		s.limit = batch.SearchBudget
		if own, capped := batch.GeneratorBudgets[generator.Name()]; capped {
			s.limit = min(s.limit, s.trials+own)
		}
		if !s.Spent() {
			generator.Generate(s)
			s.Reset()
		}
	}
	if s.trials >= batch.SearchBudget {
		gang := s.step.Gang
		s.e.c.Warn(gang.Kind+"/"+gang.Key(), "the search for victims used up batch.searchBudget, and kept the best it had found")
	}
}

// The methods of framework.Search that only read.

func (s *search) Claim() *fw.Claim { return s.claim }
func (s *search) Found() bool      { return s.best != nil }
func (s *search) Promising() bool  { return s.best == nil || s.harm().compare(s.best.harm) < 0 }
func (s *search) Spent() bool {
	return s.trials >= s.limit || s.e.Elapsed != nil && s.e.Elapsed() > s.deadline
}

func (s *search) harm() harm {
	if len(s.totals) == 0 {
		return noHarm
	}
	return s.totals[len(s.totals)-1]
}

// Reset implements framework.Search.
func (s *search) Reset() { s.e.c.RollBack(s.base) }

// Avoid implements framework.Search.
func (s *search) Avoid(node *fw.Node) {
	if s.avoided == nil {
		s.avoided = map[*fw.Node]bool{}
	}
	s.avoided[node] = true
}

// Take implements framework.Search.
func (s *search) Take(pod *fw.Pod) bool { return s.inScope(pod) && s.take(s.e.evictionOf(pod)) }

func (s *search) take(eviction fw.Eviction) bool {
	// What was all the rest of a gang is so no longer once a spare victim is back.
	eviction.Whole = len(eviction.Pods) == eviction.Gang.Root.Active
	h, ok := s.assess(eviction)
	if !ok {
		return false
	}
	u := &unit{Eviction: eviction, harm: h}
	for _, pod := range u.Pods {
		u.from = append(u.from, pod.Position)
		s.e.evict(pod)
	}
	s.taken, s.totals = append(s.taken, u), append(s.totals, s.harm().plus(h))
	s.e.c.OnRollBack(func() { s.taken, s.totals = s.taken[:len(s.taken)-1], s.totals[:len(s.totals)-1] })
	return true
}

func (s *search) takeAll(units []*unit) bool {
	return !slices.ContainsFunc(units, func(u *unit) bool { return !s.take(u.Eviction) })
}

// Hopeless implements framework.Search.
func (s *search) Hopeless() bool {
	if slices.ContainsFunc(s.step.Pods, drawnToPods) {
		return false // It may need some of the victims to stay.
	}
	for _, n := range needsOf(s.step.Pods) {
		if s.plain && s.offersFor(n.shape).best(nil) == nil && s.e.best(n.shape, s.e.profileOf(s.step.Gang), nil).fit == fitsNever {
			return true
		}
	}
	victims := s.pool().victims
	defer s.e.c.RollBack(s.e.c.Mark())
	for _, v := range victims {
		if s.inScope(v.pod) {
			s.e.evict(v.pod)
		}
	}
	return s.e.admit(s.step) != nil || !s.e.attempt(s.step).wouldFit()
}

// Domains implements framework.Search.
func (s *search) Domains() iter.Seq[*fw.NodeSet] {
	a := s.e.attempt(s.step)
	root := s.e.split(s.step)
	sets := slices.Collect(a.subsets(root, nil, true))
	if len(sets) < 2 {
		return slices.Values(sets)
	}
	// A domain's promise is that of its cheapest node.
	o := s.offersFor(slices.MinFunc(s.step.Pods, largestFirst).Shape)
	promise := make(map[*fw.NodeSet]harm, len(sets))
	for _, set := range sets {
		promise[set] = harm{verdict: fw.Forbidden}
		if best := o.best(set); best != nil {
			promise[set] = best.harm
		}
	}
	slices.SortStableFunc(sets, func(x, y *fw.NodeSet) int { return promise[x].compare(promise[y]) })
	return slices.Values(sets)
}

// Try implements framework.Search.
func (s *search) Try() bool {
	defer s.Reset()
	s.trials++
	seated := s.unseat()
	if !s.meetLimits() || len(s.taken) == 0 {
		return false
	}
	units := slices.Clone(s.taken)
	seats, ok := s.settle(units)
	if !ok && seated != nil && s.plain && s.claim.Action != fw.Consolidate {
		seats, ok = seated, true // MakeRoom hit on a packing that placing afresh misses.
	}
	if !ok {
		return false
	}
	if kept := s.trim(units, &seats); len(kept) < len(units) {
		// Without the spare ones the rest may be judged more kindly.
		if s.Reset(); len(kept) == 0 || !s.takeAll(kept) {
			return false
		}
	}
	evictions := make([]fw.Eviction, len(s.taken))
	for i, u := range s.taken {
		evictions[i] = u.Eviction
	}
	s.sit(seats)
	if slices.ContainsFunc(s.e.validators, func(v fw.ScenarioValidator) bool { return !v.ValidScenario(s.claim, evictions) }) {
		return false
	}
	if s.Promising() {
		s.best = &scenario{slices.Clone(s.taken), s.harm(), seats}
	}
	return true
}

// unseat takes back the places that MakeRoom gave, and returns them.
func (s *search) unseat() (seats []seat) {
	for _, pod := range s.step.Pods {
		if pod.State.Planned() {
			seats = append(seats, seat{pod: pod, Position: pod.Position})
			s.e.c.Move(pod, fw.Position{State: fw.Waiting})
		}
	}
	return seats
}

func (s *search) sit(seats []seat) {
	for _, seat := range seats {
		s.e.c.Move(seat.pod, seat.Position)
	}
}

// meetLimits takes victims, in order, until the step is admitted.
func (s *search) meetLimits() bool {
	if s.e.admit(s.step) == nil {
		return true
	}
	for pod := range s.Victims() {
		if s.relievesLimit(pod) && s.Take(pod) && s.e.admit(s.step) == nil {
			return true
		}
	}
	return false
}

func (s *search) relievesLimit(pod *fw.Pod) bool {
	charge := s.e.c.Charge(pod, pod.Node)
	charge[fw.DimGPU] += int64(len(pod.Claims))
	for q := s.step.Gang.Queue; q != nil; q = q.Parent {
		if !q.Contains(pod.Gang.Queue) {
			continue
		}
		for dim, account := range q.Accounts {
			holds := dim < fw.Basic && charge[dim] > 0 ||
				dim >= fw.Basic && charge[fw.DimGPU] > 0 && pod.Node.GPUModel == s.e.c.Models()[dim-fw.Basic]
			if holds && s.step.Charge[dim] > 0 && fw.Above(dim, account.Allocated.Float()+s.step.Charge[dim], account.Limit) {
				return true
			}
		}
	}
	return false
}

// settleTrials is the backtracking allowed inside one scenario.
const settleTrials = 128

// settle finds places for the step, and when consolidating for the victims. It changes nothing.
func (s *search) settle(units []*unit) (seats []seat, ok bool) {
	defer s.e.c.RollBack(s.e.c.Mark())
	a := s.e.attempt(s.step)
	if a.trials = settleTrials; s.e.admit(s.step) != nil || !a.fit() {
		return nil, false
	}
	for _, pod := range s.step.Pods {
		seats = append(seats, seat{pod: pod, Position: pod.Position})
	}
	moves, ok := s.relocate(units)
	return append(seats, moves...), ok
}

// relocate gives every victim of a consolidation a new place: whole gangs before
// their surplus, and the largest first.
func (s *search) relocate(units []*unit) (seats []seat, ok bool) {
	if s.claim.Action != fw.Consolidate {
		return nil, true
	}
	for _, u := range slices.SortedStableFunc(slices.Values(units), func(x, y *unit) int {
		return cmp.Or(fw.TrueFirst(x.Whole, y.Whole), largestFirst(x.Pods[0], y.Pods[0]))
	}) {
		placed := s.e.restart(u.Gang, u.Pods)
		if placed == nil {
			return nil, false
		}
		for i, pod := range placed {
			seats = append(seats, seat{pod, pod.Position, u.Pods[i]})
		}
	}
	return seats, true
}

// carryOut commits the best scenario.
func (s *search) carryOut() {
	e := s.e
	s.takeAll(s.best.units)
	standIns := map[*fw.Pod]*fw.Pod{}
	for _, seat := range s.best.seats {
		if e.isExplained(seat.pod) {
			e.result.Candidates = e.attempt(e.newStep(seat.pod.Gang, []*fw.Pod{seat.pod})).survey(seat.pod, nil)
		}
		if e.c.Move(seat.pod, seat.Position); seat.pod.StandIn {
			standIns[seat.replaces] = seat.pod
			e.standIns = append(e.standIns, seat.pod)
		}
	}
	var evictions []Eviction
	for _, u := range s.taken {
		for _, pod := range u.Pods {
			if pod.State == fw.Leaving {
				evictions = append(evictions, Eviction{Pod: pod, Action: s.claim.Action, StandIn: standIns[pod], unit: u})
			} else {
				e.withdrew = true
			}
		}
		if u.Gang.Root.Waiting > 0 {
			e.unpark(u.Gang)
			e.inPlay[u.Gang] = struct{}{}
		}
	}
	if len(evictions) > 0 {
		e.gained[s.step.Gang] = struct{}{}
	}
	e.commit(s.step, evictions)
	clear(e.misfits)
	e.loosened, e.again = true, true
}
