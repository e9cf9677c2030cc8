package engine

import (
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
)

// examinations are the rules that touch one pod, ready to judge nodes.
type examinations []fw.Examination

func (e *Engine) examine(pod *fw.Pod) (exams examinations, wait *fw.Wait) {
	for _, examiner := range e.examiners {
		if examiner.Touches(pod) {
			exam, wait := examiner.Examine(pod)
			if wait != nil {
				return nil, wait
			}
			exams = append(exams, exam)
		}
	}
	return exams, nil
}

// judge lowers a candidate's fit to what the examinations allow.
func (exams examinations) judge(c *candidate) *fw.Refusal {
	for _, exam := range exams {
		now, refusal := exam.Judge(c.node)
		if refusal != nil {
			c.fit = fitsNever
			return refusal
		}
		if !now {
			c.fit = min(c.fit, fitsSoon)
		}
		if pairing, is := exam.(*pairing); is {
			c.backup = pairing.chosen
		}
	}
	return nil
}

func (exams examinations) wishful() (some []fw.WishfulExamination) {
	for _, exam := range exams {
		if w, ok := exam.(fw.WishfulExamination); ok {
			some = append(some, w)
		}
	}
	return some
}

// choose returns the best nodes for a pod, best first, and at most limit of them.
// The slice is valid until the next call.
func (a *attempt) choose(pod *fw.Pod, within *fw.NodeSet, limit int) []candidate {
	e := a.e
	if a.pinned && pod.Nominated != "" {
		node := e.c.Node(pod.Nominated)
		if node == nil || within != nil && !slices.Contains(within.Nodes, node) {
			return nil
		}
		within = &fw.NodeSet{Nodes: []*fw.Node{node}}
	}
	if host := e.proposals[pod].host; host != nil && within == nil && limit == 1 {
		chosen := a.choose(pod, &fw.NodeSet{Nodes: []*fw.Node{host}}, 1)
		if len(chosen) > 0 && (pod.Bounds == nil || chosen[0].backup.memory == proposed) {
			return chosen
		}
	}
	within = e.narrow(pod, within)
	best := e.best(pod.Shape, a.profile, within)
	if best.fit < a.least() {
		return nil
	}
	exams, wait := e.examine(pod)
	if wait != nil {
		return nil
	}
	wishful := exams.wishful()
	// These judge each node in the light of all the others.
	whole := len(wishful) > 0 || len(a.profile.fieldScorers) > 0 || pod.Bounds != nil
	if fit := best.fit; limit == 1 && !whole && a.access(pod, best.node) == open {
		if exams.judge(&best) == nil && best.fit == fit {
			a.chosen[0] = best
			return a.chosen[:]
		}
	}

	if whole {
		within = e.sortedByName(within)
	}
	all := slices.AppendSeq(e.rankings.field[:0], e.candidates(pod.Shape, a.profile, within))
	if e.rankings.field = all; whole {
		all, exams = a.judgeField(pod, all, exams), nil
		if len(all) > 0 && limit == 1 {
			if a.chosen[0] = firstOf(all); a.chosen[0].fit >= a.least() && a.access(pod, a.chosen[0].node) == open {
				return a.chosen[:]
			}
		}
	}
	return a.sift(pod, newHeap(all, compareCandidates), exams, limit)
}

func firstOf(all []candidate) candidate {
	first := &all[0]
	for i := range all {
		if all[i].before(first) < 0 {
			first = &all[i]
		}
	}
	return *first
}

// judgeField keeps the candidates that pass, and adds to their marks what depends on all of them.
func (a *attempt) judgeField(pod *fw.Pod, all []candidate, exams examinations) []candidate {
	passed, nodes := all, a.e.rankings.nodes[:0]
	if len(exams) > 0 {
		passed = all[:0]
		for i := range all {
			if exams.judge(&all[i]) == nil {
				passed = append(passed, all[i])
			}
		}
	}
	for i := range passed {
		nodes = append(nodes, passed[i].node)
	}
	a.e.rankings.nodes = nodes
	for _, s := range a.profile.fieldScorers {
		for i, score := range s.ScoreField(pod, nodes) {
			passed[i].score += s.weight * score
		}
	}
	for _, w := range exams.wishful() {
		for i, wish := range w.Wishes(nodes) {
			passed[i].wish += wish
		}
	}
	return passed
}

// sift examines candidates from the best down, and only as many as it must.
func (a *attempt) sift(pod *fw.Pod, pool *heap[candidate], exams examinations, limit int) []candidate {
	var chosen, contested []candidate
	for !pool.empty() && len(chosen) < limit && pool.first().fit >= a.least() {
		c := pool.pop()
		access, fit := a.access(pod, c.node), c.fit
		switch {
		case access == closed || exams.judge(&c) != nil:
		case c.fit < fit:
			pool.push(c)
		case access == lastChance:
			contested = append(contested, c)
		default:
			chosen = append(chosen, c)
		}
	}
	if len(chosen) == 0 {
		return contested[:min(limit, len(contested))]
	}
	return chosen
}

// put places a pod on a node that choose returned.
func (a *attempt) put(pod *fw.Pod, c candidate) {
	to := fw.Position{State: fw.Promised, Node: c.node}
	if c.fit == fitsNow {
		to.State = fw.Placed
	}
	if pod.Shape.Slice.Devices > 0 {
		to.GPUs, _ = a.profile.pickGPUs(nil, pod.Shape, c.node, c.fit == fitsNow)
		slices.Sort(to.GPUs)
	}
	if c.backup != nil {
		to.Backup = c.backup.node
	}
	for _, picker := range a.e.zonePickers {
		if to.Zones = picker.PickZones(pod.Shape, c.node); to.Zones != nil {
			break
		}
	}
	a.e.c.Move(pod, to)
}

// place puts a pod on the best node that takes it.
func (a *attempt) place(pod *fw.Pod, within *fw.NodeSet) bool {
	a.record(pod, within)
	chosen := a.choose(pod, within, 1)
	if len(chosen) > 0 {
		a.put(pod, chosen[0])
	}
	return len(chosen) > 0
}
