// Package podgroup reads berth's own PodGroups, Topologies, labels and annotations. KAI Scheduler's have the same fields.
package podgroup

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload"
)

const annotationGroup = "pod-group-name"

// maxSubgroupDepth is how deep subgroups may nest.
const maxSubgroupDepth = 32

// New returns the project.
func New() workload.Project {
	return workload.Project{
		Names: func(pod workload.Pod) (workload.Key, bool) {
			return workload.Of(objects.PodGroup, pod.Object, pod.GetAnnotations()[annotationGroup])
		},
		Adopts:   groupedByKAI,
		Declare:  declare,
		Amend:    readPlacement,
		Settings: []*objects.Kind{objects.Topology, objects.KAITopology},
		Load: func(catalog workload.Catalog) (site workload.Site) {
			for _, o := range slices.Concat(catalog.List(objects.Topology), catalog.List(objects.KAITopology)) {
				if topology, readable := o.(*v1alpha1.Topology); readable {
					site.Topologies = append(site.Topologies, topology)
				}
			}
			return site
		},
	}
}

// groupedByKAI finds the PodGroup of KAI Scheduler's pod grouper. That gives each pod of a Deployment a group of its own, as berth does.
func groupedByKAI(pod workload.Pod) (workload.Key, bool) {
	if pod.Own.GroupKind == objects.Pod.GroupKind {
		return workload.Key{}, false
	}
	for i, owner := range slices.Backward(pod.Owners) {
		uid := objects.ControllerUID(pod.Object)
		if object := pod.Catalog.Get(owner); i > 0 && object != nil {
			uid = object.GetUID()
		}
		name := "pg-" + owner.Name + "-" + string(uid)
		if pod.Own.Part != "" {
			name += "-group" + pod.Own.Part
		}
		if pod.Catalog.Get(objects.KAIPodGroup.Ref(owner.Namespace, name)) != nil {
			return workload.Of(objects.PodGroup, pod.Object, name)
		}
	}
	return workload.Key{}, false
}

// subgroupsOf returns what finds the subgroup that a pod names. One that joined the PodGroup without naming it goes with the pods of its role.
func subgroupsOf(g *workload.Gang) func(pod metav1.Object) string {
	named := func(pod metav1.Object) string { return workload.Setting(pod.GetLabels(), "subgroup-name") }
	byRole, roleOf := map[string]string{}, g.RoleOf
	for _, m := range slices.Backward(g.Members) {
		if named(m) != "" {
			byRole[subgroupFor(m, m.Role)] = named(m)
		}
	}
	return func(pod metav1.Object) string {
		if name := named(pod); name != "" || pod.GetAnnotations()[annotationGroup] != "" {
			return name
		}
		role := subgroupFor(pod, roleOf(pod.GetLabels()))
		return cmp.Or(byRole[role], role)
	}
}

// subgroupFor says a pod's role in the words of KAI Scheduler's subgroups, where those are the same.
func subgroupFor(pod metav1.Object, role workload.Role) string {
	switch labels := pod.GetLabels(); {
	case labels[objects.LabelReplicatedJob] != "":
		return role.Name + "/" + role.Replica
	case labels[objects.LabelLWSWorker] != "" && role.Leader:
		return "leader"
	case labels[objects.LabelLWSWorker] != "":
		return "workers"
	default:
		return strings.ToLower(cmp.Or(labels[objects.LabelRayGroup], role.Name))
	}
}

