package engine

import (
	"maps"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/rank"
)

// call is a gang that has been called back from its lot for this cycle.
type call struct {
	lot   *lot
	waits map[*fw.Pod]*fw.Wait
	// active is the gang's size at the time.
	active int
	// claimsOnly says that no node has room for it, so only evictions could help.
	claimsOnly bool
}

// wake puts in play the gangs that the news could help.
func (e *Engine) wake(news cluster.News, periodic, helped bool) {
	e.parkRefused()
	switch {
	case news.Upheaval || e.Forgetful || e.Reoptimize:
		e.wakeLots(slices.Collect(maps.Values(e.lots)))
	case periodic:
		e.wakeLots(e.dueForRefresh(e.now))
	}
	if len(news.Altered) > 0 {
		for _, l := range e.lots {
			if _, hopeful := e.hopeful[l]; !hopeful && e.couldHold(l, news.Altered) {
				e.hopeful[l] = struct{}{}
			}
		}
	}
	freed := append(news.Freed, news.Altered...)
	roomy := e.wakeFor(freed)
	switch {
	case news.Upheaval || periodic || helped:
		e.wakeAll()
	case roomy:
		// The room is about to be given away, so those who would evict for it must have their say.
		for l := range e.hopeful {
			e.callToClaim(l)
		}
		fallthrough
	case news.Objects || len(freed) > 0:
		maps.Copy(e.inPlay, e.loose)
	case news.Arrivals:
		maps.Copy(e.inPlay, e.drawn)
	}
	maps.Copy(e.inPlay, e.held)
}

func (e *Engine) wakeLots(lots []*lot) {
	for _, l := range lots {
		for _, gang := range e.disband(l) {
			e.inPlay[gang] = struct{}{}
		}
	}
}

// wakeFor calls on the lots that changes to some nodes could help, and reports whether there were any.
func (e *Engine) wakeFor(freed []*fw.Node) (some bool) {
	if len(freed) == 0 || len(e.hopeful) == 0 {
		return false
	}
	slices.SortFunc(freed, func(a, b *fw.Node) int { return int(a.ID - b.ID) })
	freed = slices.Compact(freed)
	for l := range e.hopeful {
		helped := l.lack == lacksQuota && e.admits(l)
		for _, shape := range l.shapes {
			for i := 0; i < len(freed) && !helped && l.lack == lacksRoom; i++ {
				helped = e.placer.Ranker.Rate(shape, l.profile, freed[i]).Fit != rank.Never
			}
		}
		if helped {
			e.callFirst(l, false)
			some = true
		}
	}
	return some
}

func (e *Engine) admits(l *lot) bool {
	gang := e.first(l)
	return e.policies.Admit(&fw.Step{Gang: gang, Pods: gang.Pods, Charge: l.charge}) == nil
}

// wakeAll puts in play the loose gangs, and the first of each lot that has any chance.
func (e *Engine) wakeAll() {
	maps.Copy(e.inPlay, e.loose)
	for _, c := range e.called {
		c.claimsOnly = c.claimsOnly && !e.fitsAnywhere(c.lot.shapes, c.lot.profile)
	}
	for l := range e.hopeful {
		switch {
		case e.isOut(l):
		case l.lack == lacksQuota || l.reason == fw.Reserved || e.fitsAnywhere(l.shapes, l.profile):
			e.callFirst(l, false)
		default:
			e.callToClaim(l)
		}
	}
}

func (e *Engine) callToClaim(l *lot) {
	if gang := e.first(l); slices.ContainsFunc(claims, func(action fw.Action) bool { return e.evictor.CouldClaim(action, gang) }) {
		e.callFirst(l, true)
	}
}

func (e *Engine) isOut(l *lot) bool {
	c := e.called[l.out]
	return c != nil && c.lot == l
}

// callFirst puts a lot's first gang in play and returns it, unless one of the lot's is in play already.
func (e *Engine) callFirst(l *lot, claimsOnly bool) *fw.Gang {
	gang := e.first(l)
	if gang == nil || e.isOut(l) {
		return nil
	}
	c := &call{lot: l, waits: map[*fw.Pod]*fw.Wait{}, active: gang.Root.Active, claimsOnly: claimsOnly}
	for _, pod := range gang.Pods {
		c.waits[pod] = pod.Wait
	}
	e.unpark(gang)
	l.out, e.called[gang], e.inPlay[gang] = gang, c, struct{}{}
	return gang
}

// callNext has the next of its lot follow a gang that has been placed.
func (e *Engine) callNext(placed *fw.Gang) {
	if c := e.called[placed]; c != nil {
		delete(e.called, placed)
		if next := e.callFirst(c.lot, false); next != nil {
			e.following = append(e.following, next)
		}
	}
}

// contenders yields those of the gangs for which there may be room.
func (e *Engine) contenders(gangs gangSet) func(yield func(*fw.Gang) bool) {
	return func(yield func(*fw.Gang) bool) {
		for gang := range gangs {
			if c := e.called[gang]; (c == nil || !c.claimsOnly) && !yield(gang) {
				return
			}
		}
	}
}

// dismissCalled takes out of play the called gangs for which nothing has changed.
// If one now waits for another reason, so does its whole lot.
func (e *Engine) dismissCalled() {
	for gang, c := range e.called {
		var wait *fw.Wait
		for _, pod := range gang.Pods {
			if pod.Eligible() && (pod.Wait.Reason != c.lot.reason || pod.Wait.ArrivalsHelp) {
				wait = pod.Wait
			}
		}
		switch {
		case c.lot.only == nil && e.policies.Examined(gang.Pods...):
			e.wakeLots([]*lot{c.lot}) // The others may differ from it now, and get their turns next.
			e.again = true
		case wait != nil:
			for _, other := range e.disband(c.lot) {
				e.inPlay[other] = struct{}{}
				for _, pod := range other.Pods {
					pod.Wait = wait
				}
			}
		case gang.Root.Active == c.active:
			for pod, wait := range c.waits {
				pod.Wait = wait
			}
			delete(e.inPlay, gang)
			e.dismissed = append(e.dismissed, gang)
		}
	}
}
