package joint

import (
	"math"
	"slices"
)

// rebuild tries at least fewestRounds sets of sizes, and more if each still has roundSteps for each pod and node.
// Sets that look equally good differ in how well they fill.
const (
	fewestRounds = 8
	roundSteps   = 300
)

// rebuild seats the pods afresh, sizes first: it reserves placeholders that ought to do, and then fills them.
// It keeps the best of several rounds, if that beats the seating that it began with.
func (s *search) rebuild(lead int, steps int64) {
	end := s.work + steps
	var z *sizing
	rounds := max(fewestRounds, steps/int64(roundSteps*len(s.pods)*len(s.region)))
	for round := int64(0); round < rounds && s.before(end); round++ {
		best, share := s.snapshot(), (end-s.work)/(rounds-round)
		s.aimAt(lead)
		for _, p := range s.pods {
			if p.served() || !p.running() {
				s.lift(p)
			}
		}
		s.trim()
		if round == 0 {
			z = s.newSizing(s.queue, steps/2)
		}
		if z != nil {
			s.reserve(z.plan(share / 2))
		}
		s.queue = s.seatFreely(emptiest)
		s.reserve(make([]int64, len(s.region)))
		homeless, _ := s.reseat(emptiest, math.MaxInt64)
		s.commit()
		if slices.ContainsFunc(s.squeeze(homeless, share/2), (*pod).running) {
			s.restore(best)
			continue
		}
		s.admit(share / 8)
		s.polish(memory, share/2)
		s.keepBetter(best)
	}
}

// reserve sets the floor of each placeholder of the region.
func (s *search) reserve(sizes []int64) {
	for i, n := range s.region {
		n.floor = sizes[i]
		s.markShrunk(n)
	}
	s.trim()
}

// squeeze looks for seats for homeless pods by rearranging those around them, and returns the pods left
// homeless, which may be others. A pod counts as harder each time that it is left out.
func (s *search) squeeze(homeless []*pod, steps int64) []*pod {
	homeless = slices.Clone(homeless)
	for end := s.work + steps; len(homeless) > 0 && s.before(end); {
		i := s.random.IntN(len(homeless))
		p := homeless[i]
		p.ease = max(p.ease*0.9, 1e-100)
		s.lift(p)
		s.clearAround(p)
		left, _ := s.reseat([]taste{emptiest, fullest}[s.random.IntN(2)], math.MaxInt64)
		var burden float64
		for _, q := range left {
			burden += 1 / q.ease
		}
		if burden > 1/p.ease {
			s.undo()
			continue
		}
		s.commit()
		homeless = append(slices.Delete(homeless, i, i+1), left...)
	}
	return homeless
}

// clearAround lifts the pods of a few nodes that p could use, and some that those nodes cover.
func (s *search) clearAround(p *pod) {
	for range 1 + s.random.IntN(3) {
		nodes := p.hosts
		if len(p.Backups) > 0 && s.random.IntN(2) == 0 {
			nodes = p.Backups
		}
		n := s.nodes[nodes[s.random.IntN(len(nodes))]]
		s.liftHosted(n)
		if d := []int{s.lead, s.second}[s.random.IntN(2)]; n.size[d] > 0 && s.random.IntN(3) == 0 {
			s.lower(n, d, s.random.Int64N(n.size[d]))
		}
	}
}

// admit sees to it that no pod waits for the sake of later ones. From the first pod that is not served,
// it seats the waiting pods again in order, each on its former seat if that still fits.
// A pod that finds no seat may rearrange those before it.
func (s *search) admit(steps int64) {
	first := slices.IndexFunc(s.pods, func(p *pod) bool { return !p.served() })
	if first < 0 {
		return
	}
	end := s.work + steps
	former := s.snapshot()
	unserved := 0
	for _, p := range s.pods[first:] {
		unserved += count(!p.served())
		if !p.running() {
			s.unseat(p)
		}
	}
	s.trim()
	for i := first; i < len(s.pods); i++ {
		switch p := s.pods[i]; {
		case p.served():
		case former.served[i] && s.fits(p, former.seats[i]):
			s.seat(p, former.seats[i])
		case !s.serve(p, emptiest):
			s.insist(p, (end-s.work)/int64(min(unserved+1, 50)))
		}
	}
}

// insist serves a pod by rearranging the others, or else changes nothing.
func (s *search) insist(p *pod, steps int64) {
	if steps < 10*int64(len(s.pods)) || !s.conceivable(p) {
		return
	}
	former, ease := s.snapshot(), p.ease
	s.unseat(p)
	if len(s.squeeze([]*pod{p}, steps)) > 0 {
		s.restore(former)
		p.ease = ease
	}
}

// conceivable reports whether a pod would have a host and a backup if all that can leave them did.
func (s *search) conceivable(p *pod) bool {
	roomy := func(indexes []int, need Vector) (found []int) {
		for _, i := range indexes {
			n := s.nodes[i]
			s.work += int64(1 + len(n.pods))
			s.lack = append(s.lack[:0], need...)
			s.lack.sub(n.size)
			for _, q := range n.pods {
				s.lack.sub(q.need)
			}
			if n.hasRoom(s.lack) {
				if found = append(found, i); len(found) == 2 {
					break
				}
			}
		}
		return found
	}
	hosts, backups := roomy(p.hosts, p.need), roomy(p.Backups, p.Spare)
	if len(p.Backups) == 0 || len(hosts) == 0 {
		return len(hosts) > 0
	}
	return len(backups) > 0 && (len(hosts)+len(backups) > 2 || hosts[0] != backups[0])
}
