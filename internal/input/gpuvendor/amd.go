package gpuvendor

import (
	"strings"

	fw "github.com/berth-scheduler/berth/framework"
)

const labelAMDProduct = "amd.com/gpu.product-name"

// amd reads the compute partitions of Instinct boards.
type amd struct{}

var partitionsByMode = map[string]int64{"spx": 1, "dpx": 2, "tpx": 3, "qpx": 4, "cpx": 8}

func (a amd) device(resource string) (fw.Device, bool) {
	profile, is := strings.CutPrefix(resource, "amd.com/")
	mode, _, _ := strings.Cut(profile, "_nps")
	return fw.Device{Resource: resource, Nominal: a.profile(profile, "")}, is && partitionsByMode[mode] > 0
}

func (amd) profile(name, model string) fw.Share {
	mode, _, _ := strings.Cut(strings.ToLower(name), "_")
	// In CPX mode each compute die is a device, and this board has six.
	if mode == "cpx" && strings.Contains(model, "MI300A") {
		return fw.WholeGPU / 6
	}
	return fw.WholeGPU / max(1, partitionsByMode[mode])
}

func (a amd) worth(resource string, labels map[string]string, _ *fw.Resources) fw.Share {
	profile := strings.TrimPrefix(resource, "amd.com/")
	if profile == "gpu" {
		profile = labels["amd.com/compute-memory-partition"]
	}
	return a.profile(profile, labels[labelAMDProduct])
}
