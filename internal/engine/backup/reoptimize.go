package backup

import (
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/plan"
)

// reoptimizeRounds is how often the plan is made. Each round pins the pods that a budget or a filter kept from moving.
const reoptimizeRounds = 3

// reoptimize plans all bounded pods afresh, and reports whether it kept the result.
func (p *Planner) reoptimize(waiting []*fw.Pod) bool {
	p.Reoptimize = false
	placed, movable := p.boundedWhere(flexible), map[*fw.Pod]bool{}
	for _, pod := range p.boundedWhere(p.mayMove) {
		movable[pod] = true
		if !flexible(pod) {
			placed = append(placed, pod)
		}
	}
	mark := p.cluster.Mark()
	for range reoptimizeRounds {
		joint := p.newJointPlan(waiting, placed, movable).solve(len(waiting)+len(placed), p.Progress)
		moves, refused := p.evictMovers(joint)
		if len(refused) > 0 {
			clear(movable)
			for _, move := range moves {
				movable[move.Pods[0]] = true
			}
		} else {
			refused = p.placeMovers(joint, moves)
		}
		if len(refused) == 0 && p.adopt(joint) {
			p.changes.Add(p.draft.CommitEvictions(moves...))
			return true
		}
		p.cluster.RollBack(mark)
		for _, pod := range refused {
			delete(movable, pod)
		}
	}
	return false
}

func (p *Planner) mayMove(pod *fw.Pod) bool {
	return pod.State == fw.Running && !pod.Node.Failed() && len(pod.GPUs) == 0 && p.draft.MayMoveAlone(pod)
}

// evictMovers evicts the pods that the plan moves, as far as their budgets allow.
func (p *Planner) evictMovers(joint *jointPlan) (moves []*plan.Victim, refused []*fw.Pod) {
	for i, pod := range joint.pods {
		switch to := joint.proposal(i); {
		case pod.State != fw.Running || to.host == pod.Node:
		case to.host == nil || !p.mayMove(pod):
			refused = append(refused, pod)
		default:
			move, standIn := p.draft.Evict(p.draft.OwnClaim(fw.Reoptimize, pod), p.draft.EvictionOf(pod), plan.SavesBackupRoom), plan.StandInFor(pod)
			move.Successors = map[*fw.Pod]*fw.Pod{pod: standIn}
			p.propose(standIn, to)
			moves = append(moves, move)
		}
	}
	return moves, refused
}

// placeMovers places each stand-in as proposed, and returns the pods for which a filter forbids that.
func (p *Planner) placeMovers(joint *jointPlan, moves []*plan.Victim) (refused []*fw.Pod) {
	for i, pod := range joint.pods {
		if to := joint.proposal(i); pod.State.Active() && to.backup != nil {
			p.setBackup(pod, to.backup)
		}
	}
	for _, move := range moves {
		standIn := move.Successors[move.Pods[0]]
		to := p.proposals[standIn]
		if !p.placeOn(standIn, to.host) || standIn.Backup != to.backup {
			refused = append(refused, move.Pods[0])
		}
	}
	return refused
}
