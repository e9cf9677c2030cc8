package cluster

import (
	"maps"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
)

// EventKinds is a set of things that can happen in a cluster, and that a waiting gang may wait for.
type EventKinds uint16

// The kinds of event.
const (
	// RoomFreed is a pod or a hold that has left a node or changed there, or a node that has changed.
	RoomFreed EventKinds = 1 << iota
	// PodArrived is a pod that has been given a node, by any scheduler.
	PodArrived
	// PodStarted is a pod that berth placed, and has now seen bound. From then on it can be evicted.
	PodStarted
	// ObjectChanged is a change to an object that only policies understand, such as a
	// volume or a budget, or to what protects a running gang.
	ObjectChanged
	// SharesChanged is a change to what a queue is owed.
	SharesChanged
	// EndlessPodLeft comes with RoomFreed, for a pod that would not have ended by itself.
	EndlessPodLeft
	// TermsChanged is a change to queues, namespaces or policies, which could help any waiting gang.
	TermsChanged

	// EventKindCount is the number of kinds.
	EventKindCount = iota
	// AnyEvent has them all.
	AnyEvent EventKinds = 1<<EventKindCount - 1
)

// Events is what has changed. A gang or a node may be listed more than once.
type Events struct {
	Kinds EventKinds
	// Gangs had a pod or their spec change.
	Gangs []*fw.Gang
	// Freed are the nodes that may have more room, and Altered those of them that have changed in themselves.
	Freed, Altered []*fw.Node
}

// TakeEvents returns what has changed outside any transaction since it was last called.
func (c *Cluster) TakeEvents() Events {
	events := c.events
	c.events = Events{}
	return events
}

// ChangedGangs returns the gangs that TakeEvents would.
func (c *Cluster) ChangedGangs() []*fw.Gang { return c.events.Gangs }

// Add adds other events to these.
func (e *Events) Add(other Events) {
	e.Kinds |= other.Kinds
	e.Gangs, e.Freed, e.Altered = append(e.Gangs, other.Gangs...), append(e.Freed, other.Freed...), append(e.Altered, other.Altered...)
}

// Free notes that nodes may have more room. It skips nil.
func (e *Events) Free(nodes ...*fw.Node) {
	for _, node := range nodes {
		if node != nil && (len(e.Freed) == 0 || e.Freed[len(e.Freed)-1] != node) {
			e.Kinds, e.Freed = e.Kinds|RoomFreed, append(e.Freed, node)
		}
	}
}

// Alter notes that a node has changed in itself.
func (e *Events) Alter(node *fw.Node) {
	e.Altered = append(e.Altered, node)
	e.Free(node)
}

// Touch notes that a gang has changed. It skips nil.
func (e *Events) Touch(gang *fw.Gang) {
	if gang != nil && (len(e.Gangs) == 0 || e.Gangs[len(e.Gangs)-1] != gang) {
		e.Gangs = append(e.Gangs, gang)
	}
}

func (e *Events) notePod(pod, before *fw.Pod) {
	e.Touch(before.Gang)
	e.Touch(pod.Gang)
	same := pod.Node == before.Node && pod.Shape == before.Shape && slices.Equal(pod.GPUs, before.GPUs) && pod.Backup == before.Backup &&
		pod.State.InSoon() == before.State.InSoon() && pod.Gang == before.Gang && maps.Equal(pod.Labels, before.Labels) && slices.Equal(pod.Claims, before.Claims)
	if !same {
		e.Free(before.Node, before.Backup)
		if before.Node != nil && before.Endless {
			e.Kinds |= EndlessPodLeft
		}
	}
	if pod.Node == nil {
		return
	}
	if !same {
		e.Kinds |= PodArrived
	}
	if pod.State == fw.Running && before.State != fw.Running {
		e.Kinds |= PodStarted
		if pod.Gang != nil && len(pod.Gang.Pods) > 1 && pod.Gang.Root.Active > pod.Gang.Root.Minimum() {
			e.Kinds |= ObjectChanged // Other members have become surplus.
		}
	}
	if before.Node != nil && pod.Gang != nil && mayBeEasierToEvict(pod, before) {
		e.Kinds |= ObjectChanged
	}
}

// mayBeEasierToEvict also covers the other replicas of a service, when one more of them is ready.
func mayBeEasierToEvict(pod, before *fw.Pod) bool {
	readiness := pod.Readiness != before.Readiness && before.State == fw.Running &&
		(before.Readiness == fw.Ready || pod.Readiness == fw.Ready && pod.Owner != nil && pod.Owner.Service)
	return readiness || pod.Immovable != before.Immovable || pod.DoNotDisrupt != before.DoNotDisrupt || pod.Irreplaceable != before.Irreplaceable ||
		pod.Controller != before.Controller || pod.Tracked != before.Tracked || pod.Estimate != before.Estimate || !pod.Saved.Equal(before.Saved) || pod.SaveInterval != before.SaveInterval
}

func (e *Events) noteGang(gang *fw.Gang, next *fw.GangSpec) {
	e.Touch(gang)
	if gang.Root == nil || gang.Root.Active == 0 {
		return
	}
	if next.Priority != gang.Priority || next.ClaimsByPod != gang.ClaimsByPod || next.QueueName != gang.QueueName || next.Preemptible != gang.Preemptible {
		e.Kinds |= TermsChanged
	}
	if next.Root.Minimum() != gang.Root.Minimum() || next.Protected != gang.Protected || next.Borrowed != gang.Borrowed || len(next.Shielded) < len(gang.Shielded) || next.Indivisible != gang.Indivisible ||
		next.Started.Before(gang.Started) || next.Profile != gang.Profile || next.Root.Topology != gang.Root.Topology {
		e.Kinds |= ObjectChanged
	}
}
