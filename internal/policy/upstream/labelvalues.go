package upstream

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	fw "github.com/berth-scheduler/berth/framework"
)

// labelValues numbers the values of the node labels that rules use as topology keys.
type labelValues struct {
	cluster fw.Cluster
	epoch   uint64
	byKey   map[string][]int32
}

const (
	// noValue is the number of a node that lacks the label.
	noValue      = 0
	maxLabelKeys = 64
)

// of returns each node's number, by NodeID. None is above the number of nodes.
func (v *labelValues) of(key string) []int32 {
	nodes := v.cluster.Nodes()
	if v.byKey == nil || v.epoch != v.cluster.NodeEpoch() || len(v.byKey) > maxLabelKeys {
		v.byKey, v.epoch = map[string][]int32{}, v.cluster.NodeEpoch()
	}
	if known := v.byKey[key]; len(known) == len(nodes) {
		return known
	}
	byNode, numbers := make([]int32, len(nodes)), map[string]int32{}
	for _, node := range nodes {
		if node.Object == nil {
			continue
		}
		if value, has := node.Object.Labels[key]; has {
			if numbers[value] == noValue {
				numbers[value] = int32(len(numbers) + 1)
			}
			byNode[node.ID] = numbers[value]
		}
	}
	v.byKey[key] = byNode
	return byNode
}

// classify groups the nodes that must get one score, and returns one of each class and every node's class.
// The hosts that run none of the partial's pods are one domain, and with mergeEmpty so are such domains of any key.
func (v *labelValues) classify(nodes []*fw.Node, keys []string, partial *partialSnapshot, mergeEmpty bool) (samples []*fw.Node, classes []int32) {
	classes = make([]int32, len(nodes))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		values := v.of(key)
		occupied, empty := make([]bool, len(values)+1), int32(len(values)+1)
		for node := range partial.byNode {
			occupied[values[node.ID]] = true
		}
		merges := mergeEmpty || key == corev1.LabelHostname
		numbers := map[[2]int32]int32{}
		last, lastClass := [2]int32{-1}, int32(0)
		samples = samples[:0]
		for i, node := range nodes {
			pair := [2]int32{classes[i], values[node.ID]}
			switch {
			case pair[1] == noValue:
			case merges && !occupied[pair[1]]:
				pair[1] = empty
			case key == corev1.LabelHostname:
				pair[1] = -int32(node.ID) - 1 // Spread counts a host's own pods, even if two have one label.
			}
			if pair != last {
				class, known := numbers[pair]
				if !known {
					class, numbers[pair], samples = int32(len(samples)), int32(len(samples)), append(samples, node)
				}
				last, lastClass = pair, class
			}
			classes[i] = lastClass
		}
	}
	return samples, classes
}
