package sim

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/berth-scheduler/berth/internal/input/config"
	"github.com/berth-scheduler/berth/internal/input/usage"
	"github.com/berth-scheduler/berth/internal/policy/overload"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

var usageFiles = flag.String("usage", "", "comma-separated usage `files` for BenchmarkUsageMixes")

func replayUsage(t testing.TB, series []Series, factor func() float64, profile string, percentile int) *UsageOutcome {
	t.Helper()
	variables := overload.Variables{Percentile: fmt.Sprint(percentile)}
	trace := UsageTrace(series)
	for i := range trace.Pods {
		if pod := &trace.Pods[i]; factor != nil {
			by := factor() / requestFactors[i%len(requestFactors)]
			pod.CPU, pod.MiB = int64(by*float64(pod.CPU)), int64(by*float64(pod.MiB))
		}
	}
	out, err := RunUsage(trace, series, Options{Scheduler: scheduler.Options{Config: config.Default(), Profile: profile, SafeVariables: variables}, Progress: func() {}})
	if err != nil {
		t.Fatal(err)
	}
	return out
}

// madeUpDay has a daily cycle in common, and a slow and a quick wobble of each pod's own.
func madeUpDay(random *rand.Rand, pods int) (all []Series) {
	const steps = 288
	phase := random.Float64()
	for i := range pods {
		series, wobble := Series{Number: int64(i)}, 0.0
		cpu, memory, swing := 8+35*random.Float64(), 5+25*random.Float64(), 0.25*random.Float64()
		for step := range steps {
			wobble = 0.95*wobble + 0.05*random.NormFloat64()
			cycle := swing * math.Sin(2*math.Pi*(float64(step)/steps+phase))
			series.Use = append(series.Use, usage.Amounts{cpu * max(0, 1+cycle+wobble+0.1*random.NormFloat64()), memory * (1 + wobble/10)})
		}
		all = append(all, series)
	}
	return all
}

func TestTheRiskSettingBoundsTheShareOfOverload(t *testing.T) {
	for seed, factors := range [][]float64{{0.5, 0.75, 1, 1.25}, {0.25, 0.4}} {
		random := rand.New(rand.NewPCG(uint64(seed), 7))
		series := madeUpDay(random, 600)
		factor := func() float64 { return factors[random.IntN(len(factors))] }
		blind := replayUsage(t, series, factor, "spread", 5)
		careful, bold := replayUsage(t, series, factor, "safe-overload", 5), replayUsage(t, series, factor, "safe-overload", 30)
		// A sine spends more time near its peak than a bell curve does, which shows at 30.
		if blind.OverloadShare < 0.8 || careful.OverloadShare > 0.05 || careful.CPUShare < 0.72 || bold.OverloadShare > 0.36 || bold.Hosted <= careful.Hosted {
			t.Errorf("factors %v: overloaded %.3f by requests, %.3f at 5 and %.3f at 30; at 5 the CPU used is %.3f; %d and %d hosted",
				factors, blind.OverloadShare, careful.OverloadShare, bold.OverloadShare, careful.CPUShare, careful.Hosted, bold.Hosted)
		}
	}
}

func TestNoPlacementDependsOnLaterUse(t *testing.T) {
	series := madeUpDay(rand.New(rand.NewPCG(3, 7)), 200)
	before := replayUsage(t, series, nil, "safe-overload", 5)
	// The last pod arrives at step 99. Reversing what follows keeps each request.
	for _, s := range series {
		slices.Reverse(s.Use[99:])
	}
	if after := replayUsage(t, series, nil, "safe-overload", 5); fmt.Sprint(before.Decisions) != fmt.Sprint(after.Decisions) {
		t.Error("the decisions differ")
	}
}

// BenchmarkUsageMixes draws 800 series at random, starts their day at a random hour, and varies what they request.
func BenchmarkUsageMixes(b *testing.B) {
	if *usageFiles == "" {
		b.Skip("give -usage")
	}
	var pool []Series
	for path := range strings.SplitSeq(*usageFiles, ",") {
		series, err := ReadUsage(path, func(message string) { b.Log(message) })
		if err != nil {
			b.Fatal(err)
		}
		pool = append(pool, series...)
	}
	for _, factors := range [][]float64{requestFactors, {0.3, 0.5}, {0.2, 0.6, 1, 1.6}} {
		for _, percentile := range []int{1, 5, 30} {
			b.Run(fmt.Sprintf("factors=%v/percentile=%d", factors, percentile), func(b *testing.B) {
				var hosted, shares []float64
				for seed := uint64(0); b.Loop(); seed++ {
					random := rand.New(rand.NewPCG(seed, 1))
					var mix []Series
					hour := random.IntN(len(pool[0].Use))
					for i, drawn := range random.Perm(len(pool))[:min(800, len(pool))] {
						mix = append(mix, Series{int64(i), slices.Concat(pool[drawn].Use[hour:], pool[drawn].Use[:hour])})
					}
					out := replayUsage(b, mix, func() float64 { return factors[random.IntN(len(factors))] }, "safe-overload", percentile)
					hosted, shares = append(hosted, float64(out.Hosted)), append(shares, 100*out.OverloadShare)
				}
				b.ReportMetric(stat.Mean(hosted, nil), "hosted")
				b.ReportMetric(slices.Min(hosted), "least-hosted")
				b.ReportMetric(stat.Mean(shares, nil), "%overloaded")
				b.ReportMetric(slices.Max(shares), "most-%overloaded")
			})
		}
	}
}
