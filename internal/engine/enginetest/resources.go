package enginetest

import (
	"fmt"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
)

// resourceKeys count whole units, but for share, which is a percentage of each of so many devices.
const resourceKeys = "gpu cpu memory pods fpga share devices"

// Shape returns that of a pod with such words as "gpu=1 cpu=2".
func Shape(text string) *fw.Shape { return parse("pods=1 "+text, "rack").shape() }

func (w words) resources() fw.Resources {
	r := fw.Resources{GPUs: w.number("gpu"), CPU: 1000 * w.number("cpu"), Memory: w.number("memory"), Pods: w.number("pods")}
	if n := w.number("fpga"); n > 0 {
		r.Other = []fw.Amount{{Name: "fpga", Value: n}}
	}
	return r
}

func (w words) shape() *fw.Shape {
	shape := &fw.Shape{Requests: w.resources(), Bounded: w.has("within")}
	if w.has("share") {
		shape.Slice = fw.Slice{Devices: max(1, int(w.number("devices"))), Share: w.number("share") * fw.WholeGPU / 100}
	}
	if w.has("rack") {
		shape.Rules = &fw.NodeRules{Key: w["rack"], Selector: map[string]string{"rack": w["rack"]}}
	}
	shape.Key = fmt.Sprint(shape.Requests, shape.Slice, shape.Bounded, w["rack"])
	return shape
}

// queueSpec sets terms for GPUs, and leaves the other dimensions open.
func queueSpec(name, parent string, quota, limit float64) fw.QueueSpec {
	spec := fw.QueueSpec{Name: name, ParentName: parent, Priority: 100, Terms: cluster.BasicTerms(fw.Terms{Limit: fw.Unlimited, Weight: 1})}
	spec.Terms[fw.Dimension{Resource: fw.GPU}] = fw.Terms{Quota: quota * float64(fw.WholeGPU), Limit: limit * float64(fw.WholeGPU), Weight: 1}
	return spec
}

// Held returns how many GPUs a queue is charged for.
func (w *World) Held(queue string) float64 {
	return w.Cluster.Queue(queue).Accounts[fw.DimGPU].Allocated.Float() / float64(fw.WholeGPU)
}
