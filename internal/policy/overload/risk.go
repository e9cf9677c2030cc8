package overload

import (
	"math"

	"gonum.org/v1/gonum/mathext"
)

const (
	// negligible is the least risk that 1 − I can tell from none; logNegligible is its logarithm.
	negligible    = 1e-16
	logNegligible = -36.84
	// With both parameters above this, a continued fraction is slow to settle, and a series serves better.
	nearNormal = 5000
	// With both above this, Stirling's series is good to nine places.
	leastStirling = 4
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
	// This is the logarithm of Chernoff's bound, which settles most nodes at a small part of the cost.
	gap := threshold - mu
	exponent := -2 * k * gap * gap
	if exponent >= logNegligible {
		exponent = k * (mu*math.Log1p(gap/mu) + (1-mu)*math.Log1p(-gap/(1-mu)))
	}
	var risk float64
	switch a, b := mu*k, (1-mu)*k; {
	case exponent < logNegligible:
		return load{mean: mu}.risk(threshold)
	case min(a, b) > nearNormal:
		risk = edgeworthTail(mu, k, gap/l.deviation)
	case min(a, b) > leastStirling:
		risk = stirlingTail(a, b, threshold, exponent)
	default:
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

// stirlingTail is the tail of Beta(a, b) beyond x. Chernoff's exponent is most of the factor
// before the continued fraction, which makes this faster than the library: see BenchmarkTail.
func stirlingTail(a, b, x, exponent float64) float64 {
	remainder := func(z float64) float64 {
		w := 1 / (z * z)
		return (1.0/12 - w*(1.0/360-w*(1.0/1260-w/1680))) / z
	}
	factor := math.Sqrt(a*b/(a+b)/(2*math.Pi)) * math.Exp(exponent+remainder(a+b)-remainder(a)-remainder(b))
	if x < (a+1)/(a+b+2) {
		return 1 - factor*continuedFraction(a, b, x)/a
	}
	return factor * continuedFraction(b, a, 1-x) / b
}

// continuedFraction is that of the incomplete Beta function, as in DLMF 8.17.22.
func continuedFraction(a, b, x float64) float64 {
	// The last two convergents are p0/q0 and p1/q1.
	p0, q0, p1, q1 := 0.0, 1.0, 1.0, 1.0
	for m := 0.0; m < 400; m++ {
		odd, even := -(a+m)*(a+b+m)*x/((a+2*m)*(a+2*m+1)), (m+1)*(b-m-1)*x/((a+2*m+1)*(a+2*m+2))
		p0, q0 = p1+odd*p0, q1+odd*q0
		p1, q1 = p0+even*p1, q0+even*q1
		if math.Abs(p1*q0-p0*q1) <= 1e-10*math.Abs(p1*q0) {
			break
		}
		scale := 1 / q1
		p0, q0, p1, q1 = p0*scale, q0*scale, p1*scale, 1
	}
	return p1 / q1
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
