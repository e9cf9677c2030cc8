package engine

import (
	"iter"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	fw "github.com/berth-scheduler/berth/framework"
)

// hasRoom reports whether a ledger leaves room for a shape's requests. A node
// that is over its allocatable in a resource refuses only those who ask for it.
func (e *Engine) hasRoom(shape *fw.Shape, node *fw.Node, l *fw.Ledger) bool {
	want, has, used := &shape.Requests, &node.Allocatable, &l.Used
	if want.CPU > max(0, has.CPU-used.CPU) || want.Memory > max(0, has.Memory-used.Memory) || want.Pods > has.Pods-used.Pods {
		return false
	}
	if want.GPUs > node.IdleGPUs(l) && !e.providedOn(node, fw.GPU) {
		return false
	}
	for _, a := range want.Other {
		if a.Value > node.Free(l, a.Name) && !e.providedOn(node, a.Name) {
			return false
		}
	}
	return true
}

func (e *Engine) providedOn(node *fw.Node, resource string) bool {
	return len(e.provided) > 0 && node.Allocatable.Get(resource) == 0 && slices.Contains(e.provided, resource)
}

// shortfall is a resource of which a node has too little, once leaving pods are gone.
type shortfall struct {
	resource   string
	want, free int64
}

// sharedGPU stands for room on single devices, counted as Share.
const sharedGPU = "GPU share"

func (e *Engine) shortfalls(shape *fw.Shape, node *fw.Node) iter.Seq[shortfall] {
	return func(yield func(shortfall) bool) {
		want, has, used := &shape.Requests, &node.Allocatable, &node.Soon.Used
		passes := func(name string, want, free int64) bool {
			return want <= max(0, free) || e.providedOn(node, name) || yield(shortfall{name, want, max(0, free)})
		}
		if !passes(fw.GPU, want.GPUs, node.IdleGPUs(&node.Soon)) || !passes(fw.CPU, want.CPU, has.CPU-used.CPU) ||
			!passes(fw.Memory, want.Memory, has.Memory-used.Memory) || !passes(fw.Pods, want.Pods, has.Pods-used.Pods) {
			return
		}
		for _, a := range want.Other {
			if !passes(a.Name, a.Value, node.Free(&node.Soon, a.Name)) {
				return
			}
		}
		if devices := shape.Slice.Devices; devices > 0 {
			if want, free := shape.Slice.ShareOf(node.GPUMemoryMiB), nthFreest(node, devices); want > free {
				yield(shortfall{sharedGPU, want, free})
			}
		}
	}
}

// nthFreest returns what is free on the node's n-th emptiest GPU.
func nthFreest(node *fw.Node, n int) fw.Share {
	n -= int(node.IdleGPUs(&node.Soon))
	if n <= 0 {
		return fw.WholeGPU
	}
	free := make([]fw.Share, 0, 16)
	for gpu, held := range node.Soon.Shares {
		if held > 0 && int64(gpu) < node.Allocatable.GPUs {
			free = append(free, max(0, fw.WholeGPU-held))
		}
	}
	if n > len(free) {
		return 0
	}
	slices.Sort(free)
	return free[len(free)-n]
}

// pickGPUs appends to picked the GPUs that a sharing pod would take, in the Soon
// ledger or in both. It reports false if there are too few.
func (p *profile) pickGPUs(picked []int, shape *fw.Shape, node *fw.Node, now bool) ([]int, bool) {
	share := shape.Slice.ShareOf(node.GPUMemoryMiB)
	soon, present := &node.Soon, &node.Soon
	if now {
		present = &node.Now
	}
	idleSoon, idlePresent := node.IdleGPUs(soon), node.IdleGPUs(present)
	for len(picked) < shape.Slice.Devices {
		best, bestScore, sawIdle := -1, math.Inf(-1), false
		for gpu := range int(node.Allocatable.GPUs) {
			heldSoon, heldPresent := soon.Held(gpu), present.Held(gpu)
			idle := heldSoon == 0 && heldPresent == 0
			if max(heldSoon, heldPresent)+share > fw.WholeGPU || idle && sawIdle ||
				heldSoon == 0 && idleSoon == 0 || heldPresent == 0 && idlePresent == 0 || slices.Contains(picked, gpu) {
				continue
			}
			sawIdle = sawIdle || idle
			if score := p.scoreGPU(shape, node, fw.WholeGPU-heldSoon); score > bestScore {
				best, bestScore = gpu, score
			}
		}
		if best < 0 {
			return picked, false
		}
		if soon.Held(best) == 0 {
			idleSoon--
		}
		if present.Held(best) == 0 {
			idlePresent--
		}
		picked = append(picked, best)
	}
	return picked, true
}

