package overload

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/mathext"
)

func TestTheWorkedExamples(t *testing.T) {
	for _, c := range []struct{ mean, deviation, risk, safety, balance float64 }{
		{0.5, 0.1, 0.0000005, 99.875, 59.189},
		{0.8, 0.05, 0.010983, 80.866, 48.820},
		{0.8, 0.1, 0.158360, 27.346, 44.189},
		{0.85, 0.1, 0.371595, 0, 41.689},
		{0.899, 0.004, 0.405562, 0, 51.888},
		{0.9, 0, 0, 100, 55}, {0.91, 0, 1, 0, 54.5},
		// Too wide for a Beta distribution.
		{0.04, 0.25, 0.04, 63.485, 73}, {1, 0.01, 1, 0, 45}, {0, 0.01, 0, 100, 95},
	} {
		l := load{c.mean, c.deviation}
		if risk := l.risk(0.9); math.Abs(risk-c.risk) > 1e-6 || math.Abs(safety(risk, 0.3)-c.safety) > 1e-3 || math.Abs(l.balance()-c.balance) > 1e-3 {
			t.Errorf("%+v: got risk %v and scores %v and %v", c, risk, safety(risk, 0.3), l.balance())
		}
	}
	if safety(0, 0) != 100 || safety(1e-9, 0) != 0 {
		t.Error("with no tolerance, only no risk may score")
	}
}

// integratedRisk sums the Beta density by Simpson's rule, in logarithms relative to its value at the mean.
func integratedRisk(l load, threshold float64) float64 {
	k := l.mean*(1-l.mean)/(l.deviation*l.deviation) - 1
	area := func(from, to float64) (sum float64) {
		const steps = 4000
		for i := range steps + 1 {
			x, weight := from+(to-from)*float64(i)/steps, float64(2+2*(i%2))
			if i == 0 || i == steps {
				weight = 1
			}
			sum += weight * math.Exp((l.mean*k-1)*math.Log1p((x-l.mean)/l.mean)+((1-l.mean)*k-1)*math.Log1p((l.mean-x)/(1-l.mean)))
		}
		return sum * (to - from)
	}
	below, above := area(max(1e-12, l.mean-20*l.deviation), threshold), area(threshold, min(1-1e-12, l.mean+20*l.deviation))
	return above / (below + above)
}

func TestTheRiskIsRightHoweverSteadyTheNode(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 600 {
		threshold, deviation := 0.1+0.85*random.Float64(), math.Pow(10, -2.2-6*random.Float64()*random.Float64())
		l := load{threshold + deviation*(12*random.Float64()-8), deviation}
		if got, want := l.risk(threshold), integratedRisk(l, threshold); !(math.Abs(got-want) < 1e-6) {
			t.Errorf("%+v over %v: got %v, want %v", l, threshold, got, want)
		}
	}
}

func TestTheShortcutsAgreeWithTheLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 50_000 {
		l, threshold := load{random.Float64(), 0.005 + 0.3*math.Pow(random.Float64(), 3)}, random.Float64()
		if k := l.mean*(1-l.mean)/(l.deviation*l.deviation) - 1; k > 0 {
			if got, want := l.risk(threshold), mathext.RegIncBeta((1-l.mean)*k, l.mean*k, 1-threshold); !(math.Abs(got-want) <= 1e-15+1e-7*want) {
				t.Fatalf("%+v over %v: got %v, want %v", l, threshold, got, want)
			}
		}
	}
}

// BenchmarkTail works out the same risks with stirlingTail and with the library in its place.
func BenchmarkTail(b *testing.B) {
	const threshold = 0.9
	type beta struct{ a, b, exponent float64 }
	var all []beta
	for random := rand.New(rand.NewPCG(5, 6)); len(all) < 1024; {
		mu, deviation := 0.5+0.45*random.Float64(), 0.01+0.09*random.Float64()
		k := mu*(1-mu)/(deviation*deviation) - 1
		exponent := k * (mu*math.Log(threshold/mu) + (1-mu)*math.Log((1-threshold)/(1-mu)))
		if (1-mu)*k > leastStirling && exponent >= logNegligible {
			all = append(all, beta{mu * k, (1 - mu) * k, exponent})
		}
	}
	run := func(name string, tail func(beta) float64) {
		b.Run(name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				tail(all[i%len(all)])
			}
		})
	}
	run("berth", func(d beta) float64 { return stirlingTail(d.a, d.b, threshold, d.exponent) })
	run("library", func(d beta) float64 { return mathext.RegIncBeta(d.b, d.a, 1-threshold) })
}
