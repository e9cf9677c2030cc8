package cluster

import (
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
)

// ChargeIn implements framework.Cluster.
func (c *Cluster) ChargeIn(dim int, pod *fw.Pod, node *fw.Node) int64 {
	d, gpuMiB := &c.dimensions[dim], c.smallestGPU
	if d.PerModel && d.Model != modelOf(pod, node) {
		return 0
	}
	if node != nil {
		gpuMiB = node.GPUMemoryMiB
	}
	return d.Charge(pod.Shape, gpuMiB)
}

// Charge implements framework.Cluster.
func (c *Cluster) Charge(pod *fw.Pod, node *fw.Node) (charge [fw.Basic]int64) {
	for dim := range charge {
		charge[dim] = c.ChargeIn(dim, pod, node)
	}
	return charge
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
		for dim, d := range c.dimensions {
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
		if gang.Queue.Priorities[gang.Priority] += sign; gang.Queue.Priorities[gang.Priority] == 0 {
			delete(gang.Queue.Priorities, gang.Priority)
		}
	}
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
	for dim := range c.dimensions {
		if amount := c.ChargeIn(dim, pod, pod.Node); amount > 0 {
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
