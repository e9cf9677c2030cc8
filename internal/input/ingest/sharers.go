package ingest

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
)

// gpus returns the indexes that a bound sharer says it holds, or nil.
func (e *entry) gpus() []int {
	return parseGPUs(e.Annotations[v1alpha1.AnnotationGPUs], e.info.Shape.Slice.Devices)
}

// parseGPUs returns nil unless the text is exactly so many different indexes.
func parseGPUs(text string, devices int) (gpus []int) {
	for field := range strings.SplitSeq(text, ",") {
		gpu, err := strconv.Atoi(strings.TrimSpace(field))
		if err != nil || gpu < 0 || gpu >= fw.MaxGPUs || slices.Contains(gpus, gpu) {
			return nil
		}
		gpus = append(gpus, gpu)
	}
	if len(gpus) != devices {
		return nil
	}
	slices.Sort(gpus)
	return gpus
}

// KAIGroups returns the names that KAI Scheduler gave the GPUs of a sharer.
func KAIGroups(labels map[string]string) (groups []string) {
	for key, value := range labels {
		if key == fw.LabelKAIGPUGroup || strings.HasPrefix(key, fw.LabelKAIGPUGroup+"/") {
			groups = append(groups, value)
		}
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

// guessGPUs picks indexes for a bound sharer that has none. One that KAI
// Scheduler started joins the others of its group, or takes an unused index.
// Any other is taken to be on the fullest GPU that has room.
func guessGPUs(e *entry, node *fw.Node) (gpus []int) {
	slice, groups := e.info.Shape.Slice, KAIGroups(e.Labels)
	share := min(slice.ShareOf(node.GPUMemoryMiB), fw.WholeGPU)
	for i := range slice.Devices {
		best := -1
		for _, other := range node.Pods {
			if theirs := KAIGroups(other.Labels); i < len(groups) && len(theirs) == len(other.GPUs) {
				if j := slices.Index(theirs, groups[i]); j >= 0 {
					best = other.GPUs[j]
				}
			}
		}
		if best < 0 || slices.Contains(gpus, best) {
			indexes := make([]int, 0, fw.MaxGPUs)
			for gpu := range min(max(len(node.Now.Shares)+slice.Devices, 1), fw.MaxGPUs) {
				if !slices.Contains(gpus, gpu) {
					indexes = append(indexes, gpu)
				}
			}
			best = slices.MinFunc(indexes, func(a, b int) int {
				heldA, heldB := node.Now.Held(a), node.Now.Held(b)
				if i < len(groups) {
					return cmp.Compare(heldA, heldB)
				}
				return cmp.Or(fw.TrueFirst(heldA+share <= fw.WholeGPU, heldB+share <= fw.WholeGPU), cmp.Compare(heldB, heldA))
			})
		}
		gpus = append(gpus, best)
	}
	return gpus
}
