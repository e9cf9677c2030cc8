package edge

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
)

// Matrix is round trips in milliseconds, by source and then by target.
type Matrix = map[string]map[string]float64

// missing is the round trip between two places that nobody has measured. No path is inferred.
var missing = math.Inf(1)

// roundTrips holds every measurement, and caches what follows from them for the nodes.
type roundTrips struct {
	cluster fw.Cluster
	// given wins over measured, direction by direction.
	given, measured Matrix
	// nameCounts counts the rows and cells in which a name occurs.
	nameCounts map[string]int

	// ready has, by NodeID, the name of each node that has not failed, as of epoch.
	ready      []string
	byName     []*fw.Node
	epoch      uint64
	byLocation map[string]*originView
}

// originView has the round trips from one location to every node.
type originView struct {
	// trips is by NodeID, and missing for a failed node.
	trips []float64
	radii map[float64][]*fw.Node
}

// maxCached bounds the views' memory to some tens of megabytes.
const maxCached = 4 << 20

func newRoundTrips(cluster fw.Cluster) roundTrips {
	return roundTrips{cluster: cluster, measured: Matrix{}, nameCounts: map[string]int{}, byLocation: map[string]*originView{}}
}

// Give sets round trips that win over those of NodeLatency objects. Each must be finite and not negative.
func (t *roundTrips) Give(matrix Matrix) {
	t.given = matrix
	for from, row := range matrix {
		t.countNames(from, row, +1)
	}
	clear(t.byLocation)
}

func (t *roundTrips) countNames(from string, row map[string]float64, sign int) {
	for _, name := range append(slices.Collect(maps.Keys(row)), from) {
		t.nameCounts[name] += sign
		if t.nameCounts[name] == 0 {
			delete(t.nameCounts, name)
		}
	}
}

// ObjectChanged implements framework.ObjectObserver.
func (t *roundTrips) ObjectChanged(before, after runtime.Object) {
	if old, was := before.(*v1alpha1.NodeLatency); was {
		t.countNames(old.Name, t.measured[old.Name], -1)
		delete(t.measured, old.Name)
		defer t.updateRow(old.Name)
	}
	if object, is := after.(*v1alpha1.NodeLatency); is {
		t.measured[object.Name] = t.usable(object)
		t.countNames(object.Name, t.measured[object.Name], +1)
		defer t.updateRow(object.Name)
	}
}

func (t *roundTrips) usable(object *v1alpha1.NodeLatency) map[string]float64 {
	row := make(map[string]float64, len(object.RTTMs))
	var bad []string
	for to, ms := range object.RTTMs {
		if ms >= 0 {
			row[to] = float64(ms)
		} else {
			bad = append(bad, to)
		}
	}
	if len(bad) > 0 {
		slices.Sort(bad)
		more := ""
		if len(bad) > 1 {
			more = fmt.Sprintf(", like %d more", len(bad)-1)
		}
		t.cluster.Warn("NodeLatency/"+object.Name, fmt.Sprintf("rttMs.%s is negative or no number, and counts as missing%s", bad[0], more))
	}
	return row
}

// updateRow drops only the radii that a new row changes, as every node reports each minute.
func (t *roundTrips) updateRow(name string) {
	t.refresh()
	delete(t.byLocation, name)
	node := t.cluster.Node(name)
	if node == nil || node.Failed() {
		return
	}
	for from, v := range t.byLocation {
		was, is := v.trips[node.ID], t.between(from, name)
		v.trips[node.ID] = is
		maps.DeleteFunc(v.radii, func(ms float64, _ []*fw.Node) bool { return was <= ms != (is <= ms) })
	}
}

// between returns the larger of the two directions, or the only one measured.
func (t *roundTrips) between(a, b string) float64 {
	if a == b {
		return 0
	}
	oneWay := func(from, to string) float64 {
		if ms, known := t.given[from][to]; known {
			return ms
		}
		if ms, known := t.measured[from][to]; known {
			return ms
		}
		return -1
	}
	if ms := max(oneWay(a, b), oneWay(b, a)); ms >= 0 {
		return ms
	}
	return missing
}

func (t *roundTrips) knows(name string) bool {
	return t.nameCounts[name] > 0 || t.cluster.Node(name) != nil
}

// refresh forgets the views if a node has come, gone, failed or recovered.
func (t *roundTrips) refresh() {
	nodes := t.cluster.Nodes()
	if t.epoch == t.cluster.NodeEpoch() && len(t.ready) == len(nodes) {
		return
	}
	ready := make([]string, len(nodes))
	for i, node := range nodes {
		if !node.Failed() {
			ready[i] = node.Name
		}
	}
	t.epoch = t.cluster.NodeEpoch()
	if !slices.Equal(ready, t.ready) {
		t.ready, t.byName = ready, nil
		clear(t.byLocation)
	}
}

func (t *roundTrips) viewFrom(location string) *originView {
	t.refresh()
	v := t.byLocation[location]
	if v == nil {
		if len(t.byLocation)*len(t.ready) > maxCached {
			clear(t.byLocation)
		}
		v = &originView{trips: make([]float64, len(t.ready)), radii: map[float64][]*fw.Node{}}
		for id, name := range t.ready {
			v.trips[id] = missing
			if name != "" {
				v.trips[id] = t.between(location, name)
			}
		}
		t.byLocation[location] = v
	}
	return v
}

// maxRadii is how many different bounds are remembered for one location.
const maxRadii = 16

// nodesWithin returns the nodes within a bound of one location, by name.
func (t *roundTrips) nodesWithin(location string, ms float64) []*fw.Node {
	v := t.viewFrom(location)
	nodes, known := v.radii[ms]
	if !known {
		if len(v.radii) == maxRadii {
			clear(v.radii)
		}
		nodes = t.nodesWhere(func(node *fw.Node) bool { return v.trips[node.ID] <= ms })
		v.radii[ms] = nodes
	}
	return nodes
}

func (t *roundTrips) nodesWhere(within func(*fw.Node) bool) (nodes []*fw.Node) {
	t.refresh()
	if t.byName == nil {
		t.byName = slices.DeleteFunc(slices.Clone(t.cluster.Nodes()), (*fw.Node).Failed)
		slices.SortFunc(t.byName, func(a, b *fw.Node) int { return strings.Compare(a.Name, b.Name) })
	}
	for _, node := range t.byName {
		if within(node) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}
