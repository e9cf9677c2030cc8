package joint

import (
	"cmp"
	"slices"
)

// localSearch shrinks the placeholders by ruin and recreate, in memory or in CPU. No pod loses its placement.
func (s *search) localSearch(d int, steps int64) {
	s.setPrimary(memory)
	covered := slices.DeleteFunc(slices.Clone(s.pods), func(p *pod) bool { return p.placement.Backup == None || p.Spare[d] == 0 })
	if len(covered) == 0 {
		return
	}
	best := s.snapshot()
	for end := s.work + steps; s.hasBudget(end); {
		formerMemory, formerCPU := s.totalSize[memory], s.totalSize[cpu]
		// A pod that has moved tries to go back instead.
		if p := covered[s.random.IntN(len(covered))]; d == cpu && best.moves > 0 && p.moved() {
			s.remove(p)
			s.removeHosted(s.nodes[p.Start.Host])
		} else {
			s.ruin(p, d)
		}
		// While memory is the aim, one placeholder may grow by what another gives up, and CPU may drift.
		leftOut, ok := s.reinsert(emptiest, formerMemory+int64(count(d == memory)))
		if ok && len(leftOut) == 0 && cmp.Or(s.totalSize[memory]-formerMemory, s.movesAdded(), (s.totalSize[cpu]-formerCPU)*int64(count(d == cpu))) <= 0 {
			s.commit()
		} else {
			s.undo()
		}
	}
	s.keepBetter(best)
}

// movesAdded is by how much the uncommitted changes raise the number of moved pods.
func (s *search) movesAdded() (added int64) {
	for _, e := range s.undoLog {
		added += int64(count(e.pod.moved()) - count(e.pod.running() && e.placement.Host != e.pod.Start.Host))
	}
	return added
}

// ruin removes the pods that set the size of one or two placeholders near p, and those of up to three hosts there.
func (s *search) ruin(p *pod, d int) {
	s.work += 20
	for range 1 + s.random.IntN(2) {
		backup := s.placeholderNear(p, d)
		if backup == nil {
			break
		}
		limit := backup.size[d] - 1
		if s.random.IntN(3) == 0 {
			limit = s.random.Int64N(backup.size[d])
		}
		s.shrinkTo(backup, d, limit)
		if len(s.queue) > 0 {
			p = s.queue[s.random.IntN(len(s.queue))]
		}
	}
	for range s.random.IntN(4) {
		s.removeHosted(s.nodes[p.hosts[s.random.IntN(len(p.hosts))]])
	}
}

// placeholderNear picks at random one of p's backups that holds some of a resource.
func (s *search) placeholderNear(p *pod, d int) (chosen *node) {
	s.work += int64(len(p.Backups))
	seen := 0
	for _, i := range p.Backups {
		if n := s.nodes[i]; n.size[d] > 0 {
			seen++
			if s.random.IntN(seen) == 0 {
				chosen = n
			}
		}
	}
	return chosen
}
