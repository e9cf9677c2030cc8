package cluster

import (
	"iter"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	fw "github.com/berth-scheduler/berth/framework"
)

// HoldKind is why room is held.
type HoldKind uint8

// The kinds of hold.
const (
	// Nomination is room that leaving pods free for a waiting pod. That pod owns it.
	Nomination HoldKind = iota
	// Move is room for the successor of a moved pod. The pod that gained by the move owns it.
	Move
	// LostMember is room for the successor of a pod without which a running gang is below its minimum. The gang owns it.
	LostMember
	// LaterStage is room for a pod that a running gang's controller has yet to make. The gang owns it.
	LaterStage
	// Reservation is room that is still in use, and is kept for a gang as it frees. The gang owns it.
	Reservation
	holdKinds
)

// Hold is room for one pod on one node, while no pod is there. Holds last from cycle to
// cycle. Each cycle enters all but reservations in the ledgers anew, as Promised pods.
type Hold struct {
	Node string
	// GPUs are the indexes that are held for a moved sharer. On others it could undo what the move gained.
	GPUs []int
	// Pod is the waiting pod that is to take the room. It is nil if Predecessor is set.
	Pod *fw.Pod
	// Gang is who gets the room, if that is known, and Queue names who pays.
	Gang  *fw.Gang
	Queue string
	// Group names the leaf of the gang that a lost member was in.
	Group string
	// Predecessor is the pod whose controller is to make one that takes the room. One that
	// was read back after a restart has only its names, its controller and a bare shape.
	Predecessor *fw.PodInfo
	// Since is when the hold began, Start when the room will be needed if that is later
	// and known, and Until when the hold lapses. Each may be zero.
	Since, Start, Until time.Time
}

// SuccessorPatience is how long a controller may take to replace a pod that has gone.
// The Job controller backs off for up to ten minutes.
const SuccessorPatience = 11 * time.Minute

// HoldOwner is what some holds begin and end with: a pod or a gang.
type HoldOwner struct {
	Pod  types.UID
	Gang *fw.Gang
}

// Holds are the holds of one kind.
type Holds struct {
	byOwner map[HoldOwner][]Hold
	byNode  map[string][]*Hold
}

// Holds returns those of one kind.
func (c *Cluster) Holds(kind HoldKind) *Holds { return &c.holds[kind] }

// Set replaces an owner's holds. None ends them.
func (h *Holds) Set(owner HoldOwner, holds []Hold) {
	if h.byOwner == nil {
		h.byOwner, h.byNode = map[HoldOwner][]Hold{}, map[string][]*Hold{}
	}
	old := h.byOwner[owner]
	for i := range old {
		node := old[i].Node
		h.byNode[node] = slices.DeleteFunc(h.byNode[node], func(hold *Hold) bool { return hold == &old[i] })
		if len(h.byNode[node]) == 0 {
			delete(h.byNode, node)
		}
	}
	if len(holds) == 0 {
		delete(h.byOwner, owner)
		return
	}
	h.byOwner[owner] = holds
	for i := range holds {
		h.byNode[holds[i].Node] = append(h.byNode[holds[i].Node], &holds[i])
	}
}

// Add adds one to an owner's holds.
func (h *Holds) Add(owner HoldOwner, hold Hold) {
	h.Set(owner, append(slices.Clone(h.Of(owner)), hold))
}

// Len returns the number of owners.
func (h *Holds) Len() int { return len(h.byOwner) }

// Of returns an owner's holds.
func (h *Holds) Of(owner HoldOwner) []Hold {
	if len(h.byOwner) == 0 {
		return nil
	}
	return h.byOwner[owner]
}

// On returns the holds on a node.
func (h *Holds) On(node *fw.Node) []*Hold {
	if len(h.byNode) == 0 {
		return nil
	}
	return h.byNode[node.Name]
}

// All yields the holds by owner, in no fixed order.
func (h *Holds) All() iter.Seq2[HoldOwner, []Hold] {
	return func(yield func(HoldOwner, []Hold) bool) {
		for owner, holds := range h.byOwner {
			if !yield(owner, holds) {
				return
			}
		}
	}
}

// ReservationOf returns the holds of a gang's reservation, if it has one.
func (c *Cluster) ReservationOf(gang *fw.Gang) []Hold {
	return c.holds[Reservation].Of(HoldOwner{Gang: gang})
}

// Nominate holds room on a node for a waiting pod. With no node it ends that.
func (c *Cluster) Nominate(pod *fw.Pod, node string) {
	switch holds := &c.holds[Nomination]; {
	case node == c.Nominated(pod):
	case node == "":
		holds.Set(HoldOwner{Pod: pod.UID}, nil)
	default:
		holds.Set(HoldOwner{Pod: pod.UID}, []Hold{{Node: node, Pod: pod}})
	}
}

// Nominated returns the node on which room is held for a pod, or "".
func (c *Cluster) Nominated(pod *fw.Pod) string {
	if holds := c.holds[Nomination].Of(HoldOwner{Pod: pod.UID}); holds != nil {
		return holds[0].Node
	}
	return ""
}
