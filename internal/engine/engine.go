// Package engine decides: cluster, settings and time in, plan out. It does no
// I/O, reads no clock and imports no policy.
package engine

import (
	"maps"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
)

// RetryInterval is how often a refused gang looks again for victims, and for
// what only time changes, such as a minimum runtime. Room that frees wakes it at once.
const RetryInterval = 5 * time.Second

// Options configure an Engine.
type Options struct {
	Batch v1alpha1.Batch
	// Policies hold for every pod.
	Policies []fw.Policy
	Profiles []Profile
	// DefaultProfile is for gangs that name none.
	DefaultProfile string

	// Discerning says that a policy may tell apart gangs that ask for the same.
	Discerning bool

	// Explain is the namespace/name of a pod whose candidates are to be recorded.
	Explain string
	// Elapsed, if set, returns the wall time that the present cycle has taken,
	// and so puts a cap on searches for victims.
	Elapsed func() time.Duration
	// Reoptimize lets the next cycle move running pods that have a latency bound.
	Reoptimize bool
	// Progress, if set, is told how far a long joint plan has come.
	Progress func(done, total int)
	// Forgetful turns every cache off. Decisions must not differ.
	Forgetful bool
}

// Engine schedules one cluster, cycle after cycle.
type Engine struct {
	Options
	policies
	c        *cluster.Cluster
	rankings rankings
	provided []string

	// waiting has every gang with a waiting pod.
	waiting gangSet
	// held are those of them with a nominated pod, and drawn those that another
	// pod's arrival could help.
	held, drawn gangSet
	parking
	// short has the gangs that run below their minimum, and since when.
	short        map[*fw.Gang]time.Time
	reservations reservations
	// handedOver has the replacements that have taken a claim, until they are seen bound.
	handedOver map[*fw.Pod]claim
	// searched has the searches that failed in cycles that were cut short.
	searched map[searchID]struct{}
	// resting says when a costly consolidation last failed for a pod.
	resting map[*fw.Pod]time.Time
	// postponed and spared are what the API server has lately refused to bind and to evict.
	postponed                            map[*fw.Gang]postponement
	spared                               map[*fw.Pod]time.Time
	lastRetry, lastReoptimize, lastJoint time.Time
	// again makes the next cycle consider every gang that has any chance.
	again bool

	cycle
}

type gangSet = map[*fw.Gang]struct{}

// cycle is the state that lasts for one cycle.
type cycle struct {
	now    time.Time
	result *Result
	// inPlay are the gangs that this cycle considers.
	inPlay gangSet
	// called are those of them that stand for a lot. following are called in mid-line,
	// and dismissed have gone back.
	called               map[*fw.Gang]*call
	following, dismissed []*fw.Gang
	// gained are the gangs for which this cycle has evicted, or given up a placeholder.
	gained gangSet
	// misfits remembers steps that found no room, until room is freed.
	misfits map[signature]misfit
	// holders were promised their room before this cycle.
	holders  []*fw.Pod
	standIns []*fw.Pod
	// loosened is set when gangs that were refused deserve another turn.
	loosened bool
	// withdrew is set once a placement has been taken back.
	withdrew bool

	// reviewBackups is set if something has happened that could spoil a backup, or allow one.
	reviewBackups bool
	// replacing has the pods that take another's place, and so may go without a backup.
	replacing map[*fw.Pod]claim
	// rebacked have just got a backup, one at a time, which a joint plan may improve on.
	rebacked  []*fw.Pod
	proposals map[*fw.Pod]proposal
}

// New returns an engine for a cluster that is still empty.
func New(c *cluster.Cluster, options Options) *Engine {
	e := &Engine{
		Options: options, policies: sortPolicies(c, options), c: c,
		parking: newParking(), waiting: gangSet{}, held: gangSet{}, drawn: gangSet{},
		handedOver: map[*fw.Pod]claim{}, short: map[*fw.Gang]time.Time{}, searched: map[searchID]struct{}{}, resting: map[*fw.Pod]time.Time{},
		postponed: map[*fw.Gang]postponement{}, spared: map[*fw.Pod]time.Time{},
	}
	e.examiners = append(e.examiners, backupRule{e})
	return e
}

// claims are the grounds on which a waiting gang may evict, in the order in which they are tried.
var claims = []fw.Action{fw.Consolidate, fw.Reclaim, fw.Preempt}

// Cycle makes a plan and hands it to use. While use runs the cluster is as the
// plan would leave it. Afterwards placed pods are Binding and victims Leaving,
// until events or the caller say otherwise.
func (e *Engine) Cycle(now time.Time, use func(*Result)) {
	periodic := e.begin(now)
	e.failOver()
	e.honourHolds()
	e.mendBackups()
	e.reserve(periodic)
	e.allocate()
	e.optimize()
	for _, action := range claims {
		e.evictFor(action)
	}
	if e.loosened {
		e.wakeAll()
		e.allocate()
	}
	e.rehouseVictims()
	e.stopStaleGangs()
	e.warnOfExposed()
	use(e.conclude())
	e.end()
}

