package place

import (
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
	"github.com/berth-scheduler/berth/internal/engine/rank"
	"github.com/berth-scheduler/berth/internal/heap"
)

// choice is a node for one pod.
type choice struct {
	rank.Candidate
	// second is set once the rules have judged a pod that has a Pairing.
	second *Second
	// gpus, if set, are those that the rules want a sharer to take.
	gpus []int
}

func (a *choice) compare(b *choice) int {
	if a.second != nil && b.second != nil && a.Fit == b.Fit {
		if c := a.second.Compare(b.second); c != 0 {
			return c
		}
	}
	return a.Compare(&b.Candidate)
}

// choose returns the best nodes for a pod, best first, and at most limit of them.
// The slice is valid until the next call.
func (a *Attempt) choose(pod *fw.Pod, within *fw.NodeSet, limit int) []choice {
	if node, pinned := a.Pinned[pod]; pinned {
		if node == nil || within != nil && !slices.Contains(within.Nodes, node) {
			return nil
		}
		within = Only(node)
	}
	if proposed := a.placer.proposals[pod]; proposed != nil && within == nil && limit == 1 {
		chosen := a.chooseAmong(pod, Only(proposed), 1)
		if len(chosen) > 0 && (chosen[0].second == nil || chosen[0].second.Proposed) {
			return chosen
		}
	}
	if within = a.placer.Narrow(pod, within); within == nil {
		within = a.placer.Ranker.NamedBy(pod.Shape)
	}
	return a.chooseAmong(pod, within, limit)
}

func (a *Attempt) chooseAmong(pod *fw.Pod, within *fw.NodeSet, limit int) []choice {
	p, profile := a.placer, a.ownProfile(pod)
	best := p.Ranker.Best(pod.Shape, profile, within)
	if best.Fit < a.leastFit() {
		return nil
	}
	rules, wait := p.Examine(pod)
	if wait != nil {
		return nil
	}
	// These judge each node in the light of all the others.
	relative := len(rules.wishful()) > 0 || len(a.profile.FieldScorers) > 0 || rules.pairing != nil
	if limit == 1 && !relative && a.access(pod, best.Node) == Open {
		if within == nil && rules.empty() {
			best = a.spareIdleDomains(pod, profile, best)
		}
		a.chosen[0] = choice{Candidate: best}
		if rules.judge(&a.chosen[0]) == nil && a.chosen[0].Fit == best.Fit {
			return a.chosen[:]
		}
	}

	if relative {
		within = p.Ranker.SortedByName(within)
	} else if limit == 1 && !rules.empty() {
		if !a.scan(pod, profile, within, rules) {
			return nil
		}
		if a.access(pod, a.chosen[0].Node) == Open {
			return a.chosen[:]
		}
	}
	p.field = p.field[:0]
	for c := range p.Ranker.Candidates(pod.Shape, profile, within) {
		p.field = append(p.field, choice{Candidate: c})
	}
	field := p.field
	if relative {
		field, rules = a.judgeField(pod, field, rules), Rules{}
	}
	if relative && limit == 1 && len(field) > 0 {
		a.chosen[0] = bestOf(field)
		if a.chosen[0].Fit >= a.leastFit() && a.access(pod, a.chosen[0].Node) == Open {
			return a.chosen[:]
		}
	}
	return a.bestFirst(pod, field, rules, limit)
}

// scan puts in chosen the best node that the rules pass, if there is one. They judge only a node that would be the best so far.
func (a *Attempt) scan(pod *fw.Pod, profile *policyset.Profile, within *fw.NodeSet, rules Rules) (found bool) {
	best := &a.chosen[0]
	if found, settled := a.pastRepelled(pod, profile, within, rules); settled {
		return found
	}
	for next := range a.placer.Ranker.Candidates(pod.Shape, profile, within) {
		if next.Fit < a.leastFit() || found && next.Compare(&best.Candidate) > 0 {
			continue
		}
		if c := (choice{Candidate: next}); rules.judge(&c) == nil && c.Fit >= a.leastFit() && (!found || c.compare(best) < 0) {
			*best, found = c, true
		}
	}
	return found
}

