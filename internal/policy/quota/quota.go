// Package quota keeps each queue within its limit, and its non-preemptible pods within its quota.
package quota

import (
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/humanize"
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
			if held := account.Allocated.Float(); account.Dimension.Above(held+more, account.Limit) {
				return p.wait(fw.OverLimit, "queue %s holds %s of its limit of %s, and this needs %s", q, dim, held, account.Limit, more)
			}
			if held := account.NonPreemptible.Float(); !gang.Preemptible && overQuota == nil && account.Dimension.Above(held+more, account.Quota) {
				overQuota = p.wait(fw.OverQuota, "non-preemptible pods of queue %s hold %s of its quota of %s, and this needs %s", q, dim, held, account.Quota, more)
			}
		}
	}
	return overQuota
}

func (p *Policy) wait(reason fw.Reason, format string, q *fw.Queue, dim int, held, bound, more float64) *fw.Wait {
	d := q.Accounts[dim].Dimension
	return &fw.Wait{Reason: reason, Detail: fw.Words(func() string {
		return fw.Sayf(format, q.Name, humanize.In(d, held), humanize.WithNoun(d, bound), humanize.In(d, more)).String()
	})}
}

// Touches implements framework.Examiner.
func (p *Policy) Touches(pod *fw.Pod) bool {
	if !pod.Shape.WantsGPU() {
		return false
	}
	for q := pod.Gang.Queue; q != nil && !q.Implicit; q = q.Parent {
		bounded := q.Accounts[fw.DimGPU].Limit != fw.Unlimited || !pod.Gang.Preemptible
		if boundsModels(q) || pod.Shape.Slice.MiB > 0 && bounded {
			return true
		}
	}
	return false
}

func boundsModels(q *fw.Queue) bool {
	for dim := range q.Accounts {
		if account := &q.Accounts[dim]; account.Bounded && account.Dimension.PerModel {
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
	table := e.cluster.Dimensions()
	charge := make([]float64, len(table))
	for dim, d := range table {
		if d.Resource == fw.GPU {
			charge[dim] = float64(e.cluster.ChargeIn(dim, e.pod, node))
		}
	}
	if wait := e.check(e.pod.Gang, charge); wait != nil {
		refusal = &fw.Refusal{Cause: wait.Detail.String(), Wait: wait}
	}
	e.refusals[key] = refusal
	return true, refusal
}
