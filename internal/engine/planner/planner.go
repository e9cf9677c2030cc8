// Package planner runs the batch planners of profiles, such as NSGA-II. They only propose:
// each waiting pod still takes its turn, and keeps its proposal only if every filter passes.
package planner

import (
	"slices"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
	"github.com/berth-scheduler/berth/internal/engine/rank"
)

const (
	// moveInterval is how often running pods are offered to a planner.
	moveInterval = time.Minute
	// plannedScore is what `explain` shows for the node that a planner chose. The others get 0.
	plannedScore = 99
)

// Runner runs the planners of one cluster.
type Runner struct {
	cluster  *cluster.Cluster
	policies *policyset.Set
	draft    *plan.Draft
	placer   *place.Placer
	// profiles are those that have a planner.
	profiles []*policyset.Profile

	lastMoves time.Time
	// moves are this cycle's proposals for running pods.
	moves []move
	// explained is the name of the planner that was given the explained pod.
	explained string
}

type move struct {
	pod *fw.Pod
	to  *fw.Node
}

// New returns a runner.
func New(c *cluster.Cluster, policies *policyset.Set, draft *plan.Draft, placer *place.Placer) *Runner {
	profiles := slices.DeleteFunc(slices.Clone(policies.Profiles), func(p *policyset.Profile) bool { return p.Planner.Policy == nil })
	return &Runner{cluster: c, policies: policies, draft: draft, placer: placer, profiles: profiles}
}

// Window returns how long the waiting pods of some gangs should gather before a live cycle.
func (r *Runner) Window(gangs []*fw.Gang) (longest time.Duration) {
	if len(r.profiles) == 0 {
		return 0
	}
	for _, gang := range gangs {
		if profile := r.policies.ProfileOf(gang); profile != nil && profile.Planner.Policy != nil && len(gang.Pods) > 0 && gang.Root.Waiting > 0 {
			longest = max(longest, profile.Planner.Policy.Window())
		}
	}
	return longest
}

// Propose lets each planner rearrange a rehearsal of the cycle. rehearse must place the
// gangs one at a time inside the transaction, and return the pods that it placed.
func (r *Runner) Propose(gangs []*fw.Gang, rehearse func([]*fw.Gang) []*fw.Pod) {
	r.moves, r.explained = nil, ""
	// One round of moves must settle before the next is judged.
	movesDue := r.draft.Now.Sub(r.lastMoves).Abs() >= moveInterval && r.cluster.Holds(cluster.Move).Len()+r.cluster.Holds(cluster.Nomination).Len() == 0
	movable := map[*policyset.Profile][]*fw.Pod{}
	for _, profile := range r.profiles {
		if movesDue && profile.Planner.Policy.MaxMoves() > 0 {
			r.lastMoves, movable[profile] = r.draft.Now, r.movable(profile)
		}
	}
	if len(movable) == 0 && r.Window(gangs) == 0 {
		return
	}
	mark := r.cluster.Mark()
	defer r.cluster.RollBack(mark)
	placed := rehearse(gangs)
	someRefused := slices.ContainsFunc(gangs, func(gang *fw.Gang) bool { return gang.Root.Waiting > 0 })
	needed, toPlan := r.neededBy(placed), map[*policyset.Profile][]*fw.Pod{}
	for _, profile := range r.profiles {
		pods := movable[profile]
		if profile.Planner.Policy.Window() > 0 {
			pods = slices.Concat(placed, pods)
		}
		pods = slices.DeleteFunc(pods, func(pod *fw.Pod) bool { return needed[pod] || !r.plannable(pod, profile) })
		if len(pods) > 0 {
			toPlan[profile] = pods
		}
	}
	if len(toPlan) == 0 {
		return
	}
	for _, pod := range placed {
		r.placer.Propose(pod, pod.Node)
	}
	for _, profile := range r.profiles {
		if pods := toPlan[profile]; pods != nil {
			r.replan(profile, pods)
		}
	}
	if !someRefused {
		return
	}
	// A pod that was refused may fit the new arrangement, and take the room of one that comes after it.
	r.cluster.RollBack(mark)
	rehearse(gangs)
	if slices.ContainsFunc(placed, func(pod *fw.Pod) bool { return pod.State == fw.Waiting }) {
		r.moves, r.explained = nil, ""
		for _, pod := range placed {
			r.placer.Propose(pod, nil)
		}
	}
}

// movable returns the running pods that could each be evicted alone.
func (r *Runner) movable(profile *policyset.Profile) (pods []*fw.Pod) {
	for _, gang := range slices.SortedFunc(r.cluster.Gangs(), policyset.CompareGangNames) {
		if r.policies.ProfileOf(gang) != profile {
			continue
		}
		for _, pod := range slices.SortedFunc(slices.Values(gang.Pods), r.policies.ComparePods) {
			if r.draft.MayMoveAlone(pod) {
				pods = append(pods, pod)
			}
		}
	}
	return pods
}

