package engine

import (
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/backup/joint"
)

// jointPlan is bounded pods as a problem for the joint solver.
type jointPlan struct {
	e *Engine
	// nodes are by name, and index is a node's place among them, by NodeID.
	nodes []*fw.Node
	index []int
	// resources are the dimensions, in the solver's order.
	resources []string
	// pods are the first of the problem's. The rest are frozen.
	pods    []*fw.Pod
	problem joint.Problem
	seats   []joint.Seat
	// choices are shared by alike pods.
	choices map[choicesKey][]int
}

type choicesKey struct {
	shape   *fw.Shape
	profile *profile
	radius  **fw.Node
	hosts   bool
}

func (e *Engine) newJointPlan(waiting, placed []*fw.Pod, movable map[*fw.Pod]bool) *jointPlan {
	p := &jointPlan{e: e, nodes: e.sortedByName(nil).Nodes, index: make([]int, len(e.c.Nodes())),
		resources: []string{fw.Memory, fw.CPU, fw.Pods}, choices: map[choicesKey][]int{}}
	for _, pod := range slices.Concat(waiting, placed) {
		spare := cluster.Spare(pod.Shape)
		for name := range spare.All {
			if !slices.Contains(p.resources, name) {
				p.resources = append(p.resources, name)
			}
		}
	}
	for i, node := range p.nodes {
		p.index[node.ID], p.problem.Free = i, append(p.problem.Free, p.free(node))
	}
	for _, pod := range placed {
		p.add(pod, movable[pod])
	}
	for _, pod := range waiting {
		p.add(pod, true)
	}
	p.freezeOthers()
	return p
}

// hugeAmount keeps the solver's sums from overflowing.
const hugeAmount = 1 << 48

func (p *jointPlan) vector(r fw.Resources) joint.Vector {
	v := make(joint.Vector, len(p.resources))
	for i, name := range p.resources {
		v[i] = min(r.Get(name), hugeAmount)
	}
	return v
}

// free is what a node has beside its pods, both now and once the leaving ones are gone.
func (p *jointPlan) free(node *fw.Node) joint.Vector {
	v := p.vector(node.Placeholder)
	for i, name := range p.resources {
		v[i] += min(node.Free(&node.Now, name), node.Free(&node.Soon, name), hugeAmount)
	}
	return v
}

func (p *jointPlan) seat(pod *fw.Pod) joint.Seat {
	seat := joint.Seat{Host: joint.None, Backup: joint.None}
	if pod.Node != nil {
		seat.Host = p.index[pod.Node.ID]
	}
	if pod.Backup != nil {
		seat.Backup = p.index[pod.Backup.ID]
	}
	return seat
}

// add leaves out a pod that has nowhere to go.
func (p *jointPlan) add(pod *fw.Pod, roams bool) {
	spare := p.vector(cluster.Spare(pod.Shape))
	gene := joint.Pod{Need: make(joint.Vector, len(spare)), Spare: spare, Start: p.seat(pod)}
	if gene.Hosts = []int{gene.Start.Host}; roams {
		gene.Need, gene.Hosts = spare, p.hostsOf(pod)
	}
	if wantsBackup(pod) {
		gene.Backups = p.shared(pod, false, func() []*fw.Node { return p.e.possibleBackups(pod) })
	}
	if len(gene.Hosts) == 0 || wantsBackup(pod) && len(gene.Backups) == 0 {
		return
	}
	if roams && pod.Node != nil {
		if !slices.Contains(gene.Hosts, gene.Start.Host) {
			gene.Hosts = append(slices.Clip(gene.Hosts), gene.Start.Host)
		}
		for i, amount := range gene.Need {
			p.problem.Free[gene.Start.Host][i] += amount
		}
	}
	p.pods, p.problem.Pods = append(p.pods, pod), append(p.problem.Pods, gene)
}

// freezeOthers adds the remaining pods that have a backup, as they too set the placeholders' sizes.
func (p *jointPlan) freezeOthers() {
	listed := map[*fw.Pod]bool{}
	for _, pod := range p.pods {
		listed[pod] = true
	}
	nothing := make(joint.Vector, len(p.resources))
	for _, placeholder := range p.e.c.Placeholders() {
		for _, pod := range placeholder.Pods() {
			if seat := p.seat(pod); !listed[pod] {
				p.problem.Pods = append(p.problem.Pods, joint.Pod{Need: nothing, Spare: p.vector(cluster.Spare(pod.Shape)),
					Hosts: []int{seat.Host}, Backups: []int{seat.Backup}, Start: seat, Frozen: true})
			}
		}
	}
}

