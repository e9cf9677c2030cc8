package evict

import (
	"fmt"
	"strings"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/plan"
)

// Cause is why a pod is evicted. Each kind uses only some of the fields.
type Cause struct {
	Action fw.Action
	Kind   plan.Cause
	// For is the pod or the gang that gains, or the gang that is stale, as namespace/name.
	For string
	// To is the node where room is held for the victim's successor, if there is one.
	To string

	// Queue and Priority are those of the gang that gains.
	Queue, VictimQueue       string
	Priority, VictimPriority int32
	// Minimum is that of a stale gang.
	Minimum int
	// Words, if set, are the cause of an eviction that no plan called for.
	Words string
}

// In returns the cause as it may be told in a namespace, where no name from another belongs.
func (c Cause) In(namespace string) Cause {
	if theirs, _, named := strings.Cut(c.For, "/"); named && theirs != namespace && c.Kind != plan.Shed {
		c.For = "a gang in another namespace"
	}
	return c
}

// String words the cause for the victim's event and the log.
func (c Cause) String() string {
	if c.Words != "" {
		return c.Words
	}
	var words string
	switch c.Kind {
	case plan.BelowMinimum:
		words = fmt.Sprintf("gang %s ran below its minimum of %d for longer than its grace period", c.For, c.Minimum)
	case plan.HostFailed, plan.OutsideRadius:
		words = "its node is outside its latency bound"
		if c.Kind == plan.HostFailed {
			words = "its node has failed"
		}
		if c.To != "" {
			words += fmt.Sprintf(", and room is held on %s for its successor", c.To)
		}
	case plan.SavesBackupRoom:
		words = fmt.Sprintf("moved to %s, where room is held for its successor, to hold less room for backups", c.To)
	case plan.Forfeited:
		words = fmt.Sprintf("evicted for %s, as its GPUs had been idle for longer than queue %s allows", c.For, c.VictimQueue)
	case plan.Shed:
		words = "evicted because of " + c.For
	case plan.SavesPower:
		words = fmt.Sprintf("moved to %s, where room is held for its successor, to save power", c.To)
	case plan.Fragmentation:
		words = fmt.Sprintf("moved to %s, where room is held for its successor, so that %s fits", c.To, c.For)
	case plan.Borrowed:
		words = fmt.Sprintf("evicted for %s, as its queue %s is owed room that queue %s had borrowed", c.For, c.Queue, c.VictimQueue)
	case plan.Overstayed:
		words = fmt.Sprintf("evicted for %s, as it outran its expected runtime on a node reserved for that gang", c.For)
	case plan.Surplus:
		words = fmt.Sprintf("evicted for %s, which its own gang needs for its minimum", c.For)
	default:
		words = fmt.Sprintf("evicted for %s, whose priority %d is above its %d", c.For, c.Priority, c.VictimPriority)
	}
	return string(c.Action) + ": " + words
}
