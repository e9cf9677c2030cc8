package engine

import (
	"maps"
	"slices"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/backup"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/plan"
)

// Result is what one cycle decided. It covers the gangs that were in play,
// which in an engine's first cycle is all of them.
type Result struct {
	// Decisions are in the order in which they were made.
	Decisions []Decision
	// Pending pods have their Wait set. They are in no fixed order.
	Pending      []*fw.Pod
	Reservations []Reservation
	// Stale has the gangs that run below their minimum, and since when.
	Stale map[*fw.Gang]time.Time
	// Touched are the gangs that events have changed since the last cycle.
	Touched []*fw.Gang
	// Candidates is set if Options.Explain names a pod that was in play.
	Candidates []Candidate
	// Replaced has, for each placed replacement, the lost pod whose room it takes.
	Replaced map[*fw.Pod]*fw.Pod
	// Unfinished says that the searches were cut short, and the next cycle should follow at once.
	Unfinished bool
}

// These are the parts' own types, under the names that callers know.
type (
	Decision  = plan.Decision
	Eviction  = plan.Eviction
	Candidate = place.Candidate
	Reach     = backup.Reach
	NodeReach = backup.NodeReach
)

// Reservation is nodes that are kept for a gang.
type Reservation struct {
	Gang  *fw.Gang
	Nodes []string
	// Start is when the gang is expected to start, or zero if that is unknown.
	Start time.Time
}

// FairShare returns a queue's share in the present or last cycle.
func (e *Engine) FairShare(queue *fw.Queue) []float64 { return e.policies.Shares.FairShare(queue) }

// Line returns the gangs that still wait, in the order in which they would be served.
func (e *Engine) Line() []*fw.Gang {
	var line []*fw.Gang
	listed := gangSet{}
	defer e.c.RollBack(e.c.Mark())
	for t := range e.inOrder(maps.Keys(e.inPlay)) {
		if _, known := listed[t.gang]; !known {
			listed[t.gang] = struct{}{}
			line = append(line, t.gang)
		}
		e.pretend(t.steps[0])
	}
	return line
}

// pretend charges a step to its queue without giving it nodes.
func (e *Engine) pretend(step *fw.Step) {
	for _, pod := range step.Pods {
		e.c.Move(pod, fw.Position{State: fw.Promised})
	}
}

func (e *Engine) conclude() *Result {
	r := e.result
	if e.withdrew {
		e.draft.Decisions = withoutWithdrawn(e.draft.Decisions)
	}
	e.dismissCalled()
	for gang := range e.inPlay {
		for _, pod := range gang.Pods {
			if pod.State == fw.Waiting {
				pod.Nominated = ""
				r.Pending = append(r.Pending, pod)
				e.noteUntried(pod)
			}
		}
	}
	e.restrainGrowth()
	r.Decisions, r.Candidates = e.draft.Decisions, e.placer.Explainer.Candidates
	r.Reservations, r.Replaced = e.Reservations(), e.backups.Replaced()
	e.recordMoves()
	return r
}

// withoutWithdrawn keeps each pod only in the last decision that placed it, and only if that stands.
func withoutWithdrawn(decisions []Decision) []Decision {
	seen := map[*fw.Pod]bool{}
	for i := range slices.Backward(decisions) {
		d := &decisions[i]
		d.Pods = slices.DeleteFunc(slices.Clone(d.Pods), func(pod *fw.Pod) bool {
			drop := seen[pod] || !pod.State.Planned()
			seen[pod] = true
			return drop
		})
	}
	return slices.DeleteFunc(decisions, func(d Decision) bool { return len(d.Pods)+len(d.Evictions) == 0 })
}

// restrainGrowth tells autoscalers to act only for as many waiting pods as
// their queues would admit. Each alone may be within a limit that all together pass.
func (e *Engine) restrainGrowth() {
	bounded := gangSet{}
	for _, pod := range e.result.Pending {
		if pod.Wait.MoreNodesHelp && hasCeiling(pod.Gang) {
			bounded[pod.Gang] = struct{}{}
		}
	}
	if len(bounded) > 0 && len(e.tickets) > 0 {
		e.refreshedAt = time.Time{} // Parked gangs may be ahead of these, so all are soon judged together.
	}
	defer e.c.RollBack(e.c.Mark())
	for t := range e.inOrder(maps.Keys(bounded)) {
		step := t.steps[0]
		switch wait := step.Pods[0].Wait; {
		case !wait.MoreNodesHelp:
			t.refuse(nil)
		case e.policies.Admit(step) == nil:
			e.pretend(step)
		default:
			t.refuse(fw.Waitf(wait.Reason, "%s; more nodes would go to pods ahead of it, which use up what queue %s may hold", wait.Detail, t.gang.Queue.Name))
		}
	}
}

func hasCeiling(gang *fw.Gang) bool {
	for q := gang.Queue; q != nil && !q.Implicit; q = q.Parent {
		if !gang.Preemptible || slices.ContainsFunc(q.Accounts, func(a fw.Account) bool { return a.Limit != fw.Unlimited }) {
			return true
		}
	}
	return false
}

func (e *Engine) recordMoves() {
	for _, d := range e.draft.Decisions {
		if moves := d.Moves(e.now); len(moves) > 0 && len(d.Pods) > 0 {
			e.c.SetMoves(d.Pods[0].UID, moves)
		} else if len(moves) > 0 {
			e.c.SetMoves(d.Evictions[0].Pod.UID, moves)
		}
	}
}
