package evict

import (
	"iter"
	"math"
	"slices"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
)

// search looks for the cheapest evictions that let one step fit. It implements
// framework.Search, through which the generators drive it.
type search struct {
	*scenario
	candidates candidates
	caches     *caches
	rights     rights
	profile    *policyset.Profile
	budget     budget
	base       cluster.Mark
	// relief is nil unless there are limits.
	relief *relief

	best    *solution
	avoided map[*fw.Node]bool
	// mostPlaced is the most pods that MakeRoom has found room for at once.
	mostPlaced int
	// refused says that a scenario in which the step had room was turned down.
	refused bool
	// hopeless is nil until a generator asks.
	hopeless *bool
}

// solution is evictions that work, with where everything goes.
type solution struct {
	units  []*unit
	cost   cost
	places []placement
}

// budget counts trials, so that plans repeat. Live, a deadline sits on top.
type budget struct {
	trials, limit int
	elapsed       func() time.Duration
	deadline      time.Duration
}

func (b *budget) spent() bool {
	return b.trials >= b.limit || b.elapsed != nil && b.elapsed() > b.deadline
}

func (s *search) run() {
	for _, starter := range s.policies.SearchStarters {
		starter.StartSearch(s.claim)
	}
	for _, generator := range s.policies.Generators {
		s.budget.limit = s.batch.SearchBudget
		if own, capped := s.batch.GeneratorBudgets[generator.Name()]; capped {
			s.budget.limit = min(s.budget.limit, s.budget.trials+own)
		}
		if !s.Spent() {
			generator.Generate(s)
			s.Reset()
		}
	}
	if s.budget.trials >= s.batch.SearchBudget {
		gang := s.step.Gang
		s.cluster.Warn(gang.Kind+"/"+gang.Key(), "the search for victims used up batch.searchBudget, and kept the best it had found")
	}
}

func (s *search) Claim() *fw.Claim      { return s.claim }
func (s *search) Found() bool           { return s.best != nil }
func (s *search) Promising() bool       { return s.best == nil || s.total().compare(s.best.cost) < 0 }
func (s *search) Spent() bool           { return s.budget.spent() }
func (s *search) Reset()                { s.cluster.RollBack(s.base) }
func (s *search) Take(pod *fw.Pod) bool { return s.takePod(pod) }

func (s *search) Avoid(node *fw.Node) {
	if s.avoided == nil {
		s.avoided = map[*fw.Node]bool{}
	}
	s.avoided[node] = true
}

func (s *search) Hopeless() bool {
	if s.hopeless == nil {
		s.hopeless = new(s.findHopeless())
	}
	return *s.hopeless
}

func (s *search) findHopeless() bool {
	if slices.ContainsFunc(s.step.Pods, s.policies.DependsOnPods) {
		return false // It may need some of the victims to stay.
	}
	for _, set := range plan.PodSets(s.step.Pods) {
		if s.cheapest(s.estimatesFor(set.Shape), set.Shape, nil) == nil && !s.placer.Ranker.FitsSomewhere(set.Shape, s.profile.Unlimited()) {
			return true
		}
	}
	all := s.pool().candidates
	defer s.cluster.RollBack(s.cluster.Mark())
	for _, c := range all {
		if s.reaches(c.pod) {
			s.draft.Vacate(c.pod)
		}
	}
	return s.policies.Admit(s.step) != nil || !s.placer.Place(place.Request{Step: s.step})
}

