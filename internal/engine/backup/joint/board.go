package joint

import (
	"cmp"
	"slices"
)

// board is a seating, with the sums that follow from it.
type board struct {
	pods  []pod
	nodes []*node // nil where no pod reaches
	held  Vector  // all placeholders together
	zero  Vector

	// lead is the resource whose placeholders are kept small, and second breaks its ties.
	lead, second int
	// work counts steps, each about as long as a look at one node.
	work int64

	shrunk  []*node
	unused  []*cell
	options []option
}

type pod struct {
	*Pod
	seat Seat
	// need and hosts are those of Pod, but a pod that is pinned to its host needs nothing more.
	need  Vector
	hosts []int
	// ease is high for a pod that is small or has many nodes to choose from.
	ease float64
	// touched says that the pod is in the journal.
	touched bool
}

func (p *pod) running() bool { return p.Start.Host != None }
func (p *pod) moved() bool   { return p.running() && p.seat.Host != p.Start.Host }

// served reports whether the pod has all that it asks for.
func (p *pod) served() bool {
	return p.seat.Host != None && (p.seat.Backup != None || len(p.Backups) == 0)
}

type node struct {
	index    int
	position int    // in its part's region
	room     Vector // less the pods and the placeholder
	size     Vector // of the placeholder
	// floor is how much of the lead resource the placeholder holds even while it covers less.
	floor int64
	// price weighs the placeholder's growth against that of others.
	price float64

	pods    []*pod
	hosted  []*cell // those with this host
	covered []*cell // those with this backup
	shrunk  bool
	// facing is, during a look at one host, that host's cell here.
	facing *cell
}

// cell sums the pods that share both a host and a backup, and so fail over together.
type cell struct {
	host, backup *node
	sum          Vector
	count        int
}

// newBoard seats the running pods, pinned to their hosts, with those of their backups that are valid and fit.
func newBoard(problem Problem) *board {
	b := &board{pods: make([]pod, len(problem.Pods)), nodes: make([]*node, len(problem.Free)), lead: memory, second: cpu}
	if len(problem.Pods) == 0 {
		return b
	}
	dims := len(problem.Pods[0].Need)
	b.held, b.zero = make(Vector, dims), make(Vector, dims)
	reach := func(indexes ...int) {
		for _, i := range indexes {
			if i != None && b.nodes[i] == nil {
				b.nodes[i] = &node{index: i, position: None, room: slices.Clone(problem.Free[i]), size: make(Vector, dims), price: 1}
			}
		}
	}
	for i := range b.pods {
		p := &b.pods[i]
		*p = pod{Pod: &problem.Pods[i], seat: nowhere, need: problem.Pods[i].Need, hosts: problem.Pods[i].Hosts}
		reach(p.Hosts...)
		reach(p.Backups...)
		reach(p.Start.Host, p.Start.Backup)
		if p.running() {
			b.nodes[p.Start.Host].room.sub(p.Need)
			p.need, p.hosts = b.zero, []int{p.Start.Host}
		}
		if p.Frozen {
			b.freeze(p)
		}
	}
	for i := range b.pods {
		if p := &b.pods[i]; p.running() && !p.Frozen {
			seat := p.Start
			if seat.Backup == seat.Host || !slices.Contains(p.Backups, seat.Backup) || !b.fits(p, seat) {
				seat.Backup = None
			}
			b.seat(p, seat)
		}
	}
	return b
}

// freeze counts a pod in its placeholder for good.
func (b *board) freeze(p *pod) {
	p.seat = p.Start
	if p.running() && p.seat.Backup != None {
		b.cover(p)
	}
}

// parts returns the pods that are left to decide on, in groups that share no node.
// Each is in order of precedence: running pods that have a backup, other running pods, waiting pods.
func (b *board) parts() [][]*pod {
	leader := make([]int, len(b.nodes))
	for i := range leader {
		leader[i] = i
	}
	find := func(i int) int {
		for leader[i] != i {
			leader[i] = leader[leader[i]]
			i = leader[i]
		}
		return i
	}
	var open []*pod
	for i := range b.pods {
		p := &b.pods[i]
		if p.Frozen || len(p.hosts) == 0 {
			continue
		}
		open = append(open, p)
		first := find(p.hosts[0])
		for _, nodes := range [][]int{p.Hosts, p.Backups} {
			for _, n := range nodes {
				leader[find(n)] = first
			}
		}
	}
	precedence := func(p *pod) int { return count(!p.served()) + count(!p.running()) }
	slices.SortStableFunc(open, func(p, q *pod) int { return cmp.Compare(precedence(p), precedence(q)) })
	var parts [][]*pod
	position := map[int]int{}
	for _, p := range open {
		root := find(p.hosts[0])
		if _, known := position[root]; !known {
			position[root] = len(parts)
			parts = append(parts, nil)
		}
		parts[position[root]] = append(parts[position[root]], p)
	}
	return parts
}

