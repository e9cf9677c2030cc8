package usage

import (
	"maps"
	"slices"
	"time"
)

// reportingLag is how long a source may go on reporting a pod that has ended.
const reportingLag = 5 * time.Minute

// History is a window of samples. It is not safe for concurrent use.
type History struct {
	window float64
	nodes  map[string]*nodeSeries
	errors PredictionErrors
	// first and last are the times of the samples, and samples is their number.
	first, last time.Time
	samples     int
}

// NewHistory returns an empty history.
func NewHistory(window time.Duration) *History {
	return &History{window: window.Seconds(), nodes: map[string]*nodeSeries{}}
}

func unix(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }

// Last returns the time of the latest sample, or zero.
func (h *History) Last() time.Time { return h.last }

// Restore has an empty history start from what an earlier process knew.
func (h *History) Restore(known *Statistics) {
	h.errors, h.first = known.Errors, known.At
	for name, estimate := range known.Nodes {
		h.node(name).prior = &estimate
		if since := estimate.At.Add(-time.Duration(min(estimate.Seconds, h.window) * float64(time.Second))); since.Before(h.first) {
			h.first = since
		}
	}
}

func (h *History) node(name string) *nodeSeries {
	if h.nodes[name] == nil {
		h.nodes[name] = &nodeSeries{pods: map[string]*podSeries{}}
	}
	return h.nodes[name]
}

// Add takes the next sample, which may be older than the assignments.
func (h *History) Add(sample *Sample, assignments *Assignments) {
	if !sample.At.After(h.last) {
		return
	}
	h.last = sample.At
	h.samples++
	if h.first.IsZero() {
		h.first = sample.At
	}
	h.errors.decay(sample.Span.Seconds(), h.window)
	former := formerPods(sample, assignments)
	// Some sources have no series of whole nodes, or name nodes by their address.
	podsOnly := !slices.ContainsFunc(assignments.Nodes, func(r NodePods) bool {
		_, has := sample.Nodes[r.Node]
		return has
	})
	listed := make(map[string]bool, len(assignments.Nodes))
	for _, nodePods := range assignments.Nodes {
		listed[nodePods.Node] = true
		h.addNode(sample, nodePods, former[nodePods.Node], podsOnly)
	}
	maps.DeleteFunc(h.nodes, func(name string, _ *nodeSeries) bool { return !listed[name] })
}

// formerPods returns, by node, the pods of a sample from the past. Some have left since.
func formerPods(sample *Sample, assignments *Assignments) map[string][]string {
	if assignments.At.Sub(sample.At) <= reportingLag {
		return nil
	}
	byNode := map[string][]string{}
	for key, pod := range sample.Pods {
		byNode[pod.Node] = append(byNode[pod.Node], key)
	}
	return byNode
}

func (h *History) addNode(sample *Sample, nodePods NodePods, former []string, podsOnly bool) {
	n, at, seconds := h.node(nodePods.Node), unix(sample.At), sample.Span.Seconds()
	var sum Amounts
	measured := false
	record := func(key string) *podSeries {
		if n.pods[key] == nil {
			n.pods[key] = &podSeries{from: at}
		}
		pod, use := n.pods[key], sample.Pods[key].Use
		pod.add(at, seconds, h.window, use)
		sum, measured = Amounts{sum[CPU] + use[CPU], sum[Memory] + use[Memory]}, true
		return pod
	}
	for _, bound := range nodePods.Pods {
		// A sample from before the pod's start is of an earlier pod with the same name, which may have run elsewhere.
		if used, has := sample.Pods[bound.Key]; has && (used.Node == nodePods.Node || !bound.Started.After(sample.At)) {
			pod := record(bound.Key)
			if !bound.Started.IsZero() {
				pod.from = min(pod.from, unix(bound.Started))
			}
			if Seen(bound.Started, sample.At.Add(-WarmUp)) {
				h.errors.observe(bound.Request, pod.earlyMeans, used.Use, seconds)
				pod.recordStage(h.window)
			}
		}
		if pod := n.pods[bound.Key]; pod != nil {
			pod.listed = h.samples
		}
	}
	for _, key := range former {
		if pod := n.pods[key]; pod == nil || pod.last < at {
			record(key).listed = h.samples
		}
	}
	if total, has := sample.Nodes[nodePods.Node]; has {
		n.add(at, seconds, h.window, total)
	} else if podsOnly && (measured || len(nodePods.Pods) == 0 && len(sample.Pods) > 0) {
		n.add(at, seconds, h.window, sum)
	}
	for key, pod := range n.pods {
		if pod.listed != h.samples {
			n.removePod(key, h.window)
		}
	}
}
