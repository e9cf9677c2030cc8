package overload

import (
	"math"

	"gonum.org/v1/gonum/mathext"
)

const (
	// negligible is the least risk that 1 − I can tell from none; logNegligible is its logarithm.
	negligible    = 1e-16
	logNegligible = -36.84
	// With both parameters above this, the library's continued fraction ends too soon, and a series serves better.
	nearNormal = 5000
)

// load is the mean and deviation of one resource's use, as shares of a node.
type load struct{ mean, deviation float64 }

// risk returns the chance that use is above the threshold, if it follows a Beta distribution.
func (l load) risk(threshold float64) float64 {
	mu, variance := l.mean, l.deviation*l.deviation
	if variance < 1e-300 {
		if mu > threshold {
			return 1
		}
		return 0
	}
	k := mu*(1-mu)/variance - 1
	switch {
	case k <= 0:
		return mu
	case threshold == 0 || threshold == 1:
		return 1 - threshold
	}
	// Chernoff's bound settles most nodes at a small part of the cost.
	if gap := threshold - mu; -2*k*gap*gap < logNegligible || k*(mu*math.Log1p(gap/mu)+(1-mu)*math.Log1p(-gap/(1-mu))) < logNegligible {
		return load{mean: mu}.risk(threshold)
	}
	var risk float64
	if a, b := mu*k, (1-mu)*k; min(a, b) > nearNormal {
		risk = edgeworthTail(mu, k, (threshold-mu)/l.deviation)
	} else {
		risk = mathext.RegIncBeta(b, a, 1-threshold)
	}
	if risk < negligible {
		return 0
	}
	return min(risk, 1)
}

// unboundedRisk takes use to be normal. A Beta distribution ends at the node's
// capacity and demand does not, so on a full node the Beta's tail is too thin.
func (l load) unboundedRisk(threshold float64) float64 {
	if z := (threshold - l.mean) / l.deviation; l.deviation > 0 && -z*math.Abs(z)/2 > logNegligible {
		return math.Erfc(z/math.Sqrt2) / 2
	}
	return 0
}

// edgeworthTail is the normal tail beyond z, corrected for the Beta's skewness and kurtosis.
func edgeworthTail(mu, k, z float64) float64 {
	spread, lean := mu*(1-mu), 1-2*mu
	skewness := 2 * lean * math.Sqrt((k+1)/spread) / (k + 2)
	kurtosis := 6 * (lean*lean*(k+1)/(k+2) - spread) / (spread * (k + 3))
	zz := z * z
	correction := skewness/6*(zz-1) + kurtosis/24*z*(zz-3) + skewness*skewness/72*z*(zz*zz-10*zz+15)
	return math.Erfc(z/math.Sqrt2)/2 + math.Exp(-zz/2)/math.Sqrt(2*math.Pi)*correction
}

// safety is SafeOverload's score for a risk.
func safety(risk, tolerance float64) float64 {
	if risk == 0 {
		return 100
	}
	return 100 * (1 - math.Sqrt(min(risk/tolerance, 1)))
}

// balance is SafeBalance's score.
func (l load) balance() float64 { return 100 * (1 - (l.mean+math.Sqrt(l.deviation))/2) }
