// Package engine decides: cluster, settings and time in, plan out. It does no I/O,
// reads no clock and imports no policy.
//
// This package is only the cycle. The work is done by the parts below it, none of which calls
// a sibling: each returns what it has changed, and the cycle passes that on.
package engine

import (
	"time"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/backup"
	"github.com/berth-scheduler/berth/internal/engine/evict"
	"github.com/berth-scheduler/berth/internal/engine/gang"
	"github.com/berth-scheduler/berth/internal/engine/hold"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/engine/planner"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
	"github.com/berth-scheduler/berth/internal/engine/queue"
	"github.com/berth-scheduler/berth/internal/engine/reserve"
	"github.com/berth-scheduler/berth/internal/engine/shed"
)

// Options configure an Engine.
type Options struct {
	Batch    v1alpha1.Batch
	Policies policyset.Config
	// Elapsed, if set, returns the wall time that the present cycle has taken,
	// and so puts a cap on searches for victims.
	Elapsed func() time.Duration
	// ReasonsUnread says that nobody looks at why pods wait. Only policies from outside then need the sweep.
	ReasonsUnread bool
	// DisableCaches has every gang retried in every cycle, and every answer worked out anew. Decisions must not differ.
	DisableCaches bool
}

// Engine schedules one cluster, cycle after cycle.
type Engine struct {
	parts
	// carried is what the last cycle changed after its last turn, or had no time for.
	carried cluster.Events
}

// parts are the engine's.
type parts struct {
	cluster  *cluster.Cluster
	policies *policyset.Set
	draft    *plan.Draft
	placer   *place.Placer

	pool     *queue.Pool
	fifo     *queue.FIFO
	gangs    *gang.Tracker
	holds    *hold.Keeper
	reserver *reserve.Reserver
	evictor  *evict.Evictor
	backups  *backup.Keeper
	planners *planner.Runner
	shedder  *shed.Runner
}

// New returns an engine for a cluster that is still empty.
func New(c *cluster.Cluster, options Options) *Engine {
	batch, naive := options.Batch, options.DisableCaches
	policies := policyset.New(options.Policies)
	for _, policy := range policies.All {
		c.Attach(policy)
	}
	c.Admission.RequireQueue = batch.RequireQueue
	for _, profile := range policies.Profiles {
		c.Admission.Profiles = append(c.Admission.Profiles, profile.Name)
	}
	draft := plan.NewDraft(c, policies)
	draft.Meter.RestartCost, draft.Meter.Timeless = batch.RestartCost.Duration, policies.OrdersVictims()
	placer := place.New(c, policies, place.Options{SearchBudget: batch.SearchBudget, DisableCaches: naive})
	p := parts{
		cluster: c, policies: policies, draft: draft, placer: placer,
		gangs:    gang.NewTracker(c, policies, draft, batch.StalenessGracePeriod.Duration),
		holds:    hold.New(c, policies, draft, placer),
		reserver: reserve.New(c, policies, draft, placer, reserve.Options{Max: batch.MaxReservations, After: batch.ReservationAfter.Duration, DisableCaches: naive}),
		evictor:  evict.New(c, policies, draft, placer, evict.Options{Batch: batch, Elapsed: options.Elapsed, DisableCaches: naive}),
		backups:  backup.New(c, policies, draft, placer),
		planners: planner.New(c, policies, draft, placer),
		shedder:  shed.New(c, policies, draft),
	}
	p.pool = queue.NewPool(hints{policies, placer.Ranker, p.evictor}, queue.Options{
		NoSweep: options.ReasonsUnread && !policies.InspectGangs, NewGangsFirst: options.Elapsed != nil, DisableCaches: naive,
	})
	p.fifo = queue.NewFIFO(&policies.Orders)
	placer.Gatekeeper, placer.Pairer = p.reserver, p.backups
	return &Engine{parts: p}
}

