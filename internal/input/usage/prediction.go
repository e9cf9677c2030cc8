package usage

import (
	"math"
	"math/bits"
)

const (
	// sizes is the number of classes of request, each twice the one before, from Nominal up.
	sizes = 14
	// neighbourClasses is how many classes to either side are pooled with a request's own. Small pods
	// differ from their requests by far larger factors than large ones, so the two are kept apart.
	neighbourClasses = 3
	// stages is the number of ages, each twice the one before, at which a pod's mean is noted.
	stages = 9

	// Before it has measured any, berth assumes that pods use their request, give or
	// take a half. That prior weighs as much as priorPods pods.
	priorDeviation = 0.5
	priorPods      = 3
	// A history that is shorter than the window cannot show how far a mean
	// drifts over all of it, so the part that is missing counts as this much.
	priorDrift = 0.15
	// maxDrift caps the drift, which pods that start with almost no use would otherwise dominate.
	maxDrift = 1
)

// PredictionErrors record how far pods' use has differed from their requests and from
// their early means. Every sum is weighted by seconds, and decays over a window.
type PredictionErrors struct {
	Seconds float64 `json:"seconds"`
	// FromRequest is by class of request, and FromMean by the age at which the mean was taken.
	FromRequest [Resources][sizes]ratios      `json:"fromRequest"`
	FromMean    [Resources][stages]meanErrors `json:"fromMean"`
}

// ratios are the moments of use over request.
type ratios struct {
	Seconds float64 `json:"seconds,omitzero"`
	Sum     float64 `json:"sum,omitzero"`
	Squares float64 `json:"squares,omitzero"`
}

// meanErrors compare an early mean, as a prediction, with the use that followed.
type meanErrors struct {
	PredictionSquares float64 `json:"guessSquares,omitzero"`
	ErrorSquares      float64 `json:"errorSquares,omitzero"`
}

// classOf returns a request's class, and the amount that use is compared with.
func classOf(resource int, request float64) (class int, base float64) {
	base = max(request, Nominal[resource])
	return min(bits.Len64(uint64(base/Nominal[resource]))-1, sizes-1), base
}

// decay ages every sum by so many seconds.
func (p *PredictionErrors) decay(seconds, window float64) {
	kept := math.Exp(-seconds / window)
	p.Seconds = kept*p.Seconds + seconds
	for r := range Resources {
		for i, x := range p.FromRequest[r] {
			p.FromRequest[r][i] = ratios{kept * x.Seconds, kept * x.Sum, kept * x.Squares}
		}
		for i, x := range p.FromMean[r] {
			p.FromMean[r][i] = meanErrors{kept * x.PredictionSquares, kept * x.ErrorSquares}
		}
	}
}

func (p *PredictionErrors) observe(request Amounts, earlyMeans []compact, use Amounts, seconds float64) {
	for r, used := range use {
		class, base := classOf(r, request[r])
		x, ratio := &p.FromRequest[r][class], used/base
		x.Seconds, x.Sum, x.Squares = x.Seconds+seconds, x.Sum+seconds*ratio, x.Squares+seconds*ratio*ratio
		for stage := range earlyMeans {
			m, predicted := &p.FromMean[r][stage], float64(earlyMeans[stage][r])

			m.PredictionSquares, m.ErrorSquares = m.PredictionSquares+seconds*predicted*predicted, m.ErrorSquares+seconds*(used-predicted)*(used-predicted)
		}
	}
}

// drift returns the variance of pods' later use around their mean at a stage, for a mean of 1.
func (p *PredictionErrors) drift(resource, stage int) float64 {
	m := &p.FromMean[resource][stage]
	if m.PredictionSquares == 0 {
		return 0
	}
	return min(m.ErrorSquares/m.PredictionSquares, maxDrift*maxDrift)
}

// Expectations say what a pod that has not been measured will use.
type Expectations [Resources][sizes]struct{ ratio, deviation float64 }

// Expectations pools what pods of like size have done.
func (p *PredictionErrors) Expectations() *Expectations {
	e := &Expectations{}
	for r := range Resources {
		for class := range sizes {
			weight := priorPods * max(p.Seconds, 1)
			pool := ratios{weight, weight, weight * (1 + priorDeviation*priorDeviation)}
			for _, x := range p.FromRequest[r][max(0, class-neighbourClasses):min(sizes, class+neighbourClasses+1)] {
				pool = ratios{pool.Seconds + x.Seconds, pool.Sum + x.Sum, pool.Squares + x.Squares}
			}
			ratio := pool.Sum / pool.Seconds
			e[r][class].ratio, e[r][class].deviation = ratio, math.Sqrt(max(0, pool.Squares/pool.Seconds-ratio*ratio))
		}
	}
	return e
}

// Of returns the mean and deviation of the use of a pod with that request.
func (e *Expectations) Of(resource int, request float64) (mean, deviation float64) {
	class, base := classOf(resource, request)
	return base * e[resource][class].ratio, base * e[resource][class].deviation
}
