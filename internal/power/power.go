// Package power estimates the watts that a node draws.
package power

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/internal/framework"
)

// The socket model, for a node with no power annotations, is that of Lettich
// et al. (CCGrid 2025), as are the figures for GPUs up to the A100.
const (
	socketMillicores = 32000
	SocketIdleWatts  = 15
	SocketBusyWatts  = 120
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

var gpus = map[string]GPU{
	"T4": {10, 70}, "A10": {30, 150}, "G2": {30, 150}, "P100": {25, 250}, "A100": {50, 400}, "G3": {50, 400},
	"L4": {15, 72}, "L40S": {35, 350}, "H100": {70, 700}, "H200": {70, 700}, "B200": {140, 1000},
}

var otherGPU = GPU{30, 300}

// Model is one node's power model.
type Model struct {
	GPU GPU
	// host gives the watts at a share of the CPU, and is nil for the socket model.
	host func(load float64) float64
}

// Of reads a node's model. An annotation that is unusable is passed over, and described in problems.
func Of(node *fw.NodeInfo) (m Model, problems []string) {
	m.GPU = otherGPU
	for word := range strings.FieldsFuncSeq(strings.ToUpper(node.GPUModel), func(r rune) bool { return r == '-' || r == '_' }) {
		if gpu, known := gpus[word]; known {
			m.GPU = gpu
			break
		}
	}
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

// Sockets returns how many sockets so many millicores take.
func Sockets(millicores int64) int64 {
	return millicores/socketMillicores + min(1, millicores%socketMillicores)
}

// Watts returns what the node draws with the pods that stay on it.
func (m Model) Watts(node *fw.Node) float64 {
	idle := node.IdleGPUs(&node.Soon)
	watts := float64(idle)*m.GPU.Idle + float64(node.Allocatable.GPUs-idle)*m.GPU.Busy
	has := node.Allocatable.CPU
	used := min(node.Soon.Used.CPU, has)
	if m.host != nil {
		return watts + m.host(float64(used)/float64(max(has, 1)))
	}
	return watts + float64(Sockets(used))*SocketBusyWatts + float64(Sockets(has)-Sockets(used))*SocketIdleWatts
}
