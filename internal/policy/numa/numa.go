// Package numa predicts what a kubelet's Topology Manager will make of a pod,
// from the node's NodeResourceTopology and the pods that its exporter has yet to see.
package numa

import (
	"slices"
	"time"

	nrt "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"github.com/k8stopologyawareschedwg/podfingerprint"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"

	fw "github.com/berth-scheduler/berth/framework"
)

// ScoreName is the name of Score in a profile.
const ScoreName = "LeastNUMANodes"

// Args are the arguments of LeastNUMANodes.
type Args struct {
	// IgnoreResources are not aligned, as by kubelets without a static CPU or memory manager.
	IgnoreResources []string `json:"ignoreResources"`
}

// Policy holds in every profile. It filters nodes, picks zones and records them.
type Policy struct {
	Args
	cluster  fw.Cluster
	sites    map[string]*site
	backoffs backoffs
	// unsettled names the sites that went stale since the last cycle began.
	unsettled map[string]struct{}
	// nextExpiry is the earliest that any site's books may expire.
	now, nextExpiry time.Time

	// These are buffers.
	walk   walk
	booked table
}

// New returns the policy for a cluster that is still empty.
func New(cluster fw.Cluster, args Args) *Policy {
	return &Policy{Args: args, cluster: cluster, sites: map[string]*site{}, backoffs: backoffs{}, unsettled: map[string]struct{}{}}
}

// Name implements framework.Policy.
func (*Policy) Name() string { return "NUMA" }

// ObjectChanged implements framework.ObjectObserver.
func (p *Policy) ObjectChanged(before, after runtime.Object) {
	was, _ := before.(*nrt.NodeResourceTopology)
	is, _ := after.(*nrt.NodeResourceTopology)
	// Exporters write on a timer, whether or not they have news.
	if was == nil && is == nil || was != nil && is != nil && sameReport(was, is) {
		return
	}
	var name string
	if was != nil {
		name = was.Name
		p.backoffs.end(func(node string, _ failure) bool { return node == name })
	}
	if is == nil {
		delete(p.sites, name)
		delete(p.unsettled, name)
	} else {
		name = is.Name
		p.setTopology(name, readTopology(is, p.IgnoreResources))
	}
	if node := p.cluster.Node(name); node != nil {
		p.cluster.Outdate(node)
	}
}

func sameReport(a, b *nrt.NodeResourceTopology) bool {
	return slices.Equal(a.Attributes, b.Attributes) && slices.Equal(a.TopologyPolicies, b.TopologyPolicies) &&
		a.Annotations[podfingerprint.Annotation] == b.Annotations[podfingerprint.Annotation] && equality.Semantic.DeepEqual(a.Zones, b.Zones)
}

func (p *Policy) setTopology(name string, t *topology) {
	s := p.sites[name]
	if s == nil {
		s = &site{topology: &topology{}}
		p.sites[name] = s
	}
	if !slices.Equal(t.problems, s.problems) {
		for _, problem := range t.problems {
			p.cluster.Warn("NodeResourceTopology/"+name, problem)
		}
	}
	if s.topology = t; t.fingerprint == "" {
		s.departed = nil
	}
	p.unsettle(name, s)
}

func (p *Policy) unsettle(name string, s *site) { s.stale, p.unsettled[name] = true, struct{}{} }

// PodMoved implements framework.PodObserver.
func (p *Policy) PodMoved(pod *fw.Pod, from fw.Position) {
	if len(p.sites) == 0 || isTrial(from.State, pod.State) {
		return
	}
	for _, at := range [...]fw.Position{from, pod.Position} {
		if !isBound(at.State) || p.sites[at.Node.Name] == nil {
			continue
		}
		s := p.sites[at.Node.Name]
		// Until the exporter says so its room is not free, but nobody else need be evicted for it.
		if h := s.held[pod]; h.seen && pod.Node == nil {
			s.departed = append(s.departed, departure{holding: h})
			delete(s.held, pod)
		}
		p.unsettle(at.Node.Name, s)
	}
}

// isTrial reports whether a move is an eviction or its undoing.
func isTrial(from, to fw.State) bool {
	return isBound(from) && isBound(to) && from != to && (from == fw.Leaving || to == fw.Leaving)
}

