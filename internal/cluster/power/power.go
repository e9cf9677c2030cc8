// Package power estimates the watts that a node draws.
package power

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
)

// The socket model, for a node with no power annotations, is that of Lettich
// et al. (CCGrid 2025).
const (
	socketMillicores = 32000
	socketIdleWatts  = 15
	socketBusyWatts  = 120
)

// The annotations of Gouaouri et al.'s power-aware scheduler.
const (
	annotationIdle  = "phd.uqtr.ca/power_idle"
	annotationMax   = "phd.uqtr.ca/power_max"
	annotationAlpha = "phd.uqtr.ca/alpha"
)

// Annotations are those of a node that the model reads.
var Annotations = []string{v1alpha1.AnnotationPowerCurve, v1alpha1.AnnotationGPUWatts, annotationIdle, annotationMax, annotationAlpha}

// GPU is the watts of one device. It is busy once any part of it is taken.
type GPU struct{ Idle, Busy float64 }

// Model is one node's power model.
type Model struct {
	GPU              GPU
	millicores, gpus int64
	worth            fw.Worth
	// host gives the watts at a share of the CPU, and is nil for the socket model.
	host func(load float64) float64
}

// Of reads a node's model. An annotation that is unusable is passed over, and described in problems.
func Of(node *fw.NodeInfo) (m Model, problems []string) {
	m = Model{millicores: node.Allocatable.CPU, gpus: boardsOf(node.GPUs()), worth: node.Worth}
	var known bool
	m.GPU, known = boardNamed(node.GPUModel)
	notes := node.Object.Annotations
	unusable := func(key, want string) {
		problems = append(problems, fmt.Sprintf("annotation %s is ignored: %q is not %s", key, notes[key], want))
	}
	if text, set := notes[v1alpha1.AnnotationGPUWatts]; set {
		if watts := rising(text, 2); watts != nil {
			m.GPU = GPU{watts[0], watts[1]}
		} else {
			unusable(v1alpha1.AnnotationGPUWatts, "idle and busy watts")
		}
	}
	if _, set := notes[v1alpha1.AnnotationGPUWatts]; !set && !known && m.gpus > 0 && node.GPUModel != "" {
		problems = append(problems, fmt.Sprintf("the watts of its GPU model %.80q are not known, and are guessed as %v idle and %v busy; the annotation %s gives them",
			node.GPUModel, m.GPU.Idle, m.GPU.Busy, v1alpha1.AnnotationGPUWatts))
	}
	if text, set := notes[v1alpha1.AnnotationPowerCurve]; set {
		if curve := rising(text, 11); curve != nil {
			m.host = func(load float64) float64 {
				i := min(int(load*10), 9)
				return curve[i] + (curve[i+1]-curve[i])*(load*10-float64(i))
			}
			return m, problems
		}
		unusable(v1alpha1.AnnotationPowerCurve, "11 watts that never fall")
	}
	if notes[annotationIdle]+notes[annotationMax] == "" {
		return m, problems
	}
	watts := rising(notes[annotationIdle]+","+notes[annotationMax], 2)
	if watts == nil || watts[1] == 0 {
		return m, append(problems, fmt.Sprintf("annotations %s and %s are ignored: %q and %q are not idle and peak watts",
			annotationIdle, annotationMax, notes[annotationIdle], notes[annotationMax]))
	}
	alpha := 1.0
	if given := rising(notes[annotationAlpha], 1); given != nil && given[0] > 0 {
		alpha = given[0]
	}
	m.host = func(load float64) float64 { return watts[0] + (watts[1]-watts[0])*math.Pow(load, alpha) }
	return m, problems
}

// maxWatts is far above any node, and keeps sums finite.
const maxWatts = 1e12

// rising parses n comma-separated numbers that start at 0 or above and never fall.
func rising(text string, n int) (numbers []float64) {
	for field := range strings.SplitSeq(text, ",") {
		number, err := strconv.ParseFloat(strings.TrimSpace(field), 64)
		if err != nil || math.IsNaN(number) || number < 0 || number > maxWatts {
			return nil
		}
		numbers = append(numbers, number)
	}
	if len(numbers) != n || !slices.IsSorted(numbers) {
		return nil
	}
	return numbers
}

// sockets returns how many sockets so many millicores take.
func sockets(millicores int64) int64 {
	return millicores/socketMillicores + min(1, millicores%socketMillicores)
}

// Load is what draws power on a node.
type Load struct {
	// BusyGPUs counts units of the resource framework.GPU, and OtherGPUs is what pods hold of the rest.
	Millicores, BusyGPUs int64
	OtherGPUs            fw.Share
	// Awake is set if the node has a placeholder, or a pod that does not belong to the node itself.
	Awake bool
}

