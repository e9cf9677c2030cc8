package upstream

import (
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/interpodaffinity"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/podtopologyspread"

	fw "github.com/berth-scheduler/berth/framework"
)

// podCycle is kube-scheduler's scheduling cycle for one pod after PreFilter, against one ledger.
type podCycle struct {
	*Policy
	ledger ledger
	model  *fw.Pod
	pod    *corev1.Pod
	state  fwk.CycleState
	// anew are the pod's stranded claims, if this cycle allocates them anew.
	anew []*resourcev1.ResourceClaim
	// filters are the plugins whose PreFilter did not return Skip.
	filters []filter
	// nodeNames, if not nil, are the only nodes that PreFilter allows.
	nodeNames sets.Set[string]
	// preFilterFailure, if not nil, rejects every node.
	preFilterFailure *fwk.Status
}

// filter is a plugin with its own view of the nodes.
type filter struct {
	plugin
	nodeInfo func(*fw.Node) fwk.NodeInfo
	// volumeSelectors must match a node before the plugin is called for it.
	volumeSelectors []*nodeaffinity.NodeSelector
}

// useView has the plugins' listers show the cluster as this cycle sees it.
func (c *podCycle) useView() {
	c.snapshot.ledger = c.ledger
	c.claims.setView(c.ledger, c.model.StandIn, c.anew)
}

func (p *Policy) newPodCycle(model *fw.Pod, pod *corev1.Pod, plugins []plugin, l ledger, anew []*resourcev1.ResourceClaim) *podCycle {
	c := &podCycle{Policy: p, ledger: l, model: model, pod: pod, state: framework.NewCycleState(), anew: anew}
	c.useView()
	p.stores.currentPod = pod
	var volumeSelectors []*nodeaffinity.NodeSelector
	for _, pl := range plugins {
		s, nodeInfo := &partialSnapshot{}, p.snapshot.withVolumes
		switch pl {
		case p.affinity:
			s = p.affinitySnapshot(model, requiredTerms, &p.antiAffinity)
			nodeInfo = s.nodeInfo
		case p.spread:
			s = p.hardSpreadSnapshot(model)
			nodeInfo = s.nodeInfo
		case p.volumeRules[0]:
			volumeSelectors = p.stores.volumeNodeSelectors(pod)
		}
		p.snapshot.listed = s.nodes
		result, status := pl.PreFilter(p.ctx, c.state, pod, s.nodes)
		switch {
		case status.IsSkip():
			continue
		case !status.IsSuccess():
			c.preFilterFailure = status
			return c
		case !result.AllNodes() && c.nodeNames != nil:
			c.nodeNames = c.nodeNames.Intersection(result.NodeNames)
		case !result.AllNodes():
			c.nodeNames = result.NodeNames
		}
		c.filters = append(c.filters, filter{pl, nodeInfo, volumeSelectors})
		volumeSelectors = nil
	}
	return c
}

var volumeOnOtherNode = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "its volume is on another node")

// filter returns nil if the node passes.
func (c *podCycle) filter(node *fw.Node) *fwk.Status {
	switch {
	case c.preFilterFailure != nil:
		return c.preFilterFailure
	case c.nodeNames != nil && !c.nodeNames.Has(node.Name):
		return volumeOnOtherNode
	}
	c.useView()
	for _, f := range c.filters {
		if slices.ContainsFunc(f.volumeSelectors, func(s *nodeaffinity.NodeSelector) bool { return !s.Match(node.Object) }) {
			return volumeNodeConflict
		}
		ctx := c.ctx
		if f.plugin == plugin(c.devices) {
			ctx = &stepLimit{Context: ctx, left: maxAllocatorSteps}
		}
		if status := f.Filter(ctx, c.state, c.pod, f.nodeInfo(node)); !status.IsSuccess() {
			return status
		}
	}
	return nil
}

const maxAllocatorSteps = 100_000

// stepLimit ends the search for devices, which can be exponential, after a
// number of steps. The allocator calls Err at each step.
type stepLimit struct {
	context.Context
	left int
}

var errTooManySteps = errors.New("the search for devices took too many steps")

func (s *stepLimit) Err() error {
	s.left--
	if s.left < 0 {
		return errTooManySteps
	}
	return nil
}

// examination judges a node by the cluster as it will be once leaving pods are
// gone, and then by the cluster as it is, to tell whether the pod must wait.
type examination struct {
	soon, now *podCycle
	plugins   []plugin
	// mustWait is set if the pod shares a claim with one that is itself waiting.
	mustWait bool
}

