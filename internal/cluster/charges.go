package cluster

import (
	"cmp"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
)

// terms is what a pod's charge depends on: its node, or for a waiting pod the nodes that it could get.
type terms struct {
	model  string
	gpuMiB int64
	worth  fw.Worth
	// bySlices counts each compute slice of a MIG device as a GPU.
	bySlices bool
}

func (c *Cluster) termsOn(pod *fw.Pod, node *fw.Node) terms {
	bySlices := c.bySlices || len(pod.Shape.Devices) > 0 && pod.Gang != nil && pod.Gang.Queue.KAI
	if node != nil {
		return terms{node.GPUModel, node.GPUMemoryMiB, node.Worth, bySlices}
	}
	ahead := c.prospects.of(c, pod.Shape)
	if len(pod.Shape.Models) == 1 {
		ahead.model = pod.Shape.Models[0]
	}
	return terms{ahead.model, c.smallestGPU, ahead.worth, bySlices}
}

func (t *terms) charge(d *fw.Dimension, shape *fw.Shape) int64 {
	switch {
	case d.Resource != fw.GPU:
		return shape.Requests.Get(d.Resource)
	case !d.Covers(t.model):
		return 0
	}
	return shape.GPUCharge(t.gpuMiB, t.worth, t.bySlices)
}

// appendCharges appends a shape's charge in every dimension. Every move of every
// trial comes here, so the rows that all clusters have are worked out in one go.
func (t *terms) appendCharges(charges []int64, table fw.Dimensions, shape *fw.Shape) []int64 {
	charges = append(charges, shape.GPUCharge(t.gpuMiB, t.worth, t.bySlices), shape.Requests.CPU, shape.Requests.Memory)
	for dim := fw.Basic; dim < len(table); dim++ {
		charges = append(charges, t.charge(&table[dim], shape))
	}
	return charges
}

// ChargeIn implements framework.Cluster.
func (c *Cluster) ChargeIn(dim int, pod *fw.Pod, node *fw.Node) int64 {
	t := c.termsOn(pod, node)
	return t.charge(&c.dimensions[dim], pod.Shape)
}

// Charge implements framework.Cluster.
func (c *Cluster) Charge(pod *fw.Pod, node *fw.Node) [fw.Basic]int64 {
	return [fw.Basic]int64{fw.DimGPU: c.ChargeIn(fw.DimGPU, pod, node), fw.DimCPU: pod.Shape.Requests.CPU, fw.DimMemory: pod.Shape.Requests.Memory}
}

// GPUsOf implements framework.Cluster.
func (c *Cluster) GPUsOf(pod *fw.Pod, node *fw.Node) float64 {
	gpus := c.ChargeIn(fw.DimGPU, pod, node)
	for i := range pod.Claims {
		gpus = fw.AddCapped(gpus, pod.Claims[i].On(node))
	}
	return float64(gpus) / float64(fw.WholeGPU)
}

// ChargeVaries implements framework.Cluster.
func (c *Cluster) ChargeVaries(pod *fw.Pod) bool {
	return pod.Shape.Slice.MiB > 0 || c.prospects.of(c, pod.Shape).varies ||
		slices.ContainsFunc(pod.Claims, func(claim fw.GPUClaim) bool { return claim.ByStock != nil })
}

// CapacityIn implements framework.Cluster.
func (c *Cluster) CapacityIn(dim int, node *fw.Node) int64 {
	switch d := &c.dimensions[dim]; {
	case !d.Covers(node.GPUModel):
		return 0
	case d.Resource != fw.GPU:
		return node.Allocatable.Get(d.Resource)
	case c.bySlices:
		return fw.AddCapped(node.GPUs()-node.OtherGPUs, node.Worth.Total(node.Devices, true))
	}
	return node.GPUs()
}

// ChargeOf returns the least that placing some waiting pods of one gang would add to its queue.
func (c *Cluster) ChargeOf(pods []*fw.Pod) []float64 { return c.ChargeOn(pods, nil) }

// ChargeOn implements framework.Cluster.
func (c *Cluster) ChargeOn(pods []*fw.Pod, node *fw.Node) []float64 {
	total := make([]float64, len(c.dimensions))
	var claimed []string
	for _, pod := range pods {
		at := cmp.Or(node, pod.Node)
		t := c.termsOn(pod, at)
		if pod.Shape.Slice.MiB > 0 && node == nil {
			t.gpuMiB = c.largestGPU()
		}
		var claimedGPUs fw.Share
		for i := range pod.Claims {
			use := claimUseOf(pod, i, at, t.model, true)
			if c.claimUsers[use] == 0 && !slices.Contains(claimed, use.name) {
				claimed, claimedGPUs = append(claimed, use.name), fw.AddCapped(claimedGPUs, use.gpus)
			}
		}
		for dim := range c.dimensions {
			d := &c.dimensions[dim]
			amount := t.charge(d, pod.Shape)
			if d.Resource == fw.GPU && d.Covers(t.model) {
				amount = fw.AddCapped(amount, claimedGPUs)
			}
			total[dim] += float64(amount)
		}
	}
	return total
}

func (c *Cluster) largestGPU() (largest int64) {
	for size := range c.gpuSizes {
		largest = max(largest, size)
	}
	return largest
}

// Replaced implements framework.Cluster.
func (c *Cluster) Replaced(pod *fw.Pod) []float64 {
	if pod.Owner.Older() == 0 {
		return nil
	}
	var older []*fw.Pod
	for uid := range pod.Owner.Rollout.Owners {
		if uid != pod.Controller {
			older = append(older, c.PodsOf(uid)...)
		}
	}
	total := make([]float64, len(c.dimensions))
	for _, old := range older {
		if !old.State.Active() || old.Gang.Queue != pod.Gang.Queue || old.Gang.Preemptible {
			continue
		}
		for dim := range c.dimensions {
			total[dim] += float64(c.ChargeIn(dim, old, old.Node))
			if d := &c.dimensions[dim]; d.Resource == fw.GPU && d.Covers(old.Node.GPUModel) {
				total[dim] += float64(old.Shape.ClaimedGPUs)
			}
		}
	}
	return total
}

// ShareOfNode returns the larger of the parts that a shape takes of a node's CPU and memory. nil is the average node.
func (c *Cluster) ShareOfNode(shape *fw.Shape, node *fw.Node) float64 {
	var cpu, memory float64
	if node != nil {
		cpu, memory = float64(node.Allocatable.CPU), float64(node.Allocatable.Memory)
	} else if c.servingNodes > 0 {
		for _, pool := range c.pools {
			cpu += pool.Capacity[fw.DimCPU].Float() / float64(c.servingNodes)
			memory += pool.Capacity[fw.DimMemory].Float() / float64(c.servingNodes)
		}
	}
	return max(float64(shape.Requests.CPU)/max(1, cpu), float64(shape.Requests.Memory)/max(1, memory))
}
