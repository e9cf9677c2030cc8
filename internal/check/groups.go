package check

import (
	"cmp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

func (a *audit) get(namespace, name string, kinds ...*objects.Kind) metav1.Object {
	for _, kind := range kinds {
		if o := a.objects[kind.Ref(namespace, name)]; o != nil {
			return o
		}
	}
	return nil
}

func (a *audit) podGroup(p *pod) metav1.Object {
	kind, name := objects.PodGroupOf(p, p.Spec.SchedulingGroup)
	if kind == objects.PodGroup {
		return a.get(p.Namespace, name, kind, objects.KAIPodGroup)
	} else if kind != nil {
		return a.get(p.Namespace, name, kind)
	}
	return nil
}

func label(o metav1.Object, key string) string {
	return cmp.Or(o.GetLabels()["berth.scheduler/"+key], o.GetLabels()["kai.scheduler/"+key])
}

// checkGangs covers the gangs that a label or a PodGroup declares.
func (a *audit) checkGangs() {
	type gang struct {
		name  string
		group metav1.Object
	}
	gangs := map[gang][]*pod{}
	for _, p := range a.pods {
		if group := a.podGroup(p); group != nil && p.ours {
			gangs[gang{p.Namespace + "/" + group.GetName(), group}] = append(gangs[gang{p.Namespace + "/" + group.GetName(), group}], p)
		} else if name := p.Labels[v1alpha1.LabelGang]; name != "" && p.ours {
			gangs[gang{name: p.Namespace + "/" + name}] = append(gangs[gang{name: p.Namespace + "/" + name}], p)
		}
	}
	for g, members := range gangs {
		// A failed node, not the plan, breaks up the gang of a lost pod.
		if !slices.ContainsFunc(members, func(p *pod) bool { return p.placed || p.evicted && !p.lost }) {
			continue
		}
		spec := declared(g.group, members)
		settled := slices.DeleteFunc(slices.Clone(members), func(p *pod) bool { return p.after.node == "" && p.Status.Phase != corev1.PodSucceeded })
		if slices.ContainsFunc(settled, func(p *pod) bool { return p.after.node != "" }) && !reaches(spec, "", spec.MinMember, spec.MinSubGroup, settled) {
			a.fault("gang %s is left below its minimum", g.name)
		}
		atOnce := slices.DeleteFunc(slices.Clone(settled), func(p *pod) bool { return p.placed && !p.bindsNow })
		if slices.ContainsFunc(atOnce, func(p *pod) bool { return p.placed }) && !reaches(spec, "", spec.MinMember, spec.MinSubGroup, atOnce) {
			a.fault("gang %s is bound in part while the rest waits", g.name)
		}
		a.checkDomain(g.name, spec.TopologyConstraint, settled)
		for _, sub := range spec.SubGroups {
			sub.TopologyConstraint.Topology = cmp.Or(sub.TopologyConstraint.Topology, spec.TopologyConstraint.Topology)
			a.checkDomain(g.name+"/"+sub.Name, sub.TopologyConstraint, below(spec, sub.Name, settled))
		}
	}
}

// declared gives every kind of gang the form of berth's own.
func declared(group metav1.Object, members []*pod) *v1alpha1.PodGroupSpec {
	var least int32
	switch g := group.(type) {
	case *v1alpha1.PodGroup:
		return &g.Spec
	case *objects.PeerPodGroup:
		least = g.Spec.MinMember
	case *schedulingv1beta1.PodGroup:
		least = ptr.Deref(g.Spec.SchedulingPolicy.Gang, schedulingv1beta1.GangSchedulingPolicy{}).MinCount
	case nil:
		for _, p := range members {
			stated, _ := strconv.ParseInt(p.Annotations[v1alpha1.AnnotationMinMembers], 10, 32)
			least = max(least, int32(stated))
		}
	}
	return &v1alpha1.PodGroupSpec{MinMember: &least}
}

func below(spec *v1alpha1.PodGroupSpec, name string, pods []*pod) (under []*pod) {
	for _, p := range pods {
		if name == "" || label(p, "subgroup-name") == name {
			under = append(under, p)
		}
	}
	for _, sub := range spec.SubGroups {
		if name != "" && sub.Parent == name {
			under = append(under, below(spec, sub.Name, pods)...)
		}
	}
	return under
}

func reaches(spec *v1alpha1.PodGroupSpec, name string, minMember, minSubGroup *int32, pods []*pod) bool {
	var children, reached int32
	for _, sub := range spec.SubGroups {
		if sub.Parent == name {
			if children++; reaches(spec, sub.Name, sub.MinMember, sub.MinSubGroup, pods) {
				reached++
			}
		}
	}
	if children == 0 {
		return len(below(spec, name, pods)) >= int(ptr.Deref(minMember, 0))
	}
	return reached >= ptr.Deref(minSubGroup, children)
}

func (a *audit) checkDomain(name string, c v1alpha1.TopologyConstraint, pods []*pod) {
	topology, known := a.get("", c.Topology, objects.Topology, objects.KAITopology).(*v1alpha1.Topology)
	if !known || c.RequiredTopologyLevel == "" || !slices.ContainsFunc(pods, (*pod).arrives) {
		return
	}
	for _, level := range topology.Spec.Levels {
		values := map[string]bool{}
		for _, p := range pods {
			if node := a.nodes[p.after.node]; node != nil {
				values[node.Labels[level.NodeLabel]] = true
			}
		}
		if len(values) > 1 {
			a.fault("gang %s spans several of %s", name, level.NodeLabel)
		}
		if level.NodeLabel == c.RequiredTopologyLevel || level.Alias == c.RequiredTopologyLevel {
			return
		}
	}
}

// checkLimits covers the pods that name their queue themselves or through a PodGroup.
func (a *audit) checkLimits() {
	type account struct {
		queue    *v1alpha1.Queue
		resource corev1.ResourceName
	}
	held, grew := map[account]float64{}, map[account]bool{}
	for _, p := range a.pods {
		if !p.ours || p.after.node == "" {
			continue
		}
		name := label(p, "queue")
		if group, ok := a.podGroup(p).(*v1alpha1.PodGroup); ok {
			name = cmp.Or(group.Spec.Queue, name)
		}
		asked := requests(p)
		share, devices := slice(p, a.nodes[p.after.node])
		for range 64 {
			queue, ok := a.get("", name, objects.Queue, objects.KAIQueue).(*v1alpha1.Queue)
			if !ok {
				break
			}
			for resource, amount := range map[corev1.ResourceName]float64{
				gpu:                asked.Name(gpu, "").AsApproximateFloat64() + share*float64(devices),
				corev1.ResourceCPU: 1000 * asked.Cpu().AsApproximateFloat64(), corev1.ResourceMemory: asked.Memory().AsApproximateFloat64() / 1e6,
			} {
				held[account{queue, resource}] += amount
				grew[account{queue, resource}] = grew[account{queue, resource}] || amount > 0 && p.arrives()
			}
			name = queue.Spec.ParentQueue
		}
	}
	for key, amount := range held {
		r := key.queue.Spec.Resources
		terms := map[corev1.ResourceName]*v1alpha1.QueueResource{gpu: r.GPU, corev1.ResourceCPU: r.CPU, corev1.ResourceMemory: r.Memory}[key.resource]
		if grew[key] && terms != nil && terms.Limit != nil && *terms.Limit >= 0 && amount > *terms.Limit+1e-3 {
			a.fault("queue %s holds %v of %s, past its limit of %v", key.queue.Name, amount, key.resource, *terms.Limit)
		}
	}
}

func (a *audit) checkBudgets() {
	for _, o := range a.objects {
		budget, ok := o.(*policyv1.PodDisruptionBudget)
		if !ok {
			continue
		}
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		left := budget.Status.DisruptionsAllowed
		for _, p := range a.pods {
			if err == nil && p.evicted && !p.lost && p.Namespace == budget.Namespace && selector.Matches(labels.Set(p.Labels)) {
				if left--; left < 0 {
					a.fault("the disruption budget %s/%s is broken", budget.Namespace, budget.Name)
				}
			}
		}
	}
}