// pastRepelled is a scan that skips the nodes which are known to repel the pod. It gives up at any other refusal.
func (a *Attempt) pastRepelled(pod *fw.Pod, profile *policyset.Profile, within *fw.NodeSet, rules Rules) (found, settled bool) {
	repelled := rules.repelled()
	for within == nil && repelled != nil {
		next, known := a.placer.Ranker.BestBut(pod.Shape, profile, repelled)
		if !known || next.Fit < a.leastFit() {
			return false, known
		}
		listed := len(repelled.Nodes)
		a.chosen[0] = choice{Candidate: next}
		if rules.judge(&a.chosen[0]) == nil {
			return true, a.chosen[0].Fit == next.Fit
		}
		if len(repelled.Nodes) == listed {
			break
		}
	}
	return false, false
}

func bestOf(field []choice) choice {
	best := &field[0]
	for i := range field {
		if field[i].compare(best) < 0 {
			best = &field[i]
		}
	}
	return *best
}

// judgeField keeps the choices that the rules pass, and adds to their ratings what depends on all of them.
func (a *Attempt) judgeField(pod *fw.Pod, field []choice, rules Rules) []choice {
	passed := field
	if !rules.empty() {
		passed = field[:0]
		for i := range field {
			if rules.judge(&field[i]) == nil {
				passed = append(passed, field[i])
			}
		}
	}
	nodes := a.placer.nodes[:0]
	for i := range passed {
		nodes = append(nodes, passed[i].Node)
	}
	a.placer.nodes = nodes
	for _, s := range a.profile.FieldScorers {
		for i, score := range s.Policy.ScoreField(pod, nodes) {
			passed[i].Score += s.Weight * score
		}
	}
	for _, w := range rules.wishful() {
		for i, wish := range w.Wishes(nodes) {
			passed[i].Wish += wish
		}
	}
	return passed
}

// bestFirst puts choices to the rules from the best down, and only as many as it must.
func (a *Attempt) bestFirst(pod *fw.Pod, field []choice, rules Rules, limit int) []choice {
	var chosen, lastResorts []choice
	left := heap.New(field, func(x, y choice) int { return x.compare(&y) })
	for left.Len() > 0 && len(chosen) < limit && left.First().Fit >= a.leastFit() {
		c := left.Pop()
		access, fit := a.access(pod, c.Node), c.Fit
		switch {
		case access == Closed:
			a.metReservation = true
		case rules.judge(&c) != nil:
		case c.Fit < fit:
			left.Push(c)
		case access == LastResort:
			lastResorts = append(lastResorts, c)
		case c.Fit == rank.Soon && len(lastResorts) > 0 && lastResorts[0].Fit == rank.Now && a.wantedBy(pod, lastResorts[0].Node) != nil:
			// No pod waits for room so that a later one need not.
			chosen, lastResorts = append(chosen, lastResorts[0]), lastResorts[1:]
			left.Push(c)
		default:
			chosen = append(chosen, c)
		}
	}
	if len(chosen) == 0 {
		return lastResorts[:min(limit, len(lastResorts))]
	}
	return chosen
}

// put places a pod on a node that choose returned.
func (a *Attempt) put(pod *fw.Pod, c choice) {
	a.placer.Work.Placed++
	to := fw.Position{State: fw.Promised, Node: c.Node}
	if pod.Shape.Slice.Devices > 0 {
		to.GPUs, c.Fit = a.pickGPUs(pod, c)
	}
	if c.Fit == rank.Now && !pod.StandIn {
		to.State = fw.Placed
	}
	if c.second != nil {
		to.Backup = c.second.Node
	}
	for _, picker := range a.placer.policies.ZonePickers {
		to.Zones = picker.PickZones(pod.Shape, c.Node)
		if to.Zones != nil {
			break
		}
	}
	a.cluster.Move(pod, to)
}

func (a *Attempt) pickGPUs(pod *fw.Pod, c choice) ([]int, rank.Fit) {
	if held := a.GPUs[pod]; len(held) > 0 {
		if fit := min(c.Fit, rank.FitOn(held, pod.Shape, c.Node), rank.WithinLimits(held, pod.Shape, a.profile, c.Node)); fit >= a.leastFit() {
			return held, fit
		}
	}
	if c.gpus != nil {
		return c.gpus, min(c.Fit, rank.FitOn(c.gpus, pod.Shape, c.Node))
	}
	gpus, _ := rank.PickGPUs(nil, pod.Shape, a.profile, c.Node, c.Fit)
	slices.Sort(gpus)
	return gpus, c.Fit
}
