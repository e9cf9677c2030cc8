package cluster

import (
	"maps"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
)

// Nodes implements framework.Cluster.
func (c *Cluster) Nodes() []*fw.Node { return c.nodes }

// NodeEpoch implements framework.Cluster.
func (c *Cluster) NodeEpoch() uint64 { return c.nodeEpoch }

// SmallestGPU implements framework.Cluster.
func (c *Cluster) SmallestGPU() int64 { return c.smallestGPU }

// Node returns the known node of that name, or nil.
func (c *Cluster) Node(name string) *fw.Node {
	if node := c.nodesByName[name]; node != nil && node.Object != nil {
		return node
	}
	return nil
}

// NodeNamed returns a node for a bound pod to stand on, known or not: a pod's
// event may come before its node's, or after the node is gone.
func (c *Cluster) NodeNamed(name string) *fw.Node {
	if node := c.nodesByName[name]; node != nil {
		return node
	}
	node := c.vacantNode()
	node.Name = name
	c.nodesByName[name] = node
	c.touch(node)
	return node
}

// vacantNode reuses the slot of a node that is gone, so that IDs stay dense
// while an autoscaler replaces nodes for months.
func (c *Cluster) vacantNode() *fw.Node {
	for len(c.vacantNodes) > 0 {
		node := c.vacantNodes[len(c.vacantNodes)-1]
		c.vacantNodes = c.vacantNodes[:len(c.vacantNodes)-1]
		if node.Object == nil && len(node.Pods) == 0 && c.placeholders[node] == nil {
			delete(c.nodesByName, node.Name)
			return node
		}
	}
	node := &fw.Node{ID: fw.NodeID(len(c.nodes))}
	c.nodes = append(c.nodes, node)
	return node
}

func (c *Cluster) noteIfVacant(node *fw.Node) {
	if node != nil && node.Object == nil && len(node.Pods) == 0 {
		c.vacantNodes = append(c.vacantNodes, node)
	}
}

// SetNode adds or updates a node. A zero info removes it; its pods stay until
// their own events come.
func (c *Cluster) SetNode(name string, info fw.NodeInfo) {
	node := c.NodeNamed(name)
	// What a pod takes and is charged depends on the node's GPUs.
	pods := slices.Clone(node.Pods)
	for _, pod := range pods {
		c.count(pod, -1)
	}
	c.countCapacity(node, -1)
	node.NodeInfo = info
	c.countCapacity(node, +1)
	for _, pod := range pods {
		c.count(pod, +1)
	}
	c.touch(node)
	c.noteIfVacant(node)
	c.nodeEpoch++
	c.events.Alter(node)
}

func (c *Cluster) countCapacity(node *fw.Node, sign int) {
	c.countNodeInPool(node, sign)
	if len(node.Worth) > 0 {
		c.prospects.nodesWithParts += sign
	}
	if node.GPUMemoryMiB == 0 || node.Allocatable.GPUs == 0 {
		return
	}
	if c.gpuSizes[node.GPUMemoryMiB] += sign; c.gpuSizes[node.GPUMemoryMiB] == 0 {
		delete(c.gpuSizes, node.GPUMemoryMiB)
	}
}

// settleGPUSizes keeps the estimates of waiting gpu-memory pods true to the nodes.
func (c *Cluster) settleGPUSizes() {
	var smallest int64
	if len(c.gpuSizes) > 0 {
		smallest = slices.Min(slices.Collect(maps.Keys(c.gpuSizes)))
	}
	if smallest != c.smallestGPU {
		c.smallestGPU = smallest
		c.recountQueues()
	}
}

// countOnNode adds a pod to its node's ledgers, or with sign -1 takes it off.
func (c *Cluster) countOnNode(pod *fw.Pod, sign int) {
	node := pod.Node
	if sign > 0 {
		node.Pods = append(node.Pods, pod)
	} else {
		node.Pods = remove(node.Pods, pod)
	}
	if pod.State.InNow() {
		enter(&node.Now, pod, sign)
	}
	if pod.State.InSoon() {
		enter(&node.Soon, pod, sign)
	}
	if pod.State.InNow() != pod.State.InSoon() {
		node.Unsettled += sign
	}
	if len(pod.GPUs) > 0 {
		c.sharers.pods += sign
	}
	c.countPodInPool(pod, sign)
}

func enter(l *fw.Ledger, pod *fw.Pod, sign int) {
	switch {
	case sign > 0:
		l.Used.Add(&pod.Shape.Requests)
	case !saturated(&l.Used):
		l.Used.Sub(&pod.Shape.Requests)
	default:
		recount(pod.Node, l)
	}
	l.OtherGPUs += fw.Share(sign) * pod.Shape.OtherGPUsOn(pod.Node)
	l.OwnDevices += int64(sign) * pod.Shape.OwnDevices
	for _, gpu := range pod.GPUs {
		for len(l.Shares) <= gpu {
			l.Shares = append(l.Shares, 0)
		}
		if l.Shares[gpu] == 0 {
			l.SharedGPUs++
		}
		l.Shares[gpu] += fw.Share(sign) * min(pod.Shape.Slice.ShareOf(pod.Node.GPUMemoryMiB), fw.WholeGPU)
		if l.Shares[gpu] == 0 {
			l.SharedGPUs--
		}
	}
}

// recount sums a ledger afresh, as one that has saturated cannot be subtracted from.
func recount(node *fw.Node, l *fw.Ledger) {
	l.Used = node.Placeholder
	for _, pod := range node.Pods {
		if l == &node.Now && pod.State.InNow() || l == &node.Soon && pod.State.InSoon() {
			l.Used.Add(&pod.Shape.Requests)
		}
	}
}

// remove drops a pod from a list whose order does not matter. It looks from
// the end, where the pods of an open trial are.
func remove(pods []*fw.Pod, pod *fw.Pod) []*fw.Pod {
	last := len(pods) - 1
	for i := last; i >= 0; i-- {
		if pods[i] == pod {
			pods[i], pods[last] = pods[last], nil
			return pods[:last]
		}
	}
	return pods
}
