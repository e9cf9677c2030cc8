// Package place answers one question: where does this step go, or why nowhere?
//
// It knows of victims, reservations and backups only through three hooks:
// Request.MakeRoom, Gatekeeper and Pairer.
package place

import (
	"cmp"
	"slices"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
	"github.com/berth-scheduler/berth/internal/engine/rank"
)

// Options configure a Placer.
type Options struct {
	// SearchBudget is how many placements backtracking may take back for one step.
	SearchBudget  int
	DisableCaches bool
}

// Placer places steps inside the cluster's transaction. Its caller commits or rolls back.
type Placer struct {
	Ranker *rank.Ranker
	// Gatekeeper and Pairer may be nil.
	Gatekeeper Gatekeeper
	Pairer     Pairer
	Explainer  Explainer
	Work       Work

	cluster  *cluster.Cluster
	policies *policyset.Set
	options  Options

	// proposals are the nodes that batch planners want tried first.
	proposals map[*fw.Pod]*fw.Node
	// wanted has the nodes that are the only ones for a pod of this cycle.
	wanted map[*fw.Node]*fw.Pod
	// refusals remembers the steps that found no room, until room is freed.
	refusals map[plan.FitKey]cachedRefusal
	// fullDomains has, for as long, the domains in which they have met a limit.
	fullDomains map[plan.FitKey]map[*fw.NodeSet]bool
	// These are buffers.
	field []choice
	nodes []*fw.Node
}

// Work counts the steps that decisions have taken, so that tests can bound them with no clock.
type Work struct {
	// Judged is the nodes that were put to rules that span nodes, Placed the pods that were
	// given a node even if only in a trial, and Estimates the nodes whose victims were weighed.
	Judged, Placed, Estimates int
	// Rated is the Ranker's count.
	Rated int
}

// New returns a placer.
func New(c *cluster.Cluster, policies *policyset.Set, options Options) *Placer {
	return &Placer{
		Ranker: rank.New(c, policies, options.DisableCaches), cluster: c, policies: policies, options: options,
		proposals: map[*fw.Pod]*fw.Node{}, wanted: map[*fw.Node]*fw.Pod{}, refusals: map[plan.FitKey]cachedRefusal{},
		fullDomains: map[plan.FitKey]map[*fw.NodeSet]bool{},
	}
}

// StartCycle forgets what held for the last cycle only.
func (p *Placer) StartCycle() {
	clear(p.proposals)
	clear(p.wanted)
	p.ForgetRefusals()
	p.Explainer.Candidates = nil
}

// ForgetRefusals must be called when room has been freed.
func (p *Placer) ForgetRefusals() {
	clear(p.refusals)
	clear(p.fullDomains)
}

// Propose has a node tried first for a pod, for the rest of the cycle. nil withdraws the proposal.
func (p *Placer) Propose(pod *fw.Pod, node *fw.Node) {
	if node == nil {
		delete(p.proposals, pod)
	} else {
		p.proposals[pod] = node
	}
}

// Request is a step, and the terms on which to place it.
type Request struct {
	Step *fw.Step
	// Pinned keeps some pods to one node each. A nil node takes no pod.
	Pinned map[*fw.Pod]*fw.Node
	// GPUs are the indexes that some pinned sharers take, if those still have room.
	GPUs map[*fw.Pod][]int
	// MakeRoom, if set, is called for a pod that fits nowhere in a set. It may evict, and must then place the pod.
	MakeRoom func(pod *fw.Pod, within *fw.NodeSet) bool
	// Budget, if above 0, replaces Options.SearchBudget.
	Budget int
	// NowOnly refuses room that is not free yet.
	NowOnly bool
	// IgnoreReservations goes past the Gatekeeper.
	IgnoreReservations bool
	// IgnoreLimits goes past every Limiter.
	IgnoreLimits bool
	// At, if set, is a later time at which the step would start. It decides which closures bar it.
	At             time.Time
	ignoreClosures bool
	// For, if set, is the gang for whose sake the step is moved. Its reservation is not in the way.
	For *fw.Gang
	// Final says that success will be kept, so `explain` should see it.
	Final bool
}

