// Package queue says which gang is next, and which of the unschedulable ones an
// event or the clock can help. So a cycle costs the number of different requests
// that wait, and not the number of pods.
package queue

import (
	"cmp"
	"maps"
	"slices"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/plan"
)

// Hints are cheap questions about a refused step, like kube-scheduler's queueing hints.
// Each may say yes in vain, and never says no if a turn could place the step.
type Hints interface {
	// Admitted reports whether the policies admit the step or, with orRelieved, would after evictions.
	Admitted(step *fw.Step, orRelieved bool) bool
	// FitsOn reports whether one of the step's pods fits one of the nodes. With empty, it disregards their load.
	FitsOn(step *fw.Step, nodes []*fw.Node, empty bool) bool
	CouldClaim(step *fw.Step) bool
}

// Options configure a Pool.
type Options struct {
	// NoSweep turns Sweep off.
	NoSweep bool
	// NewGangsFirst leaves the gangs that only new shares could help to the next cycle, if others have just come.
	NewGangsFirst bool
	// DisableCaches has every gang retried in every cycle.
	DisableCaches bool
}

// Pool keeps the unschedulable gangs out of the cycles that cannot help them.
type Pool struct {
	hints Hints
	Options

	classes map[classKey]*class
	members map[*fw.Gang]*member
	// These are the classes that any event may concern, those that only a node or a time can, and the first of those times.
	watched, lackNode, timed map[*class]struct{}
	nextDue                  time.Time

	// clock ticks with each batch of events, and happenedAt is its reading at the last of each kind.
	clock      uint64
	happenedAt [cluster.EventKindCount]uint64
	// wokenAt is its reading at the start of the cycle.
	wokenAt uint64
	// putOff says that NewGangsFirst has applied in this cycle. It never does twice in a row, so that no gang starves.
	putOff  bool
	cycle   uint64
	now     time.Time
	sweptAt time.Time
}

// NewPool returns an empty pool.
func NewPool(hints Hints, options Options) *Pool {
	return &Pool{hints: hints, Options: options, classes: map[classKey]*class{}, members: map[*fw.Gang]*member{},
		watched: map[*class]struct{}{}, lackNode: map[*class]struct{}{}, timed: map[*class]struct{}{}}
}

// Len returns the number of gangs in the pool.
func (p *Pool) Len() int { return len(p.members) }

// keyOf is given the key of a gang's only step, or nil if there is more to the gang.
func keyOf(gang *fw.Gang, key *plan.ClaimKey) classKey {
	if key == nil || key.Only != nil {
		return classKey{only: gang}
	}
	return classKey{ClaimKey: *key}
}

// Add records a refusal, which holds for the gang's whole class. key is that of the gang's only step, or
// nil if there is more to the gang. If the class waits for a new reason, Add returns its other gangs.
func (p *Pool) Add(gang *fw.Gang, key *plan.ClaimKey, steps []*fw.Step, refusal plan.Refusal) (others []*fw.Gang) {
	k, m := keyOf(gang, key), p.members[gang]
	if m != nil && m.class.key != k {
		p.Remove(gang)
		m = nil
	}
	c := p.classes[k]
	switch {
	case c == nil:
		c = &class{key: k, queue: gang.Queue, sweptAt: p.now}
		p.classes[k] = c
	case k.only == nil && c.refusal.Wait.Reason != refusal.Wait.Reason:
		others = c.gangs()
	}
	if m == nil {
		m = c.add(gang)
		p.members[gang] = m
	}
	m.steps, m.inLine = steps, false
	c.refusedAt, c.mayFit, c.due, c.claimsIn = p.clock, false, false, 0
	if c.refusal.Wake != refusal.Wake {
		p.index(c, refusal.Wake)
	}
	c.refusal = refusal
	return others
}

func (p *Pool) index(c *class, w plan.Wake) {
	file := func(set map[*class]struct{}, belongs bool) {
		if belongs {
			set[c] = struct{}{}
		} else {
			delete(set, c)
		}
	}
	file(p.watched, w.Lacks&^plan.LacksNode != 0 || w.FitOn|w.ClaimOn != 0)
	file(p.lackNode, w.Lacks&plan.LacksNode != 0)
	file(p.timed, !w.At.IsZero())
	p.nextDue = plan.Earliest(p.nextDue, w.At)
}

