package usage

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// Statistics returns what each of the listed nodes can be expected to use.
func (h *History) Statistics(assignments *Assignments) *Statistics {
	s := &Statistics{At: h.last, Nodes: make(map[string]Estimate, len(assignments.Nodes)), Errors: h.errors}
	e := estimator{History: h, expected: h.errors.Expectations()}
	e.leastDrift = priorDrift * priorDrift * max(0, 1-h.last.Sub(h.first).Seconds()/h.window)
	for _, nodePods := range assignments.Nodes {
		switch n := h.nodes[nodePods.Node]; {
		case n == nil:
		case len(n.slots) > 0:
			s.Nodes[nodePods.Node] = e.estimate(n, nodePods.Pods)
		case n.prior != nil:
			s.Nodes[nodePods.Node] = *n.prior
		}
	}
	return s
}

type estimator struct {
	*History
	expected *Expectations
	// leastDrift is the least variance of a pod around a young mean of 1. It is 0 once the history spans a window.
	leastDrift    float64
	contributions []contribution
}

// contribution is what one pod adds to a node's estimate.
type contribution struct {
	from float64
	// backfill goes on each of the node's samples from before the pod came.
	backfill Amounts
	// measured is its mean so far, and charged how much of that the policy adds by itself.
	measured, charged Amounts
	// uncertainty is the deviation that its samples cannot show yet.
	uncertainty Amounts
}

// uncertainty sums the uncertainties of a node's pods.
type uncertainty struct{ sum, squares float64 }

func (u *uncertainty) add(deviation float64) {
	u.sum, u.squares = u.sum+deviation, u.squares+deviation*deviation
}

// variance assumes that half of each pod's variance is common to all, as pods that were not measured in
// the same hours miss the same peak. While the history is shorter than the window, all of it is common.
func (e *estimator) variance(u uncertainty) float64 {
	if e.leastDrift > 0 {
		return u.sum * u.sum
	}
	return (u.sum*u.sum + u.squares) / 2
}

func (e *estimator) estimate(n *nodeSeries, pods []BoundPod) Estimate {
	now := n.slots[len(n.slots)-1].last
	out := Estimate{At: time.UnixMilli(int64(math.Round(1000 * now))).UTC()}
	e.contributions = e.contributions[:0]
	for _, pod := range pods {
		e.contributions = append(e.contributions, e.contributionOf(n, pod, now, Seen(pod.Started, out.Cutoff())))
	}
	slices.SortStableFunc(e.contributions, func(a, b contribution) int { return cmp.Compare(b.from, a.from) })
	for r := range Resources {
		mean, variance, seconds := backfilled(n.slots, e.contributions, r)
		var measured, charged float64
		var unknown uncertainty
		for i := range e.contributions {
			p := &e.contributions[i]
			measured, charged = measured+p.measured[r], charged+p.charged[r]
			unknown.add(p.uncertainty[r])
		}
		mean, variance = max(0, max(mean, measured)-charged), variance+e.variance(unknown)
		if n.prior != nil {
			mean, variance, seconds = e.blend(n.prior, r, now, mean, variance, seconds)
		}
		out.Mean[r], out.Deviation[r], out.Seconds = math.Round(mean), math.Round(math.Sqrt(variance)), math.Round(seconds)
	}
	return out
}

func (e *estimator) contributionOf(n *nodeSeries, pod BoundPod, now float64, seen bool) (p contribution) {
	var seconds float64
	series := n.pods[pod.Key]
	p.from = unix(pod.Started)
	if series != nil {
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
			p.uncertainty[r] = deviation * min(max((p.from-n.slots[0].first)/max(now-n.slots[0].first, 1), 0), 1)
		default:
			drift := max(e.errors.drift(r, max(0, len(series.earlyMeans)-1)), e.leastDrift)
			p.uncertainty[r] = mean * math.Sqrt(drift*max(0, 1-seconds/e.window))
		}
	}
	return p
}

// backfilled returns the moments of a node's samples, had its pods been there all along. The parts come newest first.
func backfilled(slots []slot, parts []contribution, r int) (mean, variance, seconds float64) {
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
	priorMean, unknown := prior.Mean[r], uncertainty{}
	for i := 0; i < len(e.contributions) && e.contributions[i].from > unix(prior.Cutoff()); i++ {
		priorMean += e.contributions[i].backfill[r] - e.contributions[i].charged[r]
		unknown.add(e.contributions[i].uncertainty[r])
	}
	priorVariance := prior.Deviation[r]*prior.Deviation[r] + e.variance(unknown)
	w, gap := covered/(covered+seconds), priorMean-mean
	return mean + w*gap, w*priorVariance + (1-w)*variance + w*(1-w)*gap*gap, covered + seconds
}
