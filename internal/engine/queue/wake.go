package queue

import (
	"maps"
	"slices"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
)

// StartCycle returns the gangs that the events or the time could help. The caller must
// have removed the gangs that the events changed. Gangs that are retried stay in the pool.
func (p *Pool) StartCycle(now time.Time, events cluster.Events) (gangs []*fw.Gang) {
	p.cycle++
	p.now = now
	if events.Kinds&cluster.TermsChanged != 0 || p.DisableCaches {
		for _, c := range p.classes {
			gangs = append(gangs, p.disband(c)...)
		}
		return gangs
	}
	gangs = p.Wake(events)
	p.putOff = p.NewGangsFirst && !p.putOff && len(events.Gangs) > 0 && p.since(p.wokenAt) == cluster.SharesChanged
	if p.wokenAt != p.clock && !p.putOff {
		p.wokenAt = p.clock
		for c := range p.watched {
			happened, w := p.since(c.refusedAt), c.refusal.Wake
			if happened&w.FitOn != 0 || happened&w.ClaimOn != 0 && slices.ContainsFunc(c.first().steps, p.hints.CouldClaim) {
				gangs = c.retry(gangs)
			}
		}
	}
	gangs = p.wakeDue(gangs)
	for _, gang := range gangs {
		p.members[gang].class.claimsIn = p.cycle
	}
	return gangs
}

// retry appends the class's first gang, unless that is in line already.
func (c *class) retry(gangs []*fw.Gang) []*fw.Gang {
	if first := c.first(); !first.inLine {
		first.inLine = true
		return append(gangs, first.gang)
	}
	return gangs
}

func (p *Pool) wakeDue(gangs []*fw.Gang) []*fw.Gang {
	if p.nextDue.IsZero() || p.now.Before(p.nextDue) {
		return gangs
	}
	p.nextDue = time.Time{}
	for c := range p.timed {
		if p.now.Before(c.refusal.At) {
			p.nextDue = plan.Earliest(p.nextDue, c.refusal.At)
			continue
		}
		c.due, gangs = true, c.retry(gangs)
		c.refusal.At = time.Time{}
		delete(p.timed, c)
	}
	return gangs
}

// Wake notes events, at the start of a cycle or during it, and returns the gangs for which they have made room.
func (p *Pool) Wake(events cluster.Events) (gangs []*fw.Gang) {
	if events.Kinds == 0 {
		return nil
	}
	p.clock++
	for i := range p.happenedAt {
		if events.Kinds&(1<<i) != 0 {
			p.happenedAt[i] = p.clock
		}
	}
	if events.Kinds&cluster.RoomFreed == 0 || len(p.classes) == 0 {
		return nil
	}
	freed, altered := distinct(events.Freed), distinct(events.Altered)
	for c := range p.watched {
		if c.mayFit || c.refusal.FitOn&cluster.RoomFreed != 0 || p.DisableCaches || p.relieved(c, freed) {
			c.mayFit, gangs = true, c.retry(gangs)
		}
	}
	if len(altered) == 0 {
		return gangs
	}
	for c := range p.lackNode {
		if slices.ContainsFunc(c.first().steps, func(step *fw.Step) bool { return p.hints.FitsOn(step, altered, true) }) {
			c.mayFit, gangs = true, c.retry(gangs)
		}
	}
	return gangs
}

func (p *Pool) relieved(c *class, freed []*fw.Node) bool {
	// Behind a refusal that no eviction lifts there may be one that an eviction does.
	lacks, neverClaimed := c.refusal.Lacks, c.refusal.ClaimOn == 0
	return slices.ContainsFunc(c.first().steps, func(step *fw.Step) bool {
		return lacks&plan.LacksAdmission != 0 && p.hints.Admitted(step, neverClaimed) || lacks&plan.LacksRoom != 0 && p.hints.FitsOn(step, freed, false)
	})
}

func distinct(nodes []*fw.Node) []*fw.Node {
	if len(nodes) < 2 {
		return nodes
	}
	return slices.Compact(slices.SortedFunc(slices.Values(nodes), func(a, b *fw.Node) int { return int(a.ID - b.ID) }))
}

// Behind returns the gangs that could claim room, and stand behind one of their queue that is in line. What
// that one and others decide may help them, so they must have their turn. first returns nil for a queue with none.
func (p *Pool) Behind(first func(*fw.Queue) *fw.Gang, orders *policyset.Orders) (gangs []*fw.Gang) {
	for c := range p.watched {
		ahead := first(c.queue)
		if ahead == nil || c.refusal.FitOn|c.refusal.ClaimOn == 0 {
			continue
		}
		if m := c.first(); !m.inLine && orders.CompareGangs(ahead, m.gang) < 0 {
			c.claimsIn, gangs = p.cycle, c.retry(gangs)
		}
	}
	return gangs
}

// AwaitingArrivals returns the gangs that may have waited for a pod that was placed after their turn.
func (p *Pool) AwaitingArrivals() (gangs []*fw.Gang) {
	if p.clock == p.wokenAt && !p.DisableCaches {
		return nil
	}
	for c := range p.watched {
		if c.refusal.FitOn&cluster.PodArrived != 0 && p.since(c.refusedAt)&cluster.PodArrived != 0 {
			gangs = c.retry(gangs)
		}
	}
	return gangs
}

// NextCycle returns when a gang of the pool is due even if no event comes, or zero for never.
func (p *Pool) NextCycle() time.Time {
	if p.clock == p.wokenAt && !p.DisableCaches {
		return p.nextDue
	}
	for c := range p.watched {
		if p.since(c.refusedAt)&(c.refusal.FitOn|c.refusal.ClaimOn) != 0 {
			return p.now
		}
	}
	return p.nextDue
}

const (
	// SweepInterval is how often unschedulable gangs get a turn that no event has earned them. That brings
	// the numbers in their reasons up to date, and is the safety net for a policy that does not say what it waits for.
	SweepInterval = time.Minute
	// sweptClasses is how many classes one sweep takes, the oldest first.
	sweptClasses = 512
)

// Sweep returns, if one is due, the gangs of classes that are not being retried. They leave the pool.
func (p *Pool) Sweep() (gangs []*fw.Gang) {
	if p.sweptAt.IsZero() {
		p.sweptAt = p.now
	}
	if p.NoSweep || p.now.Sub(p.sweptAt).Abs() < SweepInterval {
		return nil
	}
	p.sweptAt = p.now
	classes := slices.DeleteFunc(slices.Collect(maps.Values(p.classes)), func(c *class) bool { return c.first().inLine })
	if len(classes) > sweptClasses {
		slices.SortFunc(classes, func(a, b *class) int {
			if c := a.sweptAt.Compare(b.sweptAt); c != 0 {
				return c
			}
			return compareMembers(a.first(), b.first())
		})
	}
	for _, c := range classes[:min(len(classes), sweptClasses)] {
		gangs = append(gangs, p.disband(c)...)
	}
	return gangs
}

func (p *Pool) disband(c *class) []*fw.Gang {
	gangs := c.gangs()
	for _, gang := range gangs {
		delete(p.members, gang)
	}
	delete(p.classes, c.key)
	p.index(c, plan.Wake{})
	return gangs
}
