package noderules

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	fw "github.com/berth-scheduler/berth/framework"
)

// preferNoScheduleScore weighs one PreferNoSchedule taint against a preferred term of
// full weight as kube-scheduler's weights do, 3 to 2.
const preferNoScheduleScore = -150

// ruleSet is framework.NodeRules, parsed for matching nodes.
type ruleSet struct {
	required    nodeaffinity.RequiredNodeAffinity
	preferred   *nodeaffinity.PreferredSchedulingTerms
	tolerations []corev1.Toleration
	queue       labels.Selector
	keys        []string
	// namesNodes is set for rules about single nodes, which classes cannot serve.
	namesNodes bool
	byClass    []result
}

type result struct {
	known   bool
	refusal *fw.Refusal
	score   float64
}

func compile(rules *fw.NodeRules) *ruleSet {
	if rules == nil {
		rules = &fw.NodeRules{}
	}
	set := &ruleSet{tolerations: rules.Tolerations, keys: slices.Collect(maps.Keys(rules.Selector))}
	set.required = nodeaffinity.NewRequiredNodeAffinity(rules.Selector, &corev1.Affinity{NodeAffinity: rules.Affinity})
	if set.queue = rules.Queue; set.queue != nil {
		requirements, _ := set.queue.Requirements()
		for _, r := range requirements {
			set.keys = append(set.keys, r.Key())
		}
	}
	var terms []corev1.NodeSelectorTerm
	if a := rules.Affinity; a != nil {
		if required := a.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
			terms = slices.Clone(required.NodeSelectorTerms)
		}
		for _, preferred := range a.PreferredDuringSchedulingIgnoredDuringExecution {
			terms = append(terms, preferred.Preference)
		}
		// Preferred terms that cannot be parsed are ignored.
		set.preferred, _ = nodeaffinity.NewPreferredSchedulingTerms(a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	for _, term := range terms {
		set.namesNodes = set.namesNodes || len(term.MatchFields) > 0
		for _, expression := range term.MatchExpressions {
			set.keys = append(set.keys, expression.Key)
		}
	}
	set.namesNodes = set.namesNodes || slices.Contains(set.keys, corev1.LabelHostname)
	return set
}

var (
	cordoned = &fw.Refusal{Cause: "cordoned", Lasting: true}
	notReady = &fw.Refusal{Cause: "not ready", Lasting: true}
	outside  = &fw.Refusal{Cause: "outside the nodeSelector of its queue", Lasting: true}
	mismatch = &fw.Refusal{Cause: "selector or node affinity not met", Lasting: true}
)

func (s *ruleSet) evaluate(node *fw.Node) result {
	r := result{known: true, refusal: s.refusal(node)}
	if r.refusal != nil {
		return r
	}
	if s.preferred != nil {
		r.score = float64(s.preferred.Score(node.Object))
	}
	for _, taint := range node.Object.Spec.Taints {
		if taint.Effect == corev1.TaintEffectPreferNoSchedule && !s.tolerates(taint) {
			r.score += preferNoScheduleScore
		}
	}
	return r
}

// refusal treats a cordon and a failed Ready condition as the taints that a
// controller is about to add for them.
func (s *ruleSet) refusal(node *fw.Node) *fw.Refusal {
	implied := func(key string) bool {
		return s.tolerates(corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	}
	switch {
	case node.Problem != "":
		return &fw.Refusal{Cause: node.Problem, Lasting: true}
	case node.Cordoned && !implied(corev1.TaintNodeUnschedulable):
		return cordoned
	case !node.Ready && !implied(corev1.TaintNodeNotReady) && !implied(corev1.TaintNodeUnreachable):
		return notReady
	case s.queue != nil && !s.queue.Matches(labels.Set(node.Object.Labels)):
		return outside
	}
	if matches, _ := s.required.Match(node.Object); !matches {
		return mismatch
	}
	for _, taint := range node.Object.Spec.Taints {
		if taint.Effect != corev1.TaintEffectPreferNoSchedule && !s.tolerates(taint) {
			return &fw.Refusal{Cause: "taint " + taint.ToString(), Lasting: true}
		}
	}
	return nil
}

func (s *ruleSet) tolerates(taint corev1.Taint) bool {
	// A cluster that stores Lt and Gt tolerations has their feature gate on.
	return helpers.TolerationsTolerateTaint(klog.Logger{}, s.tolerations, &taint, true)
}
