package ingest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

const annotationVolcanoTask = "volcano.sh/task-spec"

// anyOther names the leaf that takes the pods of no other. No label value can equal it.
const anyOther = "(other)"

// maxSubgroupDepth is how deep subgroups may nest.
const maxSubgroupDepth = 32

// podGroup returns a gang's PodGroup. Its Kind is nil if there is none.
func (s *Store) podGroup(key gangKey) objects.Object {
	switch kind := objects.Lookup(key.GroupKind); {
	case kind == nil || kind.Kind != "PodGroup" && kind != objects.NativeWorkload:
		return objects.Object{}
	case kind == objects.PodGroup:
		return s.first([]*objects.Kind{kind, objects.KAIPodGroup}, key.Namespace, key.Name)
	default:
		return s.first([]*objects.Kind{kind}, key.Namespace, key.Name)
	}
}

func (s *Store) readPodGroup(d *draft, o objects.Object) {
	if created := o.GetCreationTimestamp(); !created.IsZero() {
		d.Created = created.Time
	}
	switch group := o.Object.(type) {
	case *objects.Broken:
		d.block(fw.InvalidRequest, "its PodGroup %s cannot be read: %s", d.Key(), group.Problem)
	case *objects.PeerPodGroup:
		s.readPeerPodGroup(d, group)
	case *objects.GangList:
		d.readGangList(group)
	case *schedulingv1beta1.PodGroup:
		s.readNativePodGroup(d, &group.Spec)
	case *v1alpha1.PodGroup:
		spec := &group.Spec
		d.QueueName, d.priorityClass, d.preemptibility = spec.Queue, spec.PriorityClassName, spec.Preemptibility
		d.delay, d.StaleGrace, d.topology = spec.PreemptionDelay, durationOf(spec.StalenessGracePeriod), spec.TopologyConstraint
		if err := s.readSubgroups(d, spec); err != nil {
			d.Root, d.entry.leaves = &fw.Group{MinPods: 1}, nil
			d.Blocked = nil
			d.block(fw.InvalidRequest, "its PodGroup %s: %s", d.Key(), err)
			s.warnGang(d, "%s", err)
		}
	}
}

func (s *Store) readSubgroups(d *draft, spec *v1alpha1.PodGroupSpec) error {
	groups := map[string]*fw.Group{"": d.Root}
	for _, sub := range spec.SubGroups {
		if groups[sub.Name] != nil {
			return fmt.Errorf("spec.subGroups: the name %q is empty or used twice", sub.Name)
		}
		groups[sub.Name] = &fw.Group{Name: sub.Name, Topology: s.constraint(d, sub.TopologyConstraint)}
	}
	for _, sub := range spec.SubGroups {
		if groups[sub.Parent] == nil {
			return fmt.Errorf("spec.subGroups: the parent %q of %s does not exist", sub.Parent, sub.Name)
		}
		adopt(groups[sub.Parent], groups[sub.Name])
	}
	if err := setMinimum(d.Root, "spec", spec.MinMember, spec.MinSubGroup, 1); err != nil || len(spec.SubGroups) == 0 {
		return err
	}
	d.entry.leaves, d.entry.leafName = map[string]*fw.Group{}, d.entry.subgroupOf
	for _, sub := range spec.SubGroups {
		group := groups[sub.Name]
		for depth, g := 0, group; g != d.Root; depth, g = depth+1, g.Parent {
			if depth == maxSubgroupDepth {
				return fmt.Errorf("spec.subGroups: the parents of %s form a loop, or nest deeper than %d", sub.Name, maxSubgroupDepth)
			}
		}
		if err := setMinimum(group, "subgroup "+sub.Name, sub.MinMember, sub.MinSubGroup, 0); err != nil {
			return err
		}
		if len(group.Children) == 0 {
			d.entry.leaves[sub.Name] = group
		}
	}
	return nil
}

