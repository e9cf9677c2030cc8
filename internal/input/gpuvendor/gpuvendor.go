// Package gpuvendor is the table of what GPU vendors call their resources, node labels and DRA drivers.
package gpuvendor

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
)

// Vendor is one row. What a vendor lacks is left empty.
type Vendor struct {
	v1alpha1.GPUVendor
	// MemoryLabel gives the MiB of one GPU.
	MemoryLabel string
	// partitions is nil for a vendor whose boards cannot be cut up.
	partitions partitions
}

// partitions reads how a vendor's boards are cut up.
type partitions interface {
	// device reports whether a resource is part of a board.
	device(resource string) (fw.Device, bool)
	// worth returns what one unit of a resource is on a node.
	worth(resource string, labels map[string]string, allocatable *fw.Resources) fw.Share
	// profile returns what a DRA device is of a board of some model.
	profile(name, model string) fw.Share
}

// Table is some vendors. Where a node has the labels of several, the first counts.
type Table []Vendor

// Known are the vendors that berth reads unless it is told of more.
var Known = Table{
	{v1alpha1.GPUVendor{Resources: []string{fw.GPU, fw.GPU + renamed}, Driver: "gpu.nvidia.com", ModelLabel: labelProduct, ModelAttribute: "productName"}, "nvidia.com/gpu.memory", nvidia{}},
	{v1alpha1.GPUVendor{Resources: []string{"amd.com/gpu"}, Driver: "gpu.amd.com", ModelLabel: labelAMDProduct, ModelAttribute: "productName"}, "", amd{}},
	{v1alpha1.GPUVendor{Resources: []string{"habana.ai/gaudi"}, Driver: "gaudi.intel.com", ModelLabel: "habana.ai/device.name", ModelAttribute: "model"}, "", nil},
	{v1alpha1.GPUVendor{Resources: []string{"gpu.intel.com/i915", "gpu.intel.com/xe"}, Driver: "gpu.intel.com", ModelLabel: "gpu.intel.com/product", ModelAttribute: "model",
		CountLabel: "gpu.intel.com/device.count"}, "", nil},
	{v1alpha1.GPUVendor{ModelLabel: labelGKEModel}, "", nil},
}

// With returns the table with more rows.
func (t Table) With(more []v1alpha1.GPUVendor) Table {
	for _, vendor := range more {
		t = append(slices.Clip(t), Vendor{GPUVendor: vendor})
	}
	return t
}

// Check reports a configured row that could not be meant.
func Check(vendors []v1alpha1.GPUVendor) error {
	for i, vendor := range vendors {
		if len(vendor.Resources) == 0 && vendor.Driver == "" {
			return fmt.Errorf("gpuVendors[%d]: it needs resources or a driver", i)
		}
		for j, name := range vendor.Resources {
			if !strings.Contains(name, "/") {
				return fmt.Errorf("gpuVendors[%d].resources[%d]: %.60q is not an extended resource such as example.com/npu", i, j, name)
			}
		}
	}
	return nil
}

// Shareable returns the vendor of framework.GPU.
func (t Table) Shareable() *Vendor { return &t[0] }

// Model returns the GPU model that a node's labels name, or "".
func (t Table) Model(labels map[string]string) string {
	for i := range t {
		if model := labels[t[i].ModelLabel]; model != "" {
			return model
		}
	}
	return ""
}

func (t Table) find(resource string) (*Vendor, fw.Device) {
	for i := range t {
		v := &t[i]
		if slices.Contains(v.Resources, resource) {
			return v, fw.Device{Resource: resource, Nominal: fw.WholeGPU}
		}
		if v.partitions == nil {
			continue
		}
		if device, is := v.partitions.device(resource); is {
			return v, device
		}
	}
	return nil, fw.Device{}
}

// Device reports whether a resource is a GPU, or part of one.
func (t Table) Device(resource string) (fw.Device, bool) {
	vendor, device := t.find(resource)
	return device, vendor != nil
}

// Devices returns the GPUs in r.Other.
func (t Table) Devices(r *fw.Resources) (devices []fw.Device) {
	for _, amount := range r.Other {
		if device, is := t.Device(amount.Name); is && amount.Value > 0 {
			device.Count = amount.Value
			devices = append(devices, device)
		}
	}
	return devices
}

// Worth returns what the units of a node's resources are, where that is not their nominal share.
func (t Table) Worth(labels map[string]string, allocatable *fw.Resources) (all fw.Worth) {
	for resource, units := range allocatable.All {
		vendor, device := t.find(resource)
		if vendor == nil {
			continue
		}
		worth := device.Nominal
		if vendor.partitions != nil {
			worth = vendor.partitions.worth(resource, labels, allocatable)
		} else if boards := number(labels[vendor.CountLabel]); boards > 0 && boards < units {
			worth = boards * fw.WholeGPU / units
		}
		if worth != device.Nominal {
			all = append(all, fw.Amount{Name: resource, Value: max(1, worth)})
		}
	}
	return all
}

// number returns 0 for text that is no small whole number.
func number(text string) int64 {
	n, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return 0
	}
	return int64(n)
}

// driverPrefix marks the GPU drivers and classes of vendors with no row too.
const driverPrefix = "gpu."

// IsDriver reports whether a DRA driver, or a class that is named after one, gives GPUs.
func (t Table) IsDriver(name string) bool {
	return strings.HasPrefix(name, driverPrefix) || name != "" && slices.ContainsFunc(t, func(v Vendor) bool { return v.Driver == name })
}

// NamesDriver reports whether a CEL expression quotes a driver that gives GPUs.
func (t Table) NamesDriver(expression string) bool {
	quotes := func(name string) bool {
		return name != "" && (strings.Contains(expression, `"`+name) || strings.Contains(expression, `'`+name))
	}
	return quotes(driverPrefix) || slices.ContainsFunc(t, func(v Vendor) bool { return quotes(v.Driver) })
}

// Describe returns the model of a DRA device, written as in a label, and what it counts as. That is 0 if it is no GPU.
func (t Table) Describe(driver string, attribute func(name string) string) (model string, worth fw.Share) {
	if !t.IsDriver(driver) {
		return "", 0
	}
	i := slices.IndexFunc(t, func(v Vendor) bool { return v.Driver == driver })
	if i < 0 {
		return "", fw.WholeGPU
	}
	model = strings.Join(strings.Fields(attribute(t[i].ModelAttribute)), "-")
	if t[i].partitions == nil {
		return model, fw.WholeGPU
	}
	return model, t[i].partitions.profile(cmp.Or(attribute("profile"), attribute("partitionProfile")), model)
}
