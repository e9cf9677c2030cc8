package pack

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	fw "github.com/berth-scheduler/berth/framework"
)

// Amounts of GPU in this package are thousandths of a device.
const milli = fw.WholeGPU / 1000

const (
	commonShapes = 32
	maxPodGPUs   = 8
	// Pods that ask for more than this fit no node, and are left out of the mix.
	maxLearntCPU, maxLearntMemory = 10_000_000, 1 << 47
)

// workloadMix is what Pack has learnt from the pods that run or wait.
type workloadMix struct {
	gpuPods, sharers, otherPods int
	// otherCPU is the part of all requested CPU that pods with no GPU ask for,
	// and bytesPerCPU how much memory they want with each millicore.
	otherCPU, bytesPerCPU float64
	// ratios describe the shapes with the largest shares of GPU demand.
	ratios []gpuRatio
	// multiGPUShares[k] is the squared share of the pods that take k whole GPUs.
	multiGPUShares [maxPodGPUs + 1]float64
	// remainderCosts prices what is left of a GPU, by hundredths.
	remainderCosts [101]float64
	// modelSets are the sets of GPU models that pods are bound to.
	modelSets []modelSet

	// fragmentationByIdle has the result of fragmentation, by the number of idle GPUs.
	fragmentationByIdle [fw.MaxGPUs + 1]float64
	// strandedCache has recent results of stranded, which are equal for nodes of equal hardware and load.
	strandedCache [256]strandedEntry
}

type strandedEntry struct {
	gpu, cpu, memory int64
	weight           float64
}

// gpuRatio is a shape's share of all GPU demand, and the GPU that it uses for each millicore and each byte.
type gpuRatio struct{ share, perCPU, perMemory float64 }

type modelSet struct {
	models []string
	share  float64
}

type size struct{ cpu, memory, devices, each int64 }

func (s size) demand() float64 { return float64(s.devices * s.each) }

