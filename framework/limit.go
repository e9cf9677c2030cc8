package framework

// Limiter bounds something that several nodes draw on together, such as the watts of a rack. A pod on one node
// changes its answer for others, so it is no Filter. The engine asks it about the nodes that it is about to choose,
// and looks for victims on every node under a Limit that is in the way.
type Limiter interface {
	// Limited is called after StartCycle. A policy that has no limits is asked nothing more in that cycle.
	Limited() bool
	// Overdraft says by how much a pod would pass a limit, or is zero. gpus are the indexes that a sharing pod would take.
	Overdraft(shape *Shape, node *Node, gpus []int) Overdraft
	// Reliefs must change whenever an Overdraft that was returned may have ended, though its node has not changed.
	Reliefs() uint64
	// Keep returns a test of whether a pod would take what some others are to draw, once their nodes have room for them.
	Keep(shapes map[*Node][]*Shape) func(shape *Shape, node *Node) bool
}

// Overdraft is by how much a pod would pass a Limit.
type Overdraft struct {
	Limit Limit
	// Adds is what the pod would draw, and Amount how much of that, or more, others must give up.
	Adds, Amount int64
	// Passing says that only leaving pods stand in the way.
	Passing bool
}

// Binds reports whether the pod cannot have the node even once leaving pods are gone.
func (o Overdraft) Binds() bool { return o.Limit != nil && !o.Passing }

// Limit is one bound of a Limiter. Its values must be comparable.
type Limit interface {
	// Nodes are those that draw on it.
	Nodes() []*Node
	// Refusal puts into words that a pod which adds so much does not fit.
	Refusal(adds int64) *Refusal
}
