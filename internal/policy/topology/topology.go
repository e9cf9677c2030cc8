// Package topology keeps the pods of a gang or subgroup in one rack, zone or other domain.
package topology

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	fw "github.com/berth-scheduler/berth/framework"
)

// Policy is a Subsetter.
type Policy struct {
	cluster   fw.Cluster
	trees     map[string]*tree
	nodeEpoch uint64
}

// New returns the policy.
func New(cluster fw.Cluster) *Policy { return &Policy{cluster: cluster} }

// Name implements framework.Policy.
func (*Policy) Name() string { return "Topology" }

func (p *Policy) tree(levels []string) *tree {
	if p.trees == nil || p.nodeEpoch != p.cluster.NodeEpoch() {
		p.trees, p.nodeEpoch = map[string]*tree{}, p.cluster.NodeEpoch()
	}
	key := strings.Join(levels, "\n")
	if p.trees[key] == nil {
		p.trees[key] = newTree(levels, p.cluster.Nodes())
	}
	p.trees[key].update(p.cluster)
	return p.trees[key]
}

// Constrains implements framework.Subsetter.
func (*Policy) Constrains(_ *fw.Gang, group *fw.Group) bool { return group.Topology != nil }

// Subsets yields the domains of the preferred level, then of each wider one up to the required.
func (p *Policy) Subsets(request fw.SubsetRequest) iter.Seq[*fw.NodeSet] {
	return func(yield func(*fw.NodeSet) bool) {
		c := request.Group.Topology
		s := selection{request, p.tree(c.Levels), placedNodes(request)}
		if request.Crowded {
			s.roomiestFirst(s.domains(c.Required), yield)
			return
		}
		more := s.tightestFirst(s.domains(c.Preferred), yield)
		for depth := c.Preferred - 1; more && depth >= c.Required; depth-- {
			more = s.spanning(s.domains(depth), yield)
		}
	}
}

// placedNodes returns where the group already has pods.
func placedNodes(request fw.SubsetRequest) (nodes []*fw.Node) {
	if request.Group.Active == 0 {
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
}

// domains returns those at a depth that hold all of the group's placed pods.
func (s *selection) domains(depth int) []*domain {
	if len(s.placed) == 0 || depth == 0 {
		return s.tree.split(s.Within, depth)
	}
	home := s.tree.at(s.placed[0], depth)
	if home == nil || slices.ContainsFunc(s.placed, func(node *fw.Node) bool { return s.tree.at(node, depth) != home }) {
		return nil
	}
	if s.Within == nil {
		return []*domain{home}
	}
	return slices.DeleteFunc(s.tree.split(s.Within, depth), func(d *domain) bool { return d.rank != home.rank })
}

// option is a domain with room for the total.
type option struct {
	*domain
	tightness float64
	// parts are its preferred domains in the order of use, and enough how many of them it should take.
	parts  []*domain
	enough int
}

func compareOptions(a, b option) int {
	return cmp.Or(a.enough-b.enough, cmp.Compare(b.tightness, a.tightness), a.rank-b.rank)
}

func (s *selection) options(domains []*domain) (options []option) {
	for _, d := range domains {
		if tightness := d.tightness(&s.Need); tightness <= 1 {
			options = append(options, option{domain: d, tightness: tightness})
		}
	}
	return options
}

func (s *selection) tightestFirst(domains []*domain, yield func(*fw.NodeSet) bool) bool {
	// The first nearly always works, so the others are sorted only if it does not.
	var first *domain
	most := -1.0
	for _, d := range domains {
		if tightness := d.tightness(&s.Need); tightness <= 1 && tightness > most {
			first, most = d, tightness
		}
	}
	if first == nil || !yield(&first.NodeSet) {
		return first == nil
	}
	options := s.options(domains)
	slices.SortFunc(options, compareOptions)
	return !slices.ContainsFunc(options, func(o option) bool { return o.domain != first && !yield(&o.NodeSet) })
}

func (s *selection) roomiestFirst(domains []*domain, yield func(*fw.NodeSet) bool) {
	for _, d := range slices.SortedStableFunc(slices.Values(domains), func(a, b *domain) int {
		return cmp.Compare(a.tightness(&s.Need), b.tightness(&s.Need))
	}) {
		if !yield(&d.NodeSet) {
			return
		}
	}
}

// spanning yields, for each wider domain, as few of its preferred domains as
// should do, and then more and more of them.
func (s *selection) spanning(domains []*domain, yield func(*fw.NodeSet) bool) bool {
	options := s.options(domains)
	for i := range options {
		s.plan(&options[i])
	}
	slices.SortFunc(options, compareOptions)
	for _, o := range options {
		var nodes []*fw.Node
		for n, used, stride := o.enough, 0, 1; used < len(o.parts); n, stride = n+stride, 2*stride {
			for ; used < min(n, len(o.parts)); used++ {
				nodes = append(nodes, o.parts[used].Nodes...)
			}
			if !yield(&fw.NodeSet{Level: o.Level, Name: o.Name, Nodes: nodes}) {
				return false
			}
		}
	}
	return true
}

// plan orders an option's preferred domains: those that the group already uses, then the roomiest.
func (s *selection) plan(o *option) {
	depth := s.Group.Topology.Preferred
	o.parts = s.tree.split(&o.NodeSet, depth)
	inUse, slots := map[int]bool{}, map[int]int{}
	for _, node := range s.placed {
		if d := s.tree.at(node, depth); d != nil {
			inUse[d.rank] = true
		}
	}
	for _, part := range o.parts {
		for _, node := range part.Nodes {
			slots[part.rank] += s.Slots(node)
		}
	}
	slices.SortStableFunc(o.parts, func(a, b *domain) int {
		return cmp.Or(fw.TrueFirst(inUse[a.rank], inUse[b.rank]), slots[b.rank]-slots[a.rank])
	})
	for left := s.Alike; left > 0 && o.enough < len(o.parts); o.enough++ {
		left -= slots[o.parts[o.enough].rank]
	}
}
