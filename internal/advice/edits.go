package advice

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/humanize"
	"github.com/berth-scheduler/berth/internal/input/gpuvendor"
)

// Each function here returns the edits of one kind that could help a step, the smallest first.

func preemptibility(step *fw.Step) []edit {
	gang := step.Gang
	if gang.Preemptible || gang.Queue.Implicit || gang.Root.Active > 0 {
		return nil
	}
	return []edit{{
		Edit{Preemptibility, "preemptible", "make it preemptible (label " + v1alpha1.Group + "/preemptibility: preemptible)"},
		func(pods []*fw.Pod) ([]*fw.Pod, func()) {
			return pods, set([]*fw.Gang{gang}, func(g *fw.Gang) *bool { return &g.Preemptible }, true)
		},
	}}
}

// topologies widens the whole gang's required level one at a time, and then drops those of its subgroups too.
func topologies(step *fw.Step) (edits []edit) {
	root := step.Gang.Root
	topology := func(g *fw.Group) **fw.Constraint { return &g.Topology }
	if c := root.Topology; c != nil {
		for required := c.Required - 1; required > 0; required-- {
			wider := &fw.Constraint{Levels: c.Levels, Required: required, Preferred: required}
			edits = append(edits, edit{
				Edit{RequiredTopology, requiredLevel(wider), fmt.Sprintf("require one %s in place of one %s", requiredLevel(wider), requiredLevel(c))},
				func(pods []*fw.Pod) ([]*fw.Pod, func()) { return pods, set([]*fw.Group{root}, topology, wider) },
			})
		}
	}
	if groups := requiring(root); len(groups) > 0 {
		edits = append(edits, edit{
			Edit{RequiredTopology, "", "do not require one " + requiredLevel(groups[0].Topology)},
			func(pods []*fw.Pod) ([]*fw.Pod, func()) { return pods, set(groups, topology, nil) },
		})
	}
	return edits
}

// requiring returns the groups at or below one that have a required level.
func requiring(group *fw.Group) (groups []*fw.Group) {
	if group.Topology != nil && group.Topology.Required > 0 {
		groups = append(groups, group)
	}
	for _, child := range group.Children {
		groups = append(groups, requiring(child)...)
	}
	return groups
}

// maxModels is how many other GPU models are tried.
const maxModels = 6

// models tries those with the most free GPUs first.
func (a *Adviser) models(step *fw.Step) (edits []edit) {
	selecting := slices.IndexFunc(step.Pods, func(pod *fw.Pod) bool { return pod.Shape.Models != nil })
	if selecting < 0 || slices.ContainsFunc(step.Pods, func(pod *fw.Pod) bool { return pod.Object != nil && len(pod.Object.Spec.ResourceClaims) > 0 }) {
		return nil
	}
	selected := step.Pods[selecting].Shape.Models
	free := func(pool *fw.Pool) float64 { return pool.Capacity[fw.DimGPU].Float() - pool.Used[fw.DimGPU].Float() }
	pools := slices.DeleteFunc(slices.Clone(a.scheduler.Cluster.Pools()), func(pool *fw.Pool) bool {
		return pool.Model == "" || pool.Capacity[fw.DimGPU].Float() == 0 || slices.Contains(selected, pool.Model)
	})
	slices.SortStableFunc(pools, func(x, y *fw.Pool) int { return cmp.Compare(free(y), free(x)) })
	for _, pool := range pools[:min(len(pools), maxModels)] {
		edits = append(edits, edit{
			Edit{GPUModel, pool.Model, fmt.Sprintf("select the GPU model %s in place of %s", pool.Model, humanize.Some(selected, 2))},
			func(pods []*fw.Pod) ([]*fw.Pod, func()) { return onModel(pods, pool.Model), func() {} },
		})
	}
	return edits
}

// onModel returns stand-ins that select another model. The pods themselves stay as they are, as policies keep notes on them.
func onModel(pods []*fw.Pod, model string) (standIns []*fw.Pod) {
	shapes := map[*fw.Shape]*fw.Shape{}
	for _, pod := range pods {
		standIn := plan.StandInFor(pod)
		standIns = append(standIns, standIn)
		if pod.Shape.Models == nil {
			continue
		}
		if shapes[pod.Shape] == nil {
			shape := *pod.Shape
			shape.Key, shape.Models, shape.Rules = shape.Key+" on "+model, []string{model}, rulesForModel(shape.Rules, model)
			shapes[pod.Shape] = &shape
		}
		standIn.Shape = shapes[pod.Shape]
		if pod.Object != nil {
			standIn.Object = pod.Object.DeepCopy()
			standIn.Object.Spec.NodeSelector = standIn.Shape.Rules.Selector
			if affinity := standIn.Object.Spec.Affinity; affinity != nil {
				affinity.NodeAffinity = standIn.Shape.Rules.Affinity
			}
		}
	}
	return standIns
}

func rulesForModel(rules *fw.NodeRules, model string) *fw.NodeRules {
	changed := new(*rules)
	changed.Key, changed.Selector, changed.Affinity = rules.Key+" on "+model, maps.Clone(rules.Selector), rules.Affinity.DeepCopy()
	namesModel := func(label string) bool {
		return slices.ContainsFunc(gpuvendor.Known, func(v gpuvendor.Vendor) bool { return v.ModelLabel == label })
	}
	for label := range changed.Selector {
		if namesModel(label) {
			changed.Selector[label] = model
		}
	}
	if changed.Affinity == nil || changed.Affinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return changed
	}
	for _, term := range changed.Affinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		for i, requirement := range term.MatchExpressions {
			if namesModel(requirement.Key) && requirement.Operator == corev1.NodeSelectorOpIn {
				term.MatchExpressions[i].Values = []string{model}
			}
		}
	}
	return changed
}

// resubmitTime is left for the owner to act in, before an estimate would end too late.
const resubmitTime = 5 * time.Minute

// estimates returns the run times that end before a reservation is needed, the longest first.
// The engine believes an estimate only of a gang that it could evict, and of any other only a deadline.
func (a *Adviser) estimates(step *fw.Step) (edits []edit) {
	var lengths []time.Duration
	for _, r := range a.scheduler.Engine.Reservations() {
		if length := r.Start.Sub(a.now); r.Gang != step.Gang && length >= resubmitTime+time.Minute {
			lengths = append(lengths, (length - resubmitTime).Truncate(time.Minute))
		}
	}
	slices.Sort(lengths)
	for _, length := range slices.Backward(lengths) {
		text := strings.TrimSuffix(length.String(), "0s")
		described := Edit{ExpectedRuntime, text, fmt.Sprintf("if it ends within %s, say so (annotation %s: %[1]s)", text, v1alpha1.AnnotationExpectedRuntime)}
		if !step.Gang.Preemptible {
			described = Edit{Deadline, text, fmt.Sprintf("if it ends within %s, set activeDeadlineSeconds: %.0f on its pods", text, length.Seconds())}
		}
		edits = append(edits, edit{described, func(pods []*fw.Pod) ([]*fw.Pod, func()) {
			undoEstimate := set(pods, func(pod *fw.Pod) *time.Duration { return &pod.Estimate }, length)
			if described.Kind == ExpectedRuntime {
				return pods, undoEstimate
			}
			undoDeadline := set(pods, func(pod *fw.Pod) *time.Duration { return &pod.Deadline }, length)
			return pods, func() { undoEstimate(); undoDeadline() }
		}})
	}
	return edits
}
