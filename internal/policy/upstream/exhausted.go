package upstream

import (
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	fwk "k8s.io/kube-scheduler/framework"

	fw "github.com/berth-scheduler/berth/framework"
)

// barred is the nodes that have refused one kind of pod, and will until some pod leaves.
type barred struct {
	fw.NodeSet
	why map[*fw.Node]*fwk.Status
}

// of returns nil for a node that is not known to refuse. The list may be nil.
func (b *barred) of(node *fw.Node) *fwk.Status {
	if b == nil {
		return nil
	}
	return b.why[node]
}

func (b *barred) add(node *fw.Node, status *fwk.Status) {
	if b == nil {
		return
	}
	if b.why == nil {
		b.why = map[*fw.Node]*fwk.Status{}
	}
	b.why[node], b.Nodes = status, append(b.Nodes, node)
}

// exhausted is the nodes that have no devices left for claims of some specs.
type exhausted struct {
	barred
	namespace string
	specs     []*resourcev1.ResourceClaimSpec
}

// exhaustedFor returns nil unless all that a pod asks of the allocator is claims that nobody has had allocated.
func (p *Policy) exhaustedFor(model *fw.Pod, pod *corev1.Pod) *barred {
	if model.StandIn || slices.ContainsFunc(p.claims.provided, func(name string) bool { return model.Shape.Requests.Get(name) > 0 }) {
		return nil
	}
	specs := p.claims.unallocatedSpecs(pod)
	if specs == nil {
		return nil
	}
	for _, e := range p.exhausted {
		if e.namespace == pod.Namespace && reflect.DeepEqual(e.specs, specs) {
			return &e.barred
		}
	}
	e := &exhausted{namespace: pod.Namespace, specs: specs}
	p.exhausted = append(p.exhausted[max(0, len(p.exhausted)-maxCounts+1):], e)
	return &e.barred
}

// unallocatedSpecs returns nil unless all of the pod's claims exist and have no devices.
func (c *claims) unallocatedSpecs(pod *corev1.Pod) (specs []*resourcev1.ResourceClaimSpec) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, key := range claimsOf(pod) {
		claim := c.stored[key]
		if claim == nil || claim.Status.Allocation != nil || c.pending[claim.UID] != nil {
			return nil
		}
		specs = append(specs, &claim.Spec)
	}
	return specs
}
