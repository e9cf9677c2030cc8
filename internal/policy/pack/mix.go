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
	maxBlock     = 8
	// A pod that asks for more than any node has must not teach Pack anything.
	absurdCPU, absurdMemory = 10_000_000, 1 << 47
)

// mix is what Pack has learnt from the pods that run or wait.
type mix struct {
	gpuPods, sharers, otherPods int
	// otherCPU is the part of all requested CPU that pods with no GPU ask for,
	// and bytesPerCPU how much memory they want with each millicore.
	otherCPU, bytesPerCPU float64
	// appetites are the shapes with the largest shares of GPU demand.
	appetites []appetite
	// blocks[k] is the squared share of the pods that take k whole GPUs.
	blocks [maxBlock + 1]float64
	// holes prices what is left of a GPU, by hundredths.
	holes [101]float64
	// modelSets are the sets of GPU models that pods are bound to.
	modelSets []modelSet

	// leftovers has broken, by the number of idle GPUs.
	leftovers [fw.MaxGPUs + 1]float64
	// recent remembers starved, which nodes of one sort and load ask over and over.
	recent [256]starvation
}

type starvation struct {
	gpu, cpu, memory int64
	weight           float64
}

// appetite is how much GPU a shape feeds with one millicore and with one byte.
type appetite struct{ share, perCPU, perMemory float64 }

type modelSet struct {
	models []string
	share  float64
}

type size struct{ cpu, memory, devices, each int64 }

func (s size) demand() float64 { return float64(s.devices * s.each) }

func learn(cluster fw.Cluster) *mix {
	m := &mix{}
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
		if s.devices > fw.MaxGPUs || s.each > 1000 || s.cpu > absurdCPU || s.memory > absurdMemory {
			continue
		}
		count := int64(shape.Count)
		if allCPU.Add(fw.MulCapped(count, s.cpu), +1); s.devices == 0 {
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
			m.appetites = append(m.appetites, appetite{share(s), s.demand() / float64(max(s.cpu, 1)), s.demand() / float64(max(s.memory, 1))})
		}
		if s.each == 1000 && 2 <= s.devices && s.devices <= maxBlock {
			m.blocks[s.devices] += share(s)
		}
	}
	for k := range m.blocks {
		m.blocks[k] *= m.blocks[k]
	}
	for idle := range m.leftovers {
		for k := 2; k <= maxBlock; k++ {
			m.leftovers[idle] += m.blocks[k] * float64(idle%k)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(bound)) {
		m.modelSets = append(m.modelSets, modelSet{strings.Split(key, "\n"), float64(bound[key]) / float64(total)})
	}
	if m.holes = priceHoles(sharing); otherCPU.Float() > 0 {
		m.otherCPU, m.bytesPerCPU = otherCPU.Float()/allCPU.Float(), otherMemory.Float()/otherCPU.Float()
	}
	return m
}

// priceHoles prices each remainder by how well the sizes that arrive complete
// it. It fits the maximum-entropy mix of ways to fill a GPU that uses each size
// as often as it arrives; a price is minus the log of a remainder's weight in it.
func priceHoles(counts [101]float64) (prices [101]float64) {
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

func (m *mix) hole(free fw.Share) float64 { return m.holes[max(0, free)/(10*milli)] }

func (m *mix) starvedAt(gpu fw.Share, cpu, memory int64) float64 {
	if gpu <= 0 {
		return 0
	}
	const scatter = 0x9E3779B97F4A7C15
	known := &m.recent[((uint64(gpu)*scatter+uint64(cpu))*scatter+uint64(memory))*scatter>>56]
	if known.gpu != gpu || known.cpu != cpu || known.memory != memory {
		*known = starvation{gpu, cpu, memory, m.starved(float64(gpu)/float64(milli), float64(cpu), float64(memory))}
	}
	return known.weight
}

// starved weighs the free GPU that a node's free CPU and memory cannot feed.
func (m *mix) starved(gpu, cpu, memory float64) (sum float64) {
	for _, a := range m.appetites {
		fed := cpu * a.perCPU
		if byMemory := memory * a.perMemory; byMemory < fed {
			fed = byMemory
		}
		if unfed := gpu - fed; unfed > 0 {
			sum += a.share * unfed * unfed
		}
	}
	return sum / max(gpu, 1)
}

// lopsided weighs, in CPUs, the free CPU or memory that pods with no GPU could not use for want of the other.
func (m *mix) lopsided(cpu, memory float64) float64 {
	if m.bytesPerCPU == 0 {
		return 0
	}
	fed := memory / m.bytesPerCPU
	return (cpu - fed) * (cpu - fed) / max(cpu, fed, 1) / 1000
}

// broken weighs the idle GPUs that are left over when multi-GPU pods fill a node.
func (m *mix) broken(idle int64) float64 { return m.leftovers[max(0, idle)] }
