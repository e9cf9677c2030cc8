package framework

// Dimension is one thing that queues count: a row of Cluster.Dimensions. Accounts,
// charges, shares and pools are all indexed like that table.
type Dimension struct {
	// Resource is what pods request. GPU stands for every kind of GPU, and is counted as Share.
	Resource string
	// PerModel marks a row that counts once more the GPUs of one Model, which DimGPU has too.
	PerModel bool
	Model    string
}

// Every table starts with the Basic dimensions. The rows that queues add come after them.
const (
	DimGPU = iota
	DimCPU
	DimMemory
	Basic
)

// Name returns the resource as Queues and metrics call it.
func (d *Dimension) Name() string {
	if d.Resource == GPU {
		return "gpu"
	}
	return d.Resource
}

// Unit returns one GPU, millicore, byte or device in the dimension's own count.
func (d *Dimension) Unit() float64 {
	if d.Resource == GPU {
		return float64(WholeGPU)
	}
	return 1
}

// Scale returns the Kubernetes quantity 1 in the dimension's own count.
func (d *Dimension) Scale() float64 {
	if d.Resource == CPU {
		return 1000
	}
	return d.Unit()
}

// Above reports whether amount passes bound by more than a millionth of a Unit.
func (d *Dimension) Above(amount, bound float64) bool {
	return amount > bound && amount > bound+1e-6*d.Unit()
}

// Covers reports whether the dimension counts what is on nodes of a GPU model.
func (d *Dimension) Covers(model string) bool { return !d.PerModel || d.Model == model }

// Need returns what a shape takes out of Free, on GPUs with so much memory.
func (d *Dimension) Need(shape *Shape, gpuMiB int64) int64 {
	if d.Resource == GPU {
		return shape.GPUShare(gpuMiB)
	}
	return shape.Requests.Get(d.Resource)
}

// Free returns what an ordinary pod could get on a node, once leaving pods are gone.
func (d *Dimension) Free(node *Node) int64 {
	switch {
	case !node.Serves() || !d.Covers(node.GPUModel):
		return 0
	case d.Resource == GPU:
		return node.FreeGPU(&node.Soon)
	}
	return node.Free(&node.Soon, d.Resource)
}

// HeldBy reports whether a pod on a node holds any of the dimension.
func (d *Dimension) HeldBy(pod *Pod) bool {
	if d.Resource == GPU {
		return d.Covers(pod.Node.GPUModel) && pod.Shape.GPUResource() != ""
	}
	return pod.Shape.Requests.Get(d.Resource) > 0
}

// Dimensions is the table of what queues count.
type Dimensions []Dimension

// Resources yields one row for each resource, with its index. It leaves out those that are PerModel.
func (table Dimensions) Resources(yield func(dim int, d Dimension) bool) {
	for dim, d := range table {
		if !d.PerModel && !yield(dim, d) {
			return
		}
	}
}
