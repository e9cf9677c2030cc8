package place

import (
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
	"github.com/berth-scheduler/berth/internal/engine/rank"
)

// Rules are those that span nodes and touch one pod, ready to judge nodes until the cluster changes.
type Rules struct {
	examinations []fw.Examination
	pairing      Pairing
	work         *Work
}

// Examine returns a Wait instead of rules if neither a new node nor an eviction could help the pod.
func (p *Placer) Examine(pod *fw.Pod) (rules Rules, wait *fw.Wait) {
	for _, examiner := range p.policies.Examiners {
		if !examiner.Touches(pod) {
			continue
		}
		examination, wait := examiner.Examine(pod)
		if wait != nil {
			return Rules{}, wait
		}
		rules.examinations = append(rules.examinations, examination)
	}
	rules.pairing, rules.work = p.pair(pod), &p.Work
	return rules, nil
}

// Allow reports whether the rules let the pod onto a node, whatever becomes of its second node.
func (r Rules) Allow(node *fw.Node) bool { return r.Refusal(node) == nil }

// Refusal is why they do not, or nil.
func (r Rules) Refusal(node *fw.Node) *fw.Refusal {
	r.pairing = nil
	return r.judge(&choice{Candidate: rank.Candidate{Node: node}})
}

func (r Rules) empty() bool { return len(r.examinations) == 0 && r.pairing == nil }

// judge lowers a choice's fit to what the rules allow, and gives it its second node.
func (r Rules) judge(c *choice) *fw.Refusal {
	for _, examination := range r.examinations {
		r.work.Judged++
		now, refusal := examination.Judge(c.Node)
		if refusal != nil {
			return refusal
		}
		if !now {
			c.Fit = min(c.Fit, rank.Soon)
		}
		if picker, picks := examination.(fw.PickingExamination); picks {
			c.gpus = picker.PickGPUs(c.Node)
		}
	}
	if r.pairing == nil {
		return nil
	}
	second, refusal := r.pairing.With(c.Node)
	if refusal == nil {
		c.second, c.Fit = second, min(c.Fit, second.Fit)
	}
	return refusal
}

func (r Rules) repelled() *fw.NodeSet {
	for _, examination := range r.examinations {
		if repeller, lists := examination.(policyset.Repeller); lists {
			return repeller.Repelled()
		}
	}
	return nil
}

func (r Rules) wishful() (some []fw.WishfulExamination) {
	for _, examination := range r.examinations {
		if w, ok := examination.(fw.WishfulExamination); ok {
			some = append(some, w)
		}
	}
	return some
}
