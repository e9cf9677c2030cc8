package upstream

import (
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/interpodaffinity"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/podtopologyspread"

	fw "github.com/berth-scheduler/berth/framework"
)

// trial is the plugins' prepared state for one pod, at one horizon.
type trial struct {
	*Policy
	horizon horizon
	subject *fw.Pod
	pod     *corev1.Pod
	state   fwk.CycleState
	// filters are the plugins that did not say to skip them.
	filters []filter
	// only, if set, names the only nodes that can do. everywhere refuses them all.
	only       sets.Set[string]
	everywhere *fwk.Status
}

// filter is a plugin, and the nodes as it is to see them.
type filter struct {
	plugin
	info func(*fw.Node) fwk.NodeInfo
	// within is what a node must match before the plugin is asked.
	within []*nodeaffinity.NodeSelector
}

func (p *Policy) look(h horizon) {
	p.views.current = h
	p.claims.setHorizon(h)
}

func (p *Policy) newTrial(subject *fw.Pod, pod *corev1.Pod, plugins []plugin, h horizon) *trial {
	p.look(h)
	t := &trial{Policy: p, horizon: h, subject: subject, pod: pod, state: framework.NewCycleState()}
	p.stores.inHand = pod
	var within []*nodeaffinity.NodeSelector
	for _, pl := range plugins {
		s, info := &scene{}, p.views.withVolumes
		switch pl {
		case p.affinity:
			s = p.affinityScene(subject, requiredTerms, &p.repels)
			info = s.info
		case p.spread:
			s = p.hardSpreadScene(subject)
			info = s.info
		case p.volumeRules[0]:
			within = p.stores.reaches(pod)
		}
		p.views.listed = s.nodes
		result, status := pl.PreFilter(p.ctx, t.state, pod, s.nodes)
		switch {
		case status.IsSkip():
			continue
		case !status.IsSuccess():
			t.everywhere = status
			return t
		case !result.AllNodes() && t.only != nil:
			t.only = t.only.Intersection(result.NodeNames)
		case !result.AllNodes():
			t.only = result.NodeNames
		}
		t.filters, within = append(t.filters, filter{pl, info, within}), nil
	}
	return t
}

var elsewhere = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "its volume is on another node")

// filter returns nil if the node passes.
func (t *trial) filter(node *fw.Node) *fwk.Status {
	switch {
	case t.everywhere != nil:
		return t.everywhere
	case t.only != nil && !t.only.Has(node.Name):
		return elsewhere
	}
	t.look(t.horizon)
	for _, f := range t.filters {
		if slices.ContainsFunc(f.within, func(s *nodeaffinity.NodeSelector) bool { return !s.Match(node.Object) }) {
			return outOfReach
		}
		ctx := t.ctx
		if f.plugin == plugin(t.devices) {
			ctx = &stepLimit{Context: ctx, left: maxAllocatorSteps}
		}
		if status := f.Filter(ctx, t.state, t.pod, f.info(node)); !status.IsSuccess() {
			return status
		}
	}
	return nil
}

const maxAllocatorSteps = 100_000

// stepLimit ends the search for devices, which can be exponential, after a
// number of steps. The allocator asks for Err at each.
type stepLimit struct {
	context.Context
	left int
}

var errTooManySteps = errors.New("the search for devices took too many steps")

func (s *stepLimit) Err() error {
	if s.left--; s.left < 0 {
		return errTooManySteps
	}
	return nil
}

// examination judges a node by the cluster as it will be once leaving pods are
// gone, and then by the cluster as it is, to tell whether the pod must wait.
type examination struct {
	soon, now *trial
	plugins   []plugin
	// mustWait is set if the pod shares a claim with one that is itself waiting.
	mustWait bool
}

// Examine implements framework.Examiner.
func (p *Policy) Examine(pod *fw.Pod) (fw.Examination, *fw.Wait) {
	object, plugins := podObject(pod, true), p.pluginsFor(pod)
	if name := p.claims.overbooked(object); name != "" {
		return nil, fw.Waitf(fw.NoFit, "resource claim %s has as many users as it can take", name)
	}
	e := &examination{soon: p.newTrial(pod, object, plugins, soon), plugins: plugins}
	if status := e.soon.everywhere; status != nil && status.Code() != fwk.Unschedulable {
		return nil, fw.Waitf(fw.NoFit, "%s", status.Message())
	}
	for _, owner := range p.claims.owners(object) {
		e.mustWait = e.mustWait || owner.pod.State == fw.Promised
	}
	if scorers := p.scorersFor(object); len(scorers) > 0 {
		return wishfulExamination{e, scorers}, nil
	}
	return e, nil
}

// Judge implements framework.Examination.
func (e *examination) Judge(node *fw.Node) (bool, *fw.Refusal) {
	if status := e.soon.filter(node); status != nil {
		return false, e.soon.refusal(status.Message())
	}
	if e.soon.views.unsettled == 0 || e.mustWait {
		return !e.mustWait, nil
	}
	if e.now == nil {
		e.now = e.soon.newTrial(e.soon.subject, e.soon.pod, e.plugins, now)
	}
	return e.now.filter(node) == nil, nil
}

// maxRefusals bounds them, as some messages name an object.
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

type wishfulExamination struct {
	*examination
	scorers []scorer
}

// Wishes adds up the plugins' scores, each from 0 to 100. A plugin that fails has no wish.
func (e wishfulExamination) Wishes(nodes []*fw.Node) []float64 {
	t := e.soon
	t.look(soon)
	if len(nodes) == 0 {
		return nil
	}
	wishes, scores, infos := make([]float64, len(nodes)), make(fwk.NodeScoreList, len(nodes)), make([]fwk.NodeInfo, len(nodes))
	for _, s := range e.scorers {
		var seen *scene
		if s == t.affinity.(scorer) {
			seen = t.affinityScene(t.subject, preferredTerms, &t.scoring)
		} else {
			seen = t.spreadScene(t.subject, constraintsOf(t.pod, corev1.ScheduleAnyway))
			seen.add(nodes[0]) // With no nodes listed it would not score.
		}
		t.views.listed = seen.nodes
		for i, node := range nodes {
			infos[i] = seen.info(node)
		}
		if !s.PreScore(t.ctx, t.state, t.pod, infos).IsSuccess() {
			continue
		}
		for i, info := range infos {
			scores[i].Name = nodes[i].Name
			scores[i].Score, _ = s.Score(t.ctx, t.state, t.pod, info)
		}
		if s.ScoreExtensions().NormalizeScore(t.ctx, t.state, t.pod, scores).IsSuccess() {
			for i, score := range scores {
				wishes[i] += float64(score.Score)
			}
		}
	}
	return wishes
}
