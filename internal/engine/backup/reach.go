package backup

import (
	"cmp"
	"math"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster/fit"
	"github.com/berth-scheduler/berth/internal/engine/rank"
)

// Reach is what its latency bounds mean for one pod.
type Reach struct {
	// BoundsMs is the longest round trip allowed, by origin.
	BoundsMs map[string]float64 `json:"boundsMs"`
	Radius   []string           `json:"radius"`
	Nodes    []NodeReach        `json:"nodes"`
}

// NodeReach is how far a node is from a pod's origins, and whether it could be its backup.
type NodeReach struct {
	Node string `json:"node"`
	// RoundTripsMs lacks the origins to which no time is measured.
	RoundTripsMs map[string]float64 `json:"roundTripsMs"`
	// NoBackup says why the node cannot be the backup. If it can, its placeholder grows by GrowthBytes.
	NoBackup    string `json:"noBackup,omitempty"`
	GrowthBytes int64  `json:"growthBytes"`
}

// ReachOf describes every node for a bounded pod on the given host, which may be nil.
func (k *Keeper) ReachOf(pod *fw.Pod, host *fw.Node) *Reach {
	if pod.Bounds == nil || pod.Gang == nil {
		return nil
	}
	defer k.cluster.RollBack(k.cluster.Mark())
	if pod.Backup != nil {
		k.setBackup(pod, nil)
	}
	reach := &Reach{BoundsMs: map[string]float64{}, Radius: []string{}, Nodes: []NodeReach{}}
	for _, bound := range pod.Bounds.Each {
		reach.BoundsMs[bound.Origin] = bound.Milliseconds
	}
	trip, wait := k.policies.Latency.RoundTrips(pod)
	for _, node := range k.placer.Ranker.SortedByName(nil).Nodes {
		if node.Object == nil || wait != nil {
			continue
		}
		row := NodeReach{Node: node.Name, RoundTripsMs: map[string]float64{}, NoBackup: "outside the radius"}
		for i, bound := range pod.Bounds.Each {
			if ms := trip(i, node); !math.IsInf(ms, 1) {
				row.RoundTripsMs[bound.Origin] = ms
			}
		}
		if node.Failed() {
			row.NoBackup = "not ready"
		} else if pod.Bounds.Broken(trip, node) < 0 {
			reach.Radius = append(reach.Radius, node.Name)
			row.NoBackup, row.GrowthBytes = k.pairing(pod).describe(node, host)
		}
		reach.Nodes = append(reach.Nodes, row)
	}
	return reach
}

func (p *pairing) describe(node, host *fw.Node) (whyNot string, memory int64) {
	switch refusal, second := p.rulesOf(p.pod)(node), p.price(node, host); {
	case !wantsBackup(p.pod):
		return "the pod wants none", 0
	case node == host:
		return "it is the host", 0
	case refusal != nil:
		return refusal.Cause, 0
	case second.Fit != rank.Never:
		return "", second.Cost[0]
	}
	growth := p.cluster.Growth(node, host, p.spare)
	fit.Demand{Requests: &growth}.Shortfalls(node, &node.Soon, func(s fit.Shortfall) { whyNot = cmp.Or(whyNot, s.Describe(p.pod.Shape, "")) })
	if whyNot == "" {
		whyNot = "reserved for gang " + p.reservedFor(node).Key()
	}
	return whyNot, 0
}