func adopt(parent, child *fw.Group) *fw.Group {
	child.Parent, parent.Children = parent, append(parent.Children, child)
	return child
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

// openTree gives a gang subgroups that are found by name, and one more for pods that match none.
func (d *draft) openTree(leafName func(*entry) string) {
	d.entry.leafName = leafName
	d.entry.leaves = map[string]*fw.Group{anyOther: adopt(d.Root, &fw.Group{Name: anyOther})}
	d.Root.MinPods, d.Root.MinChildren = 0, 1
}

// addLeaf adds a subgroup that its parent requires.
func (d *draft) addLeaf(parent *fw.Group, name string, minimum int) {
	d.entry.leaves[name] = adopt(parent, &fw.Group{Name: name, MinPods: minimum})
	parent.MinChildren++
}

func (s *Store) readPeerPodGroup(d *draft, group *objects.PeerPodGroup) {
	spec := &group.Spec
	d.QueueName, d.priorityClass = spec.Queue, spec.PriorityClassName
	if len(spec.MinTaskMember) > 0 {
		d.openTree(func(e *entry) string { return e.Annotations[annotationVolcanoTask] })
		for _, task := range slices.Sorted(maps.Keys(spec.MinTaskMember)) {
			d.addLeaf(d.Root, task, max(0, int(spec.MinTaskMember[task])))
		}
	}
	d.Root.MinPods = max(0, int(spec.MinMember))
	if len(spec.SubGroupPolicy) > 0 {
		s.warnGang(d, "spec.subGroupPolicy is not honoured; berth's own PodGroup has subGroups")
	}
	if spec.NetworkTopology != nil {
		s.warnGang(d, "spec.networkTopology is not honoured; berth's own PodGroup has topologyConstraint")
	}
}

func (s *Store) readNativePodGroup(d *draft, spec *schedulingv1beta1.PodGroupSpec) {
	if gang := spec.SchedulingPolicy.Gang; gang != nil {
		d.Root.MinPods = max(0, int(gang.MinCount))
	}
	if c := spec.SchedulingConstraints; c != nil && len(c.Topology) > 0 {
		d.Root.Topology = s.intern(fw.Constraint{Levels: []string{c.Topology[0].Key}, Required: 1, Preferred: 1})
	}
	d.priority, d.priorityClass = spec.Priority, spec.PriorityClassName
	d.NeverEvicts = ptr.Deref(spec.PreemptionPolicy, "") == schedulingv1beta1.PreemptNever
	d.Indivisible = spec.DisruptionMode != nil && spec.DisruptionMode.All != nil
}

func (d *draft) readGangList(list *objects.GangList) {
	name, _, _ := strings.Cut(d.entry.key.part[1:], "/")
	for _, group := range list.Spec.PodGroups {
		if group.Name != name {
			continue
		}
		if gang := group.Policy.Gang; gang != nil {
			d.Root.MinPods = max(0, int(gang.MinCount))
		}
		return
	}
	d.block(fw.GangIncomplete, "its Workload %s has no pod group %s", list.Name, name)
}

// constraint looks up the levels that a constraint names. If it cannot, the gang is blocked.
func (s *Store) constraint(d *draft, given v1alpha1.TopologyConstraint) *fw.Constraint {
	if given.RequiredTopologyLevel == "" && given.PreferredTopologyLevel == "" {
		return nil
	}
	name := cmp.Or(given.Topology, d.topology.Topology, d.annotation("topology"))
	topology, known := s.first([]*objects.Kind{objects.Topology, objects.KAITopology}, "", name).Object.(*v1alpha1.Topology)
	if !known {
		d.block(fw.Topology, "topology %q does not exist", name)
		return nil
	}
	var c fw.Constraint
	for _, level := range topology.Spec.Levels {
		c.Levels = append(c.Levels, level.NodeLabel)
	}
	depth := func(level string) int {
		i := slices.IndexFunc(topology.Spec.Levels, func(l v1alpha1.TopologyLevel) bool {
			return level != "" && (l.NodeLabel == level || l.Alias == level)
		})
		if i < 0 && level != "" {
			d.block(fw.Topology, "topology %s has no level %q", name, level)
		}
		return i + 1
	}
	c.Required = depth(given.RequiredTopologyLevel)
	c.Preferred = max(c.Required, depth(given.PreferredTopologyLevel))
	return s.intern(c)
}

// intern makes equal constraints one, so that the engine can tell that gangs are alike.
func (s *Store) intern(c fw.Constraint) *fw.Constraint {
	key := fmt.Sprintf("%q %d %d", c.Levels, c.Required, c.Preferred)
	if s.constraints[key] == nil {
		s.constraints[key] = &c
	}
	return s.constraints[key]
}
