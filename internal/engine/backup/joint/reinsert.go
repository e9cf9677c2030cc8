package joint

import (
	"cmp"
	"math"
	"slices"
)

// One move of the search removes some pods and places them again. It is then committed or undone.

// remove unplaces a pod, records that in the undo log, and puts the pod in the queue.
func (s *search) remove(p *pod) {
	if !p.touched {
		p.touched = true
		s.undoLog = append(s.undoLog, undoEntry{p, p.placement})
	}
	s.unplace(p)
	s.queue = append(s.queue, p)
}

func (s *search) commit() {
	for _, e := range s.undoLog {
		e.pod.touched = false
	}
	s.undoLog, s.queue = s.undoLog[:0], s.queue[:0]
}

func (s *search) undo() {
	for _, e := range s.undoLog {
		if e.pod.placement != e.placement {
			s.unplace(e.pod)
			s.place(e.pod, e.placement)
		}
	}
	s.shrinkPlaceholders()
	s.commit()
}

// removeHosted removes the pods of a host. A running pod that has no backup stays, as it has nowhere else to go.
func (s *search) removeHosted(host *node) {
	for i := len(host.pods) - 1; i >= 0; i-- {
		if p := host.pods[i]; p.satisfied() {
			s.remove(p)
		}
	}
}

// shrinkTo removes pods until a placeholder covers no more than limit of a resource.
func (s *search) shrinkTo(backup *node, d int, limit int64) {
	s.work += int64(len(backup.covered))
	for i := len(backup.covered) - 1; i >= 0; i-- {
		c := backup.covered[i]
		for c.count > 0 && c.sum[d] > limit {
			p := s.memberOf(c)
			if p == nil {
				break
			}
			s.remove(p)
		}
	}
}

// memberOf picks a pod of a group at random, or nil if all are frozen.
func (s *search) memberOf(c *failoverGroup) *pod {
	pods := c.host.pods
	for i, first := 0, s.random.IntN(len(pods)+1); i < len(pods); i++ {
		if p := pods[(first+i)%len(pods)]; p.placement.Backup == c.backup.index {
			return p
		}
	}
	return nil
}

// reinsert places the queue: first all pods that cost nothing, then the others at the least growth for
// each pod in reach. It returns the pods that find no placement. It stops early, with ok false, once the
// placeholders hold more than limit of the primary resource.
func (s *search) reinsert(order hostOrder, limit int64) (leftOut []*pod, ok bool) {
	s.shrinkPlaceholders()
	costly := s.insertWithoutGrowth(order)
	if len(costly) == 0 {
		return nil, true
	}
	if s.totalSize[s.primary] >= limit && costly[0].Spare[s.primary] > 0 {
		return costly, false
	}
	s.setPrices(costly)
	defer s.resetPrices()
	for i, p := range costly {
		placement, found := s.cheapest(p, order, true)
		if !found {
			leftOut = append(leftOut, p)
			continue
		}
		s.place(p, placement)
		if s.totalSize[s.primary] > limit {
			return costly[i:], false
		}
	}
	return leftOut, true
}

// insertWithoutGrowth places those pods of the queue for which no placeholder need grow, the hardest first,
// and lets them displace easier ones. It returns the rest.
func (s *search) insertWithoutGrowth(order hostOrder) (rest []*pod) {
	easiestFirst := func(p, q *pod) int { return cmp.Compare(q.ease, p.ease) }
	s.random.Shuffle(len(s.queue), func(i, j int) { s.queue[i], s.queue[j] = s.queue[j], s.queue[i] })
	slices.SortStableFunc(s.queue, easiestFirst)
	s.work += 20 * int64(len(s.queue))
	for tries := 10 + 2*len(s.queue); len(s.queue) > 0; {
		p := s.queue[len(s.queue)-1]
		s.queue = s.queue[:len(s.queue)-1]
		placement, found := s.cheapest(p, order, false)
		if !found && tries > 0 {
			tries--
			waiting := len(s.queue)
			placement, found = s.displace(p)
			for i := waiting; i < len(s.queue); i++ {
				victim := s.queue[i]
				at, _ := slices.BinarySearchFunc(s.queue[:i], victim, easiestFirst)
				s.queue = slices.Insert(slices.Delete(s.queue, i, i+1), at, victim)
			}
		}
		if found {
			s.place(p, placement)
		} else {
			rest = append(rest, p)
		}
	}
	s.shrinkPlaceholders()
	return rest
}

