package joint

import "math"

// hostOrder breaks ties between hosts that cost the same.
type hostOrder int

const (
	preferred hostOrder = iota // the first of its Hosts
	emptiest
	fullest
)

// cost is what a placement costs a pod. Fields weigh in order.
type cost struct {
	primary   float64 // the placeholder's growth, at its price
	moved     int
	secondary int64
	host      float64 // by hostOrder
}

func (c cost) below(o cost) bool {
	switch {
	case c.primary != o.primary:
		return c.primary < o.primary
	case c.moved != o.moved:
		return c.moved < o.moved
	case c.secondary != o.secondary:
		return c.secondary < o.secondary
	}
	return c.host < o.host
}

// backupOption is a backup, with what it costs from a host that has no pod there yet.
type backupOption struct {
	backup  *node
	primary float64
}

// placeBest gives a pod its cheapest placement. If there is none, the pod stays where it is.
func (st *state) placeBest(p *pod, order hostOrder) bool {
	former := p.placement
	st.unplace(p)
	st.shrinkPlaceholders()
	placement, found := st.cheapest(p, order, true)
	if !found {
		placement = former
	}
	st.place(p, placement)
	return found
}

// cheapest finds the best placement for a pod that has none. Unless mayGrow is set,
// it looks only at placements for which no placeholder grows in the primary resource.
func (st *state) cheapest(p *pod, order hostOrder, mayGrow bool) (Seat, bool) {
	if placement, found := st.scan(p, order, false); found || !mayGrow || len(p.Backups) == 0 {
		return placement, found
	}
	return st.scan(p, order, true)
}

func (st *state) scan(p *pod, order hostOrder, mayGrow bool) (Seat, bool) {
	var least cost
	if len(p.Backups) > 0 {
		least = st.listOptions(p, mayGrow)
		if len(st.options) == 0 {
			return unplaced, false
		}
	}
	placement, best := unplaced, cost{moved: math.MaxInt}
	if mayGrow {
		best.primary = math.Inf(1)
	}
	st.work += int64(len(p.hosts))
	for rank, h := range p.hosts {
		host := st.nodes[h]
		if !host.hasRoom(p.need) {
			continue
		}
		least.moved = count(p.running() && h != p.Start.Host)
		switch order {
		case preferred:
			least.host = float64(rank)
		case emptiest:
			least.host = -st.podsThatFit(host, p)
		case fullest:
			least.host = st.podsThatFit(host, p)
		}
		if !least.below(best) {
			continue
		}
		if len(p.Backups) == 0 {
			placement, best = Seat{h, None}, least
		} else if backup, c := st.bestBackup(p, host, least, best); backup != None {
			placement, best = Seat{h, backup}, c
		}
	}
	return placement, placement != unplaced
}

// listOptions fills st.options, and returns a cost that none of them beats.
func (st *state) listOptions(p *pod, mayGrow bool) cost {
	st.options = st.options[:0]
	st.work += int64(len(p.Backups))
	least := cost{primary: math.Inf(1), secondary: math.MaxInt64}
	for _, i := range p.Backups {
		backup := st.nodes[i]
		growth := max(0, p.Spare[st.primary]-backup.size[st.primary])
		if growth > 0 && !mayGrow || !backup.canCover(st.zero, p.Spare) {
			continue
		}
		o := backupOption{backup, float64(growth) * backup.price}
		st.options = append(st.options, o)
		least.primary = min(least.primary, o.primary)
		least.secondary = min(least.secondary, max(0, p.Spare[st.secondary]-backup.size[st.secondary]))
	}
	return least
}

// bestBackup returns the best of st.options for a pod on this host, or None if none costs less than toBeat.
// At equal cost a pod keeps the backup that it started with, or else takes the one that it fills best.
func (st *state) bestBackup(p *pod, host *node, c, toBeat cost) (int, cost) {
	st.work += int64(len(st.options) + len(host.hosted))
	for _, c := range host.hosted {
		c.backup.currentGroup = c
	}
	chosen, leastSlack := None, int64(0)
	for _, o := range st.options {
		backup, sum := o.backup, st.zero
		if o.primary > toBeat.primary || backup == host {
			continue
		}
		if backup.currentGroup != nil {
			sum = backup.currentGroup.sum
		}
		slack := backup.size[st.primary] - sum[st.primary] - p.Spare[st.primary]
		c.primary = float64(max(0, -slack)) * backup.price
		if c.primary > toBeat.primary {
			continue
		}
		c.secondary = max(0, sum[st.secondary]+p.Spare[st.secondary]-backup.size[st.secondary])
		if backup.index == p.Start.Backup {
			slack = math.MinInt64
		}
		if (c.below(toBeat) || c == toBeat && chosen != None && slack < leastSlack) && backup.canCover(sum, p.Spare) {
			chosen, toBeat, leastSlack = backup.index, c, slack
		}
	}
	for _, c := range host.hosted {
		c.backup.currentGroup = nil
	}
	return chosen, toBeat
}

// podsThatFit is about how many such pods the host has room for.
func (st *state) podsThatFit(host *node, p *pod) float64 {
	primary := float64(host.free[st.primary]) / float64(p.Need[st.primary]+1)
	if secondary := float64(host.free[st.secondary]) / float64(p.Need[st.secondary]+1); secondary < primary {
		return secondary
	}
	return primary
}
