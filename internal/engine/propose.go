package engine

import (
	"iter"
	"maps"
	"slices"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
)

const (
	// jointRetry is how often pods that have found no room, or no backup, are planned jointly again.
	jointRetry = time.Minute
	// Each pod that is to be placed lets the backups of backupsPerPod running pods
	// change, and fewBackups always may. So one new pod costs little in a large cluster.
	backupsPerPod, fewBackups = 8, 64
	// lookAheadTrials bounds the trial placements of one origin's followers.
	lookAheadTrials = 512
)

// proposal is a host and a backup that the joint plan has for a pod.
type proposal struct{ host, backup *fw.Node }

// propose plans the gangs' bounded pods together, and changes running pods' backups to suit.
// Each waiting pod still takes its turn, and keeps the proposal only if every filter passes.
func (e *Engine) propose(gangs iter.Seq[*fw.Gang]) {
	if !e.c.HasBounded() {
		return
	}
	retry := e.Forgetful || e.Reoptimize || e.now.Sub(e.lastJoint).Abs() >= jointRetry
	waiting, exposed := e.awaitingProposal(gangs, retry), e.rebacked
	if retry {
		e.lastJoint, exposed = e.now, append(exposed, e.boundedWhere(uncovered)...)
	}
	e.rebacked = nil
	if e.Reoptimize && e.reoptimizeBounded(waiting) {
		return
	}
	fresh := len(waiting) + len(exposed)
	if placed := e.flexibleNear(waiting, exposed); len(waiting)+len(placed) > 0 && e.adopt(e.newJointPlan(waiting, placed, nil).solve(fresh)) {
		e.rehearse(waiting, gangs)
	}
}

// awaitingProposal returns, in queue order, the bounded pods that their queues admit and whose origins are placed.
func (e *Engine) awaitingProposal(gangs iter.Seq[*fw.Gang], retry bool) (pods []*fw.Pod) {
	due := func(pod *fw.Pod) bool {
		if _, done := e.proposals[pod]; pod.Bounds == nil || done || !pod.Eligible() {
			return false
		}
		_, wait := e.radii.Radius(pod)
		return wait == nil && (retry || pod.Wait == nil || !pod.Wait.MoreNodesHelp)
	}
	some, isDue := gangSet{}, map[*fw.Pod]bool{}
	for gang := range gangs {
		for _, pod := range gang.Pods {
			if due(pod) {
				some[gang], isDue[pod] = struct{}{}, true
			}
		}
	}
	for _, pod := range e.admitted(maps.Keys(some)) {
		if isDue[pod] {
			pods, e.proposals[pod] = append(pods, pod), proposal{}
		}
	}
	return pods
}

// admitted returns the gangs' pods in the order of service, as far as their queues would take them.
func (e *Engine) admitted(gangs iter.Seq[*fw.Gang]) (pods []*fw.Pod) {
	defer e.c.RollBack(e.c.Mark())
	for t := range e.inOrder(gangs) {
		if step := t.steps[0]; e.admit(step) != nil {
			t.refuse(nil)
		} else {
			e.pretend(step)
			pods = append(pods, step.Pods...)
		}
	}
	return pods
}

// flexible reports whether a placed pod's backup may change.
func flexible(pod *fw.Pod) bool {
	return (pod.State == fw.Running || pod.State.Planned()) && wantsBackup(pod) && !pod.Node.Failed()
}

// flexibleNear returns the exposed pods, and some others whose backups are open to change, the nearest first.
func (e *Engine) flexibleNear(waiting, exposed []*fw.Pod) []*fw.Pod {
	exposed = slices.DeleteFunc(exposed, func(pod *fw.Pod) bool { return !flexible(pod) })
	if len(waiting)+len(exposed) == 0 {
		return nil
	}
	near, listed := make([]bool, len(e.c.Nodes())), map[*fw.Pod]bool{}
	for _, pod := range slices.Concat(waiting, exposed) {
		radius, _ := e.radii.Radius(pod)
		for _, node := range radius {
			near[node.ID] = true
		}
		listed[pod] = true
	}
	limit := max(fewBackups, backupsPerPod*len(listed))
	var others []*fw.Pod
	for _, wanted := range []bool{true, false} {
		if len(others) < limit {
			others = append(others, e.boundedWhere(func(pod *fw.Pod) bool {
				return flexible(pod) && !listed[pod] && pod.Backup != nil && near[pod.Backup.ID] == wanted
			})...)
		}
	}
	return append(exposed, others[:min(limit, len(others))]...)
}

// adopt changes the placed pods' backups, and notes the proposals. It reports false,
// and changes nothing, if that would leave a pod uncovered or a placeholder without room.
func (e *Engine) adopt(plan *jointPlan) bool {
	mark, ok := e.c.Mark(), true
	var grown []*fw.Node
	for i, pod := range plan.pods {
		if to := plan.proposal(i); pod.State.Active() && to.backup != pod.Backup {
			e.setBackup(pod, to.backup)
			ok, grown = ok && to.backup != nil, append(grown, to.backup)
		}
	}
	if !ok || slices.ContainsFunc(grown, func(node *fw.Node) bool { return overfull(node, node.Placeholder) != "" }) {
		e.c.RollBack(mark)
		return false
	}
	e.c.Commit()
	for i, pod := range plan.pods {
		if pod.State == fw.Waiting {
			e.proposals[pod] = plan.proposal(i)
		}
	}
	if len(grown) > 0 {
		clear(e.misfits)
		e.wakeAll()
		e.loosened = true
	}
	return true
}
