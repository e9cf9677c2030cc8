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

// times is every measurement, and what follows from them for the nodes.
type times struct {
	cluster fw.Cluster
	// given wins over measured, direction by direction.
	given, measured Matrix
	// mentions counts the rows and cells in which a name occurs.
	mentions map[string]int

	// ready has, by NodeID, the name of each node that has not failed, as of epoch.
	ready  []string
	byName []*fw.Node
	epoch  uint64
	views  map[string]*view
}

// view is the cluster as seen from one place.
type view struct {
	// trips is by NodeID, and missing for a failed node.
	trips []float64
	radii map[float64][]*fw.Node
}

// maxCached bounds the views' memory to some tens of megabytes.
const maxCached = 4 << 20

func newTimes(cluster fw.Cluster) times {
	return times{cluster: cluster, measured: Matrix{}, mentions: map[string]int{}, views: map[string]*view{}}
}

// Give sets round trips that win over those of NodeLatency objects. Each must be finite and not negative.
func (t *times) Give(matrix Matrix) {
	t.given = matrix
	for from, row := range matrix {
		t.mention(from, row, +1)
	}
	clear(t.views)
}

func (t *times) mention(from string, row map[string]float64, sign int) {
	for _, name := range append(slices.Collect(maps.Keys(row)), from) {
		if t.mentions[name] += sign; t.mentions[name] == 0 {
			delete(t.mentions, name)
		}
	}
}

// ObjectChanged implements framework.ObjectObserver.
func (t *times) ObjectChanged(before, after runtime.Object) {
	if old, was := before.(*v1alpha1.NodeLatency); was {
		t.mention(old.Name, t.measured[old.Name], -1)
		delete(t.measured, old.Name)
		defer t.remeasure(old.Name)
	}
	if object, is := after.(*v1alpha1.NodeLatency); is {
		t.measured[object.Name] = t.usable(object)
		t.mention(object.Name, t.measured[object.Name], +1)
		defer t.remeasure(object.Name)
	}
}

func (t *times) usable(object *v1alpha1.NodeLatency) map[string]float64 {
	row := make(map[string]float64, len(object.RTTMs))
	var bad []string
	for to, ms := range object.RTTMs {
		if ms >= 0 {
			row[to] = float64(ms)
		} else {
			bad = append(bad, to)
		}
	}
	if slices.Sort(bad); len(bad) > 0 {
		more := ""
		if len(bad) > 1 {
			more = fmt.Sprintf(", like %d more", len(bad)-1)
		}
		t.cluster.Warn("NodeLatency/"+object.Name, fmt.Sprintf("rttMs.%s is negative or no number, and counts as missing%s", bad[0], more))
	}
	return row
}

// remeasure drops only the radii that a new row changes, as every node reports each minute.
func (t *times) remeasure(name string) {
	t.refresh()
	delete(t.views, name)
	node := t.cluster.Node(name)
	if node == nil || node.Failed() {
		return
	}
	for from, v := range t.views {
		was, is := v.trips[node.ID], t.between(from, name)
		v.trips[node.ID] = is
		maps.DeleteFunc(v.radii, func(ms float64, _ []*fw.Node) bool { return was <= ms != (is <= ms) })
	}
}

// between returns the larger of the two directions, or the only one measured.
func (t *times) between(a, b string) float64 {
	if a == b {
		return 0
	}
	oneWay := func(from, to string) float64 {
		if ms, known := t.given[from][to]; known {
			return ms
		} else if ms, known = t.measured[from][to]; known {
			return ms
		}
		return -1
	}
	if ms := max(oneWay(a, b), oneWay(b, a)); ms >= 0 {
		return ms
	}
	return missing
}

func (t *times) knows(name string) bool { return t.mentions[name] > 0 || t.cluster.Node(name) != nil }

// refresh forgets the views if a node has come, gone, failed or recovered.
func (t *times) refresh() {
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
	if t.epoch = t.cluster.NodeEpoch(); !slices.Equal(ready, t.ready) {
		t.ready, t.byName = ready, nil
		clear(t.views)
	}
}

func (t *times) viewFrom(place string) *view {
	t.refresh()
	v := t.views[place]
	if v == nil {
		if len(t.views)*len(t.ready) > maxCached {
			clear(t.views)
		}
		v = &view{trips: make([]float64, len(t.ready)), radii: map[float64][]*fw.Node{}}
		for id, name := range t.ready {
			if v.trips[id] = missing; name != "" {
				v.trips[id] = t.between(place, name)
			}
		}
		t.views[place] = v
	}
	return v
}

// maxRadii is how many different bounds are remembered for one place.
const maxRadii = 16

// around returns the nodes within a bound of one place, by name.
func (t *times) around(place string, ms float64) []*fw.Node {
	v := t.viewFrom(place)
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

func (t *times) nodesWhere(within func(*fw.Node) bool) (nodes []*fw.Node) {
	if t.refresh(); t.byName == nil {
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
