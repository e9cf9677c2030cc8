package cluster

import (
	"slices"
	"strings"

	fw "github.com/berth-scheduler/berth/framework"
)

// Pools implements framework.Cluster.
func (c *Cluster) Pools() []*fw.Pool { return c.pools }

func (c *Cluster) pool(model string) *fw.Pool {
	i, found := slices.BinarySearchFunc(c.pools, model, func(p *fw.Pool, model string) int { return strings.Compare(p.Model, model) })
	if !found {
		c.pools = slices.Insert(c.pools, i, &fw.Pool{Model: model})
		emptyPool(c.pools[i], len(c.dimensions))
	}
	return c.pools[i]
}

func emptyPool(pool *fw.Pool, dims int) {
	pool.Capacity, pool.Used, pool.Foreign = make([]fw.Sum, dims), make([]fw.Sum, dims), make([]fw.Sum, dims)
}

// recountPools follows a change to the table of dimensions.
func (c *Cluster) recountPools() {
	for _, pool := range c.pools {
		emptyPool(pool, len(c.dimensions))
	}
	c.servingNodes = 0
	clear(c.claimable.users)
	if c.claimable.unattached > 0 {
		c.countUnattached(+1)
	}
	for _, node := range c.nodes {
		c.countNodeInPool(node, +1)
		for _, pod := range node.Pods {
			c.countPodInPool(pod, +1)
		}
	}
}

func (c *Cluster) countNodeInPool(node *fw.Node, sign int) {
	if !node.Serves() {
		return
	}
	c.servingNodes += sign
	pool := c.pool(node.GPUModel)
	for dim := range c.dimensions {
		pool.Capacity[dim].Add(c.CapacityIn(dim, node), sign)
	}
}

func (c *Cluster) countPodInPool(pod *fw.Pod, sign int) {
	if !pod.State.InSoon() || !pod.Node.Serves() {
		return
	}
	node := pod.Node
	pool, t := c.pool(node.GPUModel), terms{node.GPUModel, node.GPUMemoryMiB, node.Worth, c.bySlices}
	for dim, amount := range t.appendCharges(make([]int64, 0, usualDimensions), c.dimensions, pod.Shape) {
		pool.Used[dim].Add(amount, sign)
		if pod.Gang == nil {
			pool.Foreign[dim].Add(amount, sign)
		}
	}
	c.countClaims(pool, pod, sign)
}

// addGPUs adds devices to one of a pool's sums, in each dimension that counts them.
func addGPUs(table fw.Dimensions, sums []fw.Sum, model string, gpus fw.Share, sign int) {
	for dim, d := range table {
		if d.Resource == fw.GPU && d.Covers(model) {
			sums[dim].Add(gpus, sign)
		}
	}
}
