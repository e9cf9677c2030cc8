package engine

import (
	"slices"
	"strings"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
)

// Candidate is one node as the decision for the explained pod saw it.
type Candidate struct {
	Node string `json:"node"`
	Fits bool   `json:"fits"`
	// AfterEvictions says that the room is not free yet.
	AfterEvictions bool     `json:"afterEvictions,omitempty"`
	Reasons        []string `json:"reasons"`
	// Scores holds each policy's own result, before its weight.
	Scores map[string]float64 `json:"scores"`
	// Wishes is how well the node meets the pod's soft wishes, which outrank the scores.
	Wishes float64 `json:"wishes,omitempty"`
	// Rank is 1 for the best node, and 0 for one that does not fit.
	Rank int `json:"rank,omitempty"`
}

func (e *Engine) isExplained(pod *fw.Pod) bool {
	return e.Explain != "" && strings.HasSuffix(e.Explain, pod.Name) && !pod.StandIn && e.Explain == pod.Key()
}

func (e *Engine) explains(step *fw.Step) bool {
	return e.Explain != "" && slices.ContainsFunc(step.Pods, e.isExplained)
}

// noteTurn records the nodes at the explained pod's turn, in case its step is
// refused before the pod itself is tried.
func (e *Engine) noteTurn(t *turn) {
	if e.Explain == "" {
		return
	}
	for _, step := range t.steps {
		if i := slices.IndexFunc(step.Pods, e.isExplained); i >= 0 {
			e.result.Candidates = e.attempt(step).survey(step.Pods[i], nil)
		}
	}
}

// noteUntried records the nodes for an explained pod that never had a turn.
func (e *Engine) noteUntried(pod *fw.Pod) {
	if e.result.Candidates == nil && e.isExplained(pod) && e.profileOf(pod.Gang) != nil {
		a := e.attempt(e.newStep(pod.Gang, []*fw.Pod{pod}))
		a.profile.tune()
		a.unreserved = true
		e.result.Candidates = a.survey(pod, nil)
	}
}

func (a *attempt) record(pod *fw.Pod, within *fw.NodeSet) {
	if a.real && a.e.isExplained(pod) {
		a.e.result.Candidates = a.survey(pod, within)
	}
}

// Survey describes every node for a waiting pod, between cycles, and decides nothing.
func (e *Engine) Survey(pod *fw.Pod, now time.Time) []Candidate {
	if pod.State != fw.Waiting || e.profileOf(pod.Gang) == nil {
		return nil
	}
	e.now = now
	return e.attempt(e.newStep(pod.Gang, []*fw.Pod{pod})).survey(pod, nil)
}

// survey describes every node, by name.
func (a *attempt) survey(pod *fw.Pod, within *fw.NodeSet) []Candidate {
	nodes := a.e.c.Nodes()
	all := make([]Candidate, len(nodes))
	for rank, c := range a.choose(pod, within, len(nodes)+1) {
		var gpus []int
		if pod.Shape.Slice.Devices > 0 {
			gpus, _ = a.profile.pickGPUs(nil, pod.Shape, c.node, c.fit == fitsNow)
		}
		scores := map[string]float64{}
		if lead := a.profile.lead; lead.Scorer != nil {
			scores[lead.name] = c.lead
		}
		for _, s := range a.profile.scorers {
			scores[s.name] = s.Score(pod.Shape, c.node, gpus)
		}
		all[c.node.ID] = Candidate{Node: c.node.Name, Fits: true, AfterEvictions: c.fit == fitsSoon,
			Reasons: []string{}, Scores: scores, Wishes: c.wish, Rank: rank + 1}
	}
	exams, wait := a.e.examine(pod)
	inside := make([]bool, len(nodes))
	for _, node := range a.e.nodesOf(within) {
		inside[node.ID] = true
	}
	for _, node := range nodes {
		if node.Object == nil || all[node.ID].Fits {
			continue
		}
		var reasons []string
		refusal := a.refusal(pod, node, exams, func(s shortfall) { reasons = append(reasons, s.describe(pod.Shape, "")) })
		switch {
		case refusal != nil:
			reasons = append(reasons, refusal.Cause)
		case reasons != nil:
		case wait != nil:
			reasons = append(reasons, wait.Detail.String())
		case a.pinned && pod.Nominated != "":
			reasons = append(reasons, "room is held for the pod on "+pod.Nominated)
		case !inside[node.ID]:
			reasons = append(reasons, "outside the gang's "+within.Level+" "+within.Name)
		case a.access(pod, node) != open:
			reasons = append(reasons, "reserved for gang "+a.e.reservations.byNode[node][0].gang.Key())
		default:
			reasons = append(reasons, "its room is not free yet")
		}
		all[node.ID] = Candidate{Node: node.Name, Reasons: reasons, Scores: map[string]float64{}}
	}
	all = slices.DeleteFunc(all, func(c Candidate) bool { return c.Node == "" })
	slices.SortFunc(all, func(x, y Candidate) int { return strings.Compare(x.Node, y.Node) })
	a.addFieldScores(pod, all)
	return all
}

func (a *attempt) addFieldScores(pod *fw.Pod, all []Candidate) {
	fitting := slices.DeleteFunc(slices.Clone(all), func(c Candidate) bool { return !c.Fits })
	nodes := make([]*fw.Node, len(fitting))
	for i, c := range fitting {
		nodes[i] = a.e.c.Node(c.Node)
	}
	for _, s := range a.profile.fieldScorers {
		for i, score := range s.ScoreField(pod, nodes) {
			fitting[i].Scores[s.name] = score
		}
	}
}
