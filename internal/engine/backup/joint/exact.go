package joint

import "slices"

// A component within these limits is searched exhaustively, as far as exactSteps go.
// They keep the pods' ranks within one word.
const (
	exactPods  = 12
	exactHosts = 32
	exactSteps = 1_000_000
)

// objectives has a solution's cost in each aim of Solve, in order. Adding a pod never lowers it.
type objectives [6]int64

const (
	objectiveUnsatisfied = iota // a bit for each pod, the first highest
	objectiveMemory
	objectiveCPU
	objectiveMoves
	objectiveChanges
	objectiveRanks // five bits for each pod, the first highest
)

// enumeration is a branch and bound over the placements of a component.
type enumeration struct {
	*search
	best       objectives
	placements []Seat
	steps      int64
}

// enumerate improves the solution of a small component, and reports whether it is now known to be the best.
func (s *search) enumerate() bool {
	if len(s.pods) > exactPods || slices.ContainsFunc(s.pods, func(p *pod) bool { return len(p.hosts) > exactHosts }) {
		return false
	}
	former := s.snapshot()
	e := enumeration{search: s, placements: former.placements, steps: int64(s.effort * exactSteps)}
	if len(s.region) > 8 {
		e.steps /= 50 // it will hardly finish
	}
	for i, p := range s.pods {
		e.best = e.with(e.best, i, slices.Index(p.hosts, p.placement.Host))
	}
	for _, p := range s.pods {
		s.unplace(p)
	}
	s.shrinkPlaceholders()
	e.branch(0, objectives{})
	former.placements = e.placements
	s.restore(former)
	return e.steps > 0
}

// with adds the i-th pod, which is placed, to the objectives. Its host has this rank, or None.
func (e *enumeration) with(t objectives, i, rank int) objectives {
	p, later := e.pods[i], len(e.pods)-1-i
	t[objectiveUnsatisfied] |= int64(count(!p.satisfied())) << later
	t[objectiveMemory], t[objectiveCPU] = e.totalSize[memory], e.totalSize[cpu]
	t[objectiveMoves] += int64(count(p.moved()))
	t[objectiveRanks] |= int64(max(rank, 0)) << (5 * later)
	t[objectiveChanges] += int64(count(p.running() && p.placement.Backup != p.Start.Backup))
	return t
}

func (e *enumeration) branch(i int, t objectives) {
	if i == len(e.pods) {
		e.best = t
		for j, p := range e.pods {
			e.placements[j] = p.placement
		}
		return
	}
	p := e.pods[i]
	try := func(placement Seat, rank int) {
		e.steps--
		if e.steps <= 0 || placement.Host != None && !e.fits(p, placement) {
			return
		}
		e.place(p, placement)
		if next := e.with(t, i, rank); slices.Compare(next[:], e.best[:]) < 0 {
			e.branch(i+1, next)
		}
		e.unplace(p)
		e.shrinkPlaceholders()
	}
	for rank, host := range p.hosts {
		if len(p.Backups) == 0 {
			try(Seat{host, None}, rank)
		}
		for _, backup := range p.Backups {
			if backup != host {
				try(Seat{host, backup}, rank)
			}
		}
	}
	if !p.running() || len(p.Backups) > 0 {
		try(Seat{p.Start.Host, None}, slices.Index(p.hosts, p.Start.Host))
	}
}
