package backup

import (
	"slices"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
)

const (
	jointRetry = time.Minute
	// Each pod that is to be placed lets the backups of backupsPerPod running pods
	// change, and fewBackups always may. So one new pod costs little in a large cluster.
	backupsPerPod, fewBackups = 8, 64
)

// Planner plans the hosts and backups of several pods together. It only proposes
// hosts: each waiting pod still takes its turn, and goes through every filter.
type Planner struct {
	*shared
	// Reoptimize lets the next cycle move running pods.
	Reoptimize bool
	// Progress, if set, is told how far a long plan has come.
	Progress func(done, total int)
	// Always retries in every cycle.
	Always bool
	last   time.Time
	// justCovered got their backups one at a time in this cycle, which a joint plan may improve on.
	justCovered []*fw.Pod
}

// Order returns the pods of some gangs in the order of service, as far as their queues would admit them.
type Order func(gangs []*fw.Gang) []*fw.Pod

// Propose plans the gangs' bounded pods together, and changes running pods' backups
// to suit. It reports whether it changed any, which may have freed room.
func (p *Planner) Propose(gangs []*fw.Gang, order Order) (changed bool) {
	if !p.cluster.HasBounded() {
		return false
	}
	retry := p.Always || p.Reoptimize || p.draft.Now.Sub(p.last).Abs() >= jointRetry
	waiting, exposed := p.awaitingProposal(gangs, order, retry), p.justCovered
	if retry {
		p.last, exposed = p.draft.Now, append(exposed, p.boundedWhere(uncovered)...)
	}
	p.justCovered = nil
	if p.Reoptimize && p.reoptimize(waiting) {
		return true
	}
	fresh := len(waiting) + len(exposed)
	placed := p.flexibleNear(waiting, exposed)
	if len(waiting)+len(placed) == 0 {
		return false
	}
	joint := p.newJointPlan(waiting, placed, nil).solve(fresh, p.Progress)
	changed, ok := p.adopt(joint)
	if ok {
		p.cluster.Commit()
		p.rehearse(waiting, gangs, order)
	}
	return changed
}

// awaitingProposal returns, in the order of service, the bounded pods that their queues admit and whose origins are placed.
func (p *Planner) awaitingProposal(gangs []*fw.Gang, order Order, retry bool) (pods []*fw.Pod) {
	isDue := func(pod *fw.Pod) bool {
		if _, done := p.proposals[pod]; pod.Bounds == nil || done || !pod.Eligible() {
			return false
		}
		_, wait := p.policies.Latency.Radius(pod)
		return wait == nil && (retry || pod.Wait == nil || !pod.Wait.MoreNodesHelp)
	}
	gangs = slices.DeleteFunc(slices.Clone(gangs), func(gang *fw.Gang) bool { return !slices.ContainsFunc(gang.Pods, isDue) })
	for _, pod := range order(gangs) {
		if isDue(pod) {
			pods = append(pods, pod)
			p.propose(pod, proposal{})
		}
	}
	return pods
}

// flexible reports whether a placed pod's backup may change.
func flexible(pod *fw.Pod) bool {
	return (pod.State == fw.Running || pod.State.Planned()) && wantsBackup(pod) && !pod.Node.Failed()
}

// flexibleNear returns the exposed pods, and some others whose backups are open to change, the nearest first.
func (p *Planner) flexibleNear(waiting, exposed []*fw.Pod) []*fw.Pod {
	exposed = slices.DeleteFunc(exposed, func(pod *fw.Pod) bool { return !flexible(pod) })
	if len(waiting)+len(exposed) == 0 {
		return nil
	}
	near, listed := make([]bool, len(p.cluster.Nodes())), map[*fw.Pod]bool{}
	for _, pod := range slices.Concat(waiting, exposed) {
		radius, _ := p.policies.Latency.Radius(pod)
		for _, node := range radius {
			near[node.ID] = true
		}
		listed[pod] = true
	}
	limit := max(fewBackups, backupsPerPod*len(listed))
	var others []*fw.Pod
	for _, wanted := range []bool{true, false} {
		if len(others) < limit {
			others = append(others, p.boundedWhere(func(pod *fw.Pod) bool {
				return flexible(pod) && !listed[pod] && pod.Backup != nil && near[pod.Backup.ID] == wanted
			})...)
		}
	}
	return append(exposed, others[:min(limit, len(others))]...)
}

// adopt changes the placed pods' backups inside the transaction, and notes the proposals. It does
// neither, and reports false, if that would leave a pod uncovered or a placeholder without room.
func (p *Planner) adopt(joint *jointPlan) (changed, ok bool) {
	mark := p.cluster.Mark()
	var grown []*fw.Node
	for i, pod := range joint.pods {
		if to := joint.proposal(i); pod.State.Active() && to.backup != pod.Backup {
			p.setBackup(pod, to.backup)
			grown = append(grown, to.backup)
		}
	}
	if slices.ContainsFunc(grown, func(node *fw.Node) bool { return node == nil || overfull(node, node.Placeholder) != "" }) {
		p.cluster.RollBack(mark)
		return false, false
	}
	for i, pod := range joint.pods {
		if pod.State == fw.Waiting {
			p.propose(pod, joint.proposal(i))
		}
	}
	return len(grown) > 0, true
}
