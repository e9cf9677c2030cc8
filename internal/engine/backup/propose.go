package backup

import (
	"cmp"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
)

const (
	// retriesPerCycle is how many pods that a joint plan has failed are planned again in one cycle.
	retriesPerCycle = 32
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
	// tried has the pods that a joint plan has found no place or no backup for, with their radius
	// at the time. One is planned again once that changes, or a node in it gains room.
	tried map[*fw.Pod][]*fw.Node
	// justCovered got their backups one at a time in this cycle, which a joint plan may improve on.
	justCovered []*fw.Pod
}

// Order returns the pods of some gangs in the order of service, as far as their queues would admit them.
type Order func(gangs []*fw.Gang) []*fw.Pod

func (p *Planner) noteEvents(events cluster.Events) {
	if len(p.tried) == 0 || events.Kinds&(cluster.RoomFreed|cluster.ObjectChanged|cluster.PodArrived) == 0 {
		return
	}
	freed := map[*fw.Node]bool{}
	for _, node := range events.Freed {
		freed[node] = true
	}
	for pod, before := range p.tried {
		if pod.State != fw.Waiting && !uncovered(pod) || pod.Bounds == nil {
			delete(p.tried, pod)
			continue
		}
		radius, _ := p.policies.Latency.Radius(pod)
		if !slices.Equal(radius, before) || slices.ContainsFunc(radius, func(node *fw.Node) bool { return freed[node] }) {
			p.tried[pod] = nil
		}
	}
}

// due drops the pods for which nothing has changed since they were last planned, and notes that the others are being planned now.
func (p *Planner) due(pods []*fw.Pod) []*fw.Pod {
	retries := 0
	return slices.DeleteFunc(pods, func(pod *fw.Pod) bool {
		before, tried := p.tried[pod]
		if tried && !p.Reoptimize {
			if before != nil || retries == retriesPerCycle {
				return true
			}
			retries++
		}
		radius, _ := p.policies.Latency.Radius(pod)
		p.tried[pod] = radius
		if radius == nil {
			p.tried[pod] = []*fw.Node{}
		}
		return false
	})
}

// Propose plans the gangs' bounded pods together, and changes running pods'
// backups to suit. It returns the room that this has freed.
func (p *Planner) Propose(gangs []*fw.Gang, order Order) cluster.Events {
	waiting := p.due(p.awaitingProposal(gangs, order))
	for _, pod := range waiting {
		p.propose(pod, proposal{})
	}
	exposed := append(p.justCovered, p.due(p.boundedWhere(uncovered))...)
	p.justCovered = nil
	if p.Reoptimize && p.reoptimize(waiting) {
		return p.takeChanges()
	}
	fresh := len(waiting) + len(exposed)
	placed := p.flexibleNear(waiting, exposed)
	if len(waiting)+len(placed) > 0 && p.adopt(p.newJointPlan(waiting, placed, nil).solve(fresh, p.Progress)) {
		p.cluster.Commit()
		p.rehearse(waiting, gangs, order)
	}
	return p.takeChanges()
}

// awaitingProposal returns, in the order of service, the bounded pods that their queues admit and whose origins are placed.
func (p *Planner) awaitingProposal(gangs []*fw.Gang, order Order) []*fw.Pod {
	awaits := func(pod *fw.Pod) bool {
		if _, done := p.proposals[pod]; pod.Bounds == nil || done || !pod.Eligible() || p.tried[pod] != nil && !p.Reoptimize {
			return false
		}
		_, wait := p.policies.Latency.Radius(pod)
		return wait == nil && p.placer.Ranker.FitsSomeEmptyNode(pod.Shape, cmp.Or(p.policies.ProfileFor(pod), p.policies.DefaultProfile))
	}
	gangs = slices.DeleteFunc(slices.Clone(gangs), func(gang *fw.Gang) bool { return !slices.ContainsFunc(gang.Pods, awaits) })
	return slices.DeleteFunc(order(gangs), func(pod *fw.Pod) bool { return !awaits(pod) })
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
func (p *Planner) adopt(joint *jointPlan) bool {
	mark, changes := p.cluster.Mark(), p.changes
	var grown []*fw.Node
	for i, pod := range joint.pods {
		if to := joint.proposal(i); pod.State.Active() && to.backup != pod.Backup {
			p.setBackup(pod, to.backup)
			grown = append(grown, to.backup)
		}
	}
	if slices.ContainsFunc(grown, func(node *fw.Node) bool { return node == nil || overfull(node, node.Placeholder) != "" }) {
		p.cluster.RollBack(mark)
		p.changes = changes
		return false
	}
	for i, pod := range joint.pods {
		if pod.State == fw.Waiting {
			p.propose(pod, joint.proposal(i))
		}
	}
	return true
}
