package joint

import "math"

// taste says which of the hosts that cost the same a pod takes.
type taste int

const (
	favourite taste = iota // the first of its Hosts
	emptiest
	fullest
)

// cost is what a seat costs a pod. Fields weigh in order.
type cost struct {
	lead   float64 // the placeholder's growth, at its price
	moved  int
	second int64
	host   float64 // by taste
}

func (c cost) below(o cost) bool {
	switch {
	case c.lead != o.lead:
		return c.lead < o.lead
	case c.moved != o.moved:
		return c.moved < o.moved
	case c.second != o.second:
		return c.second < o.second
	}
	return c.host < o.host
}

// option is a backup, with what it costs from a host that has no pod there yet.
type option struct {
	backup *node
	lead   float64
}

// serve gives a pod its cheapest seat. If there is none, the pod stays where it is.
func (b *board) serve(p *pod, t taste) bool {
	former := p.seat
	b.unseat(p)
	b.trim()
	seat, found := b.cheapest(p, t, true)
	if !found {
		seat = former
	}
	b.seat(p, seat)
	return found
}

// cheapest finds the best seat for a pod that has none. Unless mayGrow is set,
// it looks only at seats for which no placeholder grows in the lead resource.
func (b *board) cheapest(p *pod, t taste, mayGrow bool) (Seat, bool) {
	if seat, found := b.scan(p, t, false); found || !mayGrow || len(p.Backups) == 0 {
		return seat, found
	}
	return b.scan(p, t, true)
}

func (b *board) scan(p *pod, t taste, mayGrow bool) (Seat, bool) {
	var least cost
	if len(p.Backups) > 0 {
		if least = b.listOptions(p, mayGrow); len(b.options) == 0 {
			return nowhere, false
		}
	}
	seat, best := nowhere, cost{moved: math.MaxInt}
	if mayGrow {
		best.lead = math.Inf(1)
	}
	b.work += int64(len(p.hosts))
	for rank, h := range p.hosts {
		host := b.nodes[h]
		if !host.hasRoom(p.need) {
			continue
		}
		least.moved = count(p.running() && h != p.Start.Host)
		switch t {
		case favourite:
			least.host = float64(rank)
		case emptiest:
			least.host = -b.vacancy(host, p)
		case fullest:
			least.host = b.vacancy(host, p)
		}
		if !least.below(best) {
			continue
		}
		if len(p.Backups) == 0 {
			seat, best = Seat{h, None}, least
		} else if backup, c := b.bestBackup(p, host, least, best); backup != None {
			seat, best = Seat{h, backup}, c
		}
	}
	return seat, seat != nowhere
}

// listOptions fills b.options, and returns a cost that none of them beats.
func (b *board) listOptions(p *pod, mayGrow bool) cost {
	b.options = b.options[:0]
	b.work += int64(len(p.Backups))
	least := cost{lead: math.Inf(1), second: math.MaxInt64}
	for _, i := range p.Backups {
		backup := b.nodes[i]
		growth := max(0, p.Spare[b.lead]-backup.size[b.lead])
		if growth > 0 && !mayGrow || !backup.canCover(b.zero, p.Spare) {
			continue
		}
		o := option{backup, float64(growth) * backup.price}
		b.options = append(b.options, o)
		least.lead = min(least.lead, o.lead)
		least.second = min(least.second, max(0, p.Spare[b.second]-backup.size[b.second]))
	}
	return least
}

// bestBackup returns the best of b.options for a pod on this host, or None if none costs less than toBeat.
// At equal cost a pod keeps the backup that it started with, or else takes the one that it fills best.
func (b *board) bestBackup(p *pod, host *node, c, toBeat cost) (int, cost) {
	b.work += int64(len(b.options) + len(host.hosted))
	for _, c := range host.hosted {
		c.backup.facing = c
	}
	chosen, leastSlack := None, int64(0)
	for _, o := range b.options {
		backup, sum := o.backup, b.zero
		if o.lead > toBeat.lead || backup == host {
			continue
		}
		if backup.facing != nil {
			sum = backup.facing.sum
		}
		slack := backup.size[b.lead] - sum[b.lead] - p.Spare[b.lead]
		if c.lead = float64(max(0, -slack)) * backup.price; c.lead > toBeat.lead {
			continue
		}
		c.second = max(0, sum[b.second]+p.Spare[b.second]-backup.size[b.second])
		if backup.index == p.Start.Backup {
			slack = math.MinInt64
		}
		if (c.below(toBeat) || c == toBeat && chosen != None && slack < leastSlack) && backup.canCover(sum, p.Spare) {
			chosen, toBeat, leastSlack = backup.index, c, slack
		}
	}
	for _, c := range host.hosted {
		c.backup.facing = nil
	}
	return chosen, toBeat
}

// vacancy is about how many such pods the host has room for.
func (b *board) vacancy(host *node, p *pod) float64 {
	lead := float64(host.room[b.lead]) / float64(p.Need[b.lead]+1)
	if second := float64(host.room[b.second]) / float64(p.Need[b.second]+1); second < lead {
		return second
	}
	return lead
}
