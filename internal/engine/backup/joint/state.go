package joint

import (
	"cmp"
	"slices"
)

// state is the current solution, with the sums that follow from it.
type state struct {
	pods      []pod
	nodes     []*node // nil where no pod reaches
	totalSize Vector  // all placeholders together
	zero      Vector

	// primary is the resource whose placeholders are kept small, and secondary breaks its ties.
	primary, secondary int
	// work counts steps, each about as long as a look at one node.
	work int64

	shrunk     []*node
	freeGroups []*failoverGroup
	options    []backupOption
}

type pod struct {
	*Pod
	placement Seat
	// need and hosts are those of Pod, but a pod that is pinned to its host needs nothing more.
	need  Vector
	hosts []int
	// ease is high for a pod that is small or has many nodes to choose from.
	ease float64
	// touched says that the pod is in the undo log.
	touched bool
}

func (p *pod) running() bool { return p.Start.Host != None }
func (p *pod) moved() bool   { return p.running() && p.placement.Host != p.Start.Host }

// satisfied reports whether the pod has all that it asks for.
func (p *pod) satisfied() bool {
	return p.placement.Host != None && (p.placement.Backup != None || len(p.Backups) == 0)
}

type node struct {
	index    int
	position int    // in its component's region
	free     Vector // less the pods and the placeholder
	size     Vector // of the placeholder
	// minSize is how much of the primary resource the placeholder holds even while it covers less.
	minSize int64
	// price weighs the placeholder's growth against that of others.
	price float64

	pods    []*pod
	hosted  []*failoverGroup // those with this host
	covered []*failoverGroup // those with this backup
	shrunk  bool
	// currentGroup is, while bestBackup examines one host, that host's group on this node.
	currentGroup *failoverGroup
}

// failoverGroup sums the pods that share both a host and a backup, and so fail over together.
type failoverGroup struct {
	host, backup *node
	sum          Vector
	count        int
}

// newState places the running pods, pinned to their hosts, with those of their backups that are valid and fit.
func newState(problem Problem) *state {
	st := &state{pods: make([]pod, len(problem.Pods)), nodes: make([]*node, len(problem.Free)), primary: memory, secondary: cpu}
	if len(problem.Pods) == 0 {
		return st
	}
	dims := len(problem.Pods[0].Need)
	st.totalSize, st.zero = make(Vector, dims), make(Vector, dims)
	reach := func(indexes ...int) {
		for _, i := range indexes {
			if i != None && st.nodes[i] == nil {
				st.nodes[i] = &node{index: i, position: None, free: slices.Clone(problem.Free[i]), size: make(Vector, dims), price: 1}
			}
		}
	}
	for i := range st.pods {
		p := &st.pods[i]
		*p = pod{Pod: &problem.Pods[i], placement: unplaced, need: problem.Pods[i].Need, hosts: problem.Pods[i].Hosts}
		reach(p.Hosts...)
		reach(p.Backups...)
		reach(p.Start.Host, p.Start.Backup)
		if p.running() {
			st.nodes[p.Start.Host].free.sub(p.Need)
			p.need, p.hosts = st.zero, []int{p.Start.Host}
		}
		if p.Frozen {
			st.freeze(p)
		}
	}
	for i := range st.pods {
		if p := &st.pods[i]; p.running() && !p.Frozen {
			placement := p.Start
			if placement.Backup == placement.Host || !slices.Contains(p.Backups, placement.Backup) || !st.fits(p, placement) {
				placement.Backup = None
			}
			st.place(p, placement)
		}
	}
	return st
}

// freeze counts a pod in its placeholder for good.
func (st *state) freeze(p *pod) {
	p.placement = p.Start
	if p.running() && p.placement.Backup != None {
		st.addToPlaceholder(p)
	}
}

// components returns the pods that are left to decide on, in groups that share no node.
// Each is in order of precedence: running pods that have a backup, other running pods, waiting pods.
func (st *state) components() [][]*pod {
	parent := make([]int, len(st.nodes))
	for i := range parent {
		parent[i] = i
	}
	find := func(i int) int {
		for parent[i] != i {
			parent[i] = parent[parent[i]]
			i = parent[i]
		}
		return i
	}
	var open []*pod
	for i := range st.pods {
		p := &st.pods[i]
		if p.Frozen || len(p.hosts) == 0 {
			continue
		}
		open = append(open, p)
		first := find(p.hosts[0])
		for _, nodes := range [][]int{p.Hosts, p.Backups} {
			for _, n := range nodes {
				parent[find(n)] = first
			}
		}
	}
	precedence := func(p *pod) int { return count(!p.satisfied()) + count(!p.running()) }
	slices.SortStableFunc(open, func(p, q *pod) int { return cmp.Compare(precedence(p), precedence(q)) })
	var components [][]*pod
	position := map[int]int{}
	for _, p := range open {
		root := find(p.hosts[0])
		if _, known := position[root]; !known {
			position[root] = len(components)
			components = append(components, nil)
		}
		components[position[root]] = append(components[position[root]], p)
	}
	return components
}

