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
	nodes    map[string]*nodeState
	backoffs backoffs
	// bystanders are kept by node, also before it has a NodeResourceTopology.
	bystanders map[string]bystanders
	// dirty names the nodes that must be reconciled at the start of the next cycle.
	dirty map[string]struct{}
	// nextExpiry is the earliest that any node's accounting may expire.
	now, nextExpiry time.Time

	// These are scratch space, reused between calls.
	admission    admission
	afterRecords table
}

// New returns the policy for a cluster that is still empty.
func New(cluster fw.Cluster, args Args) *Policy {
	return &Policy{Args: args, cluster: cluster, nodes: map[string]*nodeState{}, backoffs: backoffs{}, bystanders: map[string]bystanders{}, dirty: map[string]struct{}{}}
}

// Name implements framework.Policy.
func (*Policy) Name() string { return "NUMA" }

// ObjectChanged implements framework.ObjectObserver.
func (p *Policy) ObjectChanged(before, after runtime.Object) {
	was, _ := before.(*nrt.NodeResourceTopology)
	is, _ := after.(*nrt.NodeResourceTopology)
	// Exporters write on a timer, whether or not anything changed.
	if was == nil && is == nil || was != nil && is != nil && sameReport(was, is) {
		return
	}
	var name string
	if was != nil {
		name = was.Name
		p.backoffs.deleteFunc(func(node string, _ failure) bool { return node == name })
	}
	if is == nil {
		delete(p.nodes, name)
		delete(p.dirty, name)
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
	s := p.nodes[name]
	if s == nil {
		s = &nodeState{topology: &topology{}}
		p.nodes[name] = s
	}
	if !slices.Equal(t.problems, s.problems) {
		for _, problem := range t.problems {
			p.cluster.Warn("NodeResourceTopology/"+name, problem)
		}
	}
	s.topology = t
	if t.fingerprint == "" {
		s.departed = nil
	}
	p.markDirty(name, s)
}

func (p *Policy) markDirty(name string, s *nodeState) {
	s.dirty = true
	p.dirty[name] = struct{}{}
}

// PodMoved implements framework.PodObserver.
func (p *Policy) PodMoved(pod *fw.Pod, from fw.Position) {
	if len(p.nodes) == 0 || isEvictionOrUndo(from.State, pod.State) {
		return
	}
	for _, at := range [...]fw.Position{from, pod.Position} {
		if !isBound(at.State) || p.nodes[at.Node.Name] == nil {
			continue
		}
		s := p.nodes[at.Node.Name]
		if pod.Node == nil {
			s.depart(pod)
		}
		p.markDirty(at.Node.Name, s)
	}
}

// isEvictionOrUndo reports whether a move is an eviction or its undoing.
func isEvictionOrUndo(from, to fw.State) bool {
	return isBound(from) && isBound(to) && from != to && (from == fw.Leaving || to == fw.Leaving)
}

// StartCycle implements framework.CycleStarter.
func (p *Policy) StartCycle(now time.Time) (helps bool) {
	p.now = now
	if !now.Before(p.nextExpiry) {
		helps = p.expire()
	}
	for name := range p.dirty {
		if s, node := p.nodes[name], p.cluster.Node(name); s.dirty && node != nil {
			p.reconcile(s, node)
		}
	}
	if len(p.dirty) > 0 {
		p.dirty = map[string]struct{}{}
	}
	return p.backoffs.deleteFunc(p.expired) || helps
}

// expire outdates the nodes on which a pod has grown too old for the exporter to have missed it.
func (p *Policy) expire() (expired bool) {
	p.nextExpiry = p.now.Add(exporterLag)
	for name, s := range p.nodes {
		switch {
		case s.expires.IsZero():
		case !p.now.Before(s.expires):
			p.markDirty(name, s)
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

// stateOf returns the node's state with its ledgers up to date, or nil if it has no NodeResourceTopology.
func (p *Policy) stateOf(node *fw.Node) *nodeState {
	s := p.nodes[node.Name]
	if s == nil {
		return nil
	}
	if s.dirty {
		p.reconcile(s, node)
	}
	if s.version != node.Version {
		p.updateLedgers(s, node)
	}
	return s
}

// align simulates the pod's admission on the zones as they are now. If that fails, or
// takes what is promised to another pod, it does so again without the leaving pods.
func (p *Policy) align(s *nodeState, shape *fw.Shape, policy managerPolicy) (now, ever bool) {
	admitted := p.admission.run(s.topology, s.now, shape, policy)
	if slices.Equal(s.now, s.soon) || admitted && p.admission.fitsIn(s.soon) {
		return admitted, admitted
	}
	return false, p.admission.run(s.topology, s.soon, shape, policy)
}

var notFreeYet = &fw.Refusal{Cause: "its NUMA zones are not free yet", Passing: true}

// Filter implements framework.Filter.
func (p *Policy) Filter(shape *fw.Shape, node *fw.Node) *fw.Refusal {
	if len(shape.Aligned) == 0 || len(p.nodes) == 0 {
		return nil
	}
	s := p.stateOf(node)
	if s == nil || !s.policy.enforced() {
		return nil
	}
	switch now, ever := p.align(s, shape, s.policy); {
	case now:
		return nil
	case ever:
		return notFreeYet
	}
	refusal := &fw.Refusal{Cause: "its NUMA zones are full"}
	if hasRoom(node, shape) {
		refusal = refuse(node, p.admission.describe())
	}
	refusal.Remedies = func() [][]fw.Gap { return p.remedies(shape, node) }
	return refusal
}

// PickZones implements framework.ZonePicker.
func (p *Policy) PickZones(shape *fw.Shape, node *fw.Node) []fw.ZoneDraw {
	s := p.stateOf(node)
	if s == nil || s.policy == none {
		return nil
	}
	// A kubelet that refuses no pod does not wait for better zones, and so nor does berth.
	if !s.policy.enforced() && p.admission.run(s.topology, s.now, shape, s.policy) && p.admission.fitsIn(s.now) {
		return p.admission.draws()
	}
	if _, ever := p.align(s, shape, s.policy); ever {
		return p.admission.draws()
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
	if len(l.policy.nodes) == 0 {
		return 0
	}
	s := l.policy.stateOf(node)
	if s == nil {
		return 0
	}
	if _, ever := l.policy.align(s, shape, bestEffort); !ever {
		return 0
	}
	widest, bonus := 0, 6.0
	for _, picked := range l.policy.admission.affinities {
		widest = max(widest, picked.size())
		if s.distance(picked) > s.leastDistance(picked.size()) {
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
