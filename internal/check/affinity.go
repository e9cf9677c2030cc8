package check

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// termKey is equal for terms that select the same pods in the same domains.
func termKey(p *pod, term *corev1.PodAffinityTerm) string { return p.Namespace + " " + term.String() }

// selectedBy returns the pods that a term of the given pod selects.
func selectedBy(a *audit, p *pod, term *corev1.PodAffinityTerm) []*pod {
	namespaces, selector := term.Namespaces, selectorOf(term.NamespaceSelector)
	if len(namespaces) == 0 && term.NamespaceSelector == nil {
		namespaces = []string{p.Namespace}
	}
	return slices.DeleteFunc(a.podIndex().selected(selectorOf(term.LabelSelector)), func(other *pod) bool {
		return !slices.Contains(namespaces, other.Namespace) && !selector.Matches(a.namespaceLabels(other.Namespace))
	})
}

// checkAntiAffinity verifies that no pod comes to a domain with a pod that it repels, or that repels it.
func checkAntiAffinity(a *audit) {
	if len(a.arrivals) == 0 {
		return
	}
	holders, terms := map[string][]*pod{}, map[string]*corev1.PodAffinityTerm{}
	for _, p := range a.pods {
		if p.Spec.Affinity == nil || p.Spec.Affinity.PodAntiAffinity == nil {
			continue
		}
		for _, term := range p.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
			key := termKey(p, &term)
			holders[key], terms[key] = append(holders[key], p), &term
		}
	}
	for key, term := range terms {
		repelled := selectedBy(a, holders[key][0], term)
		for _, m := range a.moments() {
			checkApart(a, m, term.TopologyKey, holders[key], repelled)
			checkApart(a, m, term.TopologyKey, repelled, holders[key])
		}
	}
}

// checkApart verifies that none of some pods comes to a domain that has one of the others.
func checkApart(a *audit, m moment, topologyKey string, some, others []*pod) {
	if !slices.ContainsFunc(some, (*pod).arrives) {
		return
	}
	occupants := map[label][]*pod{}
	for _, other := range others {
		if domain, has := a.domainOf(m.byPod[other].node, topologyKey); has {
			occupants[domain] = append(occupants[domain], other)
		}
	}
	for _, p := range some {
		domain, has := a.domainOf(m.byPod[p].node, topologyKey)
		if !has || !m.byPod[p].comes {
			continue
		}
		if i := slices.IndexFunc(occupants[domain], func(other *pod) bool { return other != p }); i >= 0 {
			a.fault("%s shares %s=%s with %s, against an anti-affinity", p.key, domain.key, domain.value, occupants[domain][i].key)
		}
	}
}

// affinityRule is the required affinity terms of some arriving pods. As in kube-scheduler, only a pod that all the terms select counts.
type affinityRule struct {
	topologyKeys []string
	selected     map[*pod]bool
	// served are the domains that have a selected pod so far.
	served map[label]bool
	// begun is set once no pod can be the first of those that the rule selects.
	begun bool
}

// affinityReplay looks for an order of arrival in which each pod finds those that it needs.
// Victims and terminating pods serve nobody.
type affinityReplay struct {
	*audit
	ruleOf map[*pod]*affinityRule
	// selecting has the rules that select each pod.
	selecting map[*pod][]*affinityRule
}

func checkAffinity(a *audit) {
	r := newAffinityReplay(a)
	for p := range r.selecting {
		if p.stays() {
			r.admit(p)
			r.begin(p)
		}
	}
	// A pod that binds now cannot count on one that comes later.
	now := slices.DeleteFunc(slices.Clone(a.arrivals), func(p *pod) bool { return !p.bindsNow })
	later := slices.DeleteFunc(slices.Clone(a.arrivals), func(p *pod) bool { return p.bindsNow })
	for _, p := range slices.Concat(r.admitAll(now), r.admitAll(later)) {
		a.fault("%s goes to %s, where no pod that its affinity needs is there to stay", p.key, p.after.node)
	}
}

func newAffinityReplay(a *audit) *affinityReplay {
	r := &affinityReplay{a, map[*pod]*affinityRule{}, map[*pod][]*affinityRule{}}
	rules := map[string]*affinityRule{}
	for _, p := range a.arrivals {
		if p.Spec.Affinity == nil || p.Spec.Affinity.PodAffinity == nil {
			continue
		}
		terms := p.Spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
		var keys []string
		for i := range terms {
			keys = append(keys, termKey(p, &terms[i]))
		}
		key := strings.Join(keys, "\n")
		if rules[key] == nil {
			rules[key] = r.newRule(p, terms)
		}
		r.ruleOf[p] = rules[key]
	}
	return r
}

func (r *affinityReplay) newRule(p *pod, terms []corev1.PodAffinityTerm) *affinityRule {
	rule := &affinityRule{selected: map[*pod]bool{}, served: map[label]bool{}}
	matches := map[*pod]int{}
	for i := range terms {
		rule.topologyKeys = append(rule.topologyKeys, terms[i].TopologyKey)
		for _, other := range selectedBy(r.audit, p, &terms[i]) {
			matches[other]++
		}
	}
	for other, n := range matches {
		if n == len(terms) {
			rule.selected[other] = true
			r.selecting[other] = append(r.selecting[other], rule)
		}
	}
	return rule
}

// admitAll returns the pods that no order serves.
func (r *affinityReplay) admitAll(pods []*pod) []*pod {
	for len(pods) > 0 {
		var unserved []*pod
		for _, p := range pods {
			if r.isServed(p) {
				r.admit(p)
			} else {
				unserved = append(unserved, p)
			}
		}
		if len(unserved) == len(pods) && !r.admitFirstOfTheirKind(unserved) {
			return unserved
		}
		pods = unserved
	}
	return nil
}

// admitFirstOfTheirKind lets in each pod that selects itself while no other is selected, and reports whether there was one.
func (r *affinityReplay) admitFirstOfTheirKind(pods []*pod) (admitted bool) {
	for _, p := range pods {
		if rule := r.ruleOf[p]; rule.selected[p] && !rule.begun && len(r.domains(rule, p)) == len(rule.topologyKeys) {
			r.admit(p)
			rule.begun, admitted = true, true
		}
	}
	return admitted
}

func (r *affinityReplay) domains(rule *affinityRule, p *pod) (domains []label) {
	for _, key := range rule.topologyKeys {
		if domain, has := r.domainOf(p.after.node, key); has {
			domains = append(domains, domain)
		}
	}
	return domains
}

func (r *affinityReplay) isServed(p *pod) bool {
	rule := r.ruleOf[p]
	if rule == nil {
		return true
	}
	domains := r.domains(rule, p)
	return len(domains) == len(rule.topologyKeys) && !slices.ContainsFunc(domains, func(domain label) bool { return !rule.served[domain] })
}

func (r *affinityReplay) admit(p *pod) {
	for _, rule := range r.selecting[p] {
		for _, domain := range r.domains(rule, p) {
			rule.served[domain] = true
		}
	}
}

// begin notes that a pod was there before any that the plan brings.
func (r *affinityReplay) begin(p *pod) {
	for _, rule := range r.selecting[p] {
		rule.begun = rule.begun || len(r.domains(rule, p)) > 0
	}
}
