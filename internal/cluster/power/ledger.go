package power

import (
	"math"

	fw "github.com/berth-scheduler/berth/framework"
)

// LoadIn returns the load of the pods in one of a node's ledgers. Room that is held for backups draws nothing.
func LoadIn(node *fw.Node, l *fw.Ledger) Load {
	return Load{
		Millicores: max(0, l.Used.CPU-node.Placeholder.CPU),
		BusyGPUs:   min(max(0, l.Used.GPUs-node.Placeholder.GPUs), fw.MaxGPUs) + l.SharedGPUs,
		OtherGPUs:  l.OtherGPUs,
		Awake:      true,
	}
}

// With returns the load with one more pod, which if it shares takes so many GPUs that were idle.
func (l Load) With(shape *fw.Shape, node *fw.Node, wakes int) Load {
	l.Millicores = fw.AddCapped(l.Millicores, shape.Requests.CPU)
	l.BusyGPUs += min(shape.Requests.GPUs, fw.MaxGPUs) + int64(wakes)
	l.OtherGPUs += shape.OtherGPUsOn(node)
	return l
}

// Full is a load at which any node draws the most that it can.
var Full = Load{Millicores: math.MaxInt64, BusyGPUs: fw.MaxGPUs, OtherGPUs: fw.MaxGPUs * fw.WholeGPU, Awake: true}
