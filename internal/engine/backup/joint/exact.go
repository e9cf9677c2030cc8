package joint

import "slices"

// A part within these limits is searched exhaustively, as far as exactSteps go.
// They keep the pods' ranks within one word.
const (
	exactPods  = 12
	exactHosts = 32
	exactSteps = 1_000_000
)

// tally is what a seating comes to in each aim, in order. No pod that is added lowers it.
type tally [6]int64

const (
	tallyUnserved = iota // a bit for each pod, the first highest
	tallyMemory
	tallyCPU
	tallyMoves
	tallyChanges
	tallyRanks // five bits for each pod, the first highest
)

// enumeration is a branch and bound over the seats of a part.
type enumeration struct {
	*search
	best  tally
	seats []Seat
	steps int64
}

// enumerate improves the seating of a small part, and reports whether it is now known to be the best.
func (s *search) enumerate() bool {
	if len(s.pods) > exactPods || slices.ContainsFunc(s.pods, func(p *pod) bool { return len(p.hosts) > exactHosts }) {
		return false
	}
	former := s.snapshot()
	e := enumeration{search: s, seats: former.seats, steps: int64(s.effort * exactSteps)}
	if len(s.region) > 8 {
		e.steps /= 50 // it will hardly finish
	}
	for i, p := range s.pods {
		e.best = e.with(e.best, i, slices.Index(p.hosts, p.seat.Host))
	}
	for _, p := range s.pods {
		s.unseat(p)
	}
	s.trim()
	e.branch(0, tally{})
	former.seats = e.seats
	s.restore(former)
	return e.steps > 0
}

// with adds the i-th pod, which is on its seat, to a tally. Its host has this rank, or None.
func (e *enumeration) with(t tally, i, rank int) tally {
	p, later := e.pods[i], len(e.pods)-1-i
	t[tallyUnserved] |= int64(count(!p.served())) << later
	t[tallyMemory], t[tallyCPU] = e.held[memory], e.held[cpu]
	t[tallyMoves] += int64(count(p.moved()))
	t[tallyRanks] |= int64(max(rank, 0)) << (5 * later)
	t[tallyChanges] += int64(count(p.running() && p.seat.Backup != p.Start.Backup))
	return t
}

func (e *enumeration) branch(i int, t tally) {
	if i == len(e.pods) {
		e.best = t
		for j, p := range e.pods {
			e.seats[j] = p.seat
		}
		return
	}
	p := e.pods[i]
	try := func(seat Seat, rank int) {
		if e.steps--; e.steps <= 0 || seat.Host != None && !e.fits(p, seat) {
			return
		}
		e.seat(p, seat)
		if next := e.with(t, i, rank); slices.Compare(next[:], e.best[:]) < 0 {
			e.branch(i+1, next)
		}
		e.unseat(p)
		e.trim()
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
