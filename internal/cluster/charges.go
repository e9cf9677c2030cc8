package cluster

import (
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
)

// ChargeIn implements framework.Cluster.
func (c *Cluster) ChargeIn(dim int, pod *fw.Pod, node *fw.Node) int64 {
	d := &c.dimensions[dim]
	if d.PerModel && d.Model != modelOf(pod, node) {
		return 0
	}
	return d.Charge(pod.Shape, c.gpuSizeOn(node))
}

// Charge implements framework.Cluster.
func (c *Cluster) Charge(pod *fw.Pod, node *fw.Node) [fw.Basic]int64 {
	shape := pod.Shape
	gpus := basic[fw.DimGPU].Charge(shape, c.gpuSizeOn(node))
	return [fw.Basic]int64{fw.DimGPU: gpus, fw.DimCPU: shape.Requests.CPU, fw.DimMemory: shape.Requests.Memory}
}

// GPUsOf implements framework.Cluster.
func (c *Cluster) GPUsOf(pod *fw.Pod, node *fw.Node) float64 {
	gpus := float64(c.ChargeIn(fw.DimGPU, pod, node)) / float64(fw.WholeGPU)
	for _, claim := range pod.Claims {
		gpus += float64(claim.GPUs)
	}
	return gpus
}

// appendCharges appends a pod's charge where it stands, in every dimension. Every move of every
// trial comes here, so the rows that all clusters have are worked out in one go.
func (c *Cluster) appendCharges(charges []int64, pod *fw.Pod) []int64 {
	first := c.Charge(pod, pod.Node)
	charges = append(charges, first[:]...)
	for dim := len(first); dim < len(c.dimensions); dim++ {
		charges = append(charges, c.ChargeIn(dim, pod, pod.Node))
	}
	return charges
}

func (c *Cluster) gpuSizeOn(node *fw.Node) int64 {
	if node == nil {
		return c.smallestGPU
	}
	return node.GPUMemoryMiB
}

// modelOf returns the GPU model of a node, or with no node the one that the pod is bound for.
func modelOf(pod *fw.Pod, node *fw.Node) string {
	switch {
	case node != nil:
		return node.GPUModel
	case len(pod.Shape.Models) == 1:
		return pod.Shape.Models[0]
	}
	return ""
}

// ChargeOf returns what placing some waiting pods of one gang would add to its queue.
func (c *Cluster) ChargeOf(pods []*fw.Pod) []float64 {
	total := make([]float64, len(c.dimensions))
	var claimed []string
	for _, pod := range pods {
		var gpuMiB, claimedGPUs int64
		if pod.Shape.Slice.MiB > 0 {
			// The share depends on the node. Take the least it can be here; the rest is checked there.
			gpuMiB = c.largestGPU()
		}
		for _, claim := range pod.Claims {
			use := claimUse{pod.Gang.Queue, pod.Namespace, claim.Name, claim.GPUs, true, !pod.Gang.Preemptible}
			if c.claimUsers[use] == 0 && !slices.Contains(claimed, claim.Name) {
				claimed = append(claimed, claim.Name)
				claimedGPUs = fw.AddCapped(claimedGPUs, fw.MulCapped(claim.GPUs, fw.WholeGPU))
			}
		}
		model := modelOf(pod, pod.Node)
		for dim := range c.dimensions {
			d := &c.dimensions[dim]
			if !d.Covers(model) {
				continue
			}
			amount := d.Charge(pod.Shape, gpuMiB)
			if d.Resource == fw.GPU {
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

func (c *Cluster) countInQueue(pod *fw.Pod, sign int) {
	gang, active := pod.Gang, pod.State.Active()
	if !active && (!pod.Eligible() || gang.Barred != nil) {
		return
	}
	if active {
		priority := pod.Priority()
		if gang.Queue.Priorities[priority] += sign; gang.Queue.Priorities[priority] == 0 {
			delete(gang.Queue.Priorities, priority)
		}
	}
	charges := c.appendCharges(make([]int64, 0, usualDimensions), pod)
	post := func(dim int, amount int64) {
		for q := gang.Queue; q != nil; q = q.Parent {
			account := &q.Accounts[dim]
			if !active {
				account.Waiting.Add(amount, sign)
				if !gang.Preemptible {
					account.WaitingNonPreemptible.Add(amount, sign)
				}
				continue
			}
			account.Allocated.Add(amount, sign)
			if !gang.Preemptible {
				account.NonPreemptible.Add(amount, sign)
			}
		}
	}
	for dim, amount := range charges {
		if amount > 0 {
			post(dim, amount)
		}
	}
	for _, claim := range pod.Claims {
		use := claimUse{gang.Queue, pod.Namespace, claim.Name, claim.GPUs, active, !gang.Preemptible}
		if countUser(c.claimUsers, use, sign) {
			post(fw.DimGPU, fw.MulCapped(claim.GPUs, fw.WholeGPU))
		}
	}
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