// Observe takes the place of Cycle on a standby: it keeps up with events and decides nothing.
func (e *Engine) Observe(now time.Time) {
	e.now, e.again = now, true
	e.c.ExpireOrphans(now, orphanLife)
	for _, gang := range e.c.TakeNews().Gangs {
		e.track(gang)
	}
	maps.DeleteFunc(e.short, func(gang *fw.Gang, _ time.Time) bool { return !runsShort(gang) })
}

// begin works out which gangs the news could help.
func (e *Engine) begin(now time.Time) (periodic bool) {
	e.cycle = cycle{now: now, result: &Result{}, inPlay: gangSet{}, gained: gangSet{}, misfits: map[signature]misfit{},
		called: map[*fw.Gang]*call{}, replacing: map[*fw.Pod]claim{}, proposals: map[*fw.Pod]proposal{}}
	e.c.Decide()
	e.c.ExpireOrphans(now, orphanLife)
	e.c.Settle()
	news := e.c.TakeNews()
	e.result.Touched = news.Gangs
	for _, gang := range news.Gangs {
		e.track(gang)
		e.play(gang)
		e.reservations.outdate(gang)
	}

	if periodic = e.Forgetful || now.Sub(e.lastRetry).Abs() >= RetryInterval; periodic {
		e.lastRetry = now
	}
	helped := e.startPolicies(&news) || e.again
	e.again, e.reviewBackups = false, periodic || helped || e.Reoptimize || news.Any()
	e.endRespites()
	e.wake(news, periodic, helped)
	return periodic
}

// startPolicies adds to the news what they change, and reports whether that could help any gang.
func (e *Engine) startPolicies(news *cluster.News) (helped bool) {
	for _, starter := range e.starters {
		helped = starter.StartCycle(e.now) || helped
	}
	news.Altered = append(news.Altered, e.c.TakeNews().Altered...)
	news.Upheaval = e.noteProvided() || news.Upheaval
	if len(e.waiting) > 0 {
		// Here, so that what they learn does not depend on who is woken.
		for _, prof := range e.profiles {
			prof.tune()
		}
	}
	return helped
}

// play has this cycle consider a gang, if it waits.
func (e *Engine) play(gang *fw.Gang) {
	if _, waits := e.waiting[gang]; waits {
		e.unpark(gang)
		delete(e.called, gang)
		e.inPlay[gang] = struct{}{}
	}
}

// track files a gang under the sets that it belongs to.
func (e *Engine) track(gang *fw.Gang) {
	var waits, held, drawn bool
	for _, pod := range gang.Pods {
		if pod.State == fw.Waiting {
			waits = true
			held = held || pod.Nominated != ""
			drawn = drawn || pod.Wait != nil && pod.Wait.ArrivalsHelp
		}
	}
	file := func(set gangSet, belongs bool) {
		if belongs {
			set[gang] = struct{}{}
		} else {
			delete(set, gang)
		}
	}
	e.unpark(gang)
	file(e.waiting, waits)
	file(e.loose, waits)
	file(e.held, held)
	file(e.drawn, drawn)
	if _, known := e.short[gang]; !known && runsShort(gang) {
		e.short[gang] = e.now
	}
}

func (e *Engine) noteProvided() (changed bool) {
	var provided []string
	for _, provider := range e.providers {
		provided = append(provided, provider.Provided()...)
	}
	if changed = !slices.Equal(provided, e.provided); changed {
		e.provided, e.rankings = provided, rankings{}
	}
	return changed
}

// end takes promises off the books, for the next cycle to make again against
// whatever has happened meanwhile.
func (e *Engine) end() {
	for _, standIn := range e.standIns {
		e.c.Move(standIn, fw.Position{})
	}
	for _, decision := range e.result.Decisions {
		for _, pod := range decision.Pods {
			if pod.State == fw.Placed {
				pod.Nominated = ""
				e.c.Move(pod, pod.In(fw.Binding))
			} else {
				pod.Nominated = pod.Node.Name
				e.c.Move(pod, fw.Position{State: fw.Waiting})
			}
			e.c.Commit()
		}
	}
	e.restoreClaims()
	e.c.Commit()
	for gang := range e.inPlay {
		e.track(gang)
	}
	for _, gang := range e.dismissed {
		e.inPlay[gang] = struct{}{}
	}
	e.refused = e.inPlay
	e.cycle, e.Reoptimize = cycle{}, false
}