// Attempt is one try at a Request.
type Attempt struct {
	Request
	placer  *Placer
	cluster *cluster.Cluster
	// profile has the closures that bar every pod of the step, and uneven says that some pod may have more.
	profile *policyset.Profile
	uneven  bool
	// trials is how many more placements backtracking may take back.
	trials int
	// anywhere ignores topology.
	anywhere bool
	// backtracking is set while subgroups try each other's domains.
	backtracking bool
	// metReservation says that a node with room was closed to one of the pods.
	metReservation bool
	fullDomains    map[*fw.NodeSet]bool
	// Most is the largest number of pods that have had a place at once.
	Most   int
	placed int
	chosen [1]choice
}

// Attempt prepares to place a step. The gang's profile must exist.
func (p *Placer) Attempt(request Request) *Attempt {
	a := &Attempt{Request: request, placer: p, cluster: p.cluster, uneven: p.policies.Uneven(request.Step.Pods), trials: request.Budget}
	a.profile = a.profileOf(request.Step.Pods...)
	if a.trials <= 0 {
		a.trials = p.options.SearchBudget
	}
	return a
}

// Place places a whole step, or changes nothing.
func (p *Placer) Place(request Request) bool { return p.Attempt(request).Place() }

// Place places the whole step, or changes nothing.
func (a *Attempt) Place() bool {
	if a.anywhere || !a.placer.policies.Constrained(a.Step) {
		return a.placePods(a.Step.Pods, nil)
	}
	s := domainSearch{a}
	root := s.split()
	// A domain with room now beats a tighter one that must be waited for.
	if !a.NowOnly && a.cluster.AnyLeaving() {
		a.NowOnly = true
		placed := s.placeGroup(root, nil, done)
		a.NowOnly = false
		if placed {
			return true
		}
	}
	return s.placeGroup(root, nil, done)
}

// WouldFit is Place without the placing.
func (a *Attempt) WouldFit() bool {
	defer a.cluster.RollBack(a.cluster.Mark())
	return a.Place()
}

// PlacePod puts one pod on the best node of a set that takes it, with no regard to topology.
func (a *Attempt) PlacePod(pod *fw.Pod, within *fw.NodeSet) bool {
	a.explain(pod, within)
	chosen := a.choose(pod, within, 1)
	if len(chosen) > 0 {
		a.put(pod, chosen[0])
	}
	return len(chosen) > 0
}

// PlaceUnfiltered promises a pod a node if that has room within every limit, whatever the filters say. A sharer prefers the gpus.
func (p *Placer) PlaceUnfiltered(pod *fw.Pod, node *fw.Node, gpus ...int) bool {
	if !p.Ranker.Demand(pod.Shape).Fits(node, &node.Soon) {
		return false
	}
	a := &Attempt{placer: p, cluster: p.cluster, profile: cmp.Or(p.policies.ProfileOf(pod.Gang), p.policies.DefaultProfile)}
	if rank.WithinLimits(gpus, pod.Shape, a.profile, node) == rank.Never {
		return false
	}
	a.GPUs = map[*fw.Pod][]int{pod: gpus}
	a.put(pod, choice{Candidate: rank.Candidate{Rating: rank.Rating{Fit: rank.Soon}, Node: node}})
	return true
}

// FitsEmptyNodes reports whether each pod of the step would fit some node, were that empty.
func (a *Attempt) FitsEmptyNodes() bool {
	return !slices.ContainsFunc(plan.PodSets(a.Step.Pods), func(set plan.PodSet) bool { return !a.placer.Ranker.FitsSomeEmptyNode(set.Shape, a.profile) })
}

// Accepts reports whether a node would take the pod.
func (a *Attempt) Accepts(pod *fw.Pod, node *fw.Node) bool {
	return len(a.choose(pod, Only(node), 1)) > 0
}

// Only returns the set of one node.
func Only(node *fw.Node) *fw.NodeSet { return &fw.NodeSet{Nodes: []*fw.Node{node}} }

func (a *Attempt) leastFit() rank.Fit {
	if a.NowOnly {
		return rank.Now
	}
	return rank.Soon
}
