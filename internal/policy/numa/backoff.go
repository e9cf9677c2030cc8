package numa

import (
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"

	fw "github.com/berth-scheduler/berth/framework"
)

const (
	affinityError = "TopologyAffinityError"
	// blindBackoff is how long an owner stays off a node that has no object whose change could end that.
	blindBackoff = 10 * time.Minute
)

// backoffs keeps an owner's pods off the nodes that have failed one of them. Some
// of what a kubelet goes by is not in its object, so it would fail the next one too.
type backoffs map[types.UID]failures

// failures is the latest of one owner's on each node.
type failures map[string]failure

type failure struct {
	pod string
	at  time.Time
}

// PodRejected implements framework.RejectionObserver.
func (p *Policy) PodRejected(pod *fw.PodInfo, node, reason string) {
	if reason != affinityError || pod.Controller == "" {
		return
	}
	f := failure{pod.Key(), pod.Created}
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

// end drops the failures that are over, and reports whether there were any.
func (b backoffs) end(over func(node string, f failure) bool) (ended bool) {
	for owner, byNode := range b {
		before := len(byNode)
		maps.DeleteFunc(byNode, over)
		if ended = ended || len(byNode) < before; len(byNode) == 0 {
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
	refusal := refuse(node, "its kubelet failed "+f.pod+", of the same owner, with "+affinityError+", and its zones have not changed since")
	refusal.Lasting = true
	return false, refusal
}
