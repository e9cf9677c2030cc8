// Package topology keeps the pods of a gang or subgroup in one rack, zone or other domain.
package topology

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"strings"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/heap"
)

const maxTrees = 64

// Policy is a Subsetter.
type Policy struct {
	cluster   fw.Cluster
	trees     map[treeKey]*tree
	nodeEpoch uint64
}

// New returns the policy.
func New(cluster fw.Cluster) *Policy { return &Policy{cluster: cluster} }

// Name implements framework.Policy.
func (*Policy) Name() string { return "Topology" }

type treeKey struct {
	levels  string
	locator fw.Locator
}

func (p *Policy) tree(c *fw.Constraint) *tree {
	if p.trees == nil || p.nodeEpoch != p.cluster.NodeEpoch() {
		p.trees, p.nodeEpoch = map[treeKey]*tree{}, p.cluster.NodeEpoch()
	}
	key := treeKey{strings.Join(c.Levels, "\n"), c.Locator}
	if t := p.trees[key]; t == nil || !slices.Equal(t.dimensions, p.cluster.Dimensions()) {
		// A Locator that has been replaced is not asked for again.
		if len(p.trees) == maxTrees {
			clear(p.trees)
		}
		p.trees[key] = newTree(c, p.cluster.Nodes(), p.cluster.Dimensions())
	}
	p.trees[key].update(p.cluster)
	return p.trees[key]
}

// Constrains implements framework.Subsetter.
func (*Policy) Constrains(_ *fw.Gang, group *fw.Group) bool { return group.Topology != nil }

// Subsets yields the domains of the preferred level, then of each wider one up to the required.
func (p *Policy) Subsets(request fw.SubsetRequest) iter.Seq[*fw.NodeSet] {
	return func(yield func(*fw.NodeSet) bool) {
		// The caller may place and roll back between two sets, and ask about other groups meanwhile.
		caller := yield
		yield = func(set *fw.NodeSet) bool {
			more := caller(set)
			if more {
				p.tree(request.Group.Topology)
			}
			return more
		}
		c := request.Group.Topology
		s := selection{SubsetRequest: request, tree: p.tree(c), placed: placedNodes(request)}
		if request.Crowded {
			s.emptiestFirst(s.domains(c.Required), yield)
			return
		}
		s.counts = s.tree.countsFor(request.SlotsKey)
		more := s.tightestFirst(s.domains(c.Preferred), yield)
		for depth := c.Preferred - 1; more && depth >= c.Required; depth-- {
			more = s.spanning(s.domains(depth), yield)
		}
	}
}

// placedNodes returns where the group already has pods.
func placedNodes(request fw.SubsetRequest) (nodes []*fw.Node) {
	if request.Group.Active == 0 && len(request.Gang.Later) == 0 {
		return nil
	}
	for _, pod := range request.Gang.Pods {
		if pod.State.Active() && pod.Node.Object != nil && request.Group.Contains(pod.Group) {
			nodes = append(nodes, pod.Node)
		}
	}
	return nodes
}

type selection struct {
	fw.SubsetRequest
	tree   *tree
	placed []*fw.Node
	counts []slotCount
}

// domains returns the domains at a depth that hold all of the group's placed pods.
func (s *selection) domains(depth int) []*domain {
	if len(s.placed) == 0 || depth == 0 {
		return s.tree.split(s.Within, depth)
	}
	current := s.tree.at(s.placed[0], depth)
	if current == nil || slices.ContainsFunc(s.placed, func(node *fw.Node) bool { return s.tree.at(node, depth) != current }) {
		return nil
	}
	if s.Within == nil {
		return []*domain{current}
	}
	return slices.DeleteFunc(s.tree.split(s.Within, depth), func(d *domain) bool { return d.rank != current.rank })
}

// candidate is a domain whose free resources add up to what the pods need.
type candidate struct {
	*domain
	tightness float64
	// partsNeeded is how many of its domains of the preferred level the pods should fill.
	partsNeeded int
}

