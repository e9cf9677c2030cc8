package live

import (
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/input/ingest"
	"github.com/berth-scheduler/berth/internal/input/stored"
	"github.com/berth-scheduler/berth/internal/live/advise"
	"github.com/berth-scheduler/berth/internal/live/apiclient"
	"github.com/berth-scheduler/berth/internal/live/bind"
	"github.com/berth-scheduler/berth/internal/live/evict"
	"github.com/berth-scheduler/berth/internal/live/status"
	"github.com/berth-scheduler/berth/internal/live/web"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

// work is what one cycle decided, in the terms of the packages that carry it out.
type work struct {
	// steps are in the order in which they were decided.
	steps     []bind.Step
	evictions []evictionSet
	// waiting are the pods that got no room, or room that is not free yet and needs no further eviction.
	waiting []waitingPod

	// started are the gangs that had no running pod and are now placed, and lostPods those with a victim.
	started, lostPods []*fw.Gang
	// changed are the gangs whose status may differ. One may be listed more than once.
	changed []*fw.Gang
	// stale has the gangs that run below their minimum, and since when.
	stale map[*fw.Gang]time.Time
	// replaced has, for each placed replacement, the lost pod whose room it takes.
	replaced map[*fw.Pod]*fw.Pod
	// unfinished says that the next cycle should follow at once.
	unfinished    bool
	missedWakeUps int
}

// evictionSet is victims that go together, and the pods that their room is held for.
type evictionSet struct {
	victims     []evict.Victim
	nominations []nomination
}

type nomination struct {
	pod  apiclient.PodRef
	node string
	// moves is the JSON of the room that is held, in this pod's name, for the victims' successors.
	moves string
}

type waitingPod struct {
	pod apiclient.PodRef
	status.Waiting
}

// cycle makes a plan. Afterwards the model assumes that it is carried out.
func (m *model) cycle(now time.Time, recent *web.Recent, advisor *advise.Advisor) (p *work) {
	m.cycleStart = now
	m.Engine.Cycle(now, func(result *plan.Plan) {
		recent.Planned(m.Scheduler, result, advisor)
		p = workOf(m.Store, now, result)
		if caught := m.read(func(s *scheduler.Scheduler) { advisor.Work(s, now, result) }); caught != nil {
			m.warn("advice", caught)
		}
	})
	m.sharedQueues = m.Cluster.Queues()
	recent.Sample(m.Scheduler, now)
	return p
}

func workOf(store *ingest.Store, now time.Time, result *plan.Plan) *work {
	w := &work{changed: result.Touched, stale: result.Stale, replaced: result.Replaced, missedWakeUps: result.MissedWakeUps,
		unfinished: !result.NextCycle.IsZero() && !result.NextCycle.After(now)}
	for _, d := range result.Decisions {
		w.changed = append(w.changed, d.Gang)
		switch {
		case len(d.Evictions) > 0:
			w.addEvictions(store, d)
		case d.AfterEvictions:
			for _, at := range d.Placements {
				w.waiting = append(w.waiting, waitingPod{apiclient.RefTo(at.Pod), status.Waiting{Nominated: at.Node.Name}})
			}
		default:
			w.addStep(d)
		}
	}
	for _, pending := range result.Pending {
		w.changed = append(w.changed, pending.Pod.Gang)
		w.waiting = append(w.waiting, waitingPod{apiclient.RefTo(pending.Pod), status.Waiting{Wait: pending.Wait}})
	}
	return w
}

func (w *work) addStep(d plan.Decision) {
	step := bind.Step{Gang: d.Gang.Kind + "/" + d.Gang.Key(), Required: d.Completes && d.Gang.Root.Minimum() > 1}
	for _, at := range d.Placements {
		step.Placements = append(step.Placements, bind.Placement{
			Pod: apiclient.RefTo(at.Pod), Created: at.Pod.Created, Node: at.Node.Name, GPUs: at.GPUs, InOrder: len(at.Zones) > 0,
		})
	}
	w.steps = append(w.steps, step)
	if d.Starts {
		w.started = append(w.started, d.Gang)
	}
}

func (w *work) addEvictions(store *ingest.Store, d plan.Decision) {
	var set evictionSet
	for _, ev := range d.Evictions {
		set.victims = append(set.victims, victimOf(store, d, ev))
		w.lostPods, w.changed = append(w.lostPods, ev.Pod.Gang), append(w.changed, ev.Pod.Gang)
	}
	for _, at := range d.Placements {
		n := nomination{pod: apiclient.RefTo(at.Pod), node: at.Node.Name}
		if len(d.Moves) > 0 && d.MovesOwner().Pod == at.Pod.UID {
			n.moves = stored.WriteMovesIn(at.Pod.Namespace, d.Moves)
		}
		set.nominations = append(set.nominations, n)
	}
	w.evictions = append(w.evictions, set)
}

func victimOf(store *ingest.Store, d plan.Decision, ev plan.Eviction) evict.Victim {
	victim := withRecord(store, evict.Victim{Pod: apiclient.RefTo(ev.Pod), Node: ev.From.Name, GPUModel: ev.From.GPUModel, Cause: causeOf(d, ev)})
	victim.Record.LostGPUSeconds = ev.LostGPUSeconds
	if d.Gang != ev.Pod.Gang {
		victim.Record.ForQueue = victim.Cause.Queue
	}
	return victim
}

// withRecord notes a victim's gang and owners, which cannot be looked up once it has gone.
func withRecord(store *ingest.Store, v evict.Victim) evict.Victim {
	v.Record = stored.Eviction{
		Namespace: v.Pod.Namespace, Gang: v.Pod.Name, Pod: v.Pod.Name, Pods: 1, Node: v.Node, To: v.Cause.To,
		Reason: v.Cause.Action, For: v.Cause.For, Why: v.Cause.In(v.Pod.Namespace).String(),
	}
	object, pod := store.Pod(v.Pod.Namespace, v.Pod.Name)
	if object != nil {
		v.Record.Owners = store.OwnersOf(object)
	}
	if pod != nil && pod.Gang != nil {
		v.Record.Gang, v.Record.PodGroup = pod.Gang.Name, store.PodGroupOf(pod.Gang)
	}
	return v
}

func causeOf(d plan.Decision, ev plan.Eviction) evict.Cause {
	gang, victim := d.Gang, ev.Pod.Gang
	cause := evict.Cause{
		Action: ev.Action, Kind: ev.Cause, For: d.Claimant, Minimum: gang.Root.Minimum(),
		Queue: gang.Queue.Name, VictimQueue: victim.Queue.Name, Priority: gang.Priority, VictimPriority: victim.Priority,
	}
	if ev.To != nil {
		cause.To = ev.To.Name
	}
	return cause
}
