package gpuvendor

import (
	"testing"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
)

type labels = map[string]string

func TestWhatOneUnitOfAResourceIsWorth(t *testing.T) {
	const whole = fw.WholeGPU
	table := Known.With([]v1alpha1.GPUVendor{{Resources: []string{"example.com/npu"}, CountLabel: "example.com/boards"}})
	for _, c := range []struct {
		resource string
		labels   labels
		want     fw.Share
	}{
		{fw.GPU, labels{"nvidia.com/gpu.replicas": "0", "nvidia.com/mig.strategy": "single"}, whole},
		{fw.GPU, labels{"nvidia.com/gpu.replicas": "4"}, whole / 4},
		{fw.GPU, labels{labelProduct: "NVIDIA-A100-SXM4-40GB-MIG-1g.5gb-SHARED", "nvidia.com/gpu.replicas": "2"}, whole / 7 / 2},
		{fw.GPU, labels{"cloud.google.com/gke-max-shared-clients-per-gpu": "8"}, whole / 8},
		{"nvidia.com/gpu.shared", labels{"nvidia.com/gpu.replicas": "5"}, whole / 5},
		{"nvidia.com/mig-3g.40gb", nil, 3 * whole / 7},
		{"nvidia.com/mig-1c.3g.40gb", nil, whole / 7},
		{"nvidia.com/mig-2g.12gb", labels{labelProduct: "NVIDIA-A30"}, whole / 2},
		{"nvidia.com/mig-1g.5gb.shared", labels{"nvidia.com/mig-1g.5gb.replicas": "2"}, whole / 7 / 2},
		{"amd.com/gpu", labels{"amd.com/compute-memory-partition": "spx_nps1"}, whole},
		{"amd.com/gpu", labels{"amd.com/compute-memory-partition": "cpx_nps4"}, whole / 8},
		{"amd.com/dpx_nps2", nil, whole / 2},
		{"gpu.intel.com/xe", labels{"gpu.intel.com/device.count": "2"}, whole / 4},
		{"gpu.intel.com/monitoring", nil, 0},
		{"habana.ai/gaudi", nil, whole},
		{"example.com/npu", labels{"example.com/boards": "4"}, whole / 2},
		{"example.com/fpga", nil, 0},
	} {
		allocatable := &fw.Resources{Other: []fw.Amount{{Name: c.resource, Value: 8}}}
		device, _ := table.Device(c.resource)
		if got := table.Worth(c.labels, allocatable).Of(c.resource, device.Nominal); got != c.want {
			t.Errorf("%s with %v is worth %d, want %d", c.resource, c.labels, got, c.want)
		}
	}
}

func TestGPUsBesideRenamedReplicasStayWhole(t *testing.T) {
	allocatable := &fw.Resources{GPUs: 2, Other: []fw.Amount{{Name: "nvidia.com/gpu.shared", Value: 8}}}
	if got := Known.Worth(labels{"nvidia.com/gpu.replicas": "4"}, allocatable).Of(fw.GPU, fw.WholeGPU); got != fw.WholeGPU {
		t.Errorf("a GPU that is not replicated is worth %d", got)
	}
}

func TestAConfiguredVendorNeedsSomethingToCount(t *testing.T) {
	for _, vendor := range []v1alpha1.GPUVendor{{ModelLabel: "example.com/model"}, {Resources: []string{"cpu"}}} {
		if Check([]v1alpha1.GPUVendor{vendor}) == nil {
			t.Errorf("%+v is accepted", vendor)
		}
	}
}