func declare(g *workload.Gang) bool {
	if g.Ref.GroupKind != objects.PodGroup.GroupKind {
		return false
	}
	group, readable := workload.Declaring[*v1alpha1.PodGroup](g)
	if g.Object == nil {
		g.Await(objects.KAIPodGroup.Ref(g.Namespace, g.Name))
	}
	if !readable {
		return true
	}
	spec := &group.Spec
	g.QueueName, g.PriorityClass, g.Preemptibility, g.OnePriority = spec.Queue, spec.PriorityClassName, spec.Preemptibility, true
	g.Delay, g.Topology = spec.PreemptionDelay, spec.TopologyConstraint
	if spec.StalenessGracePeriod != nil {
		g.StaleGrace = &spec.StalenessGracePeriod.Duration
	}
	if err := readSubgroups(g, spec); err != nil {
		g.Root, g.Blocked = &fw.Group{MinPods: 1}, nil
		g.Block(fw.InvalidRequest, "its PodGroup %s: %s", g.Key(), err)
		g.Warn("%s", err)
	}
	return true
}

func readSubgroups(g *workload.Gang, spec *v1alpha1.PodGroupSpec) error {
	groups := map[string]*fw.Group{"": g.Root}
	for _, sub := range spec.SubGroups {
		if groups[sub.Name] != nil {
			return fmt.Errorf("spec.subGroups: the name %q is empty or used twice", sub.Name)
		}
		groups[sub.Name] = &fw.Group{Name: sub.Name, Topology: g.Constraint(sub.TopologyConstraint)}
	}
	for _, sub := range spec.SubGroups {
		if groups[sub.Parent] == nil {
			return fmt.Errorf("spec.subGroups: the parent %q of %s does not exist", sub.Parent, sub.Name)
		}
		workload.Adopt(groups[sub.Parent], groups[sub.Name])
	}
	if err := setMinimum(g.Root, "spec", spec.MinMember, spec.MinSubGroup, 1); err != nil || len(spec.SubGroups) == 0 {
		return err
	}
	leaves := map[string]*fw.Group{}
	for _, sub := range spec.SubGroups {
		group := groups[sub.Name]
		for depth, above := 0, group; above != g.Root; depth, above = depth+1, above.Parent {
			if depth == maxSubgroupDepth {
				return fmt.Errorf("spec.subGroups: the parents of %s form a loop, or nest deeper than %d", sub.Name, maxSubgroupDepth)
			}
		}
		if err := setMinimum(group, "subgroup "+sub.Name, sub.MinMember, sub.MinSubGroup, 0); err != nil {
			return err
		}
		if len(group.Children) == 0 {
			leaves[sub.Name] = group
		}
	}
	g.SplitInto(g.Root, subgroupsOf(g), leaves)
	return nil
}

func setMinimum(group *fw.Group, where string, minMember, minSubGroup *int32, leafDefault int32) error {
	children := len(group.Children)
	switch {
	case ptr.Deref(minMember, 0) < 0 || ptr.Deref(minSubGroup, 0) < 0:
		return fmt.Errorf("%s: a minimum is negative", where)
	case minSubGroup != nil && ptr.Deref(minMember, 0) > 0:
		return fmt.Errorf("%s: minMember and minSubGroup exclude each other", where)
	case int(ptr.Deref(minSubGroup, 0)) > children:
		return fmt.Errorf("%s: minSubGroup is %d, but there are %d subgroups directly below", where, *minSubGroup, children)
	case children == 0:
		group.MinPods = int(ptr.Deref(minMember, leafDefault))
	case minSubGroup != nil:
		group.MinPods, group.MinChildren = 0, int(*minSubGroup)
	default:
		group.MinPods, group.MinChildren = 0, children
	}
	return nil
}

// readPlacement gives the gang the constraint of its PodGroup, or else that of its annotations.
func readPlacement(g *workload.Gang) {
	if g.Root.Topology != nil {
		return
	}
	if t := &g.Topology; t.RequiredTopologyLevel == "" && t.PreferredTopologyLevel == "" {
		above := *g
		if g.TemplatesOwnTopology {
			above.Sources = g.Sources[:len(g.Sources)-len(g.Members)]
		}
		t.RequiredTopologyLevel, t.PreferredTopologyLevel = above.Setting("topology-required-placement"), above.Setting("topology-preferred-placement")
	}
	g.Root.Topology = g.Constraint(g.Topology)
}