// Cycle makes a plan and hands it to use. While use runs, the cluster is as the plan would leave it.
// Afterwards placed pods are Binding and victims Leaving, until an event or the caller says otherwise.
func (e *Engine) Cycle(now time.Time, use func(*plan.Plan)) {
	// 1. Learn what has happened, and evict what policies want gone whoever waits.
	first := !e.cluster.Decided()
	events := e.begin(now)
	touched := events.Gangs
	if first {
		touched = append(e.pool.Gangs(), touched...) // They came while this process stood by.
	}
	events.Add(e.shedder.Run())
	e.backups.StartCycle(events)

	// 2. Give back the room that is owed: to the replacements of lost pods, and to earlier promises.
	events.Add(e.failOver())
	events.Add(e.enterHolds())
	e.draft.Guard(nil, func() { events.Add(e.backups.Repair()) })

	// 3. Reserve nodes for the gangs that have waited longest.
	e.noteGangs(events.Gangs)
	events.Add(e.reserver.Update(events, e.choices))

	// 4. Take the gangs that all this could help, in line order. Each step fits, claims room, or is refused.
	e.draft.Guard(nil, func() { e.placer.NoteWanted(touched) })
	pass := newPass(&e.parts, events)
	pass.run()
	e.carried = pass.carried

	// 5. Use what is left: move and restart running pods, and stop stale gangs.
	e.draft.Guard(nil, func() { e.carried.Add(e.planners.Move()) })
	e.evictor.FindRestarts()
	touched = append(touched, e.gangs.Recovered()...)
	stopped, stale, graceEnds := e.gangs.StopStale()
	e.carried.Add(stopped)
	e.draft.Guard(nil, e.backups.CoverTheRest)

	// 6. Hand out the plan.
	e.draft.Guard(nil, e.restrainAutoscalers)
	p := e.draft.Close()
	e.holds.EndCycle(p)
	p.Touched, p.Stale, p.MissedWakeUps = touched, stale, pass.missedWakeUps
	p.Reservations, p.Replaced = e.reserver.Reservations(), e.backups.Replaced()
	p.NextCycle = plan.Earliest(e.pool.NextCycle(), e.holds.Next, e.reserver.NextCycle(), graceEnds, e.shedder.Next, e.backups.Next, e.policies.NextCycle())
	if e.carried.Kinds != 0 || len(e.carried.Gangs) > 0 {
		p.NextCycle = now
	}
	use(p)
	e.draft.HandOut()
	e.carried.Add(e.backups.EndCycle())
}

// begin starts every part's cycle, and returns what has happened since the last.
func (e *Engine) begin(now time.Time) cluster.Events {
	e.cluster.Decide()
	e.cluster.Settle()
	e.backups.Expire(now)
	e.cluster.CountLaterStages(now)
	e.draft.Open(now)
	e.placer.StartCycle()
	e.evictor.StartCycle()
	events := e.carried
	e.draft.Guard(nil, func() {
		if e.policies.StartCycle(now) {
			events.Kinds |= cluster.TermsChanged
		}
	})
	if e.draft.Turnover.StartCycle(now) {
		events.Kinds |= cluster.TermsChanged
	}
	if e.policies.Shares.Changed() {
		events.Kinds |= cluster.SharesChanged
	}
	events.Add(e.cluster.TakeEvents())
	if e.backups.Planner.Reoptimize {
		events.Kinds |= cluster.TermsChanged
	}
	if len(events.Gangs)+e.pool.Len() > 0 {
		// Here and after each decision, so that what they learn does not depend on who is retried.
		e.draft.Guard(nil, e.policies.Tune)
	}
	return events
}

// failOver puts the replacements of lost pods in the room that their backups hold.
func (e *Engine) failOver() (events cluster.Events) {
	var nodes map[*fw.Pod]*fw.Node
	e.draft.Guard(nil, func() { nodes, events = e.backups.FailOver() })
	e.eachStep(gangsOf(nodes), nodes, func(step *fw.Step) bool {
		if !e.holds.PlaceOn(step, nodes) {
			return false
		}
		events.Free(e.backups.HandOver(step)...)
		events.Add(e.draft.Commit(step))
		events.Add(e.reserver.Release(step.Gang))
		return true
	})
	events.Add(e.backups.EndFailOver())
	return events
}

// enterHolds gives back the room that earlier cycles promised, before anyone else can take it.
func (e *Engine) enterHolds() (events cluster.Events) {
	e.draft.Guard(nil, e.holds.StartCycle)
	for pod := range e.holds.Successors() {
		e.backups.Excuse(pod)
	}
	held := gangsOf(e.holds.Nodes)
	e.eachStep(held, e.holds.Nodes, e.holds.Enter)
	e.draft.Guard(nil, func() { events = e.holds.EndEntering() })
	events.Gangs = append(events.Gangs, held...)
	return events
}

func gangsOf(nodes map[*fw.Pod]*fw.Node) (gangs []*fw.Gang) {
	for pod := range nodes {
		gangs = append(gangs, pod.Gang)
	}
	return gangs
}

// Observe takes the place of Cycle on a standby: it keeps up with events, and decides nothing.
func (e *Engine) Observe(now time.Time) {
	e.draft.Open(now)
	e.backups.Expire(now)
	events := e.cluster.TakeEvents()
	e.holds.Observe()
	e.noteGangs(events.Gangs)
	e.gangs.Recovered()
	for _, g := range events.Gangs {
		e.pool.Remove(g)
		if waits(g) {
			e.pool.Add(g, nil, nil, plan.Refusal{})
		}
	}
	e.carried.Kinds |= cluster.TermsChanged
}

func (p *parts) noteGangs(gangs []*fw.Gang) {
	for _, g := range gangs {
		p.gangs.Note(g, p.draft.Now)
		p.reserver.Note(g)
	}
}