// seat puts a pod that has no seat on one, whether it fits or not.
func (b *board) seat(p *pod, seat Seat) {
	p.seat = seat
	if seat.Host == None {
		return
	}
	b.work += 20
	host := b.nodes[seat.Host]
	host.room.sub(p.need)
	host.pods = append(host.pods, p)
	if seat.Backup != None {
		b.cover(p)
	}
}

func (b *board) cover(p *pod) {
	host, backup := b.nodes[p.seat.Host], b.nodes[p.seat.Backup]
	c := host.cellAt(backup)
	if c == nil {
		if last := len(b.unused) - 1; last >= 0 {
			c, b.unused = b.unused[last], b.unused[:last]
		} else {
			c = &cell{sum: slices.Clone(b.zero)}
		}
		c.host, c.backup = host, backup
		host.hosted, backup.covered = append(host.hosted, c), append(backup.covered, c)
	}
	c.count++
	c.sum.add(p.Spare)
	for d, sum := range c.sum {
		if sum > backup.size[d] {
			b.setSize(backup, d, sum)
		}
	}
}

// unseat takes a pod off its seat. Its placeholder keeps its size until the next trim.
func (b *board) unseat(p *pod) {
	seat := p.seat
	p.seat = nowhere
	if seat.Host == None {
		return
	}
	b.work += 20
	host := b.nodes[seat.Host]
	host.room.add(p.need)
	host.pods = without(host.pods, p)
	if seat.Backup == None {
		return
	}
	backup := b.nodes[seat.Backup]
	c := host.cellAt(backup)
	for d, sum := range c.sum {
		if sum == backup.size[d] {
			b.markShrunk(backup)
		}
	}
	c.sum.sub(p.Spare)
	if c.count--; c.count == 0 {
		host.hosted, backup.covered = without(host.hosted, c), without(backup.covered, c)
		b.unused = append(b.unused, c)
	}
}

func (b *board) markShrunk(n *node) {
	if !n.shrunk {
		n.shrunk = true
		b.shrunk = append(b.shrunk, n)
	}
}

// trim brings the placeholders that have lost pods down to what they still cover.
func (b *board) trim() {
	for _, n := range b.shrunk {
		n.shrunk = false
		b.work += int64(len(n.covered))
		for d := range n.size {
			var size int64
			if d == b.lead {
				size = n.floor
			}
			for _, c := range n.covered {
				size = max(size, c.sum[d])
			}
			b.setSize(n, d, size)
		}
	}
	b.shrunk = b.shrunk[:0]
}

func (b *board) setSize(n *node, d int, size int64) {
	growth := size - n.size[d]
	n.size[d] = size
	n.room[d] -= growth
	b.held[d] += growth
}

// fits reports whether a pod that has no seat could take this one.
func (b *board) fits(p *pod, seat Seat) bool {
	host := b.nodes[seat.Host]
	if !host.hasRoom(p.need) {
		return false
	}
	if seat.Backup == None {
		return true
	}
	backup := b.nodes[seat.Backup]
	if c := host.cellAt(backup); c != nil {
		return backup.canCover(c.sum, p.Spare)
	}
	return backup.canCover(b.zero, p.Spare)
}

func (n *node) cellAt(backup *node) *cell {
	for _, c := range n.hosted {
		if c.backup == backup {
			return c
		}
	}
	return nil
}

func (n *node) hasRoom(need Vector) bool {
	for d, amount := range need {
		if amount > n.room[d] && amount > 0 {
			return false
		}
	}
	return true
}

// canCover reports whether the placeholder holds, or can grow to hold, spare on top of a cell's sum.
func (n *node) canCover(sum, spare Vector) bool {
	for d, amount := range spare {
		if growth := sum[d] + amount - n.size[d]; growth > n.room[d] && growth > 0 {
			return false
		}
	}
	return true
}

func (v Vector) add(w Vector) {
	for d, amount := range w {
		v[d] += amount
	}
}

func (v Vector) sub(w Vector) {
	for d, amount := range w {
		v[d] -= amount
	}
}

// without removes an item, and does not keep the order.
func without[T comparable](items []T, item T) []T {
	last := len(items) - 1
	items[slices.Index(items, item)] = items[last]
	return items[:last]
}

func count(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