func (p *jointPlan) indexes(nodes []*fw.Node) (indexes []int) {
	for _, node := range nodes {
		indexes = append(indexes, p.index[node.ID])
	}
	return indexes
}

func (p *jointPlan) shared(pod *fw.Pod, hosts bool, list func() []*fw.Node) []int {
	radius, _ := p.e.radii.Radius(pod)
	if len(radius) == 0 {
		return nil
	}
	key := choicesKey{pod.Shape, p.e.profileOf(pod.Gang), &radius[0], hosts}
	if _, known := p.choices[key]; !known {
		p.choices[key] = p.indexes(list())
	}
	return p.choices[key]
}

func (p *jointPlan) hostsOf(pod *fw.Pod) []int {
	e := p.e
	followers := slices.DeleteFunc(e.radii.Followers(pod), func(follower *fw.Pod) bool { return !follower.Eligible() })
	if pod.Object == nil && len(followers) == 0 {
		return p.shared(pod, true, func() []*fw.Node { return e.possibleHosts(pod, nil) })
	}
	defer e.c.RollBack(e.c.Mark())
	if pod.State == fw.Running {
		e.evict(pod)
		pod = standInOf(pod)
	}
	exams, wait := e.examine(pod)
	if wait != nil {
		return nil
	}
	exams = slices.DeleteFunc(exams, func(exam fw.Examination) bool { _, is := exam.(*pairing); return is })
	return p.indexes(e.bestForFollowers(pod, e.possibleHosts(pod, exams), followers))
}

// possibleHosts returns the nodes of a pod's radius that its filters allow, the profile's favourite
// first. Those without room come last, as a placeholder or a pod there may move.
func (e *Engine) possibleHosts(pod *fw.Pod, exams examinations) (hosts []*fw.Node) {
	prof := e.profileOf(pod.Gang)
	prof.tune()
	radius, _ := e.radii.Radius(pod)
	var all []candidate
	for _, node := range radius {
		if e.reservations.byNode[node] == nil && prof.refusal(pod.Shape, node) == nil && node.Allocatable.Covers(&pod.Shape.Requests) &&
			takenPort(pod.Shape, node, fw.State.InNow) == 0 && exams.judge(&candidate{node: node}) == nil {
			all = append(all, candidate{mark: e.evaluate(pod.Shape, prof, node), node: node})
		}
	}
	slices.SortFunc(all, compareCandidates)
	for _, c := range all {
		hosts = append(hosts, c.node)
	}
	return hosts
}

// bestForFollowers keeps the hosts of an origin beside which the most of its waiting followers fit.
func (e *Engine) bestForFollowers(pod *fw.Pod, hosts []*fw.Node, followers []*fw.Pod) (best []*fw.Node) {
	if len(followers) == 0 || len(followers)*len(hosts) > lookAheadTrials {
		return hosts
	}
	slices.SortFunc(followers, oldestFirst)
	most := -1
	for _, host := range hosts {
		mark, fitting := e.c.Mark(), 0
		if !e.attempt(e.newStep(pod.Gang, []*fw.Pod{pod})).place(pod, &fw.NodeSet{Nodes: []*fw.Node{host}}) {
			continue
		}
		for _, follower := range followers {
			if a := e.attempt(e.newStep(follower.Gang, []*fw.Pod{follower})); a.profile != nil && follower.Eligible() && a.place(follower, nil) {
				fitting++
			}
		}
		if e.c.RollBack(mark); fitting > most {
			most, best = fitting, nil
		}
		if fitting == most {
			best = append(best, host)
		}
	}
	if best == nil {
		return hosts
	}
	return best
}

// fewPods are planned in full, however few of them are new.
const fewPods = 12

// solve spends steps by how many of the plan's pods are new to it, so that one more pod is placed at once.
func (p *jointPlan) solve(fresh int) *jointPlan {
	effort := 1.0
	if len(p.pods) > fewPods {
		effort = min(1, 2*float64(fresh)/float64(len(p.pods)))
	}
	p.seats = joint.Solve(p.problem, joint.Options{Effort: effort, Progress: p.e.Progress})
	return p
}

func (p *jointPlan) proposal(i int) (to proposal) {
	if seat := p.seats[i]; seat.Host != joint.None {
		if to.host = p.nodes[seat.Host]; seat.Backup != joint.None {
			to.backup = p.nodes[seat.Backup]
		}
	}
	return to
}
