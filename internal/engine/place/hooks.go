package place

import (
	"cmp"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/rank"
)

// Access is whether a pod may use a node that is reserved.
type Access uint8

// The kinds of access, from best to worst.
const (
	Open Access = iota
	// LastResort is for a pod that may use the node if it fits nowhere else.
	LastResort
	Closed
)

// Gatekeeper is the hook that judges access to reserved nodes.
type Gatekeeper interface {
	Access(request *Request, pod *fw.Pod, node *fw.Node) Access
	// Holder returns the gang that a node is reserved for, other than the pod's, and what to tell the pod.
	Holder(pod *fw.Pod, node *fw.Node) (*fw.Gang, *fw.Wait)
}

func (a *Attempt) access(pod *fw.Pod, node *fw.Node) (access Access) {
	if a.IgnoreReservations {
		return Open
	}
	if a.placer.Gatekeeper != nil {
		access = a.placer.Gatekeeper.Access(&a.Request, pod, node)
	}
	if access == Open && a.wantedBy(pod, node) != nil {
		return LastResort
	}
	return access
}

// Pairer is the hook for pods that may need room on a second node.
type Pairer interface {
	// Pair returns nil for any other pod.
	Pair(pod *fw.Pod) Pairing
}

// Pairing finds the second node for one pod. It is valid until the cluster changes.
type Pairing interface {
	// Hosts returns the only nodes that are worth trying for the pod itself.
	Hosts() *fw.NodeSet
	// With returns the best second node to go with a host, or why none does.
	With(host *fw.Node) (*Second, *fw.Refusal)
}

// Second is a pod's second node, and what it costs.
type Second struct {
	// Node is nil for a pod that goes without.
	Node *fw.Node
	Fit  rank.Fit
	// Proposed marks the pair that a batch planner wants, which comes before any that is cheaper for the one pod.
	Proposed bool
	// Cost compares in order, least first, and outranks the rating of the host.
	Cost [2]int64
}

// Compare puts the better one first.
func (s *Second) Compare(o *Second) int {
	return cmp.Or(int(o.Fit)-int(s.Fit), fw.TrueFirst(s.Proposed, o.Proposed), cmp.Compare(s.Cost[0], o.Cost[0]), cmp.Compare(s.Cost[1], o.Cost[1]))
}

func (p *Placer) pair(pod *fw.Pod) Pairing {
	if p.Pairer == nil {
		return nil
	}
	return p.Pairer.Pair(pod)
}

// Narrow returns the nodes that are worth trying for a pod that is kept to a set. nil is all of them.
func (p *Placer) Narrow(pod *fw.Pod, within *fw.NodeSet) *fw.NodeSet {
	if pairing := p.pair(pod); pairing != nil && within == nil {
		return pairing.Hosts()
	}
	return within
}