func (s *selection) compare(a, b candidate) int {
	if c := cmp.Or(a.partsNeeded-b.partsNeeded, cmp.Compare(b.tightness, a.tightness)); c != 0 {
		return c
	}
	return cmp.Or(s.compareParents(a.domain, b.domain), a.rank-b.rank)
}

// compareParents puts first the domain whose wider domains are the tighter, from the nearest
// up, so that the emptier ones stay whole for larger gangs.
func (s *selection) compareParents(a, b *domain) int {
	for a, b = a.parent, b.parent; a != b; a, b = a.parent, b.parent {
		if c := cmp.Compare(b.tightness(s.Need), a.tightness(s.Need)); c != 0 {
			return c
		}
	}
	return 0
}

func (s *selection) candidates(domains []*domain) (candidates []candidate) {
	for _, d := range domains {
		if s.knownShort(d) {
			continue
		}
		if tightness := d.tightness(s.Need); tightness <= 1 && !s.Failed[&d.NodeSet] {
			candidates = append(candidates, candidate{domain: d, tightness: tightness})
		}
	}
	return candidates
}

func (s *selection) tightestFirst(domains []*domain, yield func(*fw.NodeSet) bool) bool {
	// Most are passed over or never reached, so they are neither sorted nor counted beforehand.
	left := heap.New(s.candidates(domains), s.compare)
	for left.Len() > 0 {
		if next := left.Pop(); s.hasSlots(next.domain) && !yield(&next.NodeSet) {
			return false
		}
	}
	return true
}

func (s *selection) emptiestFirst(domains []*domain, yield func(*fw.NodeSet) bool) {
	all := make([]candidate, len(domains))
	for i, d := range domains {
		all[i] = candidate{domain: d, tightness: d.tightness(s.Need)}
	}
	left := heap.New(all, func(a, b candidate) int { return cmp.Or(cmp.Compare(a.tightness, b.tightness), a.rank-b.rank) })
	for left.Len() > 0 && yield(&left.First().NodeSet) {
		left.Pop()
	}
}

// spanning yields, for each wider domain, as few of its preferred domains as
// should do, and then more and more of them.
func (s *selection) spanning(domains []*domain, yield func(*fw.NodeSet) bool) bool {
	candidates := slices.DeleteFunc(s.candidates(domains), func(c candidate) bool { return !s.hasSlots(c.domain) })
	partsOf := make(map[*domain][]*domain, len(candidates))
	for i, c := range candidates {
		partsOf[c.domain], candidates[i].partsNeeded = s.orderParts(c.domain)
	}
	slices.SortFunc(candidates, s.compare)
	for _, c := range candidates {
		var nodes []*fw.Node
		parts := partsOf[c.domain]
		for n, used, stride := c.partsNeeded, 0, 1; used < len(parts); n, stride = n+stride, 2*stride {
			for ; used < min(n, len(parts)); used++ {
				nodes = append(nodes, parts[used].Nodes...)
			}
			if !yield(&fw.NodeSet{Level: c.Level, Name: c.Name, Nodes: nodes}) {
				return false
			}
		}
	}
	return true
}

// orderParts returns a domain's preferred ones, first those that the group already
// uses and then those with the most room, and how many of them the pods should fill.
func (s *selection) orderParts(whole *domain) (parts []*domain, needed int) {
	depth := s.Group.Topology.Preferred
	parts = s.tree.below(whole, depth)
	inUse, slots := map[int]bool{}, make(map[int]int, len(parts))
	for _, node := range s.placed {
		if d := s.tree.at(node, depth); d != nil {
			inUse[d.rank] = true
		}
	}
	for _, part := range parts {
		slots[part.rank] = s.slotsIn(part, math.MaxInt)
	}
	slices.SortStableFunc(parts, func(a, b *domain) int {
		return cmp.Or(fw.TrueFirst(inUse[a.rank], inUse[b.rank]), slots[b.rank]-slots[a.rank])
	})
	for left := s.Alike; left > 0 && needed < len(parts); needed++ {
		left -= slots[parts[needed].rank]
	}
	return parts, needed
}
