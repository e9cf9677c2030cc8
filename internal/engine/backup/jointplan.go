package backup

import (
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/cluster/fit"
	"github.com/berth-scheduler/berth/internal/engine/backup/joint"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
	"github.com/berth-scheduler/berth/internal/engine/rank"
)

// jointPlan is bounded pods as a problem for the joint solver.
type jointPlan struct {
	*shared
	// nodes are by name, and index is a node's place among them, by NodeID.
	nodes []*fw.Node
	index []int
	// resources are the dimensions, in the solver's order.
	resources []string
	// pods are the first of the problem's. The rest are frozen.
	pods     []*fw.Pod
	problem  joint.Problem
	solution []joint.Seat
	// choices are shared by alike pods.
	choices map[choicesKey][]int
}

type choicesKey struct {
	shape   *fw.Shape
	profile *policyset.Profile
	radius  **fw.Node
	hosts   bool
}

func (s *shared) newJointPlan(waiting, placed []*fw.Pod, movable map[*fw.Pod]bool) *jointPlan {
	p := &jointPlan{shared: s, nodes: s.placer.Ranker.SortedByName(nil).Nodes, index: make([]int, len(s.cluster.Nodes())),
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

func (p *jointPlan) assignment(pod *fw.Pod) joint.Seat {
	at := joint.Seat{Host: joint.None, Backup: joint.None}
	if pod.Node != nil {
		at.Host = p.index[pod.Node.ID]
	}
	if pod.Backup != nil {
		at.Backup = p.index[pod.Backup.ID]
	}
	return at
}

// add leaves out a pod that has nowhere to go.
func (p *jointPlan) add(pod *fw.Pod, movable bool) {
	spare := p.vector(cluster.Spare(pod.Shape))
	entry := joint.Pod{Need: make(joint.Vector, len(spare)), Spare: spare, Start: p.assignment(pod)}
	entry.Hosts = []int{entry.Start.Host}
	if movable {
		entry.Need, entry.Hosts = spare, p.hostsOf(pod)
	}
	if wantsBackup(pod) {
		entry.Backups = p.remembered(pod, false, func() []*fw.Node { return p.possibleBackups(pod) })
	}
	if len(entry.Hosts) == 0 || wantsBackup(pod) && len(entry.Backups) == 0 {
		return
	}
	if movable && pod.Node != nil {
		if !slices.Contains(entry.Hosts, entry.Start.Host) {
			entry.Hosts = append(slices.Clip(entry.Hosts), entry.Start.Host)
		}
		for i, amount := range entry.Need {
			p.problem.Free[entry.Start.Host][i] += amount
		}
	}
	p.pods, p.problem.Pods = append(p.pods, pod), append(p.problem.Pods, entry)
}

// freezeOthers adds the remaining pods that have a backup, as they too set the placeholders' sizes.
func (p *jointPlan) freezeOthers() {
	listed := map[*fw.Pod]bool{}
	for _, pod := range p.pods {
		listed[pod] = true
	}
	nothing := make(joint.Vector, len(p.resources))
	for _, placeholder := range p.cluster.Placeholders() {
		for _, pod := range placeholder.Pods() {
			if at := p.assignment(pod); !listed[pod] {
				p.problem.Pods = append(p.problem.Pods, joint.Pod{Need: nothing, Spare: p.vector(cluster.Spare(pod.Shape)),
					Hosts: []int{at.Host}, Backups: []int{at.Backup}, Start: at, Frozen: true})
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

func (p *jointPlan) remembered(pod *fw.Pod, hosts bool, list func() []*fw.Node) []int {
	radius, _ := p.policies.Latency.Radius(pod)
	if len(radius) == 0 {
		return nil
	}
	key := choicesKey{pod.Shape, p.policies.ProfileFor(pod), &radius[0], hosts}
	if _, known := p.choices[key]; !known {
		p.choices[key] = p.indexes(list())
	}
	return p.choices[key]
}

func (p *jointPlan) hostsOf(pod *fw.Pod) []int {
	followers := slices.DeleteFunc(p.policies.Latency.Followers(pod), func(follower *fw.Pod) bool { return !follower.Eligible() })
	if pod.Object == nil && len(followers) == 0 {
		return p.remembered(pod, true, func() []*fw.Node { return p.possibleHosts(pod, place.Rules{}) })
	}
	defer p.cluster.RollBack(p.cluster.Mark())
	if pod.State == fw.Running {
		p.draft.Vacate(pod)
		pod = plan.StandInFor(pod)
	}
	rules, wait := p.placer.Examine(pod)
	if wait != nil {
		return nil
	}
	return p.indexes(p.bestForFollowers(pod, p.possibleHosts(pod, rules), followers))
}

// possibleHosts returns the nodes of a pod's radius that its filters allow, the profile's favourite
// first. Those without room come last, as a placeholder or a pod there may move.
func (p *jointPlan) possibleHosts(pod *fw.Pod, rules place.Rules) (hosts []*fw.Node) {
	profile, ranker := p.policies.ProfileFor(pod), p.placer.Ranker
	radius, _ := p.policies.Latency.Radius(pod)
	var all []rank.Candidate
	for _, node := range radius {
		if p.cluster.Holds(cluster.Reservation).On(node) == nil && profile.Refusal(pod.Shape, node) == nil &&
			node.Allocatable.Covers(&pod.Shape.Requests) && fit.TakenPort(pod.Shape, node, fw.State.InNow) == 0 && rules.Allow(node) {
			all = append(all, rank.Candidate{Rating: ranker.Rate(pod.Shape, profile, node), Node: node})
		}
	}
	slices.SortFunc(all, func(a, b rank.Candidate) int { return a.Compare(&b) })
	for _, c := range all {
		hosts = append(hosts, c.Node)
	}
	return hosts
}

// lookAheadTrials bounds the trial placements of one origin's followers.
const lookAheadTrials = 512

// bestForFollowers keeps the hosts of an origin beside which the most of its waiting followers fit.
func (p *jointPlan) bestForFollowers(pod *fw.Pod, hosts []*fw.Node, followers []*fw.Pod) (best []*fw.Node) {
	if len(followers) == 0 || len(followers)*len(hosts) > lookAheadTrials {
		return hosts
	}
	slices.SortFunc(followers, oldestFirst)
	most := -1
	for _, host := range hosts {
		mark, fitting := p.cluster.Mark(), 0
		if !p.attempt(pod).PlacePod(pod, place.Only(host)) {
			continue
		}
		for _, follower := range followers {
			if p.policies.ProfileOf(follower.Gang) != nil && follower.Eligible() && p.attempt(follower).PlacePod(follower, nil) {
				fitting++
			}
		}
		p.cluster.RollBack(mark)
		if fitting > most {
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
func (p *jointPlan) solve(fresh int, progress func(done, total int)) *jointPlan {
	effort := 1.0
	if len(p.pods) > fewPods {
		effort = min(1, 2*float64(fresh)/float64(len(p.pods)))
	}
	p.solution = joint.Solve(p.problem, joint.Options{Effort: effort, Progress: progress})
	return p
}

func (p *jointPlan) proposal(i int) (to proposal) {
	at := p.solution[i]
	if at.Host == joint.None {
		return to
	}
	to.host = p.nodes[at.Host]
	if at.Backup != joint.None {
		to.backup = p.nodes[at.Backup]
	}
	return to
}
