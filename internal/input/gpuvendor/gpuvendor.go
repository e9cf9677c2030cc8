// Package gpuvendor is the table of what GPU vendors call their resources, node labels and DRA drivers.
package gpuvendor

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	fw "github.com/berth-scheduler/berth/framework"
)

// Vendor is one row. What a vendor lacks is left empty.
type Vendor struct {
	// Resources are those of its device plugin that are one GPU each.
	Resources []string
	// Partitions matches the resources that are part of a GPU. Its group is how many GPUs one counts as.
	Partitions *regexp.Regexp
	// Driver is its DRA driver.
	Driver string
	// ModelLabel names a node's GPU model, and MemoryLabel gives the MiB of one GPU.
	ModelLabel, MemoryLabel string
	// StrategyLabel says how partitions are offered, and PartitionedLabel whether there are any.
	StrategyLabel, PartitionedLabel string
	// PartitionedModel is in the name of a model whose GPUs are partitions.
	PartitionedModel string
}

// Table is some vendors. Where a node has the labels of several, the first counts.
type Table []Vendor

// Known are the vendors that berth reads.
var Known = Table{{
	Resources:        []string{fw.GPU},
	Partitions:       regexp.MustCompile(`^nvidia\.com/mig-(?:\dc\.)?(\d{1,2})g\.`),
	Driver:           "gpu.nvidia.com",
	ModelLabel:       "nvidia.com/gpu.product",
	MemoryLabel:      "nvidia.com/gpu.memory",
	StrategyLabel:    "nvidia.com/mig.strategy",
	PartitionedLabel: "node-role.kubernetes.io/mig-enabled",
	PartitionedModel: "-MIG-",
}}

// driverPrefix marks the GPU drivers and classes of vendors with no row too, such as gpu.amd.com.
const driverPrefix = "gpu."

// Shareable returns the vendor of framework.GPU.
func (t Table) Shareable() *Vendor {
	return &t[slices.IndexFunc(t, func(v Vendor) bool { return slices.Contains(v.Resources, fw.GPU) })]
}

// OfNode returns the vendor that names a node's model, or else the Shareable one.
func (t Table) OfNode(labels map[string]string) *Vendor {
	for i := range t {
		if _, labelled := labels[t[i].ModelLabel]; labelled {
			return &t[i]
		}
	}
	return t.Shareable()
}

// OtherGPUs returns what the devices in r.Other count as.
func (t Table) OtherGPUs(r *fw.Resources) (total fw.Share) {
	for _, amount := range r.Other {
		total = fw.AddCapped(total, fw.MulCapped(t.worth(amount.Name), amount.Value))
	}
	return total
}

func (t Table) worth(resource string) fw.Share {
	for i := range t {
		v := &t[i]
		if slices.Contains(v.Resources, resource) {
			return fw.WholeGPU
		}
		if v.Partitions == nil {
			continue
		}
		if match := v.Partitions.FindStringSubmatch(resource); match != nil {
			gpus, _ := strconv.ParseInt(match[1], 10, 64)
			return fw.MulCapped(gpus, fw.WholeGPU)
		}
	}
	return 0
}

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

// Strategy returns "single" or "mixed" for a node whose GPUs are partitioned, else nothing.
func (v *Vendor) Strategy(labels map[string]string, allocatable *fw.Resources) string {
	// The GPU operator labels every node with a strategy, whether it is partitioned or not.
	strategy := labels[v.StrategyLabel]
	if strategy != "single" && strategy != "mixed" {
		return ""
	}
	partitioned, err := strconv.ParseBool(labels[v.PartitionedLabel])
	if err != nil {
		partitioned = v.PartitionedModel != "" && strings.Contains(labels[v.ModelLabel], v.PartitionedModel) ||
			Table{{Partitions: v.Partitions}}.OtherGPUs(allocatable) > 0
	}
	if !partitioned {
		return ""
	}
	return strategy
}
