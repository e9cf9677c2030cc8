// Package spread places each pod on the least loaded node, and a sharing pod on its emptiest GPU.
package spread

import fw "github.com/berth-scheduler/berth/framework"

// Policy is a Scorer, a GPUScorer and a TieBreaker.
type Policy struct{}

// Name implements framework.Policy.
func (Policy) Name() string { return "Spread" }

// Score is the mean share of CPU and memory, and of GPU if the pod wants any, that stays free.
func (Policy) Score(shape *fw.Shape, node *fw.Node, _ []int) float64 {
	left := func(free, want, has int64) float64 { return float64(max(0, free-want)) / float64(max(has, 1)) }
	l, has := &node.Soon, &node.Allocatable
	sum := left(node.Free(l, fw.CPU), shape.Requests.CPU, has.CPU) + left(node.Free(l, fw.Memory), shape.Requests.Memory, has.Memory)
	if gpu := shape.GPUShare(node.GPUMemoryMiB); gpu > 0 {
		return 100 * (sum + left(node.FreeGPU(l), gpu, has.GPUs*fw.WholeGPU)) / 3
	}
	if gpu := shape.OtherGPUsOn(node); gpu > 0 {
		return 100 * (sum + left(node.FreeOtherGPUs(l), gpu, fw.AddCapped(node.OtherGPUs, node.ClaimableGPUs))) / 3
	}
	return 100 * sum / 2
}

// ScoreGPU implements framework.GPUScorer.
func (Policy) ScoreGPU(_ *fw.Shape, _ *fw.Node, free fw.Share) float64 {
	return 1000 * float64(free) / float64(fw.WholeGPU)
}

// TieBreak spreads even the pods that request nothing.
func (Policy) TieBreak(_ *fw.Shape, node *fw.Node) float64 { return -float64(node.Soon.Used.Pods) }

// SinglesOut implements policyset.Symmetric.
func (Policy) SinglesOut(*fw.Node) bool { return false }
