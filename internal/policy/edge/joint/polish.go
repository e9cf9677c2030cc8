package joint

import "slices"

// polish shrinks the placeholders by ruin and recreate, in memory or in CPU. No pod loses its seat.
func (s *search) polish(d int, steps int64) {
	s.aimAt(memory)
	covered := slices.DeleteFunc(slices.Clone(s.pods), func(p *pod) bool { return p.seat.Backup == None || p.Spare[d] == 0 })
	if len(covered) == 0 {
		return
	}
	best := s.snapshot()
	for end := s.work + steps; s.before(end); {
		formerMemory, formerCPU := s.held[memory], s.held[cpu]
		p := covered[s.random.IntN(len(covered))]
		s.ruin(p, d)
		limit := formerMemory
		if d == memory {
			limit++
		}
		homeless, ok := s.reseat(emptiest, limit)
		if !ok || len(homeless) > 0 || s.held[memory] > formerMemory || d == cpu && s.held[memory] == formerMemory && s.held[cpu] > formerCPU {
			s.undo()
		} else {
			s.commit()
		}
	}
	s.keepBetter(best)
}

// ruin lifts the pods that set the size of one or two placeholders near p, and those of up to three hosts there.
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
		s.lower(backup, d, limit)
		if len(s.queue) > 0 {
			p = s.queue[s.random.IntN(len(s.queue))]
		}
	}
	for range s.random.IntN(4) {
		s.liftHosted(s.nodes[p.hosts[s.random.IntN(len(p.hosts))]])
	}
}

// placeholderNear picks at random one of p's backups that holds some of a resource.
func (s *search) placeholderNear(p *pod, d int) (chosen *node) {
	s.work += int64(len(p.Backups))
	seen := 0
	for _, i := range p.Backups {
		if n := s.nodes[i]; n.size[d] > 0 {
			if seen++; s.random.IntN(seen) == 0 {
				chosen = n
			}
		}
	}
	return chosen
}