func (p *profile) scoreGPU(shape *fw.Shape, node *fw.Node, free fw.Share) (score float64) {
	if len(p.gpuScorers) == 0 {
		return -float64(free)
	}
	for _, s := range p.gpuScorers {
		score += s.weight * s.ScoreGPU(shape, node, free)
	}
	return score
}

// takenPort returns a host port of the shape that a counted pod on the node holds, or 0.
func takenPort(shape *fw.Shape, node *fw.Node, counts func(fw.State) bool) int32 {
	for _, want := range shape.Ports {
		for _, pod := range node.Pods {
			if counts(pod.State) && slices.ContainsFunc(pod.Shape.Ports, func(held corev1.ContainerPort) bool {
				return held.HostPort == want.HostPort && held.Protocol == want.Protocol &&
					(held.HostIP == want.HostIP || held.HostIP == "" || want.HostIP == "")
			}) {
				return want.HostPort
			}
		}
	}
	return 0
}

// slots returns how many pods of a shape a node could take, at most.
func (e *Engine) slots(shape *fw.Shape, prof *profile, node *fw.Node) int {
	if node.Object == nil || !e.hasRoom(shape, node, &node.Soon) || prof.refusal(shape, node) != nil {
		return 0
	}
	slots := int64(math.MaxInt32)
	if len(shape.Ports) > 0 {
		slots = 1
	}
	for name, want := range shape.Requests.All {
		if !e.providedOn(node, name) {
			slots = min(slots, node.Free(&node.Soon, name)/want)
		}
	}
	if devices := int64(shape.Slice.Devices); devices > 0 {
		share := shape.Slice.ShareOf(node.GPUMemoryMiB)
		slices := node.IdleGPUs(&node.Soon) * (fw.WholeGPU / share)
		for _, held := range node.Soon.Shares {
			if held > 0 {
				slices += max(0, fw.WholeGPU-held) / share
			}
		}
		slots = min(slots, slices/devices)
	}
	return int(slots)
}

// verdict asks every filter. passing says that one of them waits for leaving pods.
func (p *profile) verdict(shape *fw.Shape, node *fw.Node) (refusal *fw.Refusal, passing bool) {
	for _, filter := range p.filters {
		switch next := filter.Filter(shape, node); {
		case next == nil:
		case next.Passing:
			passing = true
		case next.Lasting && next.Wait == nil:
			return next, false
		case refusal == nil:
			refusal = next
		default:
			// No one filter alone keeps the pod off, so none gives it its reason.
			refusal = &fw.Refusal{Cause: refusal.Cause, ArrivalsHelp: refusal.ArrivalsHelp, Lasting: refusal.Lasting || next.Lasting}
		}
	}
	return refusal, passing
}

func (p *profile) refusal(shape *fw.Shape, node *fw.Node) *fw.Refusal {
	refusal, _ := p.verdict(shape, node)
	return refusal
}

// need is a group of alike pods in a step.
type need struct {
	shape *fw.Shape
	count int
}

func needsOf(pods []*fw.Pod) (needs []need) {
	index := map[*fw.Shape]int{}
	for _, pod := range pods {
		i, known := index[pod.Shape]
		if !known {
			i, index[pod.Shape] = len(needs), len(needs)
			needs = append(needs, need{shape: pod.Shape})
		}
		needs[i].count++
	}
	return needs
}

func uniform(pods []*fw.Pod) bool {
	return !slices.ContainsFunc(pods, func(pod *fw.Pod) bool { return pod.Shape != pods[0].Shape })
}
