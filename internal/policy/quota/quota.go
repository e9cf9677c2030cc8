// Package quota keeps each queue within its limit, and its non-preemptible pods within its quota.
package quota

import (
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
)

// Policy is an Admitter, and an Examiner of the pods whose charge depends on their node.
type Policy struct{ cluster fw.Cluster }

// New returns the policy.
func New(cluster fw.Cluster) *Policy { return &Policy{cluster} }

// Name implements framework.Policy.
func (*Policy) Name() string { return "Quota" }

// Admit implements framework.Admitter.
func (p *Policy) Admit(step *fw.Step) *fw.Wait { return p.check(step.Gang, step.Charge) }

func (p *Policy) check(gang *fw.Gang, charge []float64) (overQuota *fw.Wait) {
	for q := gang.Queue; q != nil && !q.Implicit; q = q.Parent {
		for dim, more := range charge {
			account := &q.Accounts[dim]
			if more == 0 || !account.Bounded {
				continue
			}
			if held := account.Allocated.Float(); fw.Above(dim, held+more, account.Limit) {
				return p.wait(fw.OverLimit, "queue %s holds %s of its limit of %s, and this needs %s", q, dim, held, account.Limit, more)
			}
			if held := account.NonPreemptible.Float(); !gang.Preemptible && overQuota == nil && fw.Above(dim, held+more, account.Quota) {
				overQuota = p.wait(fw.OverQuota, "non-preemptible pods of queue %s hold %s of its quota of %s, and this needs %s", q, dim, held, account.Quota, more)
			}
		}
	}
	return overQuota
}

func (p *Policy) wait(reason fw.Reason, format string, q *fw.Queue, dim int, held, bound, more float64) *fw.Wait {
	models := p.cluster.Models()
	return &fw.Wait{Reason: reason, Detail: fw.Words(func() string {
		return fw.Sayf(format, q.Name, fw.FormatDim(dim, held), fw.Amounts(dim, bound, models), fw.FormatDim(dim, more)).String()
	})}
}

// Touches implements framework.Examiner.
func (p *Policy) Touches(pod *fw.Pod) bool {
	if !pod.Shape.WantsGPU() {
		return false
	}
	for q := pod.Gang.Queue; q != nil && !q.Implicit; q = q.Parent {
		bounded := q.Terms[fw.DimGPU].Limit != fw.Unlimited || !pod.Gang.Preemptible
		if len(q.ModelTerms) > 0 || pod.Shape.Slice.MiB > 0 && bounded {
			return true
		}
	}
	return false
}

// Examine implements framework.Examiner.
func (p *Policy) Examine(pod *fw.Pod) (fw.Examination, *fw.Wait) {
	return &examination{p, pod, map[hardware]*fw.Refusal{}}, nil
}

type hardware struct {
	model  string
	gpuMiB int64
}

type examination struct {
	*Policy
	pod      *fw.Pod
	refusals map[hardware]*fw.Refusal
}

func (e *examination) Judge(node *fw.Node) (now bool, refusal *fw.Refusal) {
	key := hardware{node.GPUModel, node.GPUMemoryMiB}
	if refusal, known := e.refusals[key]; known {
		return true, refusal
	}
	models := e.cluster.Models()
	charge := make([]float64, fw.Basic+len(models))
	charge[fw.DimGPU] = float64(e.cluster.Charge(e.pod, node)[fw.DimGPU])
	if i, listed := slices.BinarySearch(models, node.GPUModel); listed {
		charge[fw.Basic+i] = charge[fw.DimGPU]
	}
	if wait := e.check(e.pod.Gang, charge); wait != nil {
		refusal = &fw.Refusal{Cause: wait.Detail.String(), Wait: wait}
	}
	e.refusals[key] = refusal
	return true, refusal
}
