package upstream

import (
	"context"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/interpodaffinity"

	fw "github.com/berth-scheduler/berth/framework"
)

// counts is the result of an inter-pod plugin's PreFilter for one ledger. The plugin's own AddPod and
// RemovePod keep it current, so the replicas of a large workload do not each count all the others.
type counts struct {
	plugin  plugin
	ledger  ledger
	model   *fw.Pod
	pod     *corev1.Pod
	state   fwk.CycleState
	partial *partialSnapshot
	// domains has a node of each domain of a spread, and arrived the pods that have come since those were last visited.
	domains []*fw.Node
	arrived []fwk.PodInfo
	// repelled is nil unless the counts are kept.
	repelled *barred
	// size is how many nodes its pods were on, and idle counts the moves since its last use.
	size, idle int
}

const (
	maxCounts = 8
	// minCountedNodes is the size below which counting again is cheaper than following moves.
	minCountedNodes = 4
	// maxCountedDomains bounds the spreads that are followed, as each use visits every domain.
	maxCountedDomains = 64
)

// countsFor runs the plugin's PreFilter, unless that has been done for an alike pod.
func (p *Policy) countsFor(pl plugin, model *fw.Pod, pod *corev1.Pod, l ledger) (*counts, *fwk.Status) {
	p.forgetOutdated()
	for _, c := range p.counted {
		if c.plugin == pl && c.ledger == l && p.alike(c, model, pod) {
			c.idle = 0
			p.findLeastDomain(c)
			return c, nil
		}
	}
	c := &counts{plugin: pl, ledger: l, model: model, pod: pod, state: framework.NewCycleState()}
	if pl == p.affinity {
		c.partial = p.affinitySnapshot(model, requiredTerms, &p.antiAffinity)
	} else {
		c.partial, c.domains = p.hardSpreadSnapshot(model)
	}
	p.snapshot.listed, c.size = c.partial.nodes, len(c.partial.nodes)
	_, status := pl.PreFilter(p.ctx, c.state, pod, c.partial.nodes)
	if status.IsSuccess() && c.size >= minCountedNodes && len(c.domains) <= maxCountedDomains {
		c.repelled = &barred{}
		p.counted = append(p.counted[max(0, len(p.counted)-maxCounts+1):], c)
	}
	return c, status
}

func (p *Policy) forgetCounts() {
	p.counted, p.attractions, p.exhausted, p.countedEpoch = nil, nil, nil, p.cluster.NodeEpoch()
}

func (p *Policy) forgetOutdated() {
	if p.countedEpoch != p.cluster.NodeEpoch() {
		p.forgetCounts()
	}
}

// alike leaves out the labels that no rule reads, such as a replica's index.
func (p *Policy) alike(c *counts, model *fw.Pod, pod *corev1.Pod) bool {
	if c.plugin == p.affinity {
		return sameAffinity(c.pod, pod, p.antiAffinity.keys)
	}
	constraints := pod.Spec.TopologySpreadConstraints
	return c.model.Shape.Rules.ID() == model.Shape.Rules.ID() && reflect.DeepEqual(c.pod.Spec.TopologySpreadConstraints, constraints) &&
		!slices.ContainsFunc(constraints, func(t corev1.TopologySpreadConstraint) bool { return !agreeOn(c.pod, pod, t.MatchLabelKeys) })
}

func sameAffinity(a, b *corev1.Pod, keys []string) bool {
	return agreeOn(a, b, keys) && reflect.DeepEqual(a.Spec.Affinity, b.Spec.Affinity)
}

func agreeOn(a, b *corev1.Pod, keys []string) bool {
	return a.Namespace == b.Namespace && !slices.ContainsFunc(keys, func(key string) bool {
		x, inA := a.Labels[key]
		y, inB := b.Labels[key]
		return x != y || inA != inB
	})
}

// followMove brings the kept counts up to date, and drops those that are no longer worth it.
func (p *Policy) followMove(pod *fw.Pod, from fw.Position) {
	// The pod itself may have changed, or now count for some terms only.
	if from.State == pod.State && from.Node == pod.Node || from.State == fw.Stuck || pod.State == fw.Stuck || !pod.Deleted.IsZero() {
		p.forgetCounts()
	}
	if len(p.exhausted) > 0 && soon.has(from) && (!soon.has(pod.Position) || pod.Node != from.Node) && p.wantsDevices(pod) {
		p.exhausted = nil
	}
	p.attractions = slices.DeleteFunc(p.attractions, func(a *attraction) bool {
		a.idle++
		return a.idle > a.size
	})
	for _, a := range p.attractions {
		if soon.has(from) {
			a.left.addPod(p.snapshot.podInfo(pod), from.Node)
		}
		if soon.has(pod.Position) {
			a.came.addPod(p.snapshot.podInfo(pod), pod.Node)
		}
	}
	p.counted = slices.DeleteFunc(p.counted, func(c *counts) bool {
		c.idle++
		return c.idle > c.size
	})
	for _, c := range p.counted {
		was, is := c.ledger.has(from), c.ledger.has(pod.Position)
		if was && is && from.Node == pod.Node {
			continue
		}
		if was {
			p.uncount(c, p.snapshot.podInfo(pod), from.Node)
		}
		if is {
			p.count(c, p.snapshot.podInfo(pod), pod.Node)
		}
	}
}

func (p *Policy) count(c *counts, pod fwk.PodInfo, node *fw.Node) {
	info := c.partial.addPod(pod, node)
	c.plugin.PreFilterExtensions().AddPod(p.ctx, c.state, c.pod, pod, info)
	if len(c.domains) > 0 && !slices.ContainsFunc(c.arrived, func(other fwk.PodInfo) bool { return sameLabels(other.GetPod(), pod.GetPod()) }) {
		c.arrived = append(c.arrived, pod)
	}
}

func sameLabels(a, b *corev1.Pod) bool {
	return a.Namespace == b.Namespace && maps.Equal(a.Labels, b.Labels)
}

func (p *Policy) uncount(c *counts, pod fwk.PodInfo, node *fw.Node) {
	info := c.partial.add(node)
	info.pods = slices.DeleteFunc(info.pods, func(other fwk.PodInfo) bool { return other == pod })
	c.plugin.PreFilterExtensions().RemovePod(p.ctx, c.state, c.pod, pod, info)
	if len(c.repelled.Nodes) > 0 {
		c.repelled = &barred{}
	}
}

// findLeastDomain shows the spread plugin every domain again. It tracks only the two
// emptiest that it has seen change, so arrivals can hide the true minimum from it.
func (p *Policy) findLeastDomain(c *counts) {
	for _, pod := range c.arrived {
		for _, node := range c.domains {
			info := c.partial.nodeInfo(node)
			c.plugin.PreFilterExtensions().AddPod(p.ctx, c.state, c.pod, pod, info)
			c.plugin.PreFilterExtensions().RemovePod(p.ctx, c.state, c.pod, pod, info)
		}
	}
	c.arrived = nil
}

// filter runs the plugin's Filter for a pod that is alike to the counted one.
func (c *counts) filter(ctx context.Context, pod *corev1.Pod, node *fw.Node) *fwk.Status {
	if status := c.repelled.of(node); status != nil {
		return status
	}
	status := c.plugin.Filter(ctx, c.state, pod, c.partial.nodeInfo(node))
	if status != nil && status.Message() == interpodaffinity.ErrReasonAntiAffinityRulesNotMatch {
		c.repelled.add(node, status)
	}
	return status
}
