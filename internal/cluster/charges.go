package cluster

import (
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
)

// Charge implements framework.Cluster. It leaves out claims, which pods may share.
func (c *Cluster) Charge(pod *fw.Pod, node *fw.Node) [fw.Basic]int64 {
	shape, gpuMiB := pod.Shape, c.smallestGPU
	if node != nil {
		gpuMiB = node.GPUMemoryMiB
	}
	gpu := shape.GPUShare(gpuMiB)
	if shape.MIGs > 0 {
		gpu = fw.AddCapped(gpu, fw.MulCapped(shape.MIGs, fw.WholeGPU))
	}
	return [fw.Basic]int64{fw.DimGPU: gpu, fw.DimCPU: shape.Requests.CPU, fw.DimMemory: shape.Requests.Memory}
}

// modelDim returns the dimension of the GPU model that a pod is on or bound
// for, or 0 if there is none.
func (c *Cluster) modelDim(pod *fw.Pod) int {
	var model string
	switch {
	case len(c.models) == 0:
		return 0
	case pod.Node != nil:
		model = pod.Node.GPUModel
	case len(pod.Shape.Models) == 1:
		model = pod.Shape.Models[0]
	}
	if i, found := slices.BinarySearch(c.models, model); found {
		return fw.Basic + i
	}
	return 0
}

// ChargeOf returns what placing some waiting pods of one gang would add to its queue.
func (c *Cluster) ChargeOf(pods []*fw.Pod) []float64 {
	total := make([]float64, fw.Basic+len(c.models))
	var claimed []string
	for _, pod := range pods {
		charge := c.Charge(pod, nil)
		if pod.Shape.Slice.MiB > 0 {
			// The share depends on the node. Take the least it can be here; the rest is checked there.
			charge[fw.DimGPU] = pod.Shape.GPUShare(c.largestGPU())
		}
		for _, claim := range pod.Claims {
			use := claimUse{pod.Gang.Queue, pod.Namespace, claim.Name, claim.GPUs, true, !pod.Gang.Preemptible}
			if c.claimUsers[use] == 0 && !slices.Contains(claimed, claim.Name) {
				claimed = append(claimed, claim.Name)
				charge[fw.DimGPU] = fw.AddCapped(charge[fw.DimGPU], fw.MulCapped(claim.GPUs, fw.WholeGPU))
			}
		}
		for dim, amount := range charge {
			total[dim] += float64(amount)
		}
		if dim := c.modelDim(pod); dim != 0 {
			total[dim] += float64(charge[fw.DimGPU])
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
	charge := c.Charge(pod, pod.Node)
	for dim, amount := range charge {
		post(dim, amount)
	}
	if dim := c.modelDim(pod); dim != 0 {
		post(dim, charge[fw.DimGPU])
	}
	for _, claim := range pod.Claims {
		use := claimUse{gang.Queue, pod.Namespace, claim.Name, claim.GPUs, active, !gang.Preemptible}
		if countUser(c.claimUsers, use, sign) {
			post(fw.DimGPU, fw.MulCapped(claim.GPUs, fw.WholeGPU))
		}
	}
}
