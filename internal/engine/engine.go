// Package engine decides: cluster, settings and time in, plan out. It does no
// I/O, reads no clock and imports no policy.
package engine

import (
	"maps"
	"time"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/backup"
	"github.com/berth-scheduler/berth/internal/engine/evict"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
	"github.com/berth-scheduler/berth/internal/engine/reserve"
)

// RetryInterval is how often a refused gang looks again for victims, and for
// what only time changes, such as a minimum runtime. Room that frees wakes it at once.
const RetryInterval = 5 * time.Second

// Options configure an Engine.
type Options struct {
	Batch v1alpha1.Batch
	// Policies hold for every pod.
	Policies []fw.Policy
	Profiles []policyset.ProfileConfig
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
	c        *cluster.Cluster
	policies *policyset.Set
	draft    *plan.Draft
	placer   *place.Placer
	evictor  *evict.Evictor
	reserver *reserve.Reserver
	backups  *backup.Keeper
	// reservationsStale is set when they must be worked out again.
	reservationsStale bool
	reservedAt        uint64

	// waiting has every gang with a waiting pod.
	waiting gangSet
	// held are those of them with a nominated pod, and drawn those that another
	// pod's arrival could help.
	held, drawn gangSet
	parking
	// short has the gangs that run below their minimum, and since when.
	short map[*fw.Gang]time.Time
	// searched has the searches that failed in cycles that were cut short.
	searched map[searchID]struct{}
	// postponed is what the API server has lately refused to bind.
	postponed                 map[*fw.Gang]postponement
	lastRetry, lastReoptimize time.Time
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
	// holders were promised their room before this cycle.
	holders []*fw.Pod
	// loosened is set when gangs that were refused deserve another turn.
	loosened bool
	// withdrew is set once a placement has been taken back.
	withdrew bool
}

// New returns an engine for a cluster that is still empty.
func New(c *cluster.Cluster, options Options) *Engine {
	e := &Engine{
		Options: options, c: c, parking: newParking(), waiting: gangSet{}, held: gangSet{}, drawn: gangSet{},
		short: map[*fw.Gang]time.Time{}, searched: map[searchID]struct{}{}, postponed: map[*fw.Gang]postponement{},
	}
	e.policies = policyset.New(policyset.Config{Policies: options.Policies, Profiles: options.Profiles, DefaultProfile: options.DefaultProfile})
	for _, policy := range e.policies.All {
		c.Attach(policy)
	}
	e.draft = plan.NewDraft(c, e.policies)
	e.draft.Barred = e.barred
	e.placer = place.New(c, e.policies, place.Options{SearchBudget: options.Batch.SearchBudget})
	e.evictor = evict.New(c, e.policies, e.draft, e.placer, evict.Options{Batch: &e.Batch, Elapsed: options.Elapsed})
	e.reserver = reserve.New(c, e.policies, e.draft, e.placer)
	e.backups = backup.New(c, e.policies, e.draft, e.placer)
	e.placer.Gatekeeper, e.placer.Pairer = e.reserver, e.backups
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
	e.backups.Repair()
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
	e.backups.CoverTheRest()
	use(e.conclude())
	e.end()
}

// Observe takes the place of Cycle on a standby: it keeps up with events and decides nothing.
func (e *Engine) Observe(now time.Time) {
	e.now, e.again = now, true
	e.backups.Expire(now)
	for _, gang := range e.c.TakeNews().Gangs {
		e.track(gang)
	}
	maps.DeleteFunc(e.short, func(gang *fw.Gang, _ time.Time) bool { return !runsShort(gang) })
}

// begin works out which gangs the news could help.
func (e *Engine) begin(now time.Time) (periodic bool) {
	e.cycle = cycle{now: now, result: &Result{}, inPlay: gangSet{}, called: map[*fw.Gang]*call{}}
	e.draft.Open(now)
	e.placer.StartCycle()
	e.findExplained()
	e.c.Decide()
	e.backups.Expire(now)
	e.c.Settle()
	news := e.c.TakeNews()
	e.result.Touched = news.Gangs
	for _, gang := range news.Gangs {
		e.track(gang)
		e.play(gang)
		e.reservationsStale = e.reservationsStale || e.c.ReservationOf(gang) != nil
	}

	if periodic = e.Forgetful || now.Sub(e.lastRetry).Abs() >= RetryInterval; periodic {
		e.lastRetry = now
	}
	helped := e.startPolicies(&news) || e.again
	e.again = false
	e.backups.Planner.Reoptimize, e.backups.Planner.Progress, e.backups.Planner.Always = e.Reoptimize, e.Progress, e.Forgetful
	e.backups.StartCycle(periodic || helped || news.Any())
	e.endRespites()
	e.wake(news, periodic, helped)
	return periodic
}

// startPolicies adds to the news what they change, and reports whether that could help any gang.
func (e *Engine) startPolicies(news *cluster.News) (helped bool) {
	helped = e.policies.StartCycle(e.now)
	news.Altered = append(news.Altered, e.c.TakeNews().Altered...)
	news.Upheaval = helped || news.Upheaval
	if len(e.waiting) > 0 {
		// Here, so that what they learn does not depend on who is woken.
		e.policies.Tune()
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

// end takes promises off the books, for the next cycle to make again against
// whatever has happened meanwhile.
func (e *Engine) end() {
	for _, standIn := range e.draft.StandIns {
		e.c.Move(standIn, fw.Position{})
	}
	for _, decision := range e.draft.Decisions {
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
	e.backups.EndCycle()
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
