package advice

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/humanize"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

// Adviser works out answers. Its methods must be called inside a cycle's callback.
type Adviser struct {
	scheduler *scheduler.Scheduler
	trials    engine.Trials
	now       time.Time
	rooms     map[roomKey]room
	// OutOfTime is asked before each trial that searches for victims. What is not tried is not suggested.
	OutOfTime func() bool
}

// New returns an adviser for the cycle that is under way.
func New(s *scheduler.Scheduler, now time.Time) *Adviser {
	return &Adviser{scheduler: s, trials: s.Engine.Trials(), now: now, rooms: map[roomKey]room{}, OutOfTime: func() bool { return false }}
}

// Line returns the gangs in the order of service, and the place of each.
func (a *Adviser) Line() ([]*fw.Gang, map[*fw.Gang]Place) {
	line := a.scheduler.Engine.Line()
	places, lengths := make(map[*fw.Gang]Place, len(line)), map[*fw.Queue]int{}
	for _, gang := range line {
		lengths[gang.Queue]++
	}
	seen := map[*fw.Queue]int{}
	for i, gang := range line {
		seen[gang.Queue]++
		places[gang] = Place{InQueue: seen[gang.Queue], OfQueue: lengths[gang.Queue], InCluster: i + 1, OfCluster: len(line)}
	}
	return line, places
}

// FirstRefused returns the oldest of a gang's pods that were refused, or nil. Those that could be placed come first.
func FirstRefused(gang *fw.Gang) (first *fw.Pod) {
	for _, pod := range gang.Pods {
		if pod.State != fw.Waiting || pod.Wait == nil {
			continue
		}
		if first == nil || cmp.Or(fw.TrueFirst(pod.Eligible(), first.Eligible()), pod.Created.Compare(first.Created), strings.Compare(pod.Name, first.Name)) < 0 {
			first = pod
		}
	}
	return first
}

// Advise returns nil for a gang of which no pod was refused.
func (a *Adviser) Advise(gang *fw.Gang, place Place) *Advice {
	first := FirstRefused(gang)
	if first == nil {
		return nil
	}
	advice := &Advice{At: a.now.Truncate(time.Second).UTC(), Queue: gang.ShownQueue(), Reason: first.Wait.Reason, Place: place}
	advice.Start = Start{Basis: Blocked, Message: "It does not wait for room, and starts only once the cause is mended."}
	a.trials.Do(gang, func() {
		if step := a.trials.NextStep(gang); step != nil {
			a.adviseStep(advice, step, first.Wait)
		}
	})
	return advice
}

func (a *Adviser) adviseStep(advice *Advice, step *fw.Step, wait *fw.Wait) {
	present := a.trials.Refusal(step)
	if present == nil {
		advice.Start = Start{Basis: Imminent, Message: "It has room, and is about to be tried again."}
		return
	}
	if present.Reason == wait.Reason {
		advice.Cause = present.DetailIn(step.Gang.Namespace)
	}
	if !present.MoreNodesHelp && present.Reason != fw.OverLimit && present.Reason != fw.OverQuota && present.Reason != fw.PowerBudget && present.Reason != fw.Maintenance {
		return
	}
	advice.Start = a.start(step, wait, advice.Place)
	if advice.Start.Basis != Never && wait.Reason != fw.OverQuota {
		advice.Obstacles = a.obstacles(step)
	}
	advice.Changes = a.changes(step)
}

func (a *Adviser) start(step *fw.Step, wait *fw.Wait, place Place) Start {
	if why := a.Never(step); why != "" {
		return Start{Basis: Never, Message: "Waiting will not help: " + why + "."}
	}
	if wait.Reason == fw.OverLimit || wait.Reason == fw.OverQuota {
		return Start{Basis: OwnQueueShrinks, Message: "Its start depends on when other pods of its queue, or of the one above, end."}
	}
	if holds := a.scheduler.Cluster.ReservationOf(step.Gang); len(holds) > 0 && !holds[0].Start.IsZero() {
		at := holds[0].Start.UTC()
		return Start{Reserved, at, "Nodes are reserved for it, and it is expected to start at " + timestamp(at) + "."}
	} else if len(holds) > 0 {
		return Start{Basis: Reserved, Message: "Nodes are reserved for it. It starts when the pods there end, and they have no run-time estimate."}
	}
	if wait.Reason == fw.Reserved {
		return Start{Basis: OthersEnd, Message: "Its start depends on that of the gang for which the room is kept, or on other pods ending."}
	}
	switch at := a.trials.RoomAt(step); {
	case !at.After(a.now):
		return Start{Basis: OthersEnd, Message: "Its start depends on when running pods end, and too few of them have a run-time estimate."}
	case place.InCluster > 1:
		return Start{Estimates, at, fmt.Sprintf("By the running pods' estimates there is room for it at %s, unless the %s ahead of it should take that.",
			timestamp(at), humanize.Count(place.InCluster-1, "gang"))}
	default:
		return Start{Estimates, at, "By the running pods' estimates it is expected to start at " + timestamp(at) + "."}
	}
}

func (a *Adviser) obstacles(step *fw.Step) (all []Obstacle) {
	for _, o := range a.trials.Obstacles(step) {
		message := o.Message
		switch {
		case o.Pods == 1:
			message = "1 pod in its way is " + message
		case o.Pods > 1:
			message = fmt.Sprintf("%d pods in its way are %s", o.Pods, message)
		}
		if !o.Until.IsZero() {
			message += ", until " + timestamp(o.Until)
		}
		all = append(all, Obstacle{o.Kind, message, o.Until.UTC()})
	}
	if a.OutOfTime() {
		return all
	}
	if pods, lost := a.trials.Moves(step); pods > 0 {
		all = append(all, Obstacle{Kind: "NotWorthTheLoss", Message: fmt.Sprintf("moving %s would make room, but would lose %s, and waiting costs less so far",
			humanize.Count(pods, "pod"), humanize.GPUHours(lost))})
	}
	return all
}
