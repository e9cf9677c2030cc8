package live

import (
	"time"

	json "github.com/go-json-experiment/json"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/live/apiclient"
	"github.com/berth-scheduler/berth/internal/live/bind"
	"github.com/berth-scheduler/berth/internal/live/evict"
	"github.com/berth-scheduler/berth/internal/live/status"
	"github.com/berth-scheduler/berth/internal/live/web"
)

// plan is what one cycle decided, in the terms of the packages that carry it out.
type plan struct {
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
	unfinished bool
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
func (m *model) cycle(now time.Time, recent *web.Recent) (p *plan) {
	m.cycleStart = now
	m.Engine.Cycle(now, func(result *engine.Result) {
		recent.Planned(m.Scheduler, result)
		p = planOf(now, result)
	})
	m.sharedQueues = m.Cluster.Queues()
	return p
}

// planOf looks at each pod's own state, as one decision may have both pods that are bound now and pods that wait for room.
func planOf(now time.Time, result *engine.Result) *plan {
	p := &plan{changed: result.Touched, stale: result.Stale, replaced: result.Replaced, unfinished: result.Unfinished}
	p.addSteps(result.Decisions)
	for _, d := range result.Decisions {
		p.changed = append(p.changed, d.Gang)
		if len(d.Evictions) > 0 {
			p.addEvictions(now, d)
			continue
		}
		for _, pod := range d.Pods {
			if pod.State == fw.Promised {
				p.waiting = append(p.waiting, waitingPod{apiclient.RefTo(pod), status.Waiting{Nominated: pod.Node.Name}})
			}
		}
	}
	for _, pod := range result.Pending {
		p.changed = append(p.changed, pod.Gang)
		p.waiting = append(p.waiting, waitingPod{apiclient.RefTo(pod), status.Waiting{Wait: pod.Wait}})
	}
	return p
}

// addSteps makes a step of each decision's placed pods. Where some pods of a gang's
// minimum must wait for their room, the gang's next placed pods join the step in their stead.
func (p *plan) addSteps(decisions []engine.Decision) {
	placements, placed := make([][]bind.Placement, len(decisions)), map[*fw.Gang]int{}
	for i, d := range decisions {
		placements[i] = placementsOf(d.Pods)
		placed[d.Gang] += len(placements[i])
	}
	// incomplete has the index of each step that leaves its gang short for that reason.
	incomplete, added := map[*fw.Gang]int{}, map[*fw.Gang]int{}
	for i, d := range decisions {
		if len(placements[i]) == 0 {
			continue
		}
		gang, minimum := d.Gang, d.Gang.Root.Minimum()
		members := gang.Root.Active - gang.Root.Promised - placed[gang] + added[gang]
		if members == 0 {
			p.started = append(p.started, gang)
		}
		index, joins := incomplete[gang]
		if !joins {
			index = len(p.steps)
			p.steps = append(p.steps, bind.Step{Gang: gang.Kind + "/" + gang.Key(), Required: minimum > 1 && members < minimum})
		}
		p.steps[index].Placements = append(p.steps[index].Placements, placements[i]...)
		added[gang] += len(placements[i])
		if mixed := len(placements[i]) < len(d.Pods); (mixed || joins) && members+len(placements[i]) < minimum {
			incomplete[gang] = index
		} else {
			delete(incomplete, gang)
		}
	}
}

func placementsOf(pods []*fw.Pod) (placements []bind.Placement) {
	for _, pod := range pods {
		if pod.State == fw.Placed {
			placements = append(placements, bind.Placement{
				Pod: apiclient.RefTo(pod), Created: pod.Created, Node: pod.Node.Name, GPUs: pod.GPUs, InOrder: len(pod.Zones) > 0,
			})
		}
	}
	return placements
}

func (p *plan) addEvictions(now time.Time, d engine.Decision) {
	var set evictionSet
	for _, ev := range d.Evictions {
		set.victims = append(set.victims, evict.Victim{Pod: apiclient.RefTo(ev.Pod), Node: ev.Pod.Node.Name, Cause: causeOf(d, ev)})
		p.lostPods, p.changed = append(p.lostPods, ev.Pod.Gang), append(p.changed, ev.Pod.Gang)
	}
	moves := d.Moves(now)
	for i, pod := range d.Pods {
		if pod.State != fw.Promised {
			continue
		}
		n := nomination{pod: apiclient.RefTo(pod), node: pod.Node.Name}
		// The engine keeps a decision's moves in the name of its first pod.
		if i == 0 && len(moves) > 0 {
			text, _ := json.Marshal(moves) // These types always encode.
			n.moves = string(text)
		}
		set.nominations = append(set.nominations, n)
	}
	p.evictions = append(p.evictions, set)
}

func causeOf(d engine.Decision, ev engine.Eviction) evict.Cause {
	gang, victim := d.Gang, ev.Pod.Gang
	cause := evict.Cause{
		Action: ev.Action, For: d.Claimant(), Minimum: gang.Root.Minimum(),
		Queue: queueName(gang), VictimQueue: queueName(victim), Priority: gang.Priority, VictimPriority: victim.Priority,
		NodeFailed: cluster.Lost(ev.Pod), ForBackups: ev.Pod.Bounds != nil,
		OutranEstimate: gang.Queue != victim.Queue || gang.Priority <= victim.Priority,
	}
	if to := ev.Destination(); to != nil {
		cause.To = to.Name
	}
	return cause
}

func queueName(gang *fw.Gang) string {
	if gang.Queue == nil {
		return gang.QueueName
	}
	return gang.Queue.Name
}
