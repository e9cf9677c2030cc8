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

// QueueNameOf returns the queue that a gang names, or else the default queue of its namespace.
func (c *Cluster) QueueNameOf(spec *fw.GangSpec) string {
	name := cmp.Or(spec.QueueName, fw.DefaultQueue)
	// To name the implicit queue is no way round one's own default queue.
	if len(c.defaults) == 0 || spec.Admitted || spec.QueueName != "" && (name != fw.DefaultQueue || !c.queuesByName[name].Implicit) {
		return name
	}
	for _, q := range c.defaults {
		if c.refusedBy(q, spec.Namespace) == nil {
			return q.Name
		}
	}
	return name
}

// refusedBy returns the queue, q or one above it, that does not admit a namespace, or nil.
func (c *Cluster) refusedBy(q *fw.Queue, namespace string) *fw.Queue {
	for q != nil && (q.Namespaces == nil || q.Namespaces.Matches(labels.Set(c.NamespaceLabels(namespace)))) {
		q = q.Parent
	}
	return q
}

// assignQueue works out who pays for a gang, and whether it may start pods. Its pods must not be counted in a queue.
func (c *Cluster) assignQueue(gang *fw.Gang) {
	name := c.QueueNameOf(&gang.GangSpec)
	gang.Queue = c.queuesByName[name]
	if gang.Queue == nil || len(gang.Queue.Children) > 0 {
		gang.Queue = c.undeclaredQueue(name)
	}
	refuser := c.refusedBy(gang.Queue, gang.Namespace)
	gang.Barred, gang.Closed = c.barred(gang, refuser), nil
	switch barred := gang.Barred; {
	case refuser != nil && gang.Unadmitted:
		gang.Queue = c.undeclaredQueue(notAdmitted)
	case barred != nil && gang.Runs && gang.Queue.ClosedBy() == nil && (barred.Reason == fw.NoQueue || gang.Orphaned && barred == gang.Blocked):
		gang.Barred, gang.Closed = nil, barred
	}
	if q := gang.Queue; q.Undeclared && (gang.Admitted || gang.Unadmitted) {
		c.Warn("Queue/"+cmp.Or(q.ParentName, q.Name), q.Problem+"; the pods that run in it have no quota, and can be reclaimed")
	}
	c.notePriority(gang)
}

// notAdmitted pays for the pods that have reached a node by themselves, and name a queue that they may not use.
const notAdmitted = "(not admitted)"

func (c *Cluster) barred(gang *fw.Gang, refuser *fw.Queue) *fw.Wait {
	blocked, q := gang.Blocked, gang.Queue
	switch {
	case gang.Profile != "" && !slices.Contains(c.Admission.Profiles, gang.Profile):
		return fw.Waitf(fw.InvalidRequest, "there is no profile %q", gang.Profile)
	case blocked != nil && (blocked.Reason == fw.InvalidRequest || gang.QueueName == ""):
		return blocked
	case c.Admission.RequireQueue && (gang.QueueName == "" && !q.Default || q.Implicit):
		return fw.Waitf(fw.NoQueue, "it names no declared queue, and one is required")
	case q.Problem != "":
		return fw.Waitf(fw.NoQueue, "%s", q.Problem)
	case refuser != nil:
		return fw.Waitf(fw.NoQueue, "the namespaceSelector of queue %s does not admit namespace %s", refuser.Name, gang.Namespace)
	}
	if by := q.ClosedBy(); by != nil {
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
		queue := gang.Queue
		c.assignQueue(gang)
		for _, pod := range gang.Pods {
			c.countInQueue(pod, +1)
		}
		if gang.Queue != queue {
			c.announceTerms(gang)
		}
	}
	clear(c.changedNamespaces)
}

// notePriority follows the gangs of the implicit queue whose priority is only named.
func (c *Cluster) notePriority(gang *fw.Gang) {
	q := gang.Queue
	if q.Implicit && gang.Priority != gang.PodPriority && !q.NamedPriorities {
		q.NamedPriorities = true
		c.events.Kinds |= TermsChanged
	}
	if q.Implicit && gang.Priority > gang.PodPriority {
		c.raised[gang] = struct{}{}
	} else if len(c.raised) > 0 {
		delete(c.raised, gang)
	}
}

func (t *queueTree) settlePriorities() {
	q := t.queuesByName[fw.DefaultQueue]
	q.Raised = nil
	for gang := range t.raised {
		if gang.Root.Waiting == 0 {
			continue
		}
		if q.Raised == nil {
			q.Raised = map[string]int64{}
		}
		q.Raised[gang.Namespace] = max(q.Raised[gang.Namespace], int64(gang.Priority)-int64(gang.PodPriority))
	}
}

// undeclaredQueue returns the leaf that pays for pods that name a missing queue, or a parent.
// It has no quota, so others can reclaim what those pods hold.
func (t *queueTree) undeclaredQueue(name string) *fw.Queue {
	if known := t.undeclared[name]; known != nil {
		return known
	}
	none := fw.Terms{Limit: fw.Unlimited}
	q := &fw.Queue{Index: len(t.queues), QueueSpec: fw.QueueSpec{
		Name: name, Terms: BasicTerms(none), Undeclared: true, Problem: fmt.Sprintf("queue %s does not exist", name),
	}}
	if parent := t.queuesByName[name]; parent != nil {
		q.Name, q.ParentName, q.Parent, q.Depth = name+" (own pods)", name, parent, parent.Depth+1
		q.Problem = fmt.Sprintf("queue %s has children, and only leaves take pods", name)
	} else if name == notAdmitted {
		q.Problem = "pods that berth did not bind name a queue that does not admit their namespace"
	}
	t.openAccounts(q)
	t.undeclared[name], t.queues = q, append(t.queues, q)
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

// OwnGangs returns how many gangs still run in a queue that has been given children.
func (t *queueTree) OwnGangs(parent *fw.Queue) int {
	if own := t.undeclared[parent.Name]; own != nil && own.Parent == parent {
		return own.Gangs
	}
	return 0
}
