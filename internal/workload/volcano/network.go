package volcano

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload"
)

// maxKnownNames bounds what is remembered of node names.
const maxKnownNames = 100_000

// network is the tree of HyperNodes.
type network struct {
	// tiers are those that some HyperNode has, widest first.
	tiers     []int
	tierNamed map[string]int
	// strict leaves out the nodes that are in no HyperNode, and lenient gives each domains of its own.
	strict, lenient *locator
}

type hyperNode struct {
	name   string
	tier   int
	parent *hyperNode
}

// selector is one member of a HyperNode that is not given by its exact name.
type selector struct {
	of      *hyperNode
	pattern *regexp.Regexp
	labels  labels.Selector
}

// members finds the HyperNode that holds a node.
type members struct {
	exact              map[string]*hyperNode
	patterns, byLabels []selector
	// matched has the answers of the patterns, which are slow.
	matched map[string]*hyperNode
}

func loadNetwork(catalog workload.Catalog) (n network) {
	byName, all := map[string]*hyperNode{}, []*objects.VolcanoHyperNode{}
	n.tierNamed = map[string]int{}
	for _, o := range catalog.List(objects.HyperNode) {
		if object, readable := o.(*objects.VolcanoHyperNode); readable {
			all, byName[object.Name] = append(all, object), &hyperNode{name: object.Name, tier: object.Spec.Tier}
			n.tiers, n.tierNamed[object.Spec.TierName] = append(n.tiers, object.Spec.Tier), object.Spec.Tier
		}
	}
	slices.Sort(n.tiers)
	n.tiers = slices.Compact(n.tiers)
	slices.Reverse(n.tiers)
	// Where two name one member, the narrower has it.
	slices.SortStableFunc(all, func(a, b *objects.VolcanoHyperNode) int { return cmp.Compare(a.Spec.Tier, b.Spec.Tier) })
	nodes := &members{exact: map[string]*hyperNode{}, matched: map[string]*hyperNode{}}
	for _, object := range all {
		for i, member := range object.Spec.Members {
			if err := nodes.add(byName[object.Name], member, byName); err != nil {
				catalog.Warn("HyperNode/"+object.Name, fmt.Sprintf("spec.members[%d] is ignored: %s", i, err))
			}
		}
	}
	n.strict, n.lenient = &locator{nodes, n.tiers, false}, &locator{nodes, n.tiers, true}
	return n
}

func (m *members) add(to *hyperNode, member objects.HyperNodeMember, byName map[string]*hyperNode) (err error) {
	given, s := member.Selector, selector{of: to}
	if given.Regex.Pattern != "" {
		if s.pattern, err = regexp.Compile(given.Regex.Pattern); err != nil {
			return err
		}
	}
	switch {
	case member.Type == "HyperNode":
		for name, child := range byName {
			if (name == given.Exact.Name || s.pattern != nil && s.pattern.MatchString(name)) && child.tier < to.tier && child.parent == nil {
				child.parent = to
			}
		}
	case given.Exact.Name != "":
		m.exact[given.Exact.Name] = cmp.Or(m.exact[given.Exact.Name], to)
	case s.pattern != nil:
		m.patterns = append(m.patterns, s)
	case given.Labels != nil:
		if s.labels, err = metav1.LabelSelectorAsSelector(given.Labels); err == nil {
			m.byLabels = append(m.byLabels, s)
		}
	}
	return err
}

// holderOf returns nil for a node that is in no HyperNode.
func (m *members) holderOf(node *corev1.Node) *hyperNode {
	if holder := cmp.Or(m.exact[node.Name], m.match(node.Name)); holder != nil {
		return holder
	}
	for _, s := range m.byLabels {
		if s.labels.Matches(labels.Set(node.Labels)) {
			return s.of
		}
	}
	return nil
}

func (m *members) match(name string) *hyperNode {
	holder, known := m.matched[name]
	if known || len(m.patterns) == 0 {
		return holder
	}
	if i := slices.IndexFunc(m.patterns, func(s selector) bool { return s.pattern.MatchString(name) }); i >= 0 {
		holder = m.patterns[i].of
	}
	if len(m.matched) == maxKnownNames {
		clear(m.matched)
	}
	m.matched[name] = holder
	return holder
}

// locator implements framework.Locator.
type locator struct {
	members *members
	tiers   []int
	lenient bool
}

// Locate gives a node, at each tier, its widest HyperNode of at most that tier, or else a domain of its own.
func (l *locator) Locate(node *corev1.Node) []string {
	holder := l.members.holderOf(node)
	if holder == nil && !l.lenient {
		return nil
	}
	path := make([]string, len(l.tiers))
	for i, tier := range l.tiers {
		path[i] = "of node " + node.Name
		for h := holder; h != nil && h.tier <= tier; h = h.parent {
			path[i] = h.name
		}
	}
	return path
}

func (n *network) levels() (levels []string) {
	for _, tier := range n.tiers {
		levels = append(levels, fmt.Sprintf("tier-%d HyperNode", tier))
	}
	return levels
}

func (n *network) hierarchy() *fw.Constraint {
	if len(n.tiers) == 0 {
		return nil
	}
	return &fw.Constraint{Levels: n.levels(), Locator: n.strict}
}

// constraint always prefers the narrowest tier, as Volcano does. A hard one that names no tier is only a wish.
func (n *network) constraint(g *workload.Gang, given *objects.NetworkTopology) *fw.Constraint {
	if given == nil {
		return nil
	}
	c := fw.Constraint{Levels: n.levels(), Preferred: len(n.tiers), Locator: n.lenient}
	if given.Mode == "soft" || given.HighestTier == nil && given.HighestTierName == "" {
		if len(n.tiers) == 0 {
			g.Warn("networkTopology is not honoured, as there is no HyperNode")
			return nil
		}
		return g.Topologies.Intern(c)
	}
	highest, named := n.tierNamed[given.HighestTierName]
	if given.HighestTier != nil {
		highest = *given.HighestTier
	} else if !named {
		g.Block(fw.Topology, "no HyperNode has the tierName %q", given.HighestTierName)
		return nil
	}
	c.Required, c.Locator = 1+slices.IndexFunc(n.tiers, func(tier int) bool { return tier <= highest }), n.strict
	if c.Required == 0 {
		g.Block(fw.Topology, "there is no HyperNode of tier %d or below", highest)
		return nil
	}
	return g.Topologies.Intern(c)
}
