package numa

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	fw "github.com/berth-scheduler/berth/framework"
)

const (
	affinityError = "TopologyAffinityError"
	// shortBackoff bounds the wait where the node has no object to change, or zones may not be the cause.
	shortBackoff = 10 * time.Minute
)

// managerErrors are how the memory and CPU managers refuse zones that the
// Topology Manager accepted. The first has other causes too.
var managerErrors = []string{"UnexpectedAdmissionError", "SMTAlignmentError"}

// backoffs keeps an owner's pods off the nodes that have failed one of them. The
// NodeResourceTopology omits some of what a kubelet considers, so the next pod would fail too.
type backoffs map[types.UID]failures

// failures has one owner's latest failure on each node.
type failures map[string]failure

type failure struct {
	pod, reason string
	at          time.Time
}

// PodRejected implements framework.RejectionObserver.
func (p *Policy) PodRejected(pod *fw.PodInfo, node, reason string) {
	aboutZones := reason == affinityError || pod.Shape.Guaranteed && slices.Contains(managerErrors, reason)
	if !aboutZones || pod.Controller == "" {
		return
	}
	f := failure{pod.Key(), reason, pod.Created}
	if pod.Started.After(f.at) {
		f.at = pod.Started
	}
	if p.backoffs[pod.Controller] == nil {
		p.backoffs[pod.Controller] = failures{}
	}
	if known, has := p.backoffs[pod.Controller][node]; !has || f.at.After(known.at) || f.at.Equal(known.at) && f.pod > known.pod {
		p.backoffs[pod.Controller][node] = f
	}
}

// expired reports whether a failure no longer counts, though the node's object has not changed.
func (p *Policy) expired(node string, f failure) bool {
	hasObject, recent := p.nodes[node] != nil, p.now.Sub(f.at) < shortBackoff
	if f.reason == affinityError {
		return !hasObject && !recent
	}
	return !hasObject || !recent
}

// deleteFunc drops the failures that are over, and reports whether there were any.
func (b backoffs) deleteFunc(over func(node string, f failure) bool) (ended bool) {
	for owner, byNode := range b {
		before := len(byNode)
		maps.DeleteFunc(byNode, over)
		ended = ended || len(byNode) < before
		if len(byNode) == 0 {
			delete(b, owner)
		}
	}
	return ended
}

// Touches implements framework.Examiner.
func (p *Policy) Touches(pod *fw.Pod) bool { return p.backoffs[pod.Controller] != nil }

// Examine implements framework.Examiner.
func (p *Policy) Examine(pod *fw.Pod) (fw.Examination, *fw.Wait) {
	return p.backoffs[pod.Controller], nil
}

// Judge implements framework.Examination.
func (byNode failures) Judge(node *fw.Node) (bool, *fw.Refusal) {
	f, failed := byNode[node.Name]
	if !failed {
		return true, nil
	}
	refusal := refuse(node, "its kubelet failed "+f.pod+", of the same owner, with "+f.reason+", and its zones have not changed since")
	refusal.Lasting = true
	return false, refusal
}
