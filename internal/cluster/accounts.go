package cluster

import (
	fw "github.com/berth-scheduler/berth/framework"
)

// claimUse is one queue's use of a resource claim, which is charged only once.
type claimUse struct {
	queue                  *fw.Queue
	namespace, name, model string
	// gpus is part of the key, as the pods of one claim learn of its allocation one by one.
	gpus                   fw.Share
	active, pinned, leaves bool
}

func claimUseOf(pod *fw.Pod, i int, node *fw.Node, model string, active bool) claimUse {
	claim := &pod.Claims[i]
	return claimUse{queue: pod.Gang.Queue, namespace: pod.Namespace, name: claim.Name, model: model, gpus: claim.On(node), active: active, pinned: !pod.Gang.Preemptible}
}

// asks reports whether a pod has room, or waits for it.
func asks(pod *fw.Pod) bool {
	return pod.Gang != nil && (pod.State.Active() || pod.Eligible() && pod.Gang.Barred == nil)
}

// countInQueue enters a pod in all that its queue counts, or with sign -1 takes it out.
func (c *Cluster) countInQueue(pod *fw.Pod, sign int) {
	c.countInAccounts(pod, sign)
	if asks(pod) {
		c.countDemand(pod, sign)
	}
}

func (c *Cluster) countInAccounts(pod *fw.Pod, sign int) {
	gang, active, leaves := pod.Gang, pod.State.Active(), pod.State == fw.Leaving || pod.State == fw.Stuck
	if !leaves && !asks(pod) {
		return
	}
	if active {
		countActive(pod, sign)
	}
	lingers := leaves && !pod.Deleted.IsZero() && (pod.State == fw.Stuck || pod.Grace > fw.SlowToStop)
	post := func(dim int, amount int64) {
		for q := gang.Queue; q != nil; q = q.Parent {
			account := &q.Accounts[dim]
			all, part, inPart := &account.Allocated, &account.NonPreemptible, !gang.Preemptible
			if leaves {
				all, part, inPart = &account.Leaving, &account.Lingering, lingers
			} else if !active {
				all, part = &account.Waiting, &account.WaitingNonPreemptible
			}
			all.Add(amount, sign)
			if inPart {
				part.Add(amount, sign)
			}
		}
	}
	t := c.termsOn(pod, pod.Node)
	for dim, amount := range t.appendCharges(make([]int64, 0, usualDimensions), c.dimensions, pod.Shape) {
		if amount > 0 {
			post(dim, amount)
		}
	}
	for i := range pod.Claims {
		use := claimUseOf(pod, i, pod.Node, t.model, active)
		if leaves {
			use.leaves, use.pinned = true, lingers
		}
		if !countUser(c.claimUsers, use, sign) {
			continue
		}
		for dim := range c.dimensions {
			if d := &c.dimensions[dim]; d.Resource == fw.GPU && d.Covers(t.model) {
				post(dim, use.gpus)
			}
		}
	}
}

func countActive(pod *fw.Pod, sign int) {
	gang, priority := pod.Gang, pod.Priority()
	priorities := gang.Queue.Priorities
	if priorities[priority] += sign; priorities[priority] == 0 {
		delete(priorities, priority)
	}
	gang.Holding += sign
	if gang.Holding == max(0, sign) {
		for q := gang.Queue; q != nil; q = q.Parent {
			q.Gangs += sign
		}
	}
}

// nominalGPUMiB is the memory of the GPU by which a pod that asks for memory is weighed against its queue's others.
const nominalGPUMiB = 40 << 10

// countDemand is for a pod that asks. It changes with no trial that only places a pod.
func (t *queueTree) countDemand(pod *fw.Pod, sign int) {
	if len(t.queuesByName) == 1 {
		return
	}
	shape, demands := pod.Shape, pod.Gang.Queue.Demands
	reach := shape.Reach()
	demand := demands[reach]
	if demand == nil {
		demand = &fw.Demand{Shape: shape, Amounts: make([]fw.Sum, len(t.dimensions))}
		demands[reach] = demand
	}
	for dim := range t.dimensions {
		d := &t.dimensions[dim]
		amount := d.Need(shape, nominalGPUMiB)
		if d.Resource == fw.GPU {
			amount = fw.AddCapped(amount, fw.AddCapped(shape.OtherGPUs, shape.ClaimedGPUs))
		}
		demand.Amounts[dim].Add(amount, sign)
	}
	if demand.Pods += sign; demand.Pods == 0 {
		delete(demands, reach)
	}
}