func learnMix(cluster fw.Cluster) *workloadMix {
	m := &workloadMix{}
	// Integer sums do not depend on the order of the shapes.
	counts, bound := map[size]int64{}, map[string]int64{}
	var total int64
	var sharing [101]float64
	var allCPU, otherCPU, otherMemory fw.Sum
	for shape := range cluster.Shapes() {
		s := size{shape.Requests.CPU, shape.Requests.Memory, shape.Requests.GPUs, 1000}
		if shape.Slice.Devices > 0 {
			s.devices, s.each = int64(shape.Slice.Devices), (shape.Slice.ShareOf(cluster.SmallestGPU())+milli-1)/milli
		}
		if other := min(fw.AddCapped(shape.OtherGPUs, shape.ClaimedGPUs), fw.MaxGPUs*fw.WholeGPU); s.devices == 0 && other > 0 {
			s.devices = (other + fw.WholeGPU - 1) / fw.WholeGPU
			s.each = max(1, other/s.devices/milli)
		}
		if s.devices > fw.MaxGPUs || s.each > 1000 || s.cpu > maxLearntCPU || s.memory > maxLearntMemory {
			continue
		}
		count := int64(shape.Count)
		allCPU.Add(fw.MulCapped(count, s.cpu), +1)
		if s.devices == 0 {
			m.otherPods += shape.Count
			otherCPU.Add(fw.MulCapped(count, s.cpu), +1)
			otherMemory.Add(fw.MulCapped(count, s.memory), +1)
			continue
		}
		m.gpuPods += shape.Count
		counts[s] += count
		total += count * s.devices * s.each
		if shape.Slice.Devices > 0 {
			m.sharers += shape.Count
			sharing[(s.each+9)/10] += float64(count * s.devices)
		}
		if shape.Models != nil {
			bound[strings.Join(shape.Models, "\n")] += count * s.devices * s.each
		}
	}

	share := func(s size) float64 { return float64(counts[s]) * s.demand() / float64(total) }
	sizes := slices.SortedFunc(maps.Keys(counts), func(a, b size) int {
		return cmp.Or(cmp.Compare(share(b), share(a)), cmp.Compare(a.cpu, b.cpu), cmp.Compare(a.memory, b.memory),
			cmp.Compare(a.devices, b.devices), cmp.Compare(a.each, b.each))
	})
	for i, s := range sizes {
		if i < commonShapes {
			m.ratios = append(m.ratios, gpuRatio{share(s), s.demand() / float64(max(s.cpu, 1)), s.demand() / float64(max(s.memory, 1))})
		}
		if s.each == 1000 && 2 <= s.devices && s.devices <= maxPodGPUs {
			m.multiGPUShares[s.devices] += share(s)
		}
	}
	for k := range m.multiGPUShares {
		m.multiGPUShares[k] *= m.multiGPUShares[k]
	}
	for idle := range m.fragmentationByIdle {
		for k := 2; k <= maxPodGPUs; k++ {
			m.fragmentationByIdle[idle] += m.multiGPUShares[k] * float64(idle%k)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(bound)) {
		m.modelSets = append(m.modelSets, modelSet{strings.Split(key, "\n"), float64(bound[key]) / float64(total)})
	}
	m.remainderCosts = priceRemainders(sharing)
	if otherCPU.Float() > 0 {
		m.otherCPU, m.bytesPerCPU = otherCPU.Float()/allCPU.Float(), otherMemory.Float()/otherCPU.Float()
	}
	return m
}

// priceRemainders prices each remainder of a shared GPU by how well the sizes that arrive complete
// it. It fits the maximum-entropy mix of ways to fill a GPU that uses each size
// as often as it arrives; a price is minus the log of a remainder's weight in it.
func priceRemainders(counts [101]float64) (prices [101]float64) {
	var sizes []int
	var gpus float64
	for s, count := range counts {
		if count > 0 {
			sizes, gpus = append(sizes, s), gpus+count*float64(s)/100
		}
	}
	var target, weight, ahead, behind, waste [101]float64
	for _, s := range sizes {
		target[s] = counts[s] / gpus
	}
	for r := range waste {
		waste[r] = math.Exp(-float64(r))
	}
	weight = target
	for round := 0; round == 0 || round < 100 && len(sizes) > 0; round++ {
		for r := range ahead {
			ahead[r], behind[r] = waste[r], float64(max(0, 1-r))
			for _, s := range sizes {
				if s <= r {
					ahead[r] += weight[s] * ahead[r-s]
					behind[r] += weight[s] * behind[r-s]
				}
			}
		}
		for _, s := range sizes {
			used := 0.0
			for r := 0; r <= 100-s; r++ {
				used += behind[r] * ahead[100-s-r]
			}
			weight[s] *= math.Pow(target[s]/(weight[s]*used), float64(s)/100)
		}
	}
	for r := range prices {
		prices[r] = -math.Log(ahead[r])
	}
	return prices
}

func (m *workloadMix) remainderCost(free fw.Share) float64 {
	return m.remainderCosts[max(0, free)/(10*milli)]
}

// sharingCost is the cost of taking a share from a GPU with so much free. Until the mix
// is worth trusting, the fullest GPU is the cheapest, and an idle one the dearest by far.
func (m *workloadMix) sharingCost(share, free fw.Share) float64 {
	switch {
	case m.sharers >= enoughSharers:
		return m.remainderCost(free-share) - m.remainderCost(free)
	case free == fw.WholeGPU:
		return openingCost
	}
	return float64(free) / float64(fw.WholeGPU)
}

func (m *workloadMix) cachedStranded(gpu fw.Share, cpu, memory int64) float64 {
	if gpu <= 0 {
		return 0
	}
	const scatter = 0x9E3779B97F4A7C15
	cached := &m.strandedCache[((uint64(gpu)*scatter+uint64(cpu))*scatter+uint64(memory))*scatter>>56]
	if cached.gpu != gpu || cached.cpu != cpu || cached.memory != memory {
		*cached = strandedEntry{gpu, cpu, memory, m.stranded(float64(gpu)/float64(milli), float64(cpu), float64(memory))}
	}
	return cached.weight
}

// stranded weighs the free GPU that pods could not use for lack of free CPU or memory on the node.
func (m *workloadMix) stranded(gpu, cpu, memory float64) (sum float64) {
	for _, a := range m.ratios {
		usable := cpu * a.perCPU
		if byMemory := memory * a.perMemory; byMemory < usable {
			usable = byMemory
		}
		if unusable := gpu - usable; unusable > 0 {
			sum += a.share * unusable * unusable
		}
	}
	return sum / max(gpu, 1)
}

// imbalance weighs, in CPUs, the free CPU or memory that pods with no GPU could not use for want of the other.
func (m *workloadMix) imbalance(cpu, memory float64) float64 {
	if m.bytesPerCPU == 0 {
		return 0
	}
	usable := memory / m.bytesPerCPU
	return (cpu - usable) * (cpu - usable) / max(cpu, usable, 1) / 1000
}

// fragmentation weighs the idle GPUs that are left over when multi-GPU pods fill a node.
func (m *workloadMix) fragmentation(idle int64) float64 { return m.fragmentationByIdle[max(0, idle)] }
