package volcano

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload"
)

const labelNodeGroup = "volcano.sh/nodegroup-name"

func amendQueue(spec *fw.QueueSpec, object metav1.Object) {
	if q, is := object.(*objects.PeerQueue); is && cmp.Or(q.Status.State, "Open") != "Open" {
		spec.State = fw.QueueIsHeld
	}
}

func enqueue(g *workload.Gang) {
	if g.QueueName == "" && g.Kind != "PodGroup" {
		// KubeRay and Kubeflow's operators would pass these on to a PodGroup.
		named := g.Label(labelQueue)
		if job, is := g.Object.(*objects.Workload); is {
			named = cmp.Or(job.Spec.RunPolicy.SchedulingPolicy.Queue, named)
		}
		if named != "" && g.Queues(named).Kind != nil {
			g.QueueName = named
		}
	}
}

// applyQueue gives a gang what follows from its being in one of Volcano's queues.
func applyQueue(g *workload.Gang) {
	name := cmp.Or(g.QueueName, fw.DefaultQueue)
	if g.Catalog.Get(objects.VolcanoQueue.Ref("", name)) == nil {
		return
	}
	q, is := g.Queues(name).Object.(*objects.PeerQueue)
	g.AnyPriority = g.AnyPriority || is
	// A queue with no groups of its own has those of the nearest above it.
	for depth := 0; is && depth < 16; depth++ {
		if q.Spec.Affinity != nil {
			g.NodeRules = nodeGroups(q.Spec.Affinity)
			return
		}
		q, is = g.Catalog.Get(objects.VolcanoQueue.Ref("", q.Spec.Parent)).(*objects.PeerQueue)
	}
}

func nodeGroups(affinity *objects.NodeGroupAffinity) (rules workload.NodeRules) {
	term := func(operator corev1.NodeSelectorOperator, groups []string) corev1.NodeSelectorTerm {
		return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: labelNodeGroup, Operator: operator, Values: groups}}}
	}
	wanted, shunned := affinity.For, affinity.Against
	allowed := slices.DeleteFunc(slices.Concat(wanted.Required, wanted.Preferred, shunned.Preferred), func(group string) bool { return slices.Contains(shunned.Required, group) })
	switch {
	case len(allowed) > 0:
		rules.Required = []corev1.NodeSelectorTerm{term(corev1.NodeSelectorOpIn, allowed)}
	case len(wanted.Required)+len(wanted.Preferred)+len(shunned.Required) > 0:
		rules.Required = workload.Both([]corev1.NodeSelectorTerm{term(corev1.NodeSelectorOpExists, nil)}, []corev1.NodeSelectorTerm{term(corev1.NodeSelectorOpDoesNotExist, nil)})
	}
	if len(wanted.Preferred) > 0 {
		rules.Preferred = append(rules.Preferred, corev1.PreferredSchedulingTerm{Weight: 100, Preference: term(corev1.NodeSelectorOpIn, wanted.Preferred)})
	}
	if len(shunned.Preferred) > 0 {
		rules.Preferred = append(rules.Preferred, corev1.PreferredSchedulingTerm{Weight: 50, Preference: term(corev1.NodeSelectorOpNotIn, shunned.Preferred)})
	}
	return rules
}
