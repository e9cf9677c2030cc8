package joint

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

// A component's budget grows with the cube of its pods while they are few, and then in step with them.
// All components together get no more than mostSteps, which is a few seconds.
const (
	stepsPerTriple = 200
	stepsPerPod    = 300_000
	mostSteps      = 400_000_000
)

func fullBudget(pods int) float64 {
	n := float64(pods)
	return min(n*n*n*stepsPerTriple, n*stepsPerPod)
}

// search solves one component of a problem.
type search struct {
	*state
	pods   []*pod // in order of precedence
	region []*node
	random *rand.Rand
	effort float64
	budget int64
	// began is the work before this search, and allowed about how much it adds.
	began, allowed int64
	progress       *progress

	// undoLog has the former placement of each pod that was removed since the last commit.
	undoLog []undoEntry
	queue   []*pod

	// Scratch space of displace.
	easier, picked, victims []*pod
	sum, lack               Vector
}

type undoEntry struct {
	pod       *pod
	placement Seat
}

func newSearch(st *state, pods []*pod, effort float64, m *progress) *search {
	return &search{state: st, pods: pods, effort: effort, budget: int64(effort * fullBudget(len(pods))), progress: m, random: rand.New(rand.NewPCG(1, 2))}
}

func movable(p *pod) bool {
	return p.running() && slices.ContainsFunc(p.Hosts, func(h int) bool { return h != p.Start.Host })
}

// allowance is about how many steps the whole search takes.
func (s *search) allowance() int64 {
	return s.budget * int64(1+count(slices.ContainsFunc(s.pods, movable)))
}

// solve finds the best solution without moves, and then one with moves if that gains pods or memory.
func (s *search) solve() {
	s.began, s.allowed = s.work, s.allowance()
	s.collectNodes()
	s.optimize()
	unmoved := s.snapshot()
	if s.effort > 0 && s.unpin() {
		s.optimize()
		if moved := s.snapshot(); cmp.Or(compareSatisfied(moved, unmoved), cmp.Compare(moved.memory, unmoved.memory)) >= 0 {
			s.restore(unmoved)
		}
	}
	s.progress.base += s.allowance()
	s.progress.update(0)
}

func (s *search) optimize() {
	end := s.work + s.budget
	for _, p := range s.pods {
		if !p.satisfied() {
			s.placeBest(p, preferred)
		}
	}
	if s.effort <= 0 || len(s.pods) <= 3 && s.enumerate() {
		return
	}
	greedy := s.snapshot()
	s.rebuild(memory, s.budget*2/3)
	if scarce := s.scarcest(); scarce != memory && !s.allSatisfied() {
		s.rebuild(scarce, (end-s.work)/2)
	}
	s.setPrimary(memory)
	s.admitInOrder((end - s.work) / 2)
	s.localSearch(memory, (end-s.work)*2/3)
	s.admitInOrder((end - s.work) / 3)
	s.localSearch(cpu, end-s.work)
	s.keepBetter(greedy)
	s.applyPreferences()
	s.admitInOrder(0)
	s.enumerate()
}

// collectNodes lists the nodes of the component.
func (s *search) collectNodes() {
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
	for d, room := range n.free {
		if room < 0 && p.Need[d] > 0 {
			return true
		}
	}
	return false
}

// setPrimary makes a resource the primary one, and rates the pods by it.
func (s *search) setPrimary(d int) {
	s.primary, s.secondary = d, memory
	if d == memory {
		s.secondary = cpu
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
			if p.placement.Host != None {
				offered += float64(p.Need[d])
			}
		}
		for _, n := range s.region {
			offered += float64(max(0, n.free[d]+n.size[d]))
		}
		if offered > 0 && wanted/offered > most {
			scarcest, most = d, wanted/offered
		}
	}
	return scarcest
}

func (s *search) allSatisfied() bool {
	return !slices.ContainsFunc(s.pods, func(p *pod) bool { return !p.satisfied() })
}

// hasBudget reports whether the work has yet to reach a limit.
func (s *search) hasBudget(limit int64) bool {
	s.progress.update(min(s.work-s.began, s.allowed))
	return s.work < limit
}

// solution is a copy of the placements of a component, with their totals.
type solution struct {
	placements  []Seat
	satisfied   []bool
	memory, cpu int64
	moves       int
}

func (s *search) snapshot() solution {
	s.work += int64(len(s.pods))
	now := solution{placements: make([]Seat, len(s.pods)), satisfied: make([]bool, len(s.pods)), memory: s.totalSize[memory], cpu: s.totalSize[cpu]}
	for i, p := range s.pods {
		now.placements[i], now.satisfied[i] = p.placement, p.satisfied()
		now.moves += count(p.moved())
	}
	return now
}

func (s *search) restore(to solution) {
	for i, p := range s.pods {
		if p.placement != to.placements[i] {
			s.unplace(p)
			s.place(p, to.placements[i])
		}
	}
	s.shrinkPlaceholders()
}

// compareSatisfied puts first the solution that satisfies the first pod in which the two differ.
func compareSatisfied(a, b solution) int {
	return slices.CompareFunc(a.satisfied, b.satisfied, func(x, y bool) int { return count(y) - count(x) })
}

// keepBetter goes back to an earlier solution unless the present one is better.
// Moves weigh more than CPU here, or a large component would restart many pods for a few millicores.
func (s *search) keepBetter(earlier solution) {
	now := s.snapshot()
	if cmp.Or(compareSatisfied(now, earlier), cmp.Compare(now.memory, earlier.memory),
		cmp.Compare(now.moves, earlier.moves), cmp.Compare(now.cpu, earlier.cpu)) >= 0 {
		s.restore(earlier)
	}
}

// applyPreferences gives each pod its preferred placement among those that cost nothing more.
func (s *search) applyPreferences() {
	s.setPrimary(memory)
	for pass, changed := 0, true; changed && pass < 4; pass++ {
		changed = false
		for _, p := range s.pods {
			former := p.placement
			s.placeBest(p, preferred)
			changed = changed || p.placement != former
		}
	}
}