// Examine implements framework.Examiner.
func (p *Policy) Examine(pod *fw.Pod) (fw.Examination, *fw.Wait) {
	object, plugins := podObject(pod, true), p.pluginsFor(pod)
	if name := p.claims.claimAtUserLimit(object); name != "" {
		return nil, fw.Waitf(fw.NoFit, "resource claim %s has as many users as it can take", name)
	}
	e := &examination{soon: p.newPodCycle(pod, object, plugins, soon, nil), plugins: plugins}
	if status := e.soon.preFilterFailure; status != nil && status.Code() != fwk.Unschedulable {
		return nil, fw.Waitf(fw.NoFit, "%s", status.Message())
	}
	for _, allocator := range p.claims.allocators(object) {
		e.mustWait = e.mustWait || allocator.pod.State == fw.Promised
	}
	if stranded := p.claims.strandedOf(object); len(stranded) > 0 && !pod.StandIn {
		return strandedExamination{e, &examination{soon: p.newPodCycle(pod, object, plugins, soon, stranded), plugins: plugins, mustWait: e.mustWait}}, nil
	}
	if scorers := p.scorersFor(object); len(scorers) > 0 {
		return scoringExamination{e, scorers}, nil
	}
	return e, nil
}

// Judge implements framework.Examination.
func (e *examination) Judge(node *fw.Node) (bool, *fw.Refusal) {
	if status := e.soon.filter(node); status != nil {
		return false, e.soon.refusal(status.Message())
	}
	if e.soon.snapshot.inOneLedger == 0 || e.mustWait {
		return !e.mustWait, nil
	}
	if e.now == nil {
		e.now = e.soon.newPodCycle(e.soon.model, e.soon.pod, e.plugins, now, e.soon.anew)
	}
	return e.now.filter(node) == nil, nil
}

// strandedExamination is that of a pod with stranded claims, which may keep their allocations or get new ones.
type strandedExamination struct{ kept, anew *examination }

// Judge implements framework.Examination.
func (e strandedExamination) Judge(node *fw.Node) (bool, *fw.Refusal) {
	if now, refusal := e.kept.Judge(node); refusal == nil {
		return now, nil
	}
	return e.anew.Judge(node)
}

// keepAllocation outweighs every other wish of a pod, so that devices are given up only where they are of no use.
const keepAllocation = 1 << 40

// Wishes implements framework.WishfulExamination.
func (e strandedExamination) Wishes(nodes []*fw.Node) []float64 {
	wishes := make([]float64, len(nodes))
	for i, node := range nodes {
		if e.kept.soon.filter(node) == nil {
			wishes[i] = keepAllocation
		}
	}
	return wishes
}

// maxRefusals bounds the cache of refusals, as some messages name an object.
const maxRefusals = 64

func (p *Policy) refusal(message string) *fw.Refusal {
	refusal := p.refusals[message]
	if refusal == nil {
		if len(p.refusals) == maxRefusals {
			clear(p.refusals)
		}
		refusal = &fw.Refusal{
			Cause:        strings.ReplaceAll(message, "node(s) ", ""),
			ArrivalsHelp: message == interpodaffinity.ErrReasonAffinityRulesNotMatch || message == podtopologyspread.ErrReasonConstraintsNotMatch,
		}
		p.refusals[message] = refusal
	}
	return refusal
}

type scorer interface {
	fwk.PreScorePlugin
	fwk.ScorePlugin
}

func (p *Policy) scorersFor(pod *corev1.Pod) (scorers []scorer) {
	if a := pod.Spec.Affinity; a != nil && (a.PodAffinity != nil && len(a.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0 ||
		a.PodAntiAffinity != nil && len(a.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0) {
		scorers = append(scorers, p.affinity.(scorer))
	}
	if len(constraintsOf(pod, corev1.ScheduleAnyway)) > 0 {
		scorers = append(scorers, p.spread.(scorer))
	}
	return scorers
}

type scoringExamination struct {
	*examination
	scorers []scorer
}

// Wishes adds up the plugins' scores, each from 0 to 100. A plugin that fails adds nothing.
func (e scoringExamination) Wishes(nodes []*fw.Node) []float64 {
	c := e.soon
	c.useView()
	if len(nodes) == 0 {
		return nil
	}
	totals, scores, infos := make([]float64, len(nodes)), make(fwk.NodeScoreList, len(nodes)), make([]fwk.NodeInfo, len(nodes))
	for _, s := range e.scorers {
		var partial *partialSnapshot
		if s == c.affinity.(scorer) {
			partial = c.affinitySnapshot(c.model, preferredTerms, &c.scoring)
		} else {
			partial = c.spreadSnapshot(c.model, constraintsOf(c.pod, corev1.ScheduleAnyway))
			partial.add(nodes[0]) // The plugin skips scoring if the lister has no nodes.
		}
		c.snapshot.listed = partial.nodes
		for i, node := range nodes {
			infos[i] = partial.nodeInfo(node)
		}
		if !s.PreScore(c.ctx, c.state, c.pod, infos).IsSuccess() {
			continue
		}
		for i, info := range infos {
			scores[i].Name = nodes[i].Name
			scores[i].Score, _ = s.Score(c.ctx, c.state, c.pod, info)
		}
		if s.ScoreExtensions().NormalizeScore(c.ctx, c.state, c.pod, scores).IsSuccess() {
			for i, score := range scores {
				totals[i] += float64(score.Score)
			}
		}
	}
	return totals
}
