// Package lws reads LeaderWorkerSets.
package lws

import (
	"cmp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload"
)

// New returns the project.
func New() workload.Project {
	return workload.Project{
		Owners: map[*objects.Kind]workload.Owner{objects.LeaderWorkerSet: {
			Part:   func(pod metav1.Object) string { return "-" + pod.GetLabels()[objects.LabelLWSGroup] },
			Read:   workload.Reading(read),
			Expand: workload.Expanding(expand),
		}},
		OwnerOf: func(pod metav1.Object) (objects.Ref, bool) {
			name := pod.GetLabels()[objects.LabelLWS]
			return objects.LeaderWorkerSet.Ref(pod.GetNamespace(), name), name != ""
		},
		RoleOf: func(labels map[string]string) (workload.Role, bool) {
			index := labels[objects.LabelLWSWorker]
			return workload.Role{Leader: index == "0", Index: index}, index != ""
		},
	}
}

func read(g *workload.Gang, set *objects.Workload) {
	group := g.Members[0].GetLabels()[objects.LabelLWSGroup]
	if g.IsSplit() || slices.ContainsFunc(g.Members, func(m workload.Member) bool { return m.GetLabels()[objects.LabelLWSGroup] != group }) {
		return // A PodGroup says more than one group does.
	}
	template := &set.Spec.LeaderWorkerTemplate
	size, late := objects.OrOne(template.Size), set.MakesWorkersLate()
	if size > workload.MaxExpected {
		g.Block(fw.InvalidRequest, "LeaderWorkerSet %s has groups above the limit of %d pods", set.Name, workload.MaxExpected)
		return
	}
	var missing map[int]bool
	if late && g.Awaits() {
		missing = expectWorkers(g, template.Worker, size)
	}
	if g.Is(set) || late {
		g.Root.MinPods = size - len(missing)
	}
	g.Root.Topology = cmp.Or(g.Root.Topology, g.Topologies.ByLabels(nil, set.Annotations[objects.AnnotationLWSExclusive], ""))
	readSegments(g, set, missing)
}

// expectWorkers returns the indexes of those that have yet to be made.
func expectWorkers(g *workload.Gang, template *corev1.PodTemplateSpec, size int) map[int]bool {
	arrived, unnumbered := map[string]bool{}, 0
	for _, m := range g.Members {
		if m.Arrived() && m.Role.Index == "" {
			unnumbered++
		} else if m.Arrived() {
			arrived[m.Role.Index] = true
		}
	}
	missing := map[int]bool{}
	for i := 1; i < size && len(arrived)+unnumbered+len(missing) < size; i++ {
		if index := strconv.Itoa(i); !arrived[index] {
			missing[i] = true
			g.Expect(template, 1, labels.Set{objects.LabelLWSWorker: index})
		}
	}
	return missing
}

// readSegments gives each segment a subgroup. If the workers divide evenly the leader joins the first, or stays out.
func readSegments(g *workload.Gang, set *objects.Workload, missing map[int]bool) {
	template := &set.Spec.LeaderWorkerTemplate
	var notes map[string]string
	if i := slices.IndexFunc(g.Members, func(m workload.Member) bool { return !m.Role.Leader }); i >= 0 {
		notes = g.Members[i].GetAnnotations()
	} else if template.Worker != nil {
		notes = template.Worker.Annotations
	}
	each, constraint := g.Segments(notes, int(template.SubGroupPolicy.Size))
	if each == 0 {
		return
	}
	size := objects.OrOne(template.Size)
	segmentOf := func(index int) string {
		switch {
		case (size-1)%each != 0:
			return workload.SegmentName(index / each)
		case index == 0 && template.SubGroupPolicy.Type == "LeaderExcluded":
			return ""
		}
		return workload.SegmentName(max(0, index-1) / each)
	}
	segments := g.Split(g.Root, func(pod metav1.Object) string {
		index, err := workload.ParseCount(pod.GetLabels()[objects.LabelLWSWorker])
		if err != nil {
			return ""
		}
		return segmentOf(index)
	})
	for index := range size {
		if segmentOf(index) == "" {
			continue
		}
		segment := segments.Require(segmentOf(index), 0)
		segment.Topology = constraint
		if !missing[index] {
			segment.MinPods++
		}
	}
}

func expand(set *objects.Workload) workload.Made {
	t, groups := set.Spec.LeaderWorkerTemplate, objects.OrOne(set.Spec.Replicas)
	workers := max(1, objects.OrOne(t.Size)) - 1
	member := func(group, worker int) labels.Set {
		return labels.Set{objects.LabelLWS: set.Name, objects.LabelLWSGroup: strconv.Itoa(group), objects.LabelLWSWorker: strconv.Itoa(worker)}
	}
	return workload.Pods(
		workload.Replicas{Template: cmp.Or(t.Leader, t.Worker), Count: groups, Labels: func(i int) labels.Set { return member(i, 0) }},
		workload.Replicas{Template: t.Worker, Count: groups * workers, Infix: "-worker", Labels: func(i int) labels.Set { return member(i/workers, 1+i%workers) }},
	)
}
