package engine

import (
	"math"

	fw "github.com/berth-scheduler/berth/framework"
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
func (e *Engine) ReachOf(pod *fw.Pod, host *fw.Node) *Reach {
	if pod.Bounds == nil || pod.Gang == nil {
		return nil
	}
	defer e.c.RollBack(e.c.Mark())
	if pod.Backup != nil {
		e.setBackup(pod, nil)
	}
	reach := &Reach{BoundsMs: map[string]float64{}, Radius: []string{}, Nodes: []NodeReach{}}
	for _, bound := range pod.Bounds.Each {
		reach.BoundsMs[bound.Origin] = bound.Milliseconds
	}
	trip, wait := e.radii.RoundTrips(pod)
	for _, node := range e.sortedByName(nil).Nodes {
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
			row.NoBackup, row.GrowthBytes = e.pairing(pod).describe(node, host)
		}
		reach.Nodes = append(reach.Nodes, row)
	}
	return reach
}

func (p *pairing) describe(node, host *fw.Node) (whyNot string, memory int64) {
	b, growth := p.price(node, host)
	switch refusal := p.e.barsBackup(p.pod, node); {
	case !wantsBackup(p.pod):
		return "the pod wants none", 0
	case node == host:
		return "it is the host", 0
	case refusal != nil:
		return refusal.Cause, 0
	case b.fit != fitsNever:
		return "", b.memory
	}
	for name, amount := range growth.All {
		if free := node.Free(&node.Soon, name); amount > free {
			return shortfall{name, amount, free}.describe(p.pod.Shape, ""), 0
		}
	}
	return "reserved for gang " + p.e.reservations.byNode[node][0].gang.Key(), 0
}
