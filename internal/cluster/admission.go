package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	fw "github.com/berth-scheduler/berth/framework"
)

// Admission is what the configuration asks of every gang.
type Admission struct {
	// RequireQueue bars the implicit default queue.
	RequireQueue bool
	// Profiles are the names that a gang may give.
	Profiles []string
}

// assignQueue works out who pays for a gang, and whether it may start pods. Its pods must not be counted in a queue.
func (c *Cluster) assignQueue(gang *fw.Gang) {
	name := cmp.Or(gang.QueueName, fw.DefaultQueue)
	gang.Queue = c.queuesByName[name]
	if gang.Queue == nil || len(gang.Queue.Children) > 0 {
		gang.Queue = c.undeclaredQueue(name)
	}
	gang.Barred = c.barred(gang)
}

func (c *Cluster) barred(gang *fw.Gang) *fw.Wait {
	blocked, q := gang.Blocked, gang.Queue
	switch {
	case gang.Profile != "" && !slices.Contains(c.Admission.Profiles, gang.Profile):
		return fw.Waitf(fw.InvalidRequest, "there is no profile %q", gang.Profile)
	case blocked != nil && (blocked.Reason == fw.InvalidRequest || gang.QueueName == ""):
		return blocked
	case c.Admission.RequireQueue && (gang.QueueName == "" || q.Implicit):
		return fw.Waitf(fw.NoQueue, "it names no declared queue, and one is required")
	case q.Problem != "":
		return fw.Waitf(fw.NoQueue, "%s", q.Problem)
	}
	for ; q != nil; q = q.Parent {
		if q.Namespaces != nil && !q.Namespaces.Matches(labels.Set(c.NamespaceLabels(gang.Namespace))) {
			return fw.Waitf(fw.NoQueue, "the namespaceSelector of queue %s does not admit namespace %s", q.Name, gang.Namespace)
		}
	}
	if by := gang.Queue.ClosedBy(); by != nil {
		return fw.Waitf(fw.QueueHeld, "queue %s is %s, and starts nothing", by.Name, by.State)
	}
	return blocked
}

func (c *Cluster) settleNamespaces() {
	if len(c.changedNamespaces) == 0 {
		return
	}
	for gang := range c.gangs {
		if !c.changedNamespaces[gang.Namespace] {
			continue
		}
		for _, pod := range gang.Pods {
			c.countInQueue(pod, -1)
		}
		gang.Barred = c.barred(gang)
		for _, pod := range gang.Pods {
			c.countInQueue(pod, +1)
		}
	}
	clear(c.changedNamespaces)
}

// undeclaredQueue returns the leaf that pays for pods that name a missing queue, or a parent.
// It has no quota, so others can reclaim what those pods hold.
func (c *Cluster) undeclaredQueue(name string) *fw.Queue {
	if known := c.undeclared[name]; known != nil {
		return known
	}
	none := fw.Terms{Limit: fw.Unlimited}
	q := &fw.Queue{Index: len(c.queues), QueueSpec: fw.QueueSpec{
		Name: name, Terms: BasicTerms(none), Undeclared: true, Problem: fmt.Sprintf("queue %s does not exist", name),
	}}
	if parent := c.queuesByName[name]; parent != nil {
		q.Name, q.ParentName, q.Parent, q.Depth = name+" (own pods)", name, parent, parent.Depth+1
		q.Problem = fmt.Sprintf("queue %s has children, and only leaves take pods", name)
	}
	c.openAccounts(q)
	c.undeclared[name], c.queues = q, append(c.queues, q)
	return q
}

// settleUndeclaredQueues forgets those that no gang uses, once there are enough for that to be worth a pass.
func (c *Cluster) settleUndeclaredQueues() {
	if len(c.undeclared) < max(64, 2*c.undeclaredInUse) {
		return
	}
	used := map[*fw.Queue]bool{}
	for gang := range c.gangs {
		used[gang.Queue] = true
	}
	maps.DeleteFunc(c.undeclared, func(_ string, q *fw.Queue) bool { return !used[q] })
	c.undeclaredInUse = len(c.undeclared)
	c.queues = slices.DeleteFunc(slices.Clone(c.queues), func(q *fw.Queue) bool { return q.Undeclared && !used[q] })
	for i, q := range c.queues {
		q.Index = i
	}
}
