package usage

import (
	"maps"
	"slices"
	"time"
)

// lingering is how long a source may go on reporting a pod that has ended.
const lingering = 5 * time.Minute

// History is a window of samples. It is not safe for concurrent use.
type History struct {
	window float64
	nodes  map[string]*nodeSeries
	strays Strays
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
	h.strays, h.first = known.Strays, known.At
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

// Add takes the next sample, which may be older than the roster.
func (h *History) Add(sample *Sample, roster *Roster) {
	if !sample.At.After(h.last) {
		return
	}
	if h.last, h.samples = sample.At, h.samples+1; h.first.IsZero() {
		h.first = sample.At
	}
	h.strays.pass(sample.Span.Seconds(), h.window)
	former := formerPods(sample, roster)
	// Some sources have no series of whole nodes, or name nodes by their address.
	podsOnly := !slices.ContainsFunc(roster.Nodes, func(r Residents) bool {
		_, has := sample.Nodes[r.Node]
		return has
	})
	listed := make(map[string]bool, len(roster.Nodes))
	for _, residents := range roster.Nodes {
		listed[residents.Node] = true
		h.addNode(sample, residents, former[residents.Node], podsOnly)
	}
	maps.DeleteFunc(h.nodes, func(name string, _ *nodeSeries) bool { return !listed[name] })
}

// formerPods returns, by node, the pods of a sample from the past. Some have left since.
func formerPods(sample *Sample, roster *Roster) map[string][]string {
	if roster.At.Sub(sample.At) <= lingering {
		return nil
	}
	byNode := map[string][]string{}
	for key, pod := range sample.Pods {
		byNode[pod.Node] = append(byNode[pod.Node], key)
	}
	return byNode
}

func (h *History) addNode(sample *Sample, residents Residents, former []string, podsOnly bool) {
	n, at, seconds := h.node(residents.Node), unix(sample.At), sample.Span.Seconds()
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
	for _, resident := range residents.Pods {
		// A sample from before the pod's start is that of a namesake, which may have run elsewhere.
		if used, has := sample.Pods[resident.Key]; has && (used.Node == residents.Node || !resident.Started.After(sample.At)) {
			pod := record(resident.Key)
			if !resident.Started.IsZero() {
				pod.from = min(pod.from, unix(resident.Started))
			}
			if Seen(resident.Started, sample.At.Add(-WarmUp)) {
				h.strays.learn(resident.Request, pod.guesses, used.Use, seconds)
				pod.noteStage(h.window)
			}
		}
		if pod := n.pods[resident.Key]; pod != nil {
			pod.listed = h.samples
		}
	}
	for _, key := range former {
		if pod := n.pods[key]; pod == nil || pod.last < at {
			record(key).listed = h.samples
		}
	}
	if total, has := sample.Nodes[residents.Node]; has {
		n.add(at, seconds, h.window, total)
	} else if podsOnly && (measured || len(residents.Pods) == 0 && len(sample.Pods) > 0) {
		n.add(at, seconds, h.window, sum)
	}
	for key, pod := range n.pods {
		if pod.listed != h.samples {
			n.forget(key, h.window)
		}
	}
}
