package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
)

type queueTree struct {
	queues       []*fw.Queue
	queuesByName map[string]*fw.Queue
	dimensions   fw.Dimensions
	// undeclared has the queues that pay for the pods of missing queues and of parents, by that name.
	undeclared      map[string]*fw.Queue
	undeclaredInUse int
	// Admission is read when a gang or a queue changes, so it must be set while the cluster is empty.
	Admission Admission
	// changedNamespaces have had their labels change since the last Settle.
	changedNamespaces map[string]bool
	// claimUsers counts the pods behind each claim, which is charged only once.
	claimUsers map[claimUse]int
}

type claimUse struct {
	queue           *fw.Queue
	namespace, name string
	// gpus is part of the key, as the pods of one claim learn of its allocation one by one.
	gpus           int64
	active, pinned bool
}

// openTerms are the terms of a queue that is promised nothing, and may borrow all.
var openTerms = fw.Terms{Limit: fw.Unlimited, Weight: 1}

// Queues implements framework.Cluster.
func (c *Cluster) Queues() []*fw.Queue { return c.queues }

// Queue returns the queue of that name, or nil.
func (c *Cluster) Queue(name string) *fw.Queue { return c.queuesByName[name] }

// SetQueues replaces the queue tree. The default queue is added unless it is declared.
func (c *Cluster) SetQueues(specs []fw.QueueSpec) {
	c.queuesByName = map[string]*fw.Queue{fw.DefaultQueue: {QueueSpec: fw.QueueSpec{
		Name: fw.DefaultQueue, Priority: 100, Terms: BasicTerms(openTerms), Implicit: true,
	}}}
	c.undeclared = map[string]*fw.Queue{}
	for _, spec := range specs {
		c.queuesByName[spec.Name] = &fw.Queue{QueueSpec: spec}
	}
	if dimensions := dimensionsOf(specs); !slices.Equal(dimensions, c.dimensions) {
		c.dimensions = dimensions
		c.recountPools()
	}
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
	c.events.Kinds |= TermsChanged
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
func (c *Cluster) SetUsage(name string, usage map[string]float64) {
	if q := c.queuesByName[name]; q != nil {
		q.Usage = usage
	}
}

// Settle brings up to date what a batch of events has left for later.
func (c *Cluster) Settle() {
	c.settleGPUSizes()
	c.settleNamespaces()
	c.settleUndeclaredQueues()
}

func (c *Cluster) recountQueues() {
	c.claimUsers = map[claimUse]int{}
	for _, q := range c.queues {
		c.openAccounts(q)
	}
	for gang := range c.gangs {
		c.assignQueue(gang)
		for _, pod := range gang.Pods {
			c.countInQueue(pod, +1)
		}
	}
}

func (c *Cluster) openAccounts(q *fw.Queue) {
	q.Priorities = map[int32]int{}
	q.Accounts = make([]fw.Account, len(c.dimensions))
	for dim, d := range c.dimensions {
		terms, listed := q.Terms[d]
		if !listed {
			terms = openTerms
		}
		q.Accounts[dim] = fw.Account{Dimension: d, Terms: terms, Bounded: listed}
	}
}
