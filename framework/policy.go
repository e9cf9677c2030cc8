package framework

import (
	"iter"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
)

// Policy is any value with a name. It takes part in scheduling through those of
// this package's interfaces that it implements.
type Policy interface {
	Name() string
}

// CycleStarter prepares for a cycle. It reports whether something changed that
// could help pods that were refused before.
type CycleStarter interface {
	StartCycle(now time.Time) (helps bool)
}

// PodObserver is told after each change to a pod's position. Undoing a change
// is one more change, so a policy needs no undo log of its own.
type PodObserver interface {
	PodMoved(pod *Pod, from Position)
}

// ObjectObserver is told of objects that the model has no type for, such as
// volumes and disruption budgets. Either argument may be nil.
type ObjectObserver interface {
	ObjectChanged(before, after runtime.Object)
}

// Filter keeps a shape off a node. Its answer is cached, so it may depend only
// on the shape and the node.
type Filter interface {
	Filter(shape *Shape, node *Node) *Refusal
}

// Wisher says how well a node meets a shape's own soft wishes, which outrank
// every score. Its answer is cached like a Filter's.
type Wisher interface {
	Wish(shape *Shape, node *Node) float64
}

// Scorer rates a node that fits, from 0 to 100. gpus are the indexes that a
// sharing pod would take. Its answer is cached like a Filter's.
type Scorer interface {
	Score(shape *Shape, node *Node, gpus []int) float64
}

// FieldScorer rates the nodes that fit against each other, each from 0 to 100.
// Its answer cannot be cached, so it costs a pass over them for each pod.
type FieldScorer interface {
	// ScoreField is given the nodes sorted by name.
	ScoreField(pod *Pod, nodes []*Node) []float64
}

// Planner improves on the places that a batch of pods got one at a time. It only
// proposes: the engine replays the result through every filter.
type Planner interface {
	// Window is how long pods gather before a live cycle; 0 if it does not plan.
	Window() time.Duration
	// MaxMoves is how many running pods may change node.
	MaxMoves() int
	// Plan returns a node for each gene. The waiting pods are on no node at the time.
	Plan(genes []Gene) []*Node
}

// Gene is a pod whose node a Planner chooses.
type Gene struct {
	Pod *Pod
	// Home is where it runs or was placed. Nodes, sorted by name, are where its rules allow it.
	Home  *Node
	Nodes []*Node
}

// TieBreaker orders nodes of equal score, highest first.
type TieBreaker interface {
	TieBreak(shape *Shape, node *Node) float64
}

// GPUScorer rates the GPUs of a node for a sharing pod by what is free on them, highest first.
type GPUScorer interface {
	ScoreGPU(shape *Shape, node *Node, free Share) float64
}

// Tuner is a Scorer that also learns from the cluster as a whole. Tune is called
// between steps, and reports whether cached scores are out of date.
type Tuner interface {
	Tune() (changed bool)
}

// Examiner judges pods by rules that span nodes, and so cannot be cached. Only
// a pod that it Touches pays for it.
type Examiner interface {
	Touches(pod *Pod) bool
	// Examine prepares to judge nodes for the pod, in the cluster as it is. It
	// returns a Wait instead if neither a new node nor an eviction could help.
	Examine(pod *Pod) (Examination, *Wait)
}

// Examination is valid until the cluster changes.
type Examination interface {
	// Judge refuses a node, or accepts it now or only once leaving pods are gone.
	Judge(node *Node) (now bool, refusal *Refusal)
}

// WishfulExamination is the Examination of a pod with soft wishes.
type WishfulExamination interface {
	// Wishes rates the nodes that fit, on the scale of Wisher.
	Wishes(nodes []*Node) []float64
}

// PickingExamination is the Examination of a sharer that may not take just any GPU.
type PickingExamination interface {
	// PickGPUs returns, in rising order, those to take on a node that Judge has accepted. nil leaves the choice open.
	PickGPUs(node *Node) []int
}

// Provider offers resources on nodes whose allocatable lacks them. The engine
// leaves such a request to the policy's Examiner.
type Provider interface {
	Provided() []string
}

// Admitter may refuse a step before any node is looked at.
type Admitter interface {
	Admit(step *Step) *Wait
}

// Subsetter keeps a group's pods to some nodes.
type Subsetter interface {
	// Constrains reports whether the policy has sets for the group.
	Constrains(gang *Gang, group *Group) bool
	// Subsets yields the sets to try, best first, each inside request.Within.
	Subsets(request SubsetRequest) iter.Seq[*NodeSet]
}

// SubsetRequest asks where some pods of one group may go.
type SubsetRequest struct {
	Gang   *Gang
	Group  *Group
	Within *NodeSet
	// Need is the least that the pods take in all, by dimension.
	Need []float64
	// Alike of the pods have the commonest shape, and Slots says how many such a node could take.
	Alike int
	Slots func(node *Node) int
	// SlotsKey, unless it is 0, is equal for requests whose Slots agree on every node that has not changed.
	SlotsKey uint64
	// Failed, which may be nil, has sets that were yielded before and are known not to do. They may be left out.
	Failed map[*NodeSet]bool
	// Crowded asks for the widest sets allowed, whether they have room or not.
	Crowded bool
}

// Divider has the last word on fair shares, once a cycle and from the top of the
// queue tree down. The order of queues and reclaim then follow them.
type Divider interface {
	// Divide may change, in place, the siblings' shares of their parent's total, by dimension.
	Divide(siblings []*Queue, shares [][]float64, total []float64)
}

// TurnStarter prepares before a gang's step is tried in the room that is free.
type TurnStarter interface {
	StartTurn(gang *Gang)
}

// The orders return a negative number if a goes first. The first policy to
// tell two things apart decides; then the older goes first, then the lower name.
// Victims are taken in the reverse of these orders, and then in VictimOrder.
type (
	// QueueOrder compares siblings, each with the charge of its next step or nil.
	QueueOrder interface {
		CompareQueues(a, b *Queue, chargeA, chargeB []float64) int
	}
	// GangOrder compares gangs of one queue.
	GangOrder interface {
		CompareGangs(a, b *Gang) int
	}
	// VictimOrder compares gangs of one queue and priority; the first is evicted
	// first. It may read only what no eviction changes.
	VictimOrder interface {
		CompareVictims(a, b *Gang) int
	}
	// GroupOrder compares sibling subgroups.
	GroupOrder interface {
		CompareGroups(a, b *Group) int
	}
	// PodOrder compares pods of one gang.
	PodOrder interface {
		ComparePods(a, b *Pod) int
	}
)

// TrueFirst compares two conditions, for use in an order.
func TrueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
