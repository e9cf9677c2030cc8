package fairshare

import (
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
)

// reachSet has a bit for each of some different sets of nodes.
type reachSet uint64

const (
	// everywhere is all the nodes that serve. It also stands for the sets past the 64th.
	everywhere reachSet = 1
	// maxReaches bounds the passes over the nodes that a change to one of them can cost.
	maxReaches = 512
)

// reaches sorts the nodes by which pods can use them, and keeps what each sort offers to berth's queues.
type reaches struct {
	nodeEpoch uint64
	// queue is one of the tree for which the rest was worked out.
	queue  *fw.Queue
	byKey  map[fw.Reach]reachSet
	bySet  map[string]reachSet
	byNode []nodeReach
	offers map[reachSet][]fw.Sum
	cursor fw.Cursor
}

type nodeReach struct {
	// in is the sets that it is in, and counted those under which its offer is counted.
	in, counted reachSet
	offer       []int64
}

// startCycle forgets everything if the nodes or the queues have changed, or too many rules have come and gone.
func (r *reaches) startCycle(c fw.Cluster, live int) {
	full := len(r.byKey) >= maxReaches || len(r.bySet) == 64
	if r.queue != c.Queues()[0] || r.nodeEpoch != c.NodeEpoch() || full && len(r.byKey) > 2*live {
		*r = reaches{nodeEpoch: c.NodeEpoch(), queue: c.Queues()[0], byKey: map[fw.Reach]reachSet{}, bySet: map[string]reachSet{}, offers: map[reachSet][]fw.Sum{}}
		r.add(c, func(node *fw.Node) bool { return node.Serves() })
	}
}

// of returns the one set of nodes that a shape can use.
func (r *reaches) of(c fw.Cluster, shape *fw.Shape) reachSet {
	set, known := r.byKey[shape.Reach()]
	switch {
	case known:
	case len(r.byKey) >= maxReaches:
		return everywhere
	default:
		set = r.add(c, func(node *fw.Node) bool { return c.CanUse(shape, node) })
		r.byKey[shape.Reach()] = set
	}
	return set
}

func (r *reaches) add(c fw.Cluster, has func(*fw.Node) bool) reachSet {
	nodes := c.Nodes()
	r.byNode = append(r.byNode, make([]nodeReach, len(nodes)-len(r.byNode))...)
	members := make([]byte, 0, len(nodes))
	for i, node := range nodes {
		if has(node) {
			members = append(append(members, make([]byte, i-len(members))...), 1)
		}
	}
	if set, known := r.bySet[string(members)]; known || len(r.bySet) == 64 {
		return max(set, everywhere)
	}
	set := reachSet(1) << len(r.bySet)
	r.bySet[string(members)], r.cursor = set, 0
	for i, member := range members {
		r.byNode[i].in |= set * reachSet(member)
	}
	return set
}

// update counts what the nodes that have changed offer, less what other schedulers' pods hold.
func (r *reaches) update(c fw.Cluster) {
	table := c.Dimensions()
	r.byNode = append(r.byNode, make([]nodeReach, len(c.Nodes())-len(r.byNode))...)
	for node := range c.Changed(&r.cursor) {
		n := &r.byNode[node.ID]
		r.post(n, -1)
		n.offer, n.counted = n.offer[:0], n.in
		for dim := range table {
			n.offer = append(n.offer, offerOn(c, node, dim))
		}
		r.post(n, +1)
	}
}

func offerOn(c fw.Cluster, node *fw.Node, dim int) int64 {
	offer, d := c.CapacityIn(dim, node), &c.Dimensions()[dim]
	for _, pod := range node.Pods {
		if pod.Gang != nil || !pod.State.InSoon() {
			continue
		}
		offer = max(0, offer-c.ChargeIn(dim, pod, node))
		if d.Resource == fw.GPU {
			offer = max(0, offer-pod.Shape.ClaimedGPUs)
		}
	}
	return offer
}

func (r *reaches) post(n *nodeReach, sign int) {
	if n.counted == 0 {
		return
	}
	if r.offers[n.counted] == nil {
		r.offers[n.counted] = make([]fw.Sum, len(n.offer))
	}
	for dim, amount := range n.offer {
		r.offers[n.counted][dim].Add(amount, sign)
	}
}

// offered returns what the nodes offer that are in one of some sets, and in none of some others.
func (r *reaches) offered(dim int, in, notIn reachSet) float64 {
	var parts []float64
	for sort, offer := range r.offers {
		if sort&in != 0 && sort&notIn == 0 {
			parts = append(parts, offer[dim].Float())
		}
	}
	slices.Sort(parts) // Floats must be added in a fixed order.
	total := 0.0
	for _, part := range parts {
		total += part
	}
	return total
}