// HoldsRoom reports whether the node is some pod's backup, and so may not sleep.
func HoldsRoom(node *fw.Node) bool { return !new(fw.Resources).Covers(&node.Placeholder) }

// LoadOf counts the pods that run on a node or are planned for it.
func LoadOf(node *fw.Node) (load Load) {
	var shared [fw.MaxGPUs]bool
	load.Awake = HoldsRoom(node)
	for _, pod := range node.Pods {
		if !pod.State.Active() {
			continue
		}
		load.Awake = load.Awake || !pod.Daemon
		load.Millicores = fw.AddCapped(load.Millicores, pod.Shape.Requests.CPU)
		load.BusyGPUs += min(pod.Shape.Requests.GPUs, fw.MaxGPUs)
		load.OtherGPUs += pod.Shape.OtherGPUsOn(node)
		for _, gpu := range pod.GPUs {
			if !shared[gpu] {
				shared[gpu], load.BusyGPUs = true, load.BusyGPUs+1
			}
		}
	}
	return load
}

// Host returns the watts of the node without its GPUs.
func (m *Model) Host(millicores int64) float64 {
	used := min(millicores, m.millicores)
	if m.host != nil {
		return m.host(float64(used) / float64(max(m.millicores, 1)))
	}
	return float64(sockets(used))*socketBusyWatts + float64(sockets(m.millicores)-sockets(used))*socketIdleWatts
}

// GPUs returns the watts of the GPUs.
func (m *Model) GPUs(load Load) float64 {
	busy := load.BusyGPUs
	if len(m.worth) > 0 || load.OtherGPUs > 0 {
		busy = boardsOf(fw.AddCapped(m.worth.Scale(fw.MulCapped(busy, fw.WholeGPU)), load.OtherGPUs))
	}
	busy = min(busy, m.gpus)
	return float64(busy)*m.GPU.Busy + float64(m.gpus-busy)*m.GPU.Idle
}

// Watts returns what the node draws. With sleep, one that is not awake draws nothing.
func (m *Model) Watts(load Load, sleep bool) float64 {
	if sleep && !load.Awake {
		return 0
	}
	return m.Host(load.Millicores) + m.GPUs(load)
}

// Outlook prices what could be added to a node at one load.
type Outlook struct {
	millicores int64
	host, gpus float64
	// rise and run lead from the load to each tenth of the CPUs above it, the highest first.
	rise, run [10]float64
	tenths    int
}

// Outlook with lookAhead prices the host at the best rate that it can reach by
// filling up, so a node that is dear to start and cheap to fill is not passed over.
func (m *Model) Outlook(load Load, sleep, lookAhead bool) Outlook {
	o := Outlook{millicores: load.Millicores}
	if !sleep || load.Awake {
		o.host, o.gpus = m.Host(load.Millicores), m.GPUs(load)
	}
	for level := m.millicores / 10 * 10; lookAhead && level > load.Millicores; level -= m.millicores / 10 {
		o.rise[o.tenths], o.run[o.tenths] = m.Host(level)-o.host, float64(level-load.Millicores)
		o.tenths++
	}
	return o
}

// Gain returns the watts that the node, whose model is m, gains at a higher load.
func (o *Outlook) Gain(m *Model, after Load) float64 {
	gain, added := m.Host(after.Millicores)-o.host, float64(after.Millicores-o.millicores)
	for i := 0; i < o.tenths && o.run[i] > added; i++ {
		if rated := o.rise[i] * added / o.run[i]; rated < gain {
			gain = rated
		}
	}
	return gain + m.GPUs(after) - o.gpus
}

// Gain is an Outlook's, for one question.
func (m *Model) Gain(before, after Load, sleep, lookAhead bool) float64 {
	outlook := m.Outlook(before, sleep, lookAhead)
	return outlook.Gain(m, after)
}

// Meter follows the watts of a whole cluster at the cost of the nodes that change.
type Meter struct {
	Sleep  bool
	cursor fw.Cursor
	// Whole microwatts add up the same in any order.
	byNode []int64
	total  fw.Sum
}

// Watts returns what every known node draws, schedulable or not.
func (m *Meter) Watts(cluster fw.Cluster) float64 {
	m.byNode = append(m.byNode, make([]int64, len(cluster.Nodes())-len(m.byNode))...)
	for node := range cluster.Changed(&m.cursor) {
		m.total.Add(m.byNode[node.ID], -1)
		if m.byNode[node.ID] = 0; node.Object != nil {
			model, _ := Of(&node.NodeInfo)
			m.byNode[node.ID] = int64(math.Round(min(model.Watts(LoadOf(node), m.Sleep), maxWatts) * 1e6))
		}
		m.total.Add(m.byNode[node.ID], +1)
	}
	return m.total.Float() / 1e6
}
