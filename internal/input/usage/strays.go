package usage

import (
	"math"
	"math/bits"
)

const (
	// sizes is the number of classes of request, each twice the one before, from Nominal up.
	sizes = 14
	// kin is how many classes to either side a request learns from. Small pods
	// stray by far larger factors than large ones, and must not speak for them.
	kin = 3
	// stages is the number of ages, each twice the one before, at which a pod's mean is noted.
	stages = 9

	// Before it has watched any, berth takes pods to use their request, give or
	// take a half. That belief weighs as much as priorPods pods.
	priorDeviation = 0.5
	priorPods      = 3
	// A history that is shorter than the window cannot show how far a mean
	// drifts over all of it, so the part that is missing counts as this much.
	priorDrift = 0.15
	// maxDrift keeps pods that start from nothing from speaking for all.
	maxDrift = 1
)

// Strays record how far pods' use has turned out from what was first known of
// them. Every sum is weighted by seconds, and fades over a window.
type Strays struct {
	Seconds float64 `json:"seconds"`
	// FromRequest is by class of request, and FromMean by the age at which the mean was taken.
	FromRequest [Resources][sizes]ratios  `json:"fromRequest"`
	FromMean    [Resources][stages]misses `json:"fromMean"`
}

// ratios are the moments of use over request.
type ratios struct {
	Seconds float64 `json:"seconds,omitzero"`
	Sum     float64 `json:"sum,omitzero"`
	Squares float64 `json:"squares,omitzero"`
}

// misses compare an early mean, the guess, with the use that followed.
type misses struct {
	GuessSquares float64 `json:"guessSquares,omitzero"`
	ErrorSquares float64 `json:"errorSquares,omitzero"`
}

// classOf returns a request's class, and the amount that use is compared with.
func classOf(resource int, request float64) (class int, base float64) {
	base = max(request, Nominal[resource])
	return min(bits.Len64(uint64(base/Nominal[resource]))-1, sizes-1), base
}

// pass lets so many seconds go by.
func (s *Strays) pass(seconds, window float64) {
	kept := math.Exp(-seconds / window)
	s.Seconds = kept*s.Seconds + seconds
	for r := range Resources {
		for i, x := range s.FromRequest[r] {
			s.FromRequest[r][i] = ratios{kept * x.Seconds, kept * x.Sum, kept * x.Squares}
		}
		for i, x := range s.FromMean[r] {
			s.FromMean[r][i] = misses{kept * x.GuessSquares, kept * x.ErrorSquares}
		}
	}
}

func (s *Strays) learn(request Amounts, guesses []compact, use Amounts, seconds float64) {
	for r, used := range use {
		class, base := classOf(r, request[r])
		x, ratio := &s.FromRequest[r][class], used/base
		x.Seconds, x.Sum, x.Squares = x.Seconds+seconds, x.Sum+seconds*ratio, x.Squares+seconds*ratio*ratio
		for stage := range guesses {
			m, guess := &s.FromMean[r][stage], float64(guesses[stage][r])

			m.GuessSquares, m.ErrorSquares = m.GuessSquares+seconds*guess*guess, m.ErrorSquares+seconds*(used-guess)*(used-guess)
		}
	}
}

// drift returns the variance of pods' later use around their mean at a stage, for a mean of 1.
func (s *Strays) drift(resource, stage int) float64 {
	m := &s.FromMean[resource][stage]
	if m.GuessSquares == 0 {
		return 0
	}
	return min(m.ErrorSquares/m.GuessSquares, maxDrift*maxDrift)
}

// Expectations say what a pod that has not been measured will use.
type Expectations [Resources][sizes]struct{ ratio, deviation float64 }

// Expectations pools what pods of like size have done.
func (s *Strays) Expectations() *Expectations {
	e := &Expectations{}
	for r := range Resources {
		for class := range sizes {
			weight := priorPods * max(s.Seconds, 1)
			pool := ratios{weight, weight, weight * (1 + priorDeviation*priorDeviation)}
			for _, x := range s.FromRequest[r][max(0, class-kin):min(sizes, class+kin+1)] {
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
