package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
)

type ledgerOfQueues struct {
	queues       []*fw.Queue
	queuesByName map[string]*fw.Queue
	models       []string
	// claimUsers counts the pods behind each claim, which is charged only once.
	claimUsers map[claimUse]int
}

type claimUse struct {
	queue           *fw.Queue
	namespace, name string
	active, pinned  bool
}

// Queues implements framework.Cluster.
func (c *Cluster) Queues() []*fw.Queue { return c.queues }

// Models implements framework.Cluster.
func (c *Cluster) Models() []string { return c.models }

// Queue returns the queue of that name, or nil.
func (c *Cluster) Queue(name string) *fw.Queue { return c.queuesByName[name] }

// SetQueues replaces the queue tree. The default queue is added unless it is declared.
func (c *Cluster) SetQueues(specs []fw.QueueSpec) {
	open := fw.Terms{Limit: fw.Unlimited, Weight: 1}
	c.queuesByName = map[string]*fw.Queue{fw.DefaultQueue: {QueueSpec: fw.QueueSpec{
		Name: fw.DefaultQueue, Priority: 100, Terms: [fw.Basic]fw.Terms{open, open, open}, Implicit: true,
	}}}
	models := map[string]bool{}
	for _, spec := range specs {
		c.queuesByName[spec.Name] = &fw.Queue{QueueSpec: spec}
		for model := range spec.ModelTerms {
			models[model] = true
		}
	}
	c.models = slices.Sorted(maps.Keys(models))
	c.queues = slices.SortedFunc(maps.Values(c.queuesByName), func(a, b *fw.Queue) int { return cmp.Compare(a.Name, b.Name) })

	problems := make([]string, len(c.queues))
	for i, q := range c.queues {
		q.Index = i
		q.Depth, problems[i] = c.climb(q)
	}
	for i, q := range c.queues {
		if q.Problem = problems[i]; q.Problem != "" {
			c.Warn("Queue/"+q.Name, q.Problem)
		} else if q.Parent = c.queuesByName[q.ParentName]; q.Parent != nil {
			q.Parent.Children = append(q.Parent.Children, q)
		}
	}
	c.recountQueues()
	c.news.Upheaval = true
}

// climb follows a queue's parents to the top.
func (c *Cluster) climb(from *fw.Queue) (depth int, problem string) {
	var path []*fw.Queue
	for q := from; ; {
		path = append(path, q)
		parent := c.queuesByName[q.ParentName]
		switch {
		case q.Problem != "":
			return 0, fmt.Sprintf("queue %s: %s", q.Name, q.Problem)
		case q.ParentName == "":
			return len(path) - 1, ""
		case parent == nil || parent.Implicit:
			return 0, fmt.Sprintf("the parent %s of queue %s does not exist", q.ParentName, q.Name)
		case slices.Contains(path, parent):
			return 0, fmt.Sprintf("the parents of queue %s form a loop at %s", from.Name, parent.Name)
		case len(path) == fw.MaxQueueDepth:
			return 0, fmt.Sprintf("queue %s is nested deeper than the limit of %d", from.Name, fw.MaxQueueDepth)
		}
		q = parent
	}
}

// SetUsage records a queue's past use, which changes too often to rebuild the tree for.
func (c *Cluster) SetUsage(name string, usage [fw.Basic]float64) {
	if q := c.queuesByName[name]; q != nil {
		q.Usage = usage
	}
}

// Settle brings up to date what a batch of events has left for later.
func (c *Cluster) Settle() { c.settleGPUSizes() }

func (c *Cluster) recountQueues() {
	c.claimUsers = map[claimUse]int{}
	for _, q := range c.queues {
		q.Priorities = map[int32]int{}
		q.Accounts = make([]fw.Account, 0, fw.Basic+len(c.models))
		for _, terms := range q.Terms {
			q.Accounts = append(q.Accounts, fw.Account{Terms: terms, Bounded: true})
		}
		for _, model := range c.models {
			terms, listed := q.ModelTerms[model]
			if !listed {
				terms = fw.Terms{Limit: fw.Unlimited, Weight: 1}
			}
			q.Accounts = append(q.Accounts, fw.Account{Terms: terms, Bounded: listed})
		}
	}
	for gang := range c.gangs {
		gang.Queue = c.queueOf(gang)
		for _, pod := range gang.Pods {
			c.countInQueue(pod, +1)
		}
	}
}

func (c *Cluster) queueOf(gang *fw.Gang) *fw.Queue {
	return c.queuesByName[cmp.Or(gang.QueueName, fw.DefaultQueue)]
}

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
			use := claimUse{pod.Gang.Queue, pod.Namespace, claim.Name, true, !pod.Gang.Preemptible}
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
	if gang.Queue == nil || !active && !pod.Eligible() {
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
		use := claimUse{gang.Queue, pod.Namespace, claim.Name, active, !gang.Preemptible}
		before := c.claimUsers[use]
		if c.claimUsers[use] += sign; c.claimUsers[use] == 0 {
			delete(c.claimUsers, use)
		}
		if before == 0 || before+sign == 0 {
			post(fw.DimGPU, fw.MulCapped(claim.GPUs, fw.WholeGPU))
		}
	}
}