// setPrices makes it cheap to grow the placeholders that many of these pods could use.
func (s *search) setPrices(pods []*pod) {
	for _, p := range pods {
		s.work += 2 * int64(len(p.Backups))
		for _, i := range p.Backups {
			s.nodes[i].price++
		}
	}
	for _, n := range s.region {
		if n.price > 1 {
			n.price = (0.5 + s.random.Float64()/2) / (n.price - 1)
		}
	}
	s.work += int64(len(s.region))
}

func (s *search) resetPrices() {
	for _, n := range s.region {
		n.price = 1
	}
}

// displaceHosts is how many hosts displace looks at.
const displaceHosts = 32

// displace makes a placement for a pod by removing easier ones, without growth in the primary resource.
func (s *search) displace(p *pod) (Seat, bool) {
	backups := []backupOption{{}}
	if len(p.Backups) > 0 {
		s.listOptions(p, false)
		backups = s.options
		if len(backups) == 0 {
			return unplaced, false
		}
	}
	placement, least := unplaced, math.Inf(1)
	first := s.random.IntN(len(p.hosts))
	for i := range min(len(p.hosts), displaceHosts) {
		host := s.nodes[p.hosts[(first+i)%len(p.hosts)]]
		if !s.listEasier(host, p) {
			continue
		}
		for _, o := range backups {
			if o.backup == host {
				continue
			}
			if difficulty := s.pickVictims(p, host, o.backup, least); difficulty < least {
				placement, least = Seat{host.index, None}, difficulty
				if o.backup != nil {
					placement.Backup = o.backup.index
				}
				s.victims = append(s.victims[:0], s.picked...)
			}
		}
	}
	if placement == unplaced {
		return placement, false
	}
	for _, victim := range s.victims {
		s.remove(victim)
	}
	return placement, true
}

// listEasier fills s.easier with the host's pods that p may displace, the easiest first.
func (s *search) listEasier(host *node, p *pod) bool {
	s.easier = s.easier[:0]
	for _, q := range host.pods {
		if q.ease > p.ease && q.satisfied() {
			s.easier = append(s.easier, q)
		}
	}
	slices.SortStableFunc(s.easier, func(p, q *pod) int { return cmp.Compare(q.ease, p.ease) })
	s.work += int64(len(host.pods) + 5*len(s.easier))
	return len(s.easier) > 0
}

// pickVictims fills s.picked with those of s.easier that must leave for p to have this host and backup.
// It returns how hard they are to place again, or infinity if that is not below toBeat.
func (s *search) pickVictims(p *pod, host, backup *node, toBeat float64) (difficulty float64) {
	s.work += int64(4 + len(s.easier))
	s.picked = s.picked[:0]
	s.sum = append(s.sum[:0], s.zero...)
	s.lack = append(s.lack[:0], p.need...)
	if backup != nil {
		if c := host.groupAt(backup); c != nil {
			copy(s.sum, c.sum)
		}
	}
	covers := func() bool {
		return backup == nil || s.sum[s.primary]+p.Spare[s.primary] <= backup.size[s.primary] && backup.canCover(s.sum, p.Spare)
	}
	for _, q := range s.easier {
		if backup != nil && q.placement.Backup == backup.index && !covers() {
			s.picked, difficulty = append(s.picked, q), difficulty+1/q.ease
			s.sum.sub(q.Spare)
			s.lack.sub(q.need)
		}
	}
	if !covers() {
		return math.Inf(1)
	}
	for _, q := range s.easier {
		if difficulty >= toBeat || host.hasRoom(s.lack) {
			break
		}
		if !slices.Contains(s.picked, q) {
			s.picked, difficulty = append(s.picked, q), difficulty+1/q.ease
			s.lack.sub(q.need)
		}
	}
	if !host.hasRoom(s.lack) {
		return math.Inf(1)
	}
	return difficulty
}
