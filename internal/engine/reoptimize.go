package engine

import fw "github.com/berth-scheduler/berth/framework"

// reoptimizeBounded plans all bounded pods afresh, and reports whether it kept the result.
func (e *Engine) reoptimizeBounded(waiting []*fw.Pod) bool {
	e.Reoptimize, e.reviewBackups = false, true
	placed, movable := e.boundedWhere(flexible), map[*fw.Pod]bool{}
	for _, pod := range e.boundedWhere(func(pod *fw.Pod) bool { return pod.State == fw.Running && !pod.Node.Failed() && e.mayMove(pod) }) {
		if movable[pod] = true; !flexible(pod) {
			placed = append(placed, pod)
		}
	}
	mark := e.c.Mark()
	// Each round pins the pods that a budget or a filter kept from moving.
	const rounds = 3
	for range rounds {
		plan := e.newJointPlan(waiting, placed, movable).solve(len(waiting) + len(placed))
		moves, refused := e.evictMovers(plan)
		if len(refused) > 0 {
			clear(movable)
			for _, move := range moves {
				movable[move.Pod] = true
			}
		} else if refused = e.seatMovers(plan, moves); len(refused) == 0 && e.adopt(plan) {
			for _, move := range moves {
				e.commitMoves(e.newStep(move.Pod.Gang, []*fw.Pod{move.StandIn}), move)
			}
			e.c.Commit()
			return true
		}
		e.c.RollBack(mark)
		for _, pod := range refused {
			delete(movable, pod)
		}
	}
	return false
}

func (e *Engine) mayMove(pod *fw.Pod) bool {
	return pod.Controller != "" && len(pod.GPUs) == 0 && evictable(pod) && spareAround(pod) == nil && e.barred(pod.Gang) == nil &&
		e.judge(e.reoptimization(pod)) != fw.Forbidden
}

// evictMovers evicts the pods that the plan moves, as far as their budgets allow.
func (e *Engine) evictMovers(plan *jointPlan) (moves []Eviction, refused []*fw.Pod) {
	for i, pod := range plan.pods {
		switch to := plan.proposal(i); {
		case pod.State != fw.Running || to.host == pod.Node:
		case to.host == nil || !e.mayMove(pod):
			refused = append(refused, pod)
		default:
			e.evict(pod)
			move := Eviction{Pod: pod, Action: fw.Reoptimize, StandIn: standInOf(pod)}
			e.proposals[move.StandIn], moves = to, append(moves, move)
		}
	}
	return moves, refused
}

// seatMovers places each stand-in as proposed, and returns the pods for which a filter forbids that.
func (e *Engine) seatMovers(plan *jointPlan, moves []Eviction) (refused []*fw.Pod) {
	for i, pod := range plan.pods {
		if to := plan.proposal(i); pod.State.Active() && to.backup != nil {
			e.setBackup(pod, to.backup)
		}
	}
	for _, move := range moves {
		standIn, to := move.StandIn, e.proposals[move.StandIn]
		a := e.attempt(e.newStep(standIn.Gang, []*fw.Pod{standIn}))
		if standIn.Nominated, a.pinned = to.host.Name, true; !a.fit() || standIn.Backup != to.backup {
			refused = append(refused, move.Pod)
		}
	}
	return refused
}
