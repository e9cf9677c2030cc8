package joint

import (
	"cmp"
	"math"
	"slices"
)

// A trial takes some pods off their seats and seats them again. It is then committed or undone.

// lift takes a pod off its seat and puts it in the queue.
func (s *search) lift(p *pod) {
	if !p.touched {
		p.touched = true
		s.journal = append(s.journal, entry{p, p.seat})
	}
	s.unseat(p)
	s.queue = append(s.queue, p)
}

func (s *search) commit() {
	for _, e := range s.journal {
		e.pod.touched = false
	}
	s.journal, s.queue = s.journal[:0], s.queue[:0]
}

func (s *search) undo() {
	for _, e := range s.journal {
		if e.pod.seat != e.seat {
			s.unseat(e.pod)
			s.seat(e.pod, e.seat)
		}
	}
	s.trim()
	s.commit()
}

// liftHosted lifts the pods of a host. A running pod that has no backup stays, as it has nowhere else to go.
func (s *search) liftHosted(host *node) {
	for i := len(host.pods) - 1; i >= 0; i-- {
		if p := host.pods[i]; p.served() {
			s.lift(p)
		}
	}
}

// lower lifts pods until a placeholder covers no more than limit of a resource.
func (s *search) lower(backup *node, d int, limit int64) {
	s.work += int64(len(backup.covered))
	for i := len(backup.covered) - 1; i >= 0; i-- {
		c := backup.covered[i]
		for c.count > 0 && c.sum[d] > limit {
			p := s.memberOf(c)
			if p == nil {
				break
			}
			s.lift(p)
		}
	}
}

// memberOf picks a pod of a cell at random, or nil if all are frozen.
func (s *search) memberOf(c *cell) *pod {
	pods := c.host.pods
	for i, first := 0, s.random.IntN(len(pods)+1); i < len(pods); i++ {
		if p := pods[(first+i)%len(pods)]; p.seat.Backup == c.backup.index {
			return p
		}
	}
	return nil
}

// reseat seats the queue: first all pods that cost nothing, then the others at the least growth for
// each pod in reach. It returns the pods that find no seat. It stops early, with ok false, once the
// placeholders hold more than limit of the lead resource.
func (s *search) reseat(t taste, limit int64) (homeless []*pod, ok bool) {
	s.trim()
	costly := s.seatFreely(t)
	if len(costly) == 0 {
		return nil, true
	}
	if s.held[s.lead] >= limit && costly[0].Spare[s.lead] > 0 {
		return costly, false
	}
	s.setPrices(costly)
	defer s.resetPrices()
	for i, p := range costly {
		seat, found := s.cheapest(p, t, true)
		if !found {
			homeless = append(homeless, p)
			continue
		}
		if s.seat(p, seat); s.held[s.lead] > limit {
			return costly[i:], false
		}
	}
	return homeless, true
}

// seatFreely seats those pods of the queue for which no placeholder need grow, the hardest first,
// and lets them displace easier ones. It returns the rest.
func (s *search) seatFreely(t taste) (rest []*pod) {
	easiestFirst := func(p, q *pod) int { return cmp.Compare(q.ease, p.ease) }
	s.random.Shuffle(len(s.queue), func(i, j int) { s.queue[i], s.queue[j] = s.queue[j], s.queue[i] })
	slices.SortStableFunc(s.queue, easiestFirst)
	s.work += 20 * int64(len(s.queue))
	for tries := 10 + 2*len(s.queue); len(s.queue) > 0; {
		p := s.queue[len(s.queue)-1]
		s.queue = s.queue[:len(s.queue)-1]
		seat, found := s.cheapest(p, t, false)
		if !found && tries > 0 {
			tries--
			waiting := len(s.queue)
			seat, found = s.displace(p)
			for i := waiting; i < len(s.queue); i++ {
				victim := s.queue[i]
				at, _ := slices.BinarySearchFunc(s.queue[:i], victim, easiestFirst)
				s.queue = slices.Insert(slices.Delete(s.queue, i, i+1), at, victim)
			}
		}
		if found {
			s.seat(p, seat)
		} else {
			rest = append(rest, p)
		}
	}
	s.trim()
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

// displace makes a seat for a pod by lifting easier ones, without growth in the lead resource.
func (s *search) displace(p *pod) (Seat, bool) {
	backups := []option{{}}
	if len(p.Backups) > 0 {
		s.listOptions(p, false)
		if backups = s.options; len(backups) == 0 {
			return nowhere, false
		}
	}
	seat, least := nowhere, math.Inf(1)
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
			if burden := s.pickVictims(p, host, o.backup, least); burden < least {
				seat, least = Seat{host.index, None}, burden
				if o.backup != nil {
					seat.Backup = o.backup.index
				}
				s.victims = append(s.victims[:0], s.picked...)
			}
		}
	}
	if seat == nowhere {
		return seat, false
	}
	for _, victim := range s.victims {
		s.lift(victim)
	}
	return seat, true
}

// listEasier fills s.easier with the host's pods that p may displace, the easiest first.
func (s *search) listEasier(host *node, p *pod) bool {
	s.easier = s.easier[:0]
	for _, q := range host.pods {
		if q.ease > p.ease && q.served() {
			s.easier = append(s.easier, q)
		}
	}
	slices.SortStableFunc(s.easier, func(p, q *pod) int { return cmp.Compare(q.ease, p.ease) })
	s.work += int64(len(host.pods) + 5*len(s.easier))
	return len(s.easier) > 0
}

// pickVictims fills s.picked with those of s.easier that must leave for p to have this host and backup.
// It returns how hard they are to seat again, or infinity if that is not below toBeat.
func (s *search) pickVictims(p *pod, host, backup *node, toBeat float64) (burden float64) {
	s.work += int64(4 + len(s.easier))
	s.picked = s.picked[:0]
	s.sum = append(s.sum[:0], s.zero...)
	s.lack = append(s.lack[:0], p.need...)
	if backup != nil {
		if c := host.cellAt(backup); c != nil {
			copy(s.sum, c.sum)
		}
	}
	covers := func() bool {
		return backup == nil || s.sum[s.lead]+p.Spare[s.lead] <= backup.size[s.lead] && backup.canCover(s.sum, p.Spare)
	}
	for _, q := range s.easier {
		if backup != nil && q.seat.Backup == backup.index && !covers() {
			s.picked, burden = append(s.picked, q), burden+1/q.ease
			s.sum.sub(q.Spare)
			s.lack.sub(q.need)
		}
	}
	if !covers() {
		return math.Inf(1)
	}
	for _, q := range s.easier {
		if burden >= toBeat || host.hasRoom(s.lack) {
			break
		}
		if !slices.Contains(s.picked, q) {
			s.picked, burden = append(s.picked, q), burden+1/q.ease
			s.lack.sub(q.need)
		}
	}
	if !host.hasRoom(s.lack) {
		return math.Inf(1)
	}
	return burden
}
