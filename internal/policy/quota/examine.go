package quota

import (
	"cmp"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
)

// Touches implements framework.Examiner.
func (p *Policy) Touches(pod *fw.Pod) bool {
	if pod.Gang.Queue.Implicit || pod.Gang.Queue.Problem != "" || pod.Shape.GPUResource() == "" {
		return false
	}
	for q := pod.Gang.Queue; q != nil; q = q.Parent {
		bounded := q.Accounts[fw.DimGPU].Limit != fw.Unlimited || !pod.Gang.Preemptible
		if boundsModels(q) || bounded && p.cluster.ChargeVaries(pod) {
			return true
		}
	}
	return p.isTight(pod)
}

func boundsModels(q *fw.Queue) bool {
	return slices.ContainsFunc(q.Accounts[fw.Basic:], func(account fw.Account) bool { return account.Bounded && account.Dimension.PerModel })
}

// isTight reports whether a sharer's queue could not afford a GPU of their own for all the pods of its gang.
func (p *Policy) isTight(pod *fw.Pod) bool {
	devices := pod.Shape.Slice.Devices
	if devices == 0 {
		return false
	}
	left, _ := p.wholeGPUsLeft(pod, 0)
	return left < float64(devices*len(pod.Gang.Pods))*float64(fw.WholeGPU)
}

// Examine implements framework.Examiner.
func (p *Policy) Examine(pod *fw.Pod) (fw.Examination, *fw.Wait) {
	return &examination{Policy: p, pod: pod, tight: p.isTight(pod), refusals: map[hardware]*fw.Refusal{}, pinning: map[float64]*fw.Refusal{}}, nil
}

// hardware is equal for nodes on which a pod is charged the same.
type hardware struct {
	model, stock  string
	gpuMiB, worth int64
}

type examination struct {
	*Policy
	pod      *fw.Pod
	tight    bool
	refusals map[hardware]*fw.Refusal
	// pinning is by how much more the queue would keep to itself.
	pinning map[float64]*fw.Refusal
}

func refusalFor(wait *fw.Wait) *fw.Refusal {
	if wait == nil {
		return nil
	}
	return &fw.Refusal{Cause: wait.Detail.String(), Wait: wait}
}

// Judge implements framework.Examination.
func (e *examination) Judge(node *fw.Node) (now bool, refusal *fw.Refusal) {
	key := hardware{node.GPUModel, node.DeviceStock, node.GPUMemoryMiB, node.Worth.Of(e.pod.Shape.GPUResource(), 0)}
	refusal, known := e.refusals[key]
	if !known {
		refusal = refusalFor(e.checkOn(node))
		e.refusals[key] = refusal
	}
	if refusal != nil || !e.tight {
		return true, refusal
	}
	_, more := e.leastPinning(node)
	if refusal, known = e.pinning[more]; !known && more > 0 {
		_, wait := e.wholeGPUsLeft(e.pod, more)
		refusal = refusalFor(wait)
		e.pinning[more] = refusal
	}
	return true, refusal
}

func (e *examination) checkOn(node *fw.Node) *fw.Wait {
	charge := e.cluster.ChargeOn([]*fw.Pod{e.pod}, node)
	for dim, d := range e.cluster.Dimensions() {
		if d.Resource != fw.GPU {
			charge[dim] = 0
		}
	}
	return check(e.pod.Gang, charge, e.cluster.Replaced(e.pod))
}

// PickGPUs implements framework.PickingExamination.
func (e *examination) PickGPUs(node *fw.Node) []int {
	if !e.tight {
		return nil
	}
	gpus, _ := e.leastPinning(node)
	return gpus
}

// leastPinning returns the GPUs on which a sharer adds least to what its queue keeps to itself, and how much that is.
func (e *examination) leastPinning(node *fw.Node) (gpus []int, more float64) {
	type option struct {
		gpu        int
		more, held fw.Share
		late       bool
	}
	slice, idle := e.pod.Shape.Slice, node.IdleGPUs(&node.Soon)
	share := slice.ShareOf(node.GPUMemoryMiB)
	var options []option
	for gpu := range int(node.Allocatable.GPUs) {
		o := option{gpu, share, node.Soon.Held(gpu), node.Now.Held(gpu)+share > fw.WholeGPU}
		if o.held+share > fw.WholeGPU || o.held == 0 && idle == 0 {
			continue
		}
		if o.held == 0 {
			o.more, idle = fw.WholeGPU, idle-1
		} else if queue, pinned := node.SoleUser(gpu); queue == e.pod.Gang.Queue {
			o.more = 0
			if pinned == 0 && !e.pod.Gang.Preemptible {
				o.more = fw.WholeGPU
			}
		}
		options = append(options, o)
	}
	if len(options) < slice.Devices {
		return nil, 0
	}
	slices.SortStableFunc(options, func(a, b option) int {
		return cmp.Or(cmp.Compare(a.more, b.more), fw.TrueFirst(!a.late, !b.late), cmp.Compare(b.held, a.held))
	})
	for _, o := range options[:slice.Devices] {
		gpus, more = append(gpus, o.gpu), more+float64(node.Worth.Scale(o.more))
	}
	slices.Sort(gpus)
	return gpus, more
}
