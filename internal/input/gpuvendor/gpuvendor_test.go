package gpuvendor

import (
	"slices"
	"testing"

	fw "github.com/berth-scheduler/berth/framework"
)

func TestOneMoreVendorIsOneRow(t *testing.T) {
	more := append(slices.Clone(Known), Vendor{Resources: []string{"example.com/npu"}, Driver: "npu.example.com", ModelLabel: "example.com/model"})
	devices := &fw.Resources{Other: []fw.Amount{{Name: "example.com/nic", Value: 1}, {Name: "example.com/npu", Value: 2}, {Name: "nvidia.com/mig-3g.40gb", Value: 2}}}
	for _, c := range []struct {
		table Table
		gpus  fw.Share
		known bool
	}{{Known, 6, false}, {more, 8, true}} {
		if got := c.table.OtherGPUs(devices); got != c.gpus*fw.WholeGPU {
			t.Errorf("%d rows count %d, want %d GPUs", len(c.table), got, c.gpus)
		}
		for what, got := range map[string]bool{
			"driver":   c.table.IsDriver("npu.example.com"),
			"selector": c.table.NamesDriver(`device.driver == 'npu.example.com'`),
			"label":    c.table.OfNode(map[string]string{"example.com/model": "X1"}).ModelLabel == "example.com/model",
		} {
			if got != c.known {
				t.Errorf("with %d rows, the %s is known: %v", len(c.table), what, got)
			}
		}
	}
}
