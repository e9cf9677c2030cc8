package overload

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/usage"
)

// undatedLag is how far behind statistics that carry no time are taken to be.
const undatedLag = 5 * time.Minute

// Gauge is what both policies share: each node's load, were a pod added to it.
// Until it is first asked it does nothing.
type Gauge struct {
	settings
	feed    usage.Feed
	cluster fw.Cluster
	now     time.Time

	// statistics are berth's own. expected is nil while the annotations are the source.
	statistics *usage.Statistics
	expected   *usage.Expectations

	hosts []host // by NodeID
	// due is no later than any host's.
	due time.Time
}

// host is a node's reading, with the pods that the reading cannot include.
type host struct {
	version uint64
	// usable is false for a node with no statistics, or old ones.
	usable bool
	// planned is set if a placement that may yet be withdrawn counts.
	planned bool
	// use is of the whole node. variance is that of the unseen pods alone.
	use, variance usage.Amounts
	unseen        []cohort
	object        *corev1.Node
	reading
	// due is when time alone will change an answer that has been given about the node.
	due time.Time
}

// cohort is the unseen pods of one shape. As a rule they are replicas, and stray together.
type cohort struct {
	shape *fw.Shape
	pods  float64
}

func newGauge(cluster fw.Cluster, args Args, getenv func(string) string) (*Gauge, error) {
	s, err := args.settings(getenv)
	g := &Gauge{settings: s, feed: args.Feed, cluster: cluster}
	if args.Source != usage.Annotations {
		g.Measured(&usage.Statistics{})
	}
	return g, err
}

// Feed says what is to be collected for the policy.
func (g *Gauge) Feed() usage.Feed { return g.feed }

// Measured replaces what is known of every node. It is for use between cycles.
func (g *Gauge) Measured(statistics *usage.Statistics) {
	g.statistics, g.expected = statistics, statistics.Strays.Expectations()
	for id := range g.hosts {
		g.hosts[id].object = nil
		g.cluster.Outdate(g.cluster.Nodes()[id])
	}
}

// ObjectChanged implements framework.ObjectObserver. It reads the feed's checkpoint, or the newest of several.
func (g *Gauge) ObjectChanged(_, after runtime.Object) {
	checkpoint, is := after.(*corev1.ConfigMap)
	if !is || g.expected == nil || checkpoint.Name != g.feed.CheckpointName() {
		return
	}
	if statistics, err := usage.ReadCheckpoint(checkpoint); err != nil {
		g.cluster.Warn("ConfigMap/"+checkpoint.Namespace+"/"+checkpoint.Name, "the checkpoint is ignored: "+err.Error())
	} else if statistics.At.After(g.statistics.At) {
		g.Measured(statistics)
	}
}

// StartCycle implements framework.CycleStarter.
func (g *Gauge) StartCycle(now time.Time) (helps bool) {
	if g.now = now; g.due.IsZero() || now.Before(g.due) {
		return false
	}
	g.due = time.Time{}
	for id := range g.hosts {
		if h := &g.hosts[id]; !h.due.IsZero() && !now.Before(h.due) {
			h.due, helps = time.Time{}, true
			g.cluster.Outdate(g.cluster.Nodes()[id])
		} else {
			g.due = earlier(g.due, h.due)
		}
	}
	return helps
}

// earlier takes the zero time for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// TieBreak implements framework.TieBreaker: the least requested node goes first, and then the one with the fewest pods.
func (*Gauge) TieBreak(_ *fw.Shape, node *fw.Node) float64 {
	used, has := &node.Soon.Used, &node.Allocatable
	return -float64(used.CPU)/float64(max(has.CPU, 1)) - float64(used.Memory)/float64(max(has.Memory, 1)) - 1e-12*float64(used.Pods)
}

// host is valid until the next call.
func (g *Gauge) host(node *fw.Node) *host {
	if int(node.ID) >= len(g.hosts) {
		g.grow()
	}
	h := &g.hosts[node.ID]
	if h.version != node.Version {
		g.refresh(h, node)
	}
	return h
}

// WarnOfVariables reports those that could not be used. The first question does so too.
func (g *Gauge) WarnOfVariables() {
	for variable, message := range g.ignored {
		g.cluster.Warn("Environment/"+variable, message)
	}
}