func (r *Runner) neededBy(placed []*fw.Pod) map[*fw.Pod]bool {
	needed := map[*fw.Pod]bool{}
	for _, pod := range placed {
		for _, other := range r.policies.Needs(pod) {
			needed[other] = true
		}
	}
	return needed
}

// plannable reports whether a pod's place is a matter of room and cached rules alone.
func (r *Runner) plannable(pod *fw.Pod, profile *policyset.Profile) bool {
	shape := pod.Shape
	return r.policies.ProfileOf(pod.Gang) == profile && pod.State != fw.Promised && pod.Node.Object != nil &&
		shape.Slice.Devices+len(shape.Ports)+len(shape.Requests.Other) == 0 && len(r.policies.Latency.Followers(pod)) == 0 &&
		r.policies.InnermostConstrained(pod.Gang, pod.Group) == nil && !r.policies.Examined(pod)
}

// replan leaves the rehearsal as the planner would have it, if every filter passes that.
func (r *Runner) replan(profile *policyset.Profile, pods []*fw.Pod) {
	mark := r.cluster.Mark()
	genes := make([]fw.Gene, len(pods))
	for i, pod := range pods {
		genes[i] = fw.Gene{Pod: pod, Home: pod.Node}
		if pod.State == fw.Placed {
			r.cluster.Move(pod, fw.Position{State: fw.Waiting})
		}
	}
	r.offerNodes(genes)
	nodes := profile.Planner.Policy.Plan(genes)
	for i, pod := range pods {
		if pod.State == fw.Waiting && !r.placeOn(pod, nodes[i]) {
			r.cluster.RollBack(mark)
			return
		}
	}
	for i, pod := range pods {
		if pod.State != fw.Running {
			r.placer.Propose(pod, nodes[i])
		} else if nodes[i] != pod.Node {
			r.moves = append(r.moves, move{pod, nodes[i]})
		}
	}
	if slices.Contains(pods, r.placer.Explainer.Pod) {
		r.explained = profile.Planner.Name
	}
}

// offerNodes leaves out those that are reserved, and those that meet fewer of a pod's wishes than its home.
func (r *Runner) offerNodes(genes []fw.Gene) {
	type class struct {
		shape   *fw.Shape
		wish    float64
		variant *policyset.Profile
	}
	ranker, offered := r.placer.Ranker, map[class][]*fw.Node{}
	for i := range genes {
		g := &genes[i]
		key := class{g.Pod.Shape, ranker.Wish(g.Pod.Shape, g.Home), r.policies.ProfileFor(g.Pod)}
		if _, known := offered[key]; !known {
			offered[key] = nil
			for c := range ranker.Candidates(key.shape, key.variant, ranker.SortedByName(nil)) {
				if c.Fit == rank.Now && c.Wish >= key.wish && r.cluster.Holds(cluster.Reservation).On(c.Node) == nil {
					offered[key] = append(offered[key], c.Node)
				}
			}
		}
		g.Nodes = offered[key]
	}
}

func (r *Runner) placeOn(pod *fw.Pod, node *fw.Node) bool {
	return r.placer.Attempt(place.Request{Step: r.draft.StepOf(pod), NowOnly: true}).PlacePod(pod, place.Only(node))
}

// Move follows the last gang's turn. It carries out the proposals for running pods, all or none.
func (r *Runner) Move() cluster.Events {
	r.explain()
	mark := r.cluster.Mark()
	var victims []*plan.Victim
	for _, m := range r.moves {
		if !r.draft.MayMoveAlone(m.pod) {
			r.cluster.RollBack(mark)
			return cluster.Events{}
		}
		victim := r.draft.Evict(r.draft.OwnClaim(fw.Reoptimize, m.pod), r.draft.EvictionOf(m.pod), plan.SavesPower)
		standIn := plan.StandInFor(m.pod)
		if !r.placeOn(standIn, m.to) {
			r.cluster.RollBack(mark)
			return cluster.Events{}
		}
		victim.Successors, victims = map[*fw.Pod]*fw.Pod{m.pod: standIn}, append(victims, victim)
	}
	return r.draft.CommitEvictions(victims...)
}

func (r *Runner) explain() {
	x := &r.placer.Explainer
	for _, c := range x.Candidates {
		if r.explained == "" || !c.Fits {
			continue
		}
		c.Scores[r.explained] = 0
		if x.Pod.Node != nil && c.Node == x.Pod.Node.Name {
			c.Scores[r.explained] = plannedScore
		}
	}
}
