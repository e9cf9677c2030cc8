package upstream

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	fw "github.com/berth-scheduler/berth/framework"
)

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
	c.useView("")
	if len(nodes) == 0 {
		return nil
	}
	totals := make([]float64, len(nodes))
	for _, s := range e.scorers {
		if s == c.affinity.(scorer) {
			c.addAttraction(totals, nodes)
		} else {
			c.addSpread(totals, nodes)
		}
	}
	return totals
}

func (c *podCycle) addSpread(totals []float64, nodes []*fw.Node) {
	constraints := constraintsOf(c.pod, corev1.ScheduleAnyway)
	partial := c.spreadSnapshot(c.model, constraints)
	partial.add(nodes[0]) // The plugin skips scoring if the lister has no nodes.
	var keys []string
	for _, constraint := range constraints {
		keys = append(keys, constraint.TopologyKey)
	}
	// The plugin weighs by the number of domains, and for hosts by the number of nodes.
	samples, classes := c.labelValues.classify(nodes, keys, partial, false)
	counted := samples
	if slices.Contains(keys, corev1.LabelHostname) {
		counted = nodes
	}
	s := c.spread.(scorer)
	c.snapshot.listed = partial.nodes
	infos := make([]fwk.NodeInfo, len(counted))
	for i, node := range counted {
		infos[i] = partial.nodeInfo(node)
	}
	if !s.PreScore(c.ctx, c.state, c.pod, infos).IsSuccess() {
		return
	}
	scores := make(fwk.NodeScoreList, len(samples))
	for i, node := range samples {
		scores[i].Name = node.Name
		scores[i].Score, _ = s.Score(c.ctx, c.state, c.pod, partial.nodeInfo(node))
	}
	if !s.ScoreExtensions().NormalizeScore(c.ctx, c.state, c.pod, scores).IsSuccess() {
		return
	}
	for i, class := range classes {
		totals[i] += float64(scores[class].Score)
	}
}
