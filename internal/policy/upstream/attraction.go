package upstream

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	fw "github.com/berth-scheduler/berth/framework"
)

// attraction is the affinity plugin's score of every node for one kind of pod, before it is
// normalised. That is a sum over the pods on nodes, so the plugin is shown only those that have moved.
type attraction struct {
	pod *corev1.Pod
	// byNode is by NodeID, and leaves out the pods that have come and left since it was last used.
	byNode     []int64
	came, left *partialSnapshot
	// size is how many nodes its pods were on, and idle counts the moves since its last use.
	size, idle int
}

// attractionOf returns the scores for the cycle's pod, by NodeID.
func (c *podCycle) attractionOf() []int64 {
	c.forgetOutdated()
	var a *attraction
	if i := slices.IndexFunc(c.attractions, func(a *attraction) bool { return sameAffinity(a.pod, c.pod, c.scoring.keys) }); i >= 0 {
		a = c.attractions[i]
	} else {
		a = &attraction{pod: c.pod, byNode: make([]int64, len(c.cluster.Nodes())), came: c.affinitySnapshot(c.model, preferredTerms, &c.scoring)}
		if a.size = len(a.came.nodes); a.size >= minCountedNodes {
			c.attractions = append(c.attractions[max(0, len(c.attractions)-maxCounts+1):], a)
		}
	}
	c.addScores(a, a.came, +1)
	c.addScores(a, a.left, -1)
	a.came, a.left, a.idle = c.snapshot.withOnly(nil), c.snapshot.withOnly(nil), 0
	return a.byNode
}

func (c *podCycle) addScores(a *attraction, pods *partialSnapshot, sign int64) {
	if pods == nil || len(pods.nodes) == 0 {
		return
	}
	s := c.affinity.(scorer)
	if c.snapshot.listed = pods.nodes; !s.PreScore(c.ctx, c.state, c.pod, nil).IsSuccess() {
		return
	}
	var keys []string
	note := func(terms []fwk.AffinityTerm) {
		for _, t := range terms {
			if !slices.Contains(keys, t.TopologyKey) {
				keys = append(keys, t.TopologyKey)
			}
		}
	}
	note(preferredTerms(c.snapshot.podInfo(c.model)))
	for _, node := range pods.nodes {
		for _, pod := range node.GetPods() {
			note(scoringTerms(pod.(*framework.PodInfo)))
		}
	}
	nodes := c.cluster.Nodes()
	samples, classes := c.labelValues.classify(nodes, keys, pods, true)
	scores := make([]int64, len(samples))
	for i, node := range samples {
		if node.Object != nil {
			scores[i], _ = s.Score(c.ctx, c.state, c.pod, pods.nodeInfo(node))
		}
	}
	for id, class := range classes {
		a.byNode[id] += sign * scores[class]
	}
}

// addAttraction adds scores that are spread from 0 to 100 over the nodes, as the plugin's NormalizeScore would.
func (c *podCycle) addAttraction(totals []float64, nodes []*fw.Node) {
	byNode := c.attractionOf()
	least, most := byNode[nodes[0].ID], byNode[nodes[0].ID]
	for _, node := range nodes {
		least, most = min(least, byNode[node.ID]), max(most, byNode[node.ID])
	}
	for i := 0; most > least && i < len(nodes); i++ {
		totals[i] += math.Floor(float64(fwk.MaxScore) * (float64(byNode[nodes[i].ID]-least) / float64(most-least)))
	}
}