// Remove takes out a gang that has been served or has changed. If it was being
// retried, the next of its class takes its place, and Remove returns that one.
func (p *Pool) Remove(gang *fw.Gang) (next *fw.Gang) {
	if !p.Has(gang) {
		return nil
	}
	m := p.members[gang]
	c := m.class
	delete(p.members, gang)
	c.remove(m)
	if c.size == 0 {
		delete(p.classes, c.key)
		p.index(c, plan.Wake{})
		return nil
	}
	if !m.inLine || c.first().inLine {
		return nil
	}
	c.first().inLine = true
	return c.first().gang
}

// Outgrown reports whether a gang is in a class that its key, which is as for Add, no longer stands for.
func (p *Pool) Outgrown(gang *fw.Gang, key *plan.ClaimKey) bool {
	return p.Has(gang) && p.members[gang].class.key != keyOf(gang, key)
}

// Known is what an earlier refusal still tells about a gang.
type Known struct {
	plan.Refusal
	// FitFails says that nothing has happened since that could let it fit.
	FitFails bool
	// Since are the events since that could let a claim succeed.
	Since cluster.EventKinds
	// ClaimedThisCycle says that the class has had its one chance in this cycle to claim room.
	ClaimedThisCycle bool
}

// Lookup returns what is known of a gang's class. key is as for Add.
func (p *Pool) Lookup(gang *fw.Gang, key *plan.ClaimKey) Known {
	c := p.classes[keyOf(gang, key)]
	// A gang that has waited longer than its class may claim more.
	if c == nil || p.DisableCaches || gang.Created.Before(c.first().created) {
		return Known{Since: cluster.AnyEvent}
	}
	r, happened := c.refusal, p.since(c.refusedAt)
	known := Known{Refusal: r, Since: happened & r.ClaimOn, ClaimedThisCycle: r.ClaimOn != 0 && c.claimsIn != p.cycle}
	known.FitFails = r.Lacks&(plan.LacksRoom|plan.LacksNode) != 0 && r.Lacks&plan.LacksAdmission == 0 && !c.mayFit && happened&r.FitOn == 0
	if c.due || r.ClaimOn == 0 || c.mayFit {
		known.Since = cluster.AnyEvent
	}
	if c.due {
		known.FitFails, known.At = known.FitFails && c.key.only == nil, time.Time{}
	}
	return known
}

// since returns the kinds of event that have happened after a reading of the clock.
func (p *Pool) since(clock uint64) (kinds cluster.EventKinds) {
	for i, at := range p.happenedAt {
		if at > clock {
			kinds |= 1 << i
		}
	}
	return kinds
}

// Has reports whether a gang is in the pool.
func (p *Pool) Has(gang *fw.Gang) bool { return len(p.members) > 0 && p.members[gang] != nil }

// Gangs returns them in no fixed order.
func (p *Pool) Gangs() []*fw.Gang { return slices.Collect(maps.Keys(p.members)) }

// Firsts yields the first gang of each class, in no fixed order.
func (p *Pool) Firsts(yield func(*fw.Gang) bool) {
	for _, c := range p.classes {
		if !yield(c.first().gang) {
			return
		}
	}
}

// After returns the gang that follows one in its class, or nil.
func (p *Pool) After(gang *fw.Gang) *fw.Gang {
	members := p.members[gang].class.members
	i, _ := slices.BinarySearchFunc(members, p.members[gang], compareMembers)
	for _, m := range members[i:] {
		if m.class != nil && m.gang != gang {
			return m.gang
		}
	}
	return nil
}

// WithClassmates returns some gangs and all the others of their classes.
func (p *Pool) WithClassmates(gangs []*fw.Gang) (all []*fw.Gang) {
	for _, gang := range gangs {
		if m := p.members[gang]; m != nil {
			all = append(all, m.class.gangs()...)
		} else {
			all = append(all, gang)
		}
	}
	return all
}

// WaitOf returns why a step of a gang in the pool was last refused.
func (p *Pool) WaitOf(step *fw.Step) *fw.Wait {
	return cmp.Or(p.members[step.Gang].class.refusal.Wait, step.Pods[0].Wait)
}