func (s *search) Try() bool {
	defer s.Reset()
	s.budget.trials++
	madeRoom := s.unplace()
	s.refused = s.refused || madeRoom != nil
	if !s.meetLimits() || len(s.taken) == 0 {
		return false
	}
	units := slices.Clone(s.taken)
	places, ok := s.findPlaces(units)
	if !ok && madeRoom != nil && s.plain && !s.moves() {
		places, ok = madeRoom, true // MakeRoom hit on a packing that placing afresh misses.
	}
	if !ok {
		return false
	}
	kept, places := trim(s.scenario, units, places)
	if len(kept) < len(units) {
		// Without the spare ones the rest may be judged more kindly.
		s.Reset()
		if len(kept) == 0 || !s.takeAll(kept) {
			return false
		}
	}
	for _, p := range places {
		s.cluster.Move(p.pod, p.Position)
	}
	if !s.valid() {
		s.refused = true
		return false
	}
	if s.Promising() {
		s.best = &solution{slices.Clone(s.taken), s.total(), places}
	}
	return true
}

func (s *search) valid() bool {
	evictions := make([]fw.Eviction, 0, len(s.taken))
	for _, u := range s.taken {
		if u.Action == s.claim.Action {
			evictions = append(evictions, u.Eviction)
		}
	}
	return !slices.ContainsFunc(s.policies.Validators, func(v fw.ScenarioValidator) bool { return !v.ValidScenario(s.claim, evictions) })
}

// unplace takes back the places that MakeRoom gave, and returns them.
func (s *search) unplace() (places []placement) {
	for _, pod := range s.step.Pods {
		if pod.State.Planned() {
			places = append(places, placement{pod: pod, Position: pod.Position})
			s.cluster.Move(pod, fw.Position{State: fw.Waiting})
		}
	}
	return places
}

// meetLimits takes victims, in order, until the step is admitted.
func (s *search) meetLimits() bool {
	wait := s.policies.Admit(s.step)
	// Past one limit there may be another, which a victim that was passed over would relieve.
	for taken := -1; wait != nil && wait.RelievedBy != nil && taken < len(s.taken); {
		taken = len(s.taken)
		for pod := range s.Victims() {
			if !wait.RelievedBy(pod) || !s.Take(pod) {
				continue
			}
			if wait = s.policies.Admit(s.step); wait == nil || wait.RelievedBy == nil {
				break
			}
		}
	}
	return wait == nil
}

func (s *search) pool() *pool {
	if known := s.caches.pools[poolKey{s.rights, s.scope}]; known != nil {
		return known
	}
	p := &pool{candidates: s.candidates.everywhere(math.MaxInt)}
	// What is listed in the middle of a scenario holds for that scenario only.
	if len(s.taken) == 0 {
		s.caches.keepPool(poolKey{s.rights, s.scope}, p)
	}
	return p
}

func (s *search) Victims() iter.Seq[*fw.Pod] {
	p := s.pool()
	if !p.sorted {
		slices.SortFunc(p.candidates, s.candidates.compare)
		p.sorted = true
	}
	return func(yield func(*fw.Pod) bool) {
		for _, c := range p.candidates {
			if s.reaches(c.pod) && !yield(c.pod) {
				return
			}
		}
	}
}

func (s *search) CountVictims(limit int) int {
	if known := s.caches.pools[poolKey{s.rights, s.scope}]; known != nil {
		return min(limit, len(known.candidates))
	}
	found := s.candidates.everywhere(limit)
	if len(found) < limit && len(s.taken) == 0 {
		s.caches.keepPool(poolKey{s.rights, s.scope}, &pool{candidates: found})
	}
	return len(found)
}

// carryOut makes the best solution's evictions and placements again.
func (s *search) carryOut() (victims []*plan.Victim) {
	s.takeAll(s.best.units)
	successors := map[*fw.Pod]*fw.Pod{}
	for _, p := range s.best.places {
		if p.pod == s.placer.Explainer.Pod {
			s.placer.Record(s.draft.StepOf(p.pod))
		}
		s.cluster.Move(p.pod, p.Position)
		if p.replaces != nil {
			successors[p.replaces] = p.pod
		}
	}
	for _, u := range s.taken {
		if s.moves() {
			u.Successors = successors
		}
		victims = append(victims, u.Victim)
	}
	return victims
}
