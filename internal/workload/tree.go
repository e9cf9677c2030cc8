package workload

import (
	"cmp"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fw "github.com/berth-scheduler/berth/framework"
)

// otherPods names the subgroup that takes the pods of no other. No label value can equal it.
const otherPods = "(other)"

// MaxSubgroups bounds the tree that one object can ask for.
const MaxSubgroups = 100_000

// Tree finds the subgroup of each pod. The zero value has none.
type Tree struct {
	splits map[*fw.Group]*Split
	byName map[string]*fw.Group
}

// Split divides the pods of one group among subgroups.
type Split struct {
	tree   *Tree
	parent *fw.Group
	by     func(pod metav1.Object) string
	parts  map[string]*fw.Group
}

// Split gives a group subgroups that are found by a key, and one more for the pods that match none.
func (t *Tree) Split(parent *fw.Group, by func(pod metav1.Object) string) *Split {
	s := t.SplitInto(parent, by, map[string]*fw.Group{})
	s.Require(otherPods, 0)
	return s
}

// SplitByLabel is Split by the value of a label.
func (t *Tree) SplitByLabel(parent *fw.Group, label string) *Split {
	return t.Split(parent, func(pod metav1.Object) string { return pod.GetLabels()[label] })
}

// SplitInto sends a group's pods to leaves that are already below it. A pod that matches none has no leaf.
func (t *Tree) SplitInto(parent *fw.Group, by func(pod metav1.Object) string, leaves map[string]*fw.Group) *Split {
	if t.splits == nil {
		t.splits, t.byName = map[*fw.Group]*Split{}, map[string]*fw.Group{}
	}
	maps.Copy(t.byName, leaves)
	t.splits[parent] = &Split{t, parent, by, leaves}
	return t.splits[parent]
}

// Offer adds a subgroup that starts whole, and that its parent can do without.
func (s *Split) Offer(key string, minPods int) *fw.Group {
	if minPods <= 0 {
		return s.Require(key, 0) // It is always at its minimum, and must not count in place of one that is needed.
	}
	return s.add(key, minPods)
}

// Require adds a subgroup that its parent needs.
func (s *Split) Require(key string, minPods int) *fw.Group {
	if s.parts[key] == nil {
		s.parent.MinChildren++
	}
	return s.add(key, minPods)
}

func (s *Split) add(key string, minPods int) *fw.Group {
	if known := s.parts[key]; known != nil {
		return known
	}
	group := Adopt(s.parent, &fw.Group{Name: key, MinPods: max(0, minPods)})
	if s.parent.Parent != nil {
		group.Name = s.parent.Name + "/" + key
	}
	s.parts[key], s.tree.byName[group.Name] = group, group
	return group
}

// Adopt makes one group the child of another, and returns it.
func Adopt(parent, child *fw.Group) *fw.Group {
	child.Parent, parent.Children = parent, append(parent.Children, child)
	return child
}

// IsSplit reports whether there are subgroups.
func (t *Tree) IsSplit() bool { return t.splits != nil }

// LeafOf returns nil for a pod that names no leaf.
func (t *Tree) LeafOf(root *fw.Group, pod metav1.Object) *fw.Group {
	group := root
	for s := t.splits[group]; s != nil; s = t.splits[group] {
		group = cmp.Or(s.parts[s.by(pod)], s.parts[otherPods])
	}
	return group
}

// Named returns nil if there is no such subgroup.
func (t *Tree) Named(name string) *fw.Group { return t.byName[name] }
