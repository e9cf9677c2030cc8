package gpuvendor

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	fw "github.com/berth-scheduler/berth/framework"
)

const (
	labelProduct  = "nvidia.com/gpu.product"
	labelGKEModel = "cloud.google.com/gke-accelerator"
	migPrefix     = "nvidia.com/mig-"
	// inSlicedModel is in the product of a node whose every unit of framework.GPU is a MIG device.
	inSlicedModel = "-MIG-"
	// renamed ends the name of a resource's time-sliced replicas, where those are told from whole devices.
	renamed = ".shared"
)

// nvidia reads MIG, time-slicing and MPS.
type nvidia struct{}

// migProfile matches a profile such as 3g.40gb, or a compute instance in one such as 1c.3g.40gb.
var migProfile = regexp.MustCompile(`^(?:(\d)c\.)?(\d{1,2})g\.`)

func (n nvidia) device(resource string) (fw.Device, bool) {
	profile, is := strings.CutPrefix(resource, migPrefix)
	if !is {
		return fw.Device{}, false
	}
	match := migProfile.FindStringSubmatch(profile)
	if match == nil {
		return fw.Device{}, false
	}
	return fw.Device{Resource: resource, Nominal: n.profile(profile, ""), Slices: number(match[2])}, true
}

func (nvidia) profile(name, model string) fw.Share {
	match := migProfile.FindStringSubmatch(name)
	if match == nil {
		return fw.WholeGPU
	}
	all := slicesOf(model)
	return min(max(1, number(cmp.Or(match[1], match[2]))), all) * fw.WholeGPU / all
}

// slicesOf returns the compute slices of a board.
func slicesOf(model string) int64 {
	model = strings.ToUpper(model)
	switch {
	case strings.Contains(model, "A30"), strings.Contains(model, "PRO-6000"):
		return 4
	case strings.Contains(model, "PRO-5000"), strings.Contains(model, "PRO-4500"):
		return 2
	}
	return 7
}

func (n nvidia) worth(resource string, labels map[string]string, allocatable *fw.Resources) fw.Share {
	base, isReplica := strings.CutSuffix(resource, renamed)
	model := cmp.Or(labels[base+".product"], labels[labelProduct], labels[labelGKEModel])
	profile, isMIG := strings.CutPrefix(base, migPrefix)
	if !isMIG {
		_, profile, _ = strings.Cut(model, inSlicedModel)
		profile = cmp.Or(profile, labels["cloud.google.com/gke-gpu-partition-size"])
	}
	replicas := cmp.Or(number(labels[base+".replicas"]), number(labels["cloud.google.com/gke-max-shared-clients-per-gpu"]), 1)
	if !isReplica && allocatable.Get(base+renamed) > 0 {
		replicas = 1
	}
	return n.profile(profile, model) / replicas
}

// MIGStrategy returns "single" or "mixed" for a node whose GPUs are partitioned, else nothing.
func MIGStrategy(labels map[string]string, devices []fw.Device) string {
	// The GPU operator labels every node with a strategy, whether it is partitioned or not.
	strategy := labels["nvidia.com/mig.strategy"]
	if strategy != "single" && strategy != "mixed" {
		return ""
	}
	partitioned, err := strconv.ParseBool(labels["node-role.kubernetes.io/mig-enabled"])
	if err != nil {
		partitioned = strings.Contains(labels[labelProduct], inSlicedModel) || slices.ContainsFunc(devices, func(d fw.Device) bool { return d.Slices > 0 })
	}
	if !partitioned {
		return ""
	}
	return strategy
}
