package queue

import (
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
	"github.com/berth-scheduler/berth/internal/heap"
)

// Standing is where a gang's last turn has left it in a StrictFIFO queue.
type Standing uint8

// The standings.
const (
	// Clear neither holds a gang back nor is held back.
	Clear Standing = iota
	// Blocking waits for room, and lets no later gang start.
	Blocking
	// Behind has been held back by such a gang.
	Behind
)

// FIFO keeps the gangs of StrictFIFO queues from passing one that waits for room. Those
// behind get their turns one by one, so that a long line costs no more than a short one.
type FIFO struct {
	orders *policyset.Orders
	// lanes are by the queue's name, which outlasts a change to its terms.
	lanes  map[string]*lane
	places map[*fw.Gang]*place
}

type lane struct {
	name     string
	size     int
	blocking map[*fw.Gang]struct{}
	// behind may have places that are out of date.
	behind *heap.Heap[*place]
}

type place struct {
	gang     *fw.Gang
	lane     *lane
	standing Standing
}

// NewFIFO returns one in which nobody waits.
func NewFIFO(orders *policyset.Orders) *FIFO {
	return &FIFO{orders: orders, lanes: map[string]*lane{}, places: map[*fw.Gang]*place{}}
}

// WaitsForRoom reports whether a refused step would start a gang, and could be served once other pods have ended.
// One that never could must not stop its queue.
func WaitsForRoom(step *fw.Step, refusal plan.Refusal) bool {
	if step.Gang.Holding > 0 || refusal.Lacks&(plan.LacksRoom|plan.LacksAdmission) == 0 {
		return false
	}
	for q := step.Gang.Queue; q != nil; q = q.Parent {
		for dim, amount := range step.Charge {
			a := &q.Accounts[dim]
			if a.Bounded && (a.Dimension.Above(amount, a.Limit) || !step.Gang.Preemptible && a.Dimension.Above(amount, a.Quota)) {
				return false
			}
		}
	}
	return true
}

// Blocked reports whether a gang must let an earlier one start first.
func (f *FIFO) Blocked(gang *fw.Gang) bool {
	if !gang.Queue.StrictFIFO || gang.Holding > 0 || f.lanes[gang.Queue.Name] == nil {
		return false
	}
	for other := range f.lanes[gang.Queue.Name].blocking {
		if other != gang && other.Queue == gang.Queue && f.orders.CompareGangs(other, gang) < 0 {
			return true
		}
	}
	return false
}

// Settle records a gang's standing. It returns the gang whose turn has come as a result, or nil.
func (f *FIFO) Settle(gang *fw.Gang, standing Standing) (next *fw.Gang) {
	if len(f.places) == 0 && standing == Clear {
		return nil
	}
	old := f.places[gang]
	if old != nil && old.standing == standing && old.lane.name == gang.Queue.Name {
		return nil
	}
	if standing == Clear {
		delete(f.places, gang)
	} else {
		f.enter(gang, standing)
	}
	if old == nil {
		return nil
	}
	if now := f.places[gang]; now == nil || now.lane != old.lane || standing != Blocking {
		delete(old.lane.blocking, gang)
	}
	if old.lane.size--; old.lane.size == 0 {
		delete(f.lanes, old.lane.name)
	}
	return f.first(old.lane)
}

func (f *FIFO) enter(gang *fw.Gang, standing Standing) {
	name := gang.Queue.Name
	if f.lanes[name] == nil {
		earlier := func(a, b *place) int { return f.orders.CompareGangs(a.gang, b.gang) }
		f.lanes[name] = &lane{name: name, blocking: map[*fw.Gang]struct{}{}, behind: heap.New(nil, earlier)}
	}
	p := &place{gang, f.lanes[name], standing}
	f.places[gang] = p
	p.lane.size++
	if standing == Blocking {
		p.lane.blocking[gang] = struct{}{}
	} else {
		p.lane.behind.Push(p)
	}
}

// first returns the first gang that is behind, unless it is still held back.
func (f *FIFO) first(l *lane) *fw.Gang {
	for l.behind.Len() > 0 && f.places[l.behind.First().gang] != l.behind.First() {
		l.behind.Pop()
	}
	if l.behind.Len() == 0 || f.Blocked(l.behind.First().gang) {
		return nil
	}
	return l.behind.First().gang
}
