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

// rebuild places the pods afresh, sizes first: it reserves placeholders that ought to do, and then fills them.
// It keeps the best of several rounds, if that beats the solution that it began with.
func (s *search) rebuild(primary int, steps int64) {
	end := s.work + steps
	var z *sizing
	rounds := max(fewestRounds, steps/int64(roundSteps*len(s.pods)*len(s.region)))
	for round := int64(0); round < rounds && s.hasBudget(end); round++ {
		best, share := s.snapshot(), (end-s.work)/(rounds-round)
		s.setPrimary(primary)
		for _, p := range s.pods {
			if p.satisfied() || !p.running() {
				s.remove(p)
			}
		}
		s.shrinkPlaceholders()
		if round == 0 {
			z = s.newSizing(s.queue, steps/2)
		}
		if z != nil {
			s.setMinSizes(z.plan(share / 2))
		}
		s.queue = s.insertWithoutGrowth(emptiest)
		s.setMinSizes(make([]int64, len(s.region)))
		leftOut, _ := s.reinsert(emptiest, math.MaxInt64)
		s.commit()
		if slices.ContainsFunc(s.repair(leftOut, share/2), (*pod).running) {
			s.restore(best)
			continue
		}
		s.admitInOrder(share / 8)
		s.localSearch(memory, share/2)
		s.keepBetter(best)
	}
}

// setMinSizes sets the least size of each placeholder of the region.
func (s *search) setMinSizes(sizes []int64) {
	for i, n := range s.region {
		n.minSize = sizes[i]
		s.markShrunk(n)
	}
	s.shrinkPlaceholders()
}

// repair looks for placements for the pods that are left out by rearranging those around them. It returns the pods
// that are then left out, which may be others. A pod counts as harder each time that it is left out.
func (s *search) repair(leftOut []*pod, steps int64) []*pod {
	leftOut = slices.Clone(leftOut)
	for end := s.work + steps; len(leftOut) > 0 && s.hasBudget(end); {
		i := s.random.IntN(len(leftOut))
		p := leftOut[i]
		p.ease = max(p.ease*0.9, 1e-100)
		s.remove(p)
		s.removeAround(p)
		left, _ := s.reinsert([]hostOrder{emptiest, fullest}[s.random.IntN(2)], math.MaxInt64)
		var difficulty float64
		for _, q := range left {
			difficulty += 1 / q.ease
		}
		if difficulty > 1/p.ease {
			s.undo()
			continue
		}
		s.commit()
		leftOut = append(slices.Delete(leftOut, i, i+1), left...)
	}
	return leftOut
}

// removeAround removes the pods of a few nodes that p could use, and some that those nodes cover.
func (s *search) removeAround(p *pod) {
	for range 1 + s.random.IntN(3) {
		nodes := p.hosts
		if len(p.Backups) > 0 && s.random.IntN(2) == 0 {
			nodes = p.Backups
		}
		n := s.nodes[nodes[s.random.IntN(len(nodes))]]
		s.removeHosted(n)
		if d := []int{s.primary, s.secondary}[s.random.IntN(2)]; n.size[d] > 0 && s.random.IntN(3) == 0 {
			s.shrinkTo(n, d, s.random.Int64N(n.size[d]))
		}
	}
}

// admitInOrder ensures that no pod waits for the sake of later ones. From the first pod that is not satisfied,
// it places the waiting pods again in order, each on its former placement if that still fits.
// A pod that finds no placement may rearrange those before it.
func (s *search) admitInOrder(steps int64) {
	first := slices.IndexFunc(s.pods, func(p *pod) bool { return !p.satisfied() })
	if first < 0 {
		return
	}
	end := s.work + steps
	former := s.snapshot()
	unsatisfied := 0
	for _, p := range s.pods[first:] {
		unsatisfied += count(!p.satisfied())
		if !p.running() {
			s.unplace(p)
		}
	}
	s.shrinkPlaceholders()
	for i := first; i < len(s.pods); i++ {
		switch p := s.pods[i]; {
		case p.satisfied():
		case former.satisfied[i] && s.fits(p, former.placements[i]):
			s.place(p, former.placements[i])
		case !s.placeBest(p, emptiest):
			s.forcePlace(p, (end-s.work)/int64(min(unsatisfied+1, 50)))
		}
	}
}

// forcePlace satisfies a pod by rearranging the others, or else changes nothing.
func (s *search) forcePlace(p *pod, steps int64) {
	if steps < 10*int64(len(s.pods)) || !s.couldFit(p) {
		return
	}
	former, ease := s.snapshot(), p.ease
	s.unplace(p)
	if len(s.repair([]*pod{p}, steps)) > 0 {
		s.restore(former)
		p.ease = ease
	}
}

// couldFit reports whether a pod would have a host and a backup if all that can leave them did.
func (s *search) couldFit(p *pod) bool {
	withRoom := func(indexes []int, need Vector) (found []int) {
		for _, i := range indexes {
			n := s.nodes[i]
			s.work += int64(1 + len(n.pods))
			s.lack = append(s.lack[:0], need...)
			s.lack.sub(n.size)
			for _, q := range n.pods {
				s.lack.sub(q.need)
			}
			if n.hasRoom(s.lack) {
				found = append(found, i)
				if len(found) == 2 {
					break
				}
			}
		}
		return found
	}
	hosts, backups := withRoom(p.hosts, p.need), withRoom(p.Backups, p.Spare)
	if len(p.Backups) == 0 || len(hosts) == 0 {
		return len(hosts) > 0
	}
	return len(backups) > 0 && (len(hosts)+len(backups) > 2 || hosts[0] != backups[0])
}
