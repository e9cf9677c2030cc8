package pack

import (
	"math"
	"testing"
)

func TestRemainderPrices(t *testing.T) {
	prices := priceRemainders([101]float64{32: 1, 47: 2, 65: 1})
	for remainder, want := range map[int]float64{21: 21, 35: 3.651, 53: 3.324, 68: 0.685, 100: -0.046} {
		if math.Abs(prices[remainder]-want) > 0.001 {
			t.Errorf("a remainder of %d costs %.4f, want %v", remainder, prices[remainder], want)
		}
	}
	if prices := priceRemainders([101]float64{}); math.Abs(prices[37]-37) > 1e-9 {
		t.Errorf("with no sharers a remainder of 37 costs %v", prices[37])
	}
}

func TestRemainderPricesAreFiniteForAnyMix(t *testing.T) {
	for small := 1; small <= 100; small += 3 {
		for large := small; large <= 100; large += 11 {
			var counts [101]float64
			counts[small], counts[large] = 1e6, 1
			for remainder, price := range priceRemainders(counts) {
				if math.IsNaN(price) || math.IsInf(price, 0) {
					t.Fatalf("sizes %d and %d price %d at %v", small, large, remainder, price)
				}
			}
		}
	}
}

func TestStrandedGPU(t *testing.T) {
	// One shape, of a whole GPU with 4 CPUs: 8 CPUs are enough for 2 of 4 free GPUs.
	m := &workloadMix{ratios: []gpuRatio{{share: 1, perCPU: 1000.0 / 4000, perMemory: 1000}}}
	if got := m.stranded(4000, 8000, 1<<30); got != 2000*2000/4000 {
		t.Errorf("starved is %v", got)
	}
}
