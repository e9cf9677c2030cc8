package policyset

import (
	"iter"

	fw "github.com/berth-scheduler/berth/framework"
)

// The interfaces in this file are for built-in policies, and are not public.

// Shares says what each queue is owed.
type Shares interface {
	// FairShare returns the queue's share by dimension.
	FairShare(queue *fw.Queue) []float64
	// Standing is 0 if the queue with the charge added is within its quota, 1 if
	// it is within its fair share, and else 2.
	Standing(queue *fw.Queue, charge []float64) int
	// WithinQuota reports whether a queue above a Reclaim's claimant stays within its quota, in what the claim is judged by.
	WithinQuota(queue *fw.Queue, claim *fw.Claim) bool
	// MayLend reports whether the Reclaim that was last allowed could take any pod of a queue.
	MayLend(leaf *fw.Queue) bool
	// Changed reports whether the last start of a cycle changed any share.
	Changed() bool
	// Overuse counts the dimensions in which a queue is above its quota, and above its entitlement.
	// Reclaim finds no new victims in a queue while neither grows.
	Overuse(queue *fw.Queue) (quota, entitlement int)
}

// Domains knows which racks, zones and the like have no GPU in use.
type Domains interface {
	// Sparing yields the nodes on which a pod would break up less of an idle domain than on the given one, best first.
	Sparing(hierarchy *fw.Constraint, node *fw.Node) iter.Seq[*fw.Node]
}

// Classifier is an Admitter whose answer depends on more than a step's queue, terms and shapes.
type Classifier interface {
	// Class is equal for pods that it treats alike, and empty for those that it does not tell from any other.
	Class(pod *fw.Pod) string
}

// Remarker may add to why a step waits.
type Remarker interface {
	// Remark returns a clause that names no other namespace, or "".
	Remark(step *fw.Step, wait *fw.Wait) string
}

// Latency says where pods with a latency bound may run and have their backups.
type Latency interface {
	// Radius returns the nodes within all the pod's bounds, by name, or why that cannot be known.
	Radius(pod *fw.Pod) ([]*fw.Node, *fw.Wait)
	// RoundTrips returns the time from each bound's origin to a node, which is infinite if it is not measured.
	RoundTrips(pod *fw.Pod) (func(bound int, node *fw.Node) float64, *fw.Wait)
	// Followers returns the pods whose origin this one is.
	Followers(pod *fw.Pod) []*fw.Pod
}

// Dependency is a policy under which a pod may fit only beside certain other pods.
type Dependency interface {
	DependsOnPods(pod *fw.Pod) bool
	// Needs returns pods whose staying is enough to keep such a pod's place valid.
	Needs(pod *fw.Pod) []*fw.Pod
}

// Crowd is an Examination that can tell by counting that its pod and others like it cannot all fit on some nodes.
type Crowd interface {
	TooMany(pods []*fw.Pod, nodes iter.Seq[*fw.Node]) bool
}

// Fingerprinter is an Examiner that can tell which pods it is sure to judge alike, and to refuse until some pod leaves.
type Fingerprinter interface {
	// Fingerprint reports false for a pod that is like no other.
	Fingerprint(pod *fw.Pod) (string, bool)
}

// Repeller is an Examination that lists the nodes that it has refused, and will refuse until some pod leaves.
type Repeller interface {
	// Repelled may return nil. Alike pods get the same list, which only grows; when a pod has left it is another.
	Repelled() *fw.NodeSet
}

// Symmetric is a policy whose cached answers are the same for identical nodes: those that
// differ only in name and labels, and have the same CPU, memory, GPUs and pod slots free.
// That need not hold for a shape that selects by label or asks for other resources.
type Symmetric interface {
	// SinglesOut reports whether the policy knows more of this node, so that no other is identical to it.
	SinglesOut(node *fw.Node) bool
}
