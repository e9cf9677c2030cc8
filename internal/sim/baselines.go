package sim

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"maps"
	"math"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster/power"
)

// baselines are published policies to compare with. They exist only in the simulator.
func baselines(trace *Trace) map[string]func(fw.Cluster) fw.Policy {
	var order shuffled
	if len(trace.Pods) > 0 {
		order.seed = trace.Pods[0].Name
	}
	return map[string]func(fw.Cluster) fw.Policy{
		"fgd":     func(fw.Cluster) fw.Policy { return newFGD(order, trace.Pods) },
		"pwr":     func(fw.Cluster) fw.Policy { return pwr{order} },
		"bestfit": func(fw.Cluster) fw.Policy { return bestFit{order} },
	}
}

const milli = fw.WholeGPU / 1000

// shuffled breaks ties by one random order of the nodes for each trace, as the published runs did.
type shuffled struct{ seed string }

func (s shuffled) TieBreak(_ *fw.Shape, node *fw.Node) float64 {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(s.seed + node.Name))
	// FNV alone leaves names that differ only at the end close together.
	mixed := hash.Sum64() * 0x9e3779b97f4a7c15
	return float64((mixed ^ mixed>>29) * 0xbf58476d1ce4e5b9 >> 11)
}

// bestFit takes the node with the least CPU and GPU left, and the engine's default, the tightest GPU.
type bestFit struct{ shuffled }

func (bestFit) Name() string { return "BestFit" }

func (bestFit) Score(shape *fw.Shape, node *fw.Node, _ []int) float64 {
	cpu, gpu := node.Free(&node.Soon, fw.CPU)-shape.Requests.CPU, (node.FreeGPU(&node.Soon)-shape.GPUShare(0))/milli
	return math.Floor(100 * (1 - float64(cpu)/256000 - float64(gpu)/16000))
}

// pwr takes the least rise in watts (Lettich et al., CCGrid 2025).
type pwr struct{ shuffled }

func (pwr) Name() string { return "PWR" }

func (pwr) Score(shape *fw.Shape, node *fw.Node, gpus []int) float64 {
	model, _ := power.Of(&node.NodeInfo)
	before := power.Load{Millicores: node.Soon.Used.CPU, BusyGPUs: node.Soon.Used.GPUs + node.Soon.SharedGPUs}
	after := power.Load{Millicores: before.Millicores + shape.Requests.CPU, BusyGPUs: before.BusyGPUs + shape.Requests.GPUs}
	for _, gpu := range gpus {
		if node.Soon.Held(gpu) == 0 {
			after.BusyGPUs++
		}
	}
	return 100 / (1 + model.Gain(before, after, false, false)/1000)
}

// fgd is Fragmentation Gradient Descent (Weng et al., ATC 2023). As published, it is told the whole trace's mix.
type fgd struct {
	shuffled
	groups []podGroup
}

type podGroup struct {
	Pod
	share float64
}

func newFGD(order shuffled, pods []Pod) *fgd {
	groups := map[string]*podGroup{}
	for _, p := range pods {
		key := fmt.Sprint(p.CPU, p.GPUs, p.Milli, p.Models)
		if groups[key] == nil {
			groups[key] = &podGroup{Pod: p}
		}
		groups[key].share++
	}
	f, covered := &fgd{shuffled: order}, 0.0
	for _, key := range slices.SortedFunc(maps.Keys(groups), func(a, b string) int { return cmp.Or(cmp.Compare(groups[b].share, groups[a].share), cmp.Compare(a, b)) }) {
		if covered < 0.95*float64(len(pods)) {
			f.groups, covered = append(f.groups, *groups[key]), covered+groups[key].share
		}
	}
	for i := range f.groups {
		f.groups[i].share /= covered
	}
	return f
}

func (*fgd) Name() string { return "FGD" }

// freeGPUs appends what is left of each GPU that no whole-GPU pod holds, the idle ones last.
func freeGPUs(free []int64, node *fw.Node) []int64 {
	for _, held := range node.Soon.Shares {
		if held > 0 {
			free = append(free, 1000-held/milli)
		}
	}
	for range node.IdleGPUs(&node.Soon) {
		free = append(free, 1000)
	}
	return free
}

func (f *fgd) fragments(model string, cpu int64, free []int64) (sum float64) {
	for i := range f.groups {
		g := &f.groups[i]
		var all, small, usable int64
		for _, left := range free {
			if all += left; left < g.Milli {
				small += left
			} else {
				usable++
			}
		}
		if g.GPUs == 0 || g.CPU > cpu || usable < g.GPUs || len(g.Models) > 0 && !slices.Contains(g.Models, model) {
			small = all
		}
		sum += g.share * float64(small)
	}
	return sum
}

func (f *fgd) score(node *fw.Node, cpu, whole, share int64, from ...int64) float64 {
	free, has := freeGPUs(make([]int64, 0, 8), node), node.Free(&node.Soon, fw.CPU)
	before := f.fragments(node.GPUModel, has, free)
	free = free[:len(free)-int(whole)]
	for _, left := range from {
		if i := slices.Index(free, left); i >= 0 {
			free[i] -= share
		}
	}
	return math.Floor(100 / (1 + math.Exp((f.fragments(node.GPUModel, has-cpu, free)-before)/1000)))
}

func (f *fgd) Score(shape *fw.Shape, node *fw.Node, gpus []int) float64 {
	from := make([]int64, len(gpus))
	for i, gpu := range gpus {
		from[i] = 1000 - node.Soon.Held(gpu)/milli
	}
	return f.score(node, shape.Requests.CPU, shape.Requests.GPUs, shape.Slice.Share/milli, from...)
}

func (f *fgd) ScoreGPU(shape *fw.Shape, node *fw.Node, free fw.Share) float64 {
	return f.score(node, shape.Requests.CPU, 0, shape.Slice.Share/milli, free/milli)
}
