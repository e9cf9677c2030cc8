package engine

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
	"github.com/berth-scheduler/berth/internal/engine/rank"
)

const (
	// stuckAfter is how long past its deletionTimestamp a pod's room is still counted on.
	stuckAfter = 2 * time.Minute
	// moveHold is how long room is held for the successor of a moved pod.
	moveHold = 5 * time.Minute
)

// honourHolds gives back the room that earlier cycles promised, before anyone else can take it.
func (e *Engine) honourHolds() {
	e.giveUpOnStuckPods()
	vacancies := e.matchSuccessors()
	e.placeHeld(e.held)
	for gang := range e.held {
		if slices.ContainsFunc(gang.Pods, func(pod *fw.Pod) bool { return pod.State == fw.Waiting && pod.Nominated != "" }) {
			e.wakeAll() // A hold has lapsed, and its room is free.
			break
		}
	}
	for _, v := range vacancies {
		if v.successor == nil || v.successor.State == fw.Waiting {
			e.standInFor(v.Move)
		}
	}
}

func (e *Engine) placeHeld(gangs gangSet) {
	for t := range e.inOrder(maps.Keys(gangs)) {
		e.guard(t, func() {
			if e.policies.ProfileOf(t.gang).Tune(); !slices.ContainsFunc(t.steps, e.placeNominated) {
				t.refuse(nil)
			}
		})
	}
}

func (e *Engine) giveUpOnStuckPods() {
	var stuck []*fw.Pod
	for pod := range e.c.Leaving() {
		if !pod.Deleted.IsZero() && e.now.Sub(pod.Deleted) >= stuckAfter {
			stuck = append(stuck, pod)
		}
	}
	for _, pod := range stuck {
		e.c.Move(pod, pod.In(fw.Stuck))
	}
	e.c.Commit()
}

func (e *Engine) placeNominated(step *fw.Step) bool {
	if !slices.ContainsFunc(step.Pods, func(pod *fw.Pod) bool { return pod.Nominated != "" }) || e.policies.Admit(step) != nil {
		return false
	}
	pinned := map[*fw.Pod]*fw.Node{}
	for _, pod := range step.Pods {
		if pod.Nominated != "" {
			pinned[pod] = e.c.Node(pod.Nominated)
		}
	}
	if !e.placer.Place(place.Request{Step: step, Pinned: pinned, IgnoreReservations: true, Final: true}) {
		return false
	}
	e.commit(step, nil)
	e.holders = append(e.holders, step.Pods...)
	return true
}

// vacancy is a move whose room is still held, with the waiting pod that is to take it.
type vacancy struct {
	cluster.Move
	successor *fw.Pod
}

// matchSuccessors nominates each moved pod's successor to the room held for it.
// Without this the successor could take the very room that the move freed.
func (e *Engine) matchSuccessors() (vacancies []vacancy) {
	byClaimant := maps.Collect(e.c.Moves())
	matched := map[*fw.Pod]bool{}
	for _, claimant := range slices.Sorted(maps.Keys(byClaimant)) {
		var open []cluster.Move
		for _, move := range byClaimant[claimant] {
			successor := e.successorOf(move, matched)
			matched[successor] = true
			if e.now.Sub(move.At) > moveHold || successor != nil && successor.State != fw.Waiting {
				e.wakeAll()
				continue
			}
			if successor != nil {
				successor.Nominated = move.Node
				// It was moved for berth's reasons, so it must not wait for a backup.
				e.backups.Excuse(successor)
				e.held[successor.Gang] = struct{}{}
				e.play(successor.Gang)
			}
			open, vacancies = append(open, move), append(vacancies, vacancy{move, successor})
		}
		e.c.SetMoves(claimant, open)
	}
	return vacancies
}

// successorOf returns a pod of the controller that has taken the held room, else one that waits.
func (e *Engine) successorOf(move cluster.Move, matched map[*fw.Pod]bool) (successor *fw.Pod) {
	for _, pod := range e.c.PodsOf(move.Controller) {
		arrived := pod.State.Active() && pod.Node.Name == move.Node && !pod.Created.Before(move.At)
		if !matched[pod] && (arrived || pod.Eligible()) &&
			(successor == nil || cmp.Or(int(successor.State)-int(pod.State), e.policies.ComparePods(pod, successor)) < 0) {
			successor = pod
		}
	}
	return successor
}

func (e *Engine) standInFor(move cluster.Move) {
	node, shape := e.c.Node(move.Node), &fw.Shape{Requests: move.Requests, Slice: move.Slice}
	if node == nil || !e.placer.Ranker.Demand(shape).Fits(node, &node.Soon) {
		return
	}
	gpus, fit := rank.PickGPUs(nil, shape, e.policies.DefaultProfile, node, rank.Soon)
	if fit == rank.Never {
		return
	}
	standIn := &fw.Pod{PodInfo: fw.PodInfo{Name: move.Pod, UID: types.UID("for-" + move.Pod), Shape: shape}, StandIn: true}
	e.c.Move(standIn, fw.Position{State: fw.Promised, Node: node, GPUs: gpus})
	e.c.Commit()
	e.draft.StandIns, e.holders = append(e.draft.StandIns, standIn), append(e.holders, standIn)
}

// blameHolds tells the pods that would fit but for held room that it is Reserved.
func (e *Engine) blameHolds() {
	defer e.c.RollBack(e.c.Mark())
	holderOn := map[*fw.Node]*fw.Pod{}
	for _, pod := range e.holders {
		if pod.State == fw.Promised {
			holderOn[pod.Node] = pod
		}
	}
	if len(holderOn) == 0 {
		return
	}
	var turns []*turn
	for gang := range e.inPlay {
		if t := e.newTurn(gang); t != nil {
			turns = append(turns, t)
		}
	}
	slices.SortFunc(turns, func(a, b *turn) int { return policyset.CompareGangNames(a.gang, b.gang) })
	for _, pod := range e.holders {
		if pod.State == fw.Promised {
			e.c.Move(pod, fw.Position{State: fw.Waiting})
		}
	}
	// Steps that share a Wait are alike, and so share the answer.
	blamed := map[*fw.Wait]*fw.Wait{}
	for _, t := range turns {
		step := t.steps[0]
		wait := step.Pods[0].Wait
		if _, known := blamed[wait]; !known && wait.MoreNodesHelp && wait.Reason != fw.Reserved {
			blamed[wait] = e.heldFrom(step, holderOn)
		}
		for _, pod := range t.waiting {
			pod.Wait = cmp.Or(blamed[pod.Wait], pod.Wait)
		}
	}
}

func (e *Engine) heldFrom(step *fw.Step, holderOn map[*fw.Node]*fw.Pod) *fw.Wait {
	defer e.c.RollBack(e.c.Mark())
	if !e.placer.Place(place.Request{Step: step}) {
		return nil
	}
	for _, pod := range step.Pods {
		if holder := holderOn[pod.Node]; holder != nil {
			name := holder.Key()
			if holder.StandIn {
				name = "the successor of " + holder.Name
			}
			return &fw.Wait{Reason: fw.Reserved, MoreNodesHelp: true, Detail: fw.Sayf("the room on %s is held for %s", pod.Node.Name, name)}
		}
	}
	return nil
}
