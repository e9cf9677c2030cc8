package plan

import (
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
)

// Refusal is why a step is not placed, and what would change that.
type Refusal struct {
	Wait *fw.Wait
	Wake
}

// Wake says when a refused gang deserves another turn. A change to the gang
// itself, or to the terms of queues, always earns it one.
type Wake struct {
	Lacks Lack
	// FitOn are the events after which it may fit, whichever nodes they concern.
	FitOn cluster.EventKinds
	// ClaimOn are the events after which a search for victims may succeed.
	ClaimOn cluster.EventKinds
	// At, if set, is a time at which something that is in its way will end.
	At time.Time
}

// Lack is a set of things that can be looked for cheaply after an event.
type Lack uint8

// What a step can lack.
const (
	// LacksAdmission ends when the Admitters pass the step.
	LacksAdmission Lack = 1 << iota
	// LacksRoom may end when a node gains room for one of its pods.
	LacksRoom
	// LacksNode may end when a node comes that could take one of its pods, were it empty.
	LacksNode
)

// Or returns a Wake that fires when either does.
func (w Wake) Or(o Wake) Wake {
	return Wake{w.Lacks | o.Lacks, w.FitOn | o.FitOn, w.ClaimOn | o.ClaimOn, Earliest(w.At, o.At)}
}
