package joint

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

// A part's budget grows with the cube of its pods while they are few, and then in step with them.
// All parts together get no more than mostSteps, which is a few seconds.
const (
	stepsPerTriple = 200
	stepsPerPod    = 300_000
	mostSteps      = 400_000_000
)

func fullBudget(pods int) float64 {
	n := float64(pods)
	return min(n*n*n*stepsPerTriple, n*stepsPerPod)
}

// search solves one part of a problem.
type search struct {
	*board
	pods   []*pod // in order of precedence
	region []*node
	random *rand.Rand
	effort float64
	budget int64
	// began is the work before this search, and allowed about how much it adds.
	began, allowed int64
	meter          *meter

	// journal has the former seat of each pod that the current trial has touched.
	journal []entry
	queue   []*pod

	// Scratch space of displace.
	easier, picked, victims []*pod
	sum, lack               Vector
}

type entry struct {
	pod  *pod
	seat Seat
}

func newSearch(b *board, pods []*pod, effort float64, m *meter) *search {
	return &search{board: b, pods: pods, effort: effort, budget: int64(effort * fullBudget(len(pods))), meter: m, random: rand.New(rand.NewPCG(1, 2))}
}

func movable(p *pod) bool {
	return p.running() && slices.ContainsFunc(p.Hosts, func(h int) bool { return h != p.Start.Host })
}

// allowance is about how many steps the whole search takes.
func (s *search) allowance() int64 {
	return s.budget * int64(1+count(slices.ContainsFunc(s.pods, movable)))
}

// solve finds the best seating without moves, and then one with moves if that gains pods or memory.
func (s *search) solve() {
	s.began, s.allowed = s.work, s.allowance()
	s.survey()
	s.optimize()
	if unmoved := s.snapshot(); s.effort > 0 && s.unpin() {
		s.optimize()
		if moved := s.snapshot(); cmp.Or(compareServed(moved, unmoved), cmp.Compare(moved.memory, unmoved.memory)) >= 0 {
			s.restore(unmoved)
		}
	}
	s.meter.base += s.allowance()
	s.meter.show(0)
}

func (s *search) optimize() {
	end := s.work + s.budget
	for _, p := range s.pods {
		if !p.served() {
			s.serve(p, favourite)
		}
	}
	if s.effort <= 0 || len(s.pods) <= 3 && s.enumerate() {
		return
	}
	plain := s.snapshot()
	s.rebuild(memory, s.budget*2/3)
	if scarce := s.scarcest(); scarce != memory && !s.allServed() {
		s.rebuild(scarce, (end-s.work)/2)
	}
	s.aimAt(memory)
	s.admit((end - s.work) / 2)
	s.polish(memory, (end-s.work)*2/3)
	s.admit((end - s.work) / 3)
	s.polish(cpu, end-s.work)
	s.keepBetter(plain)
	s.settle()
	s.admit(0)
	s.enumerate()
}

// survey lists the nodes of the part.
func (s *search) survey() {
	for _, p := range s.pods {
		for _, nodes := range [][]int{p.hosts, p.Hosts, p.Backups} {
			for _, i := range nodes {
				if n := s.nodes[i]; n.position == None {
					n.position = len(s.region)
					s.region = append(s.region, n)
				}
			}
		}
	}
}

// unpin lets running pods move, but for those on overfull nodes, whose leaving may free nothing.
func (s *search) unpin() (some bool) {
	for _, p := range s.pods {
		if movable(p) && !s.nodes[p.Start.Host].overfull(p) {
			p.need, p.hosts, some = p.Need, p.Hosts, true
			if !slices.Contains(p.Hosts, p.Start.Host) {
				p.hosts = append(slices.Clone(p.Hosts), p.Start.Host)
			}
		}
	}
	return some
}

func (n *node) overfull(p *pod) bool {
	for d, room := range n.room {
		if room < 0 && p.Need[d] > 0 {
			return true
		}
	}
	return false
}

// aimAt makes a resource the lead, and rates the pods by it.
func (s *search) aimAt(d int) {
	s.lead, s.second = d, memory
	if d == memory {
		s.second = cpu
	}
	for _, p := range s.pods {
		choices := len(p.hosts)
		if len(p.Backups) > 0 {
			choices = min(choices, len(p.Backups))
		}
		p.ease = float64(choices+len(p.Backups)) / float64(max(p.Need[d], p.Spare[d])+1)
	}
}

// scarcest returns the resource that the pods want most of, for what there is.
func (s *search) scarcest() int {
	scarcest, most := memory, 0.0
	for d := range s.zero {
		var wanted, offered float64
		for _, p := range s.pods {
			wanted += float64(p.Need[d])
			if p.seat.Host != None {
				offered += float64(p.Need[d])
			}
		}
		for _, n := range s.region {
			offered += float64(max(0, n.room[d]+n.size[d]))
		}
		if offered > 0 && wanted/offered > most {
			scarcest, most = d, wanted/offered
		}
	}
	return scarcest
}

func (s *search) allServed() bool {
	return !slices.ContainsFunc(s.pods, func(p *pod) bool { return !p.served() })
}

// before reports whether the work has yet to reach a limit.
func (s *search) before(limit int64) bool {
	s.meter.show(min(s.work-s.began, s.allowed))
	return s.work < limit
}

// seating is a copy of the seats of a part, with what they come to.
type seating struct {
	seats       []Seat
	served      []bool
	memory, cpu int64
	moves       int
}

func (s *search) snapshot() seating {
	s.work += int64(len(s.pods))
	now := seating{seats: make([]Seat, len(s.pods)), served: make([]bool, len(s.pods)), memory: s.held[memory], cpu: s.held[cpu]}
	for i, p := range s.pods {
		now.seats[i], now.served[i] = p.seat, p.served()
		now.moves += count(p.moved())
	}
	return now
}

func (s *search) restore(to seating) {
	for i, p := range s.pods {
		if p.seat != to.seats[i] {
			s.unseat(p)
			s.seat(p, to.seats[i])
		}
	}
	s.trim()
}

// compareServed puts first the seating that serves the first pod in which the two differ.
func compareServed(a, b seating) int {
	return slices.CompareFunc(a.served, b.served, func(x, y bool) int { return count(y) - count(x) })
}

// keepBetter goes back to an earlier seating unless the present one is better.
// Moves weigh more than CPU here, or a large part would restart many pods for a few millicores.
func (s *search) keepBetter(earlier seating) {
	now := s.snapshot()
	if cmp.Or(compareServed(now, earlier), cmp.Compare(now.memory, earlier.memory),
		cmp.Compare(now.moves, earlier.moves), cmp.Compare(now.cpu, earlier.cpu)) >= 0 {
		s.restore(earlier)
	}
}

// settle gives each pod the seat that it likes best among those that cost nothing more.
func (s *search) settle() {
	s.aimAt(memory)
	for pass, changed := 0, true; changed && pass < 4; pass++ {
		changed = false
		for _, p := range s.pods {
			former := p.seat
			s.serve(p, favourite)
			changed = changed || p.seat != former
		}
	}
}