// StartCycle implements framework.CycleStarter.
func (p *Policy) StartCycle(now time.Time) (helps bool) {
	p.now = now
	if !now.Before(p.nextExpiry) {
		helps = p.expire()
	}
	for name := range p.unsettled {
		if s, node := p.sites[name], p.cluster.Node(name); s.stale && node != nil {
			p.settle(s, node)
		}
	}
	if len(p.unsettled) > 0 {
		p.unsettled = map[string]struct{}{}
	}
	return p.backoffs.end(p.lapsed) || helps
}

// expire outdates the nodes on which a pod has grown too old for the exporter to have missed it.
func (p *Policy) expire() (expired bool) {
	p.nextExpiry = p.now.Add(lag)
	for name, s := range p.sites {
		switch {
		case s.expires.IsZero():
		case !p.now.Before(s.expires):
			p.unsettle(name, s)
			if node := p.cluster.Node(name); node != nil {
				p.cluster.Outdate(node)
				expired = true
			}
		case s.expires.Before(p.nextExpiry):
			p.nextExpiry = s.expires
		}
	}
	return expired
}

// siteOf returns the node's site with its ledgers up to date, or nil if it has no object.
func (p *Policy) siteOf(node *fw.Node) *site {
	s := p.sites[node.Name]
	if s == nil {
		return nil
	}
	if s.stale {
		p.settle(s, node)
	}
	if s.version != node.Version {
		p.count(s, node)
	}
	return s
}

// align walks a pod through the zones as the kubelet would find them now or, if
// that fails or takes what was promised to another, once leaving pods are gone.
func (p *Policy) align(s *site, shape *fw.Shape, under rule) (now, ever bool) {
	walked := p.walk.run(s.topology, s.now, shape, under)
	if slices.Equal(s.now, s.soon) || walked && p.walk.within(s.soon) {
		return walked, walked
	}
	return false, p.walk.run(s.topology, s.soon, shape, under)
}

var passing = &fw.Refusal{Cause: "its NUMA zones are not free yet", Passing: true}

// Filter implements framework.Filter.
func (p *Policy) Filter(shape *fw.Shape, node *fw.Node) *fw.Refusal {
	if len(shape.Aligned) == 0 || len(p.sites) == 0 {
		return nil
	}
	s := p.siteOf(node)
	if s == nil || !s.rule.enforced() {
		return nil
	}
	switch now, ever := p.align(s, shape, s.rule); {
	case now:
		return nil
	case ever:
		return passing
	}
	refusal := refuse(node, p.walk.describe())
	refusal.Remedies = func() [][]fw.Gap { return p.remedies(shape, node) }
	return refusal
}

// PickZones implements framework.ZonePicker.
func (p *Policy) PickZones(shape *fw.Shape, node *fw.Node) []fw.ZoneDraw {
	if s := p.siteOf(node); s != nil && s.rule != none {
		if _, ever := p.align(s, shape, s.rule); ever {
			return p.walk.draws()
		}
	}
	return nil
}

// Score prefers the node on which a pod spans the fewest zones, and then the closest.
type Score struct{ policy *Policy }

// Scorer returns LeastNUMANodes.
func (p *Policy) Scorer() Score { return Score{p} }

// Name implements framework.Policy.
func (Score) Name() string { return ScoreName }

// Score implements framework.Scorer.
func (l Score) Score(shape *fw.Shape, node *fw.Node, _ []int) float64 {
	if !shape.Guaranteed && len(shape.Aligned) == 0 {
		return 100
	}
	if len(l.policy.sites) == 0 {
		return 0
	}
	s := l.policy.siteOf(node)
	if s == nil {
		return 0
	}
	if _, ever := l.policy.align(s, shape, bestEffort); !ever {
		return 0
	}
	widest, bonus := 0, 6.0
	for _, picked := range l.policy.walk.picks {
		if widest = max(widest, picked.size()); s.distance(picked) > s.leastDistance(picked.size()) {
			bonus = 0
		}
	}
	switch {
	case widest == 0:
		return 100
	case widest > 8:
		return 32 / float64(widest)
	}
	return 100 - 12*float64(widest) + bonus
}
