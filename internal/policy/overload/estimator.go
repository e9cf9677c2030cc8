package overload

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/usage"
)

// undatedLag is the age that is assumed for statistics that carry no time.
const undatedLag = 5 * time.Minute

// Estimator predicts each node's load with a pod added to it. Both policies embed
// one. It reads no node until a policy first filters or scores.
type Estimator struct {
	settings
	feed    usage.Feed
	cluster fw.Cluster
	now     time.Time

	// statistics are berth's own. Both are nil while there are none.
	statistics *usage.Statistics
	expected   *usage.Expectations

	// used is read by the collector's goroutine.
	used atomic.Bool

	nodes []nodeLoad // by NodeID
	// nextExpiry is no later than any node's expires.
	nextExpiry time.Time
}

// nodeLoad is a node's measurement, plus the unseen pods: those too new for the measurement to include.
type nodeLoad struct {
	version uint64
	// usable is false for a node with no statistics, or old ones.
	usable bool
	// planned is set if a placement that may yet be withdrawn counts.
	planned bool
	// use is of the whole node. variance is that of the unseen pods alone.
	use, variance usage.Amounts
	unseen        []replicas
	object        *corev1.Node
	measurement
	// expires is when time alone will change an answer that has been given about the node.
	expires time.Time
}

// replicas are the unseen pods of one shape. Their use is assumed to be fully correlated.
type replicas struct {
	shape *fw.Shape
	pods  float64
}

func newEstimator(cluster fw.Cluster, args Args, variables Variables) (*Estimator, error) {
	s, err := args.settings(variables)
	e := &Estimator{settings: s, feed: args.Feed, cluster: cluster}
	if args.Source != usage.Annotations && args.Source != usage.Auto {
		e.Measured(&usage.Statistics{})
	}
	return e, err
}

// Feed says what is to be collected for the policy.
func (e *Estimator) Feed() usage.Feed { return e.feed }

// Use says that pods will be judged by the policy. The first Filter or Score does so too.
func (e *Estimator) Use() { e.used.Store(true) }

// Used reports whether the policy's statistics are worth collecting. Any goroutine may ask.
func (e *Estimator) Used() bool { return e.used.Load() }

// Measured replaces what is known of every node. It is for use between cycles.
func (e *Estimator) Measured(statistics *usage.Statistics) {
	e.statistics, e.expected = statistics, statistics.Errors.Expectations()
	for id := range e.nodes {
		e.nodes[id].object = nil
		e.cluster.Outdate(e.cluster.Nodes()[id])
	}
}

// ObjectChanged implements framework.ObjectObserver. It reads the feed's checkpoint, or the newest of several.
func (e *Estimator) ObjectChanged(_, after runtime.Object) {
	checkpoint, is := after.(*corev1.ConfigMap)
	if !is || e.feed.Source == usage.Annotations || checkpoint.Name != e.feed.CheckpointName() {
		return
	}
	if statistics, err := usage.ReadCheckpoint(checkpoint); err != nil {
		e.cluster.Warn("ConfigMap/"+checkpoint.Namespace+"/"+checkpoint.Name, "the checkpoint is ignored: "+err.Error())
	} else if e.statistics == nil || statistics.At.After(e.statistics.At) {
		e.Measured(statistics)
	}
}

// StartCycle implements framework.CycleStarter.
func (e *Estimator) StartCycle(now time.Time) (helps bool) {
	e.now = now
	if e.nextExpiry.IsZero() || now.Before(e.nextExpiry) {
		return false
	}
	e.nextExpiry = time.Time{}
	for id := range e.nodes {
		if n := &e.nodes[id]; !n.expires.IsZero() && !now.Before(n.expires) {
			n.expires, helps = time.Time{}, true
			e.cluster.Outdate(e.cluster.Nodes()[id])
		} else {
			e.nextExpiry = earlier(e.nextExpiry, n.expires)
		}
	}
	return helps
}

// earlier returns the earlier of two times. The zero time means never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// TieBreak implements framework.TieBreaker: the least requested node goes first, and then the one with the fewest pods.
func (*Estimator) TieBreak(_ *fw.Shape, node *fw.Node) float64 {
	used, has := &node.Soon.Used, &node.Allocatable
	return -float64(used.CPU)/float64(max(has.CPU, 1)) - float64(used.Memory)/float64(max(has.Memory, 1)) - 1e-12*float64(used.Pods)
}

// loadOf returns the node's load, up to date. The result is valid until the next call.
func (e *Estimator) loadOf(node *fw.Node) *nodeLoad {
	if int(node.ID) >= len(e.nodes) {
		e.addNodes()
	}
	n := &e.nodes[node.ID]
	if n.version != node.Version {
		e.refresh(n, node)
	}
	return n
}

// WarnOfVariables reports the environment variables that could not be used. The first Filter or Score does so too.
func (e *Estimator) WarnOfVariables() {
	for variable, message := range e.ignored {
		e.cluster.Warn("Environment/"+variable, message)
	}
}