// grow reads every new node, so that warnings do not depend on which of them have room.
func (g *Gauge) grow() {
	if len(g.hosts) == 0 {
		g.WarnOfVariables()
		if g.statistics != nil && g.statistics.At.IsZero() {
			g.cluster.Warn("Source/"+string(g.feed.Source), "nothing has been measured yet and there is no checkpoint, so every node passes and scores 0")
		}
	}
	for _, node := range g.cluster.Nodes()[len(g.hosts):] {
		g.hosts = append(g.hosts, host{})
		g.refresh(&g.hosts[node.ID], node)
	}
}

func (g *Gauge) refresh(h *host, node *fw.Node) {
	if h.version, h.usable = node.Version, false; node.Object == nil {
		return
	}
	if h.object != node.Object {
		h.object, h.reading = node.Object, g.read(node)
	}
	if !h.measured() {
		return
	}
	if !h.at.IsZero() && g.now.Sub(h.at) > usage.MaxAge {
		subject := "Node/" + node.Name
		if g.statistics != nil && h.at.Equal(g.statistics.At) {
			subject = "Source/" + string(g.feed.Source)
		}
		g.cluster.Warn(subject, fmt.Sprintf("its measured use is ignored: it dates from %s, over %.0f minutes ago", h.at.UTC().Format(time.RFC3339), usage.MaxAge.Minutes()))
		h.reading = reading{}
		return
	}
	h.usable = true
	g.findUnseen(h, node)
	h.use, h.variance = h.used, usage.Amounts{}
	for _, c := range h.unseen {
		for r, request := range usage.AmountsOf(&c.shape.Requests) {
			mean, deviation := request, 0.0
			if g.expected != nil {
				mean, deviation = g.expected.Of(r, request)
			} else if request == 0 {
				mean = usage.Nominal[r]
			}
			h.use[r] += c.pods * mean
			h.variance[r] += c.pods * c.pods * deviation * deviation
		}
	}
}

func (g *Gauge) read(node *fw.Node) (r reading) {
	if g.statistics == nil {
		return g.readAnnotations(node)
	}
	if estimate, measured := g.statistics.Nodes[node.Name]; measured {
		r = reading{[...]bool{node.Allocatable.CPU > 0, node.Allocatable.Memory > 0}, estimate.Mean, estimate.Deviation, estimate.At}
	}
	return r
}

// findUnseen counts leaving pods too: an eviction earns no credit.
func (g *Gauge) findUnseen(h *host, node *fw.Node) {
	cutoff := h.at
	if h.at.IsZero() {
		cutoff = g.now.Add(-undatedLag)
	} else if h.due = earlier(h.due, h.at.Add(usage.MaxAge+1)); g.statistics != nil {
		cutoff = h.at.Add(-usage.WarmUp)
	}
	h.unseen, h.planned = h.unseen[:0], false
	for _, pod := range node.Pods {
		if !pod.State.Planned() && usage.Seen(pod.Started, cutoff) {
			continue
		}
		if h.planned = h.planned || pod.State.Planned(); h.at.IsZero() && pod.Started.After(cutoff) {
			h.due = earlier(h.due, pod.Started.Add(undatedLag))
		}
		if i := slices.IndexFunc(h.unseen, func(c cohort) bool { return c.shape == pod.Shape }); i >= 0 {
			h.unseen[i].pods++
		} else {
			h.unseen = append(h.unseen, cohort{pod.Shape, 1})
		}
	}
	// The order of a node's pods must leave no trace in a sum.
	slices.SortFunc(h.unseen, func(a, b cohort) int { return strings.Compare(a.shape.Key, b.shape.Key) })
	g.due = earlier(g.due, h.due)
}

// load returns a resource's load with a pod of the shape on the node.
func (g *Gauge) load(h *host, r int, shape *fw.Shape, node *fw.Node) load {
	added, deviation := usage.AmountsOf(&shape.Requests)[r], h.deviation[r]
	if g.expected != nil {
		var own, alike float64
		added, own = g.expected.Of(r, added)
		if i := slices.IndexFunc(h.unseen, func(c cohort) bool { return c.shape.Key == shape.Key }); i >= 0 {
			alike = h.unseen[i].pods
		}
		deviation = math.Sqrt(deviation*deviation + h.variance[r] + (2*alike+1)*own*own)
	}
	capacity := usage.AmountsOf(&node.Allocatable)[r]
	return load{min((h.use[r]+added)/capacity, 1), min(max(deviation/capacity, 0), 1)}
}
