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
	// passed is the node that it has last judged, if that passed.
	passed *fw.Node
}

// filter is a plugin whose PreFilter has run.
type filter struct {
	plugin
	// counts is set for an inter-pod plugin.
	counts *counts
	// exhausted may be set for the plugin of devices.
	exhausted *barred
	// volumeSelectors must match a node before the plugin is called for it.
	volumeSelectors []*nodeaffinity.NodeSelector
}

// useView has the plugins' listers show the cluster as this cycle sees it, with the devices of one node or none.
func (c *podCycle) useView(node string) {
	c.snapshot.ledger = c.ledger
	c.claims.setView(view{ledger: c.ledger, pod: c.pod.UID, forStandIn: c.model.StandIn, anew: c.anew, node: node})
}

func (p *Policy) newPodCycle(model *fw.Pod, pod *corev1.Pod, plugins []plugin, l ledger, anew []*resourcev1.ResourceClaim) *podCycle {
	c := &podCycle{Policy: p, ledger: l, model: model, pod: pod, state: framework.NewCycleState(), anew: anew}
	c.useView("")
	p.stores.currentPod = pod
	var volumeSelectors []*nodeaffinity.NodeSelector
	for _, pl := range plugins {
		f := filter{plugin: pl}
		var result *fwk.PreFilterResult
		var status *fwk.Status
		if pl == p.affinity || pl == p.spread {
			f.counts, status = p.countsFor(pl, model, pod, l)
		} else {
			p.snapshot.listed = nil
			result, status = pl.PreFilter(p.ctx, c.state, pod, nil)
		}
		if pl == p.volumeRules[0] {
			volumeSelectors = p.stores.volumeNodeSelectors(pod)
		}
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
		if anew != nil {
			p.exhausted = nil // Its placement may free devices.
		} else if pl == plugin(p.devices) && l == soon {
			p.forgetOutdated()
			f.exhausted = p.exhaustedFor(model, pod)
		}
		f.volumeSelectors, volumeSelectors = volumeSelectors, nil
		c.filters = append(c.filters, f)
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
	c.passed, c.lastFiltered[c.ledger] = nil, c
	for i := range c.filters {
		if status := c.run(&c.filters[i], node); !status.IsSuccess() {
			return status
		}
	}
	c.passed = node
	return nil
}

func (c *podCycle) run(f *filter, node *fw.Node) *fwk.Status {
	if f.counts != nil {
		return f.counts.filter(c.ctx, c.pod, node)
	}
	if slices.ContainsFunc(f.volumeSelectors, func(s *nodeaffinity.NodeSelector) bool { return !s.Match(node.Object) }) {
		return volumeNodeConflict
	}
	c.useView(node.Name)
	if f.plugin != plugin(c.devices) {
		return f.Filter(c.ctx, c.state, c.pod, c.snapshot.withVolumes(node))
	}
	if status := f.exhausted.of(node); status != nil {
		return status
	}
	// Its PreFilter makes the allocator, which is to know of this node's devices only.
	if _, status := f.PreFilter(c.ctx, c.state, c.pod, nil); !status.IsSuccess() {
		return status
	}
	status := f.Filter(&stepLimit{Context: c.ctx, left: maxAllocatorSteps}, c.state, c.pod, c.snapshot.withVolumes(node))
	if status.IsRejected() {
		f.exhausted.add(node, status)
	}
	return status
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
	if name := p.claims.claimWithNegativeCount(object); name != "" {
		return nil, fw.Waitf(fw.InvalidRequest, "resource claim %s has a negative count in spec.devices.requests", name)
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
	if pod := e.soon.model; len(pod.Claims) > 0 && pod.StandIn {
		return true, nil // Its claims are its victim's until that has left, so no node is sooner than another.
	} else if pod.Shape.OwnDevices > node.ClaimableDevices-node.Now.OwnDevices && pod.Shape.OwnDevices > 0 {
		return false, nil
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
