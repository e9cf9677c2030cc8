package rank

import (
	"math"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
)

// PickGPUs returns, in buffer, the GPUs that a sharing pod would take, and how soon
// it can have them. That is no better than atBest.
func PickGPUs(buffer []int, shape *fw.Shape, profile *policyset.Profile, node *fw.Node, atBest Fit) ([]int, Fit) {
	if atBest == Now {
		buffer = pickGPUs(buffer[:0], shape, profile, node, &node.Now)
		if len(buffer) == shape.Slice.Devices {
			return buffer, Now
		}
	}
	buffer = pickGPUs(buffer[:0], shape, profile, node, &node.Soon)
	if len(buffer) == shape.Slice.Devices {
		return buffer, Soon
	}
	return buffer, Never
}

// FitOn returns how soon a sharing pod could have the given GPUs, which must be in rising order.
func FitOn(gpus []int, shape *fw.Shape, node *fw.Node) Fit {
	share := shape.Slice.ShareOf(node.GPUMemoryMiB)
	fits := func(l *fw.Ledger) bool {
		idle, last := node.OpenableGPUs(l), -1
		for _, gpu := range gpus {
			if gpu <= last || int64(gpu) >= node.Allocatable.GPUs || l.Held(gpu)+share > fw.WholeGPU {
				return false
			}
			if last = gpu; l.Held(gpu) == 0 {
				idle--
			}
		}
		return idle >= 0
	}
	switch {
	case len(gpus) != shape.Slice.Devices || !fits(&node.Soon):
		return Never
	case !fits(&node.Now):
		return Soon
	}
	return Now
}

// pickGPUs picks among the GPUs that have room both in the Soon ledger and in another. It may find too few.
func pickGPUs(picked []int, shape *fw.Shape, profile *policyset.Profile, node *fw.Node, other *fw.Ledger) []int {
	share, soon := shape.Slice.ShareOf(node.GPUMemoryMiB), &node.Soon
	idleSoon, idleOther := node.OpenableGPUs(soon), node.OpenableGPUs(other)
	for len(picked) < shape.Slice.Devices {
		best, bestScore, sawIdle := -1, math.Inf(-1), false
		for gpu := range int(node.Allocatable.GPUs) {
			heldSoon, heldOther := soon.Held(gpu), other.Held(gpu)
			idle := heldSoon == 0 && heldOther == 0
			if max(heldSoon, heldOther)+share > fw.WholeGPU || idle && sawIdle ||
				heldSoon == 0 && idleSoon == 0 || heldOther == 0 && idleOther == 0 || slices.Contains(picked, gpu) {
				continue
			}
			sawIdle = sawIdle || idle
			if score := scoreGPU(shape, profile, node, fw.WholeGPU-heldSoon); score > bestScore {
				best, bestScore = gpu, score
			}
		}
		if best < 0 {
			break
		}
		if soon.Held(best) == 0 {
			idleSoon--
		}
		if other.Held(best) == 0 {
			idleOther--
		}
		picked = append(picked, best)
	}
	return picked
}

func scoreGPU(shape *fw.Shape, profile *policyset.Profile, node *fw.Node, free fw.Share) (score float64) {
	if len(profile.GPUScorers) == 0 {
		return -float64(free)
	}
	for _, s := range profile.GPUScorers {
		score += s.Weight * s.Policy.ScoreGPU(shape, node, free)
	}
	return score
}
