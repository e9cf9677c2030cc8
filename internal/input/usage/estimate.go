package usage

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// Statistics returns what the roster's nodes can be expected to use.
func (h *History) Statistics(roster *Roster) *Statistics {
	s := &Statistics{At: h.last, Nodes: make(map[string]Estimate, len(roster.Nodes)), Strays: h.strays}
	e := estimator{History: h, expected: h.strays.Expectations()}
	e.leastDrift = priorDrift * priorDrift * max(0, 1-h.last.Sub(h.first).Seconds()/h.window)
	for _, residents := range roster.Nodes {
		switch n := h.nodes[residents.Node]; {
		case n == nil:
		case len(n.slots) > 0:
			s.Nodes[residents.Node] = e.estimate(n, residents.Pods)
		case n.prior != nil:
			s.Nodes[residents.Node] = *n.prior
		}
	}
	return s
}

type estimator struct {
	*History
	expected *Expectations
	// leastDrift is the least variance of a pod around a young mean of 1. It is 0 once the history spans a window.
	leastDrift float64
	parts      []part
}

// part is what one pod adds to a node's estimate.
type part struct {
	from float64
	// backfill goes on each of the node's samples from before the pod came.
	backfill Amounts
	// measured is its mean so far, and charged how much of that the policy adds by itself.
	measured, charged Amounts
	// doubt is the deviation that its samples cannot show yet.
	doubt Amounts
}

// doubts are those of a node's pods.
type doubts struct{ sum, squares float64 }

func (d *doubts) add(deviation float64) {
	d.sum, d.squares = d.sum+deviation, d.squares+deviation*deviation
}

// variance takes half of each pod's to be common to all, as pods that have missed the same
// hours of a day miss the same peak. While the history itself misses hours, all of it is.
func (e *estimator) variance(d doubts) float64 {
	if e.leastDrift > 0 {
		return d.sum * d.sum
	}
	return (d.sum*d.sum + d.squares) / 2
}

func (e *estimator) estimate(n *nodeSeries, pods []Resident) Estimate {
	now := n.slots[len(n.slots)-1].last
	out := Estimate{At: time.UnixMilli(int64(math.Round(1000 * now))).UTC()}
	e.parts = e.parts[:0]
	for _, pod := range pods {
		e.parts = append(e.parts, e.partOf(n, pod, now, Seen(pod.Started, out.Cutoff())))
	}
	slices.SortStableFunc(e.parts, func(a, b part) int { return cmp.Compare(b.from, a.from) })
	for r := range Resources {
		mean, variance, seconds := backfilled(n.slots, e.parts, r)
		var measured, charged float64
		var doubt doubts
		for i := range e.parts {
			p := &e.parts[i]
			measured, charged = measured+p.measured[r], charged+p.charged[r]
			doubt.add(p.doubt[r])
		}
		mean, variance = max(0, max(mean, measured)-charged), variance+e.variance(doubt)
		if n.prior != nil {
			mean, variance, seconds = e.blend(n.prior, r, now, mean, variance, seconds)
		}
		out.Mean[r], out.Deviation[r], out.Seconds = math.Round(mean), math.Round(math.Sqrt(variance)), math.Round(seconds)
	}
	return out
}

func (e *estimator) partOf(n *nodeSeries, pod Resident, now float64, seen bool) (p part) {
	var seconds float64
	series := n.pods[pod.Key]
	if p.from = unix(pod.Started); series != nil {
		p.measured, seconds = series.mean(now, e.window)
		p.from, p.backfill = series.from, p.measured
	}
	for r, mean := range p.measured {
		expected, deviation := e.expected.Of(r, pod.Request[r])
		switch {
		case !seen:
			// The policy charges it by its request, so only what it uses beyond that stays.
			p.charged[r] = min(mean, expected)
		case seconds == 0:
			p.backfill[r] = expected
			p.doubt[r] = deviation * min(max((p.from-n.slots[0].first)/max(now-n.slots[0].first, 1), 0), 1)
		default:
			drift := max(e.strays.drift(r, max(0, len(series.guesses)-1)), e.leastDrift)
			p.doubt[r] = mean * math.Sqrt(drift*max(0, 1-seconds/e.window))
		}
	}
	return p
}

// backfilled returns the moments of a node's samples, had its pods been there all along. The parts come newest first.
func backfilled(slots []slot, parts []part, r int) (mean, variance, seconds float64) {
	var later, spread float64
	for i := len(slots) - 1; i >= 0; i-- {
		s := &slots[i]
		for ; len(parts) > 0 && parts[0].from > s.last; parts = parts[1:] {
			later += parts[0].backfill[r]
		}
		x, weight := float64(s.mean[r])+later, float64(s.seconds)
		for j := 0; j < len(parts) && parts[j].from > s.first; j++ {
			x += s.before(parts[j].from) * parts[j].backfill[r]
		}
		seconds += weight
		gap := x - mean
		mean += gap * weight / seconds
		spread += weight * (gap*(x-mean) + float64(s.variance[r]))
	}
	return mean, spread / seconds, seconds
}

// blend fills the part of the window that this process has not measured from what an earlier one knew.
func (e *estimator) blend(prior *Estimate, r int, now, mean, variance, seconds float64) (_, _, _ float64) {
	covered := min(prior.Seconds, e.window-(now-unix(prior.At)))
	if covered <= 0 {
		return mean, variance, seconds
	}
	priorMean, doubt := prior.Mean[r], doubts{}
	for i := 0; i < len(e.parts) && e.parts[i].from > unix(prior.Cutoff()); i++ {
		priorMean += e.parts[i].backfill[r] - e.parts[i].charged[r]
		doubt.add(e.parts[i].doubt[r])
	}
	priorVariance := prior.Deviation[r]*prior.Deviation[r] + e.variance(doubt)
	w, gap := covered/(covered+seconds), priorMean-mean
	return mean + w*gap, w*priorVariance + (1-w)*variance + w*(1-w)*gap*gap, covered + seconds
}
