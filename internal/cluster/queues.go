package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/humanize"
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
	// defaults take the pods that name no queue, the first that admits them.
	defaults []*fw.Queue
	// raised are the gangs of the implicit queue whose named priority passes their own.
	raised map[*fw.Gang]struct{}
	// bySlices says that every queue is KAI Scheduler's, so that nodes too are counted in its way.
	bySlices bool
}

// openTerms are the terms of a queue that is promised nothing, and may borrow all.
var openTerms = fw.Terms{Limit: fw.Unlimited, Weight: 1}

// Queues implements framework.Cluster.
func (t *queueTree) Queues() []*fw.Queue { return t.queues }

// Queue returns the queue of that name, or nil.
func (t *queueTree) Queue(name string) *fw.Queue { return t.queuesByName[name] }

// SetQueues replaces the queue tree. The default queue is added unless it is declared.
func (c *Cluster) SetQueues(specs []fw.QueueSpec) {
	c.queuesByName = map[string]*fw.Queue{fw.DefaultQueue: {QueueSpec: fw.QueueSpec{
		Name: fw.DefaultQueue, Priority: 100, Terms: BasicTerms(openTerms), Implicit: true,
	}}}
	c.undeclared = map[string]*fw.Queue{}
	implicit, bySlices := c.queuesByName[fw.DefaultQueue], len(specs) > 0
	for _, spec := range specs {
		c.queuesByName[spec.Name] = &fw.Queue{QueueSpec: spec}
		implicit.Contested = implicit.Contested || spec.Terms[basic[fw.DimGPU]].Quota > 0
		bySlices = bySlices && spec.KAI
	}
	if dimensions := dimensionsOf(specs); !slices.Equal(dimensions, c.dimensions) || bySlices != c.bySlices {
		c.dimensions, c.bySlices = dimensions, bySlices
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
	c.defaults = nil
	for _, q := range c.queues {
		if q.Parent == nil {
			inherit(q)
		}
		if q.Default {
			c.defaults = append(c.defaults, q)
		}
		q.Warnings = append(slices.Clip(q.Warnings), barsOf(q, c.dimensions)...)
		for _, warning := range q.Warnings {
			c.Warn("Queue/"+q.Name, warning)
		}
	}
	c.recountQueues()
	c.events.Kinds |= TermsChanged
}

// inherit passes on to the queues below one what holds for them too.
func inherit(q *fw.Queue) {
	for _, child := range q.Children {
		child.StrictFIFO = child.StrictFIFO || q.StrictFIFO
		if q.Nodes != nil {
			requirements, _ := q.Nodes.Requirements()
			if child.Nodes == nil {
				child.Nodes = labels.NewSelector()
			}
			child.Nodes = child.Nodes.Add(requirements...)
		}
		inherit(child)
	}
}

// barsOf says how a queue's terms keep pods from what another of its terms, or of its children's, promises.
func barsOf(q *fw.Queue, table fw.Dimensions) (warnings []string) {
	if q.Default && len(q.Children) > 0 {
		warnings = append(warnings, "it is a default queue and has children, so the pods that it takes cannot start: only leaves take pods")
	}
	for _, d := range table {
		own, bounded := q.Terms[d]
		if !bounded || q.Problem != "" {
			continue
		}
		if own.Quota > own.Limit && own.Quota != fw.Unlimited {
			warnings = append(warnings, fmt.Sprintf("its limit of %s is below its quota", humanize.WithNoun(d, own.Limit)))
		}
		if i := slices.IndexFunc(q.Children, func(child *fw.Queue) bool {
			return child.Terms[d].Quota > own.Quota && child.Terms[d].Quota != fw.Unlimited
		}); i >= 0 {
			warnings = append(warnings, fmt.Sprintf("its quota of %s is below that of its child %s, whose non-preemptible pods can hold no more, and whose other pods only borrow the rest",
				humanize.WithNoun(d, own.Quota), q.Children[i].Name))
		}
	}
	return warnings
}

// climb follows a queue's parents to the top.
func (t *queueTree) climb(from *fw.Queue) (depth int, problem string) {
	var path []*fw.Queue
	for q := from; ; {
		path = append(path, q)
		parent := t.queuesByName[q.ParentName]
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
func (t *queueTree) SetUsage(name string, usage map[string]float64) {
	if q := t.queuesByName[name]; q != nil {
		q.Usage = usage
	}
}

// Settle brings up to date what a batch of events has left for later.
func (c *Cluster) Settle() {
	c.settleGPUSizes()
	c.settleNamespaces()
	c.settleUndeclaredQueues()
	c.settlePriorities()
	if c.prospects.settle(c) {
		c.recountQueues()
		c.events.Kinds |= TermsChanged
	}
}

func (c *Cluster) recountQueues() {
	c.claimUsers, c.sharers = map[claimUse]int{}, sharers{pods: c.sharers.pods}
	c.prospects.reset(c)
	for _, q := range c.queues {
		c.openAccounts(q)
	}
	for gang := range c.gangs {
		gang.Holding = 0
		c.assignQueue(gang)
		for _, pod := range gang.Pods {
			c.countInQueue(pod, +1)
		}
	}
}

func (t *queueTree) openAccounts(q *fw.Queue) {
	q.Priorities, q.Gangs, q.Demands = map[int32]int{}, 0, map[fw.Reach]*fw.Demand{}
	q.Accounts = make([]fw.Account, len(t.dimensions))
	for dim, d := range t.dimensions {
		terms, listed := q.Terms[d]
		if !listed {
			terms = openTerms
		}
		q.Accounts[dim] = fw.Account{Dimension: d, Terms: terms, Bounded: listed}
	}
}
