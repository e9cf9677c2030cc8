package place

import (
	"slices"
	"strings"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster/fit"
	"github.com/berth-scheduler/berth/internal/engine/rank"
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

// Explainer keeps what the decision for one pod saw.
type Explainer struct {
	// Pod is the pod to explain, or nil.
	Pod        *fw.Pod
	Candidates []Candidate
}

func (x *Explainer) concerns(step *fw.Step) bool {
	return x.Pod != nil && slices.Contains(step.Pods, x.Pod)
}

// Record surveys the nodes as they are, if the explained pod is part of the step.
func (p *Placer) Record(step *fw.Step) {
	if p.Explainer.concerns(step) {
		p.Explainer.Candidates = p.Attempt(Request{Step: step}).Survey(p.Explainer.Pod, nil)
	}
}

func (a *Attempt) explain(pod *fw.Pod, within *fw.NodeSet) {
	if a.Final && pod == a.placer.Explainer.Pod {
		a.placer.Explainer.Candidates = a.Survey(pod, within)
	}
}

// Survey describes every node for a pod, by name, and changes nothing.
func (a *Attempt) Survey(pod *fw.Pod, within *fw.NodeSet) []Candidate {
	return diagnose(a).survey(pod, within)
}

func (a diagnosis) survey(pod *fw.Pod, within *fw.NodeSet) []Candidate {
	nodes := a.cluster.Nodes()
	all := make([]Candidate, len(nodes))
	for i, c := range a.choose(pod, within, len(nodes)+1) {
		all[c.Node.ID] = Candidate{Node: c.Node.Name, Fits: true, AfterEvictions: c.Fit == rank.Soon,
			Reasons: []string{}, Scores: a.scores(pod.Shape, c), Wishes: c.Wish, Rank: i + 1}
	}
	rules, wait := a.placer.Examine(pod)
	inside := make([]bool, len(nodes))
	for _, node := range a.placer.Ranker.Nodes(within) {
		inside[node.ID] = true
	}
	for _, node := range nodes {
		if node.Object == nil || all[node.ID].Fits {
			continue
		}
		var reasons []string
		refusal := a.rejection(pod, node, rules, func(s fit.Shortfall) { reasons = append(reasons, s.Describe(pod.Shape, "")) })
		switch {
		case refusal != nil:
			reasons = append(reasons, refusal.Cause)
		case reasons != nil:
		case wait != nil:
			reasons = append(reasons, wait.Detail.String())
		case a.Pinned[pod] != nil:
			reasons = append(reasons, "room is held for the pod on "+a.Pinned[pod].Name)
		case !inside[node.ID]:
			reasons = append(reasons, "outside the gang's "+within.Level+" "+within.Name)
		case a.wantedBy(pod, node) != nil:
			reasons = append(reasons, "it is the only node for another waiting pod")
		case a.access(pod, node) != Open:
			holder, _ := a.placer.Gatekeeper.Holder(pod, node)
			reasons = append(reasons, "reserved for gang "+holder.Key())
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

func (a diagnosis) scores(shape *fw.Shape, c choice) map[string]float64 {
	var gpus []int
	if shape.Slice.Devices > 0 {
		gpus, _ = rank.PickGPUs(nil, shape, a.profile, c.Node, c.Fit)
	}
	scores := map[string]float64{}
	if lead := a.profile.Lead; lead.Policy != nil {
		scores[lead.Name] = c.Lead
	}
	for _, s := range a.profile.Scorers {
		scores[s.Name] = s.Policy.Score(shape, c.Node, gpus)
	}
	return scores
}

func (a diagnosis) addFieldScores(pod *fw.Pod, all []Candidate) {
	fitting := slices.DeleteFunc(slices.Clone(all), func(c Candidate) bool { return !c.Fits })
	nodes := make([]*fw.Node, len(fitting))
	for i, c := range fitting {
		nodes[i] = a.cluster.Node(c.Node)
	}
	for _, s := range a.profile.FieldScorers {
		for i, score := range s.Policy.ScoreField(pod, nodes) {
			fitting[i].Scores[s.Name] = score
		}
	}
}