// addNodes reads every new node, so that warnings do not depend on which of them have room.
func (e *Estimator) addNodes() {
	if len(e.nodes) == 0 {
		e.Use()
		e.WarnOfVariables()
		if e.statistics != nil && e.statistics.At.IsZero() {
			e.cluster.Warn("Source/"+string(e.feed.Source), "nothing has been measured yet and there is no checkpoint, so every node passes and scores 0")
		}
	}
	for _, node := range e.cluster.Nodes()[len(e.nodes):] {
		e.nodes = append(e.nodes, nodeLoad{})
		e.refresh(&e.nodes[node.ID], node)
	}
}

func (e *Estimator) refresh(n *nodeLoad, node *fw.Node) {
	n.version, n.usable = node.Version, false
	if node.Object == nil {
		return
	}
	if n.object != node.Object {
		n.object, n.measurement = node.Object, e.read(node)
	}
	if n.own && e.feed.Source == usage.Auto && e.now.Sub(n.at) > usage.MaxAge {
		if annotated := e.readAnnotations(node); annotated.measured() {
			n.measurement = annotated
		}
	}
	if !n.measured() {
		return
	}
	if !n.at.IsZero() && e.now.Sub(n.at) > usage.MaxAge {
		subject := "Node/" + node.Name
		if n.own && n.at.Equal(e.statistics.At) {
			subject = "Source/" + string(e.feed.Source)
		}
		e.cluster.Warn(subject, fmt.Sprintf("its measured use is ignored: it dates from %s, over %.0f minutes ago", n.at.UTC().Format(time.RFC3339), usage.MaxAge.Minutes()))
		n.measurement = measurement{}
		return
	}
	n.usable = true
	e.findUnseen(n, node)
	n.use, n.variance = n.used, usage.Amounts{}
	for _, c := range n.unseen {
		for r, request := range usage.AmountsOf(&c.shape.Requests) {
			mean, deviation := request, 0.0
			if n.own {
				mean, deviation = e.expected.Of(r, request)
			} else if request == 0 {
				mean = usage.Nominal[r]
			}
			n.use[r] += c.pods * mean
			n.variance[r] += c.pods * c.pods * deviation * deviation
		}
	}
}

func (e *Estimator) read(node *fw.Node) (r measurement) {
	if e.statistics != nil {
		if estimate, measured := e.statistics.Nodes[node.Name]; measured {
			known := [...]bool{node.Allocatable.CPU > 0, node.Allocatable.Memory > 0}
			return measurement{known: known, used: estimate.Mean, deviation: estimate.Deviation, own: true, at: estimate.At}
		}
	}
	if e.feed.Source == usage.Annotations || e.feed.Source == usage.Auto {
		return e.readAnnotations(node)
	}
	return r
}

// findUnseen lists the node's unseen pods. It includes leaving pods, so that an eviction does not lower the risk.
func (e *Estimator) findUnseen(n *nodeLoad, node *fw.Node) {
	cutoff := n.at
	if n.at.IsZero() {
		cutoff = e.now.Add(-undatedLag)
	} else {
		n.expires = earlier(n.expires, n.at.Add(usage.MaxAge+1))
		if n.own {
			cutoff = n.at.Add(-usage.WarmUp)
		}
	}
	n.unseen, n.planned = n.unseen[:0], false
	for _, pod := range node.Pods {
		if !pod.State.Planned() && usage.Seen(pod.Started, cutoff) {
			continue
		}
		n.planned = n.planned || pod.State.Planned()
		if n.at.IsZero() && pod.Started.After(cutoff) {
			n.expires = earlier(n.expires, pod.Started.Add(undatedLag))
		}
		if i := slices.IndexFunc(n.unseen, func(c replicas) bool { return c.shape == pod.Shape }); i >= 0 {
			n.unseen[i].pods++
		} else {
			n.unseen = append(n.unseen, replicas{pod.Shape, 1})
		}
	}
	// Floating-point sums must not depend on the order of the node's pods.
	slices.SortFunc(n.unseen, func(a, b replicas) int { return strings.Compare(a.shape.Key, b.shape.Key) })
	e.nextExpiry = earlier(e.nextExpiry, n.expires)
}

// load returns a resource's load with a pod of the shape on the node.
func (e *Estimator) load(n *nodeLoad, r int, shape *fw.Shape, node *fw.Node) load {
	added, deviation := usage.AmountsOf(&shape.Requests)[r], n.deviation[r]
	if n.own {
		var own, alike float64
		added, own = e.expected.Of(r, added)
		if i := slices.IndexFunc(n.unseen, func(c replicas) bool { return c.shape.Key == shape.Key }); i >= 0 {
			alike = n.unseen[i].pods
		}
		deviation = math.Sqrt(deviation*deviation + n.variance[r] + (2*alike+1)*own*own)
	}
	capacity := usage.AmountsOf(&node.Allocatable)[r]
	return load{min((n.use[r]+added)/capacity, 1), min(max(deviation/capacity, 0), 1)}
}