// place gives a placement to a pod that has none, whether it fits or not.
func (st *state) place(p *pod, placement Seat) {
	p.placement = placement
	if placement.Host == None {
		return
	}
	st.work += 20
	host := st.nodes[placement.Host]
	host.free.sub(p.need)
	host.pods = append(host.pods, p)
	if placement.Backup != None {
		st.addToPlaceholder(p)
	}
}

func (st *state) addToPlaceholder(p *pod) {
	host, backup := st.nodes[p.placement.Host], st.nodes[p.placement.Backup]
	c := host.groupAt(backup)
	if c == nil {
		if last := len(st.freeGroups) - 1; last >= 0 {
			c, st.freeGroups = st.freeGroups[last], st.freeGroups[:last]
		} else {
			c = &failoverGroup{sum: slices.Clone(st.zero)}
		}
		c.host, c.backup = host, backup
		host.hosted, backup.covered = append(host.hosted, c), append(backup.covered, c)
	}
	c.count++
	c.sum.add(p.Spare)
	for d, sum := range c.sum {
		if sum > backup.size[d] {
			st.setSize(backup, d, sum)
		}
	}
}

// unplace takes a pod's placement away. Its placeholder keeps its size until shrinkPlaceholders.
func (st *state) unplace(p *pod) {
	placement := p.placement
	p.placement = unplaced
	if placement.Host == None {
		return
	}
	st.work += 20
	host := st.nodes[placement.Host]
	host.free.add(p.need)
	host.pods = without(host.pods, p)
	if placement.Backup == None {
		return
	}
	backup := st.nodes[placement.Backup]
	c := host.groupAt(backup)
	for d, sum := range c.sum {
		if sum == backup.size[d] {
			st.markShrunk(backup)
		}
	}
	c.sum.sub(p.Spare)
	c.count--
	if c.count == 0 {
		host.hosted, backup.covered = without(host.hosted, c), without(backup.covered, c)
		st.freeGroups = append(st.freeGroups, c)
	}
}

func (st *state) markShrunk(n *node) {
	if !n.shrunk {
		n.shrunk = true
		st.shrunk = append(st.shrunk, n)
	}
}

// shrinkPlaceholders brings the placeholders that have lost pods down to what they still cover.
func (st *state) shrinkPlaceholders() {
	for _, n := range st.shrunk {
		n.shrunk = false
		st.work += int64(len(n.covered))
		for d := range n.size {
			var size int64
			if d == st.primary {
				size = n.minSize
			}
			for _, c := range n.covered {
				size = max(size, c.sum[d])
			}
			st.setSize(n, d, size)
		}
	}
	st.shrunk = st.shrunk[:0]
}

func (st *state) setSize(n *node, d int, size int64) {
	growth := size - n.size[d]
	n.size[d] = size
	n.free[d] -= growth
	st.totalSize[d] += growth
}

// fits reports whether a pod that has no placement could take this one.
func (st *state) fits(p *pod, placement Seat) bool {
	host := st.nodes[placement.Host]
	if !host.hasRoom(p.need) {
		return false
	}
	if placement.Backup == None {
		return true
	}
	backup := st.nodes[placement.Backup]
	if c := host.groupAt(backup); c != nil {
		return backup.canCover(c.sum, p.Spare)
	}
	return backup.canCover(st.zero, p.Spare)
}

func (n *node) groupAt(backup *node) *failoverGroup {
	for _, c := range n.hosted {
		if c.backup == backup {
			return c
		}
	}
	return nil
}

func (n *node) hasRoom(need Vector) bool {
	for d, amount := range need {
		if amount > n.free[d] && amount > 0 {
			return false
		}
	}
	return true
}

// canCover reports whether the placeholder holds, or can grow to hold, spare on top of a group's sum.
func (n *node) canCover(sum, spare Vector) bool {
	for d, amount := range spare {
		if growth := sum[d] + amount - n.size[d]; growth > n.free[d] && growth > 0 {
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
