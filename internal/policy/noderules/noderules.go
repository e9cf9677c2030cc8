// Package noderules holds the rules that depend on the Node object alone:
// selectors, node affinity, taints, cordons and readiness.
//
// Nodes that agree on their taints and on every label that some pod asks about
// form a class, and each set of rules is checked once a class.
package noderules

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/gpuvendor"
)

// The labels that batch.restrictNodeScheduling looks for.
const (
	labelGPUWorker = "node-role.kubernetes.io/gpu-worker"
	labelCPUWorker = "node-role.kubernetes.io/cpu-worker"
)

// maxRuleSets bounds the cache.
const maxRuleSets = 2048

// Policy is a Filter and a Wisher.
type Policy struct {
	cluster  fw.Cluster
	restrict bool

	// keys are the labels that tell classes apart.
	keys    []string
	classes map[string]int
	classOf []nodeClass // by NodeID
	sets    map[string]*ruleSet

	lastRules *fw.NodeRules
	lastSet   *ruleSet
}

type nodeClass struct {
	object *corev1.Node
	class  int
}

// New returns the policy. With restrict, pods keep to nodes labelled for their kind of work.
func New(cluster fw.Cluster, restrict bool) *Policy {
	p := &Policy{cluster: cluster, restrict: restrict}
	p.resetCaches()
	return p
}

// Name implements framework.Policy.
func (*Policy) Name() string { return "NodeRules" }

var (
	notGPUWorker = &fw.Refusal{Cause: "no label " + labelGPUWorker, Lasting: true}
	notCPUWorker = &fw.Refusal{Cause: "no label " + labelCPUWorker, Lasting: true}
	migOnly      = &fw.Refusal{Cause: "GPUs are split by MIG", Lasting: true}
	noGPUMemory  = &fw.Refusal{Cause: "no label " + gpuvendor.Known.Shareable().MemoryLabel, Lasting: true}
)

// Filter implements framework.Filter.
func (p *Policy) Filter(shape *fw.Shape, node *fw.Node) *fw.Refusal {
	if refusal := p.evaluate(shape.Rules, node).refusal; refusal != nil {
		return refusal
	}
	switch {
	case node.MIGStrategy == "single" && shape.Slice.Devices > 0, node.MIGStrategy == "mixed" && node.Allocatable.GPUs == 0 && shape.GPUResource() == fw.GPU:
		return migOnly
	case shape.Slice.MiB > 0 && node.GPUMemoryMiB == 0 && node.Allocatable.GPUs > 0:
		return noGPUMemory
	case !p.restrict:
		return nil
	}
	label, refusal := labelCPUWorker, notCPUWorker
	if shape.WantsGPU() {
		label, refusal = labelGPUWorker, notGPUWorker
	}
	if _, labelled := node.Object.Labels[label]; labelled {
		return nil
	}
	return refusal
}

// SinglesOut implements policyset.Symmetric.
func (p *Policy) SinglesOut(*fw.Node) bool { return p.restrict }

// Wish implements framework.Wisher.
func (p *Policy) Wish(shape *fw.Shape, node *fw.Node) float64 {
	return p.evaluate(shape.Rules, node).score
}

func (p *Policy) evaluate(rules *fw.NodeRules, node *fw.Node) result {
	if p.lastSet == nil || rules != p.lastRules {
		p.lastRules, p.lastSet = rules, p.ruleSet(rules)
	}
	set := p.lastSet
	if set.namesNodes {
		return set.evaluate(node)
	}
	class := p.class(node)
	if class >= len(set.byClass) {
		set.byClass = append(set.byClass, make([]result, class+1-len(set.byClass))...)
	}
	if !set.byClass[class].known {
		set.byClass[class] = set.evaluate(node)
	}
	return set.byClass[class]
}

func (p *Policy) ruleSet(rules *fw.NodeRules) *ruleSet {
	// Classes pile up as nodes come and go.
	if len(p.sets) > maxRuleSets || len(p.classes) > 2*len(p.cluster.Nodes())+maxRuleSets {
		p.keys = nil
		p.resetCaches()
	}
	if set := p.sets[rules.ID()]; set != nil {
		return set
	}
	set := compile(rules)
	for _, key := range set.keys {
		if !set.namesNodes && !slices.Contains(p.keys, key) {
			p.keys = append(p.keys, key)
			p.resetCaches()
		}
	}
	p.sets[rules.ID()] = set
	return set
}

func (p *Policy) resetCaches() {
	p.classes, p.classOf, p.sets = map[string]int{}, nil, map[string]*ruleSet{}
}

func (p *Policy) class(node *fw.Node) int {
	if int(node.ID) >= len(p.classOf) {
		p.classOf = append(p.classOf, make([]nodeClass, len(p.cluster.Nodes())-len(p.classOf))...)
	}
	known := &p.classOf[node.ID]
	if known.object == node.Object {
		return known.class
	}
	var key strings.Builder
	fmt.Fprintf(&key, "%t %t %q", node.Ready, node.Cordoned, node.Problem)
	for _, taint := range node.Object.Spec.Taints {
		fmt.Fprintf(&key, " %q=%q:%q", taint.Key, taint.Value, taint.Effect)
	}
	for _, label := range p.keys {
		value, has := node.Object.Labels[label]
		fmt.Fprintf(&key, " %t%q", has, value)
	}
	class, exists := p.classes[key.String()]
	if !exists {
		class = len(p.classes)
		p.classes[key.String()] = class
	}
	*known = nodeClass{node.Object, class}
	return class
}
