package kueue

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/workload"
)

const (
	noteRequired      = prefix + "podset-required-topology"
	notePreferred     = prefix + "podset-preferred-topology"
	noteSetGroup      = prefix + "podset-group-name"
	noteSliceRequired = prefix + "podset-slice-required-topology"
	noteSliceSize     = prefix + "podset-slice-size"
	noteSliceLayers   = prefix + "podset-slice-required-topology-constraints"
)

// request is what one pod template asks of the topology. Pods with equal requests are kept together.
type request struct {
	// set is the template's role, or the name of the group of pod sets that it is in.
	set                 string
	required, preferred string
	slice, sliceSize    string
}

func requestOf(g *workload.Gang, pod metav1.Object) request {
	notes := pod.GetAnnotations()
	r := request{required: notes[noteRequired], preferred: notes[notePreferred], slice: notes[noteSliceRequired], sliceSize: notes[noteSliceSize]}
	if r != (request{}) {
		r.set = cmp.Or(notes[noteSetGroup], g.RoleOf(pod.GetLabels()).Name, "main")
	}
	return r
}

func (r request) String() string {
	return strings.Join(strings.Fields(fmt.Sprintln(r.set, r.required, r.preferred, r.slice, r.sliceSize)), " ")
}

// readTopology gives each pod template's constraint to the subgroup of its pods.
func (p *project) readTopology(g *workload.Gang) {
	var pods []metav1.Object
	for _, m := range g.Members {
		pods = append(pods, m.Object)
	}
	for _, expected := range g.Expected {
		pods = append(pods, expected.Meta)
	}
	bySet := map[request][]metav1.Object{}
	for _, pod := range pods {
		r := requestOf(g, pod)
		bySet[r] = append(bySet[r], pod)
	}
	if g.Annotation(noteSliceLayers) != "" {
		g.Warn("annotation %s is not honoured", noteSliceLayers)
	}
	requests := slices.SortedFunc(maps.Keys(bySet), func(a, b request) int { return strings.Compare(a.String(), b.String()) })
	if len(requests) > 1 && !g.IsSplit() {
		sets := g.Split(g.Root, func(pod metav1.Object) string { return requestOf(g, pod).String() })
		for _, r := range requests {
			sets.Require(r.String(), 0)
		}
	}
	for _, r := range requests {
		if r == (request{}) {
			continue
		}
		group := groupOf(g, bySet[r], pods)
		if group == nil {
			g.Warn("the topology of pod set %s is not honoured, as its pods are not one subgroup", r.set)
			continue
		}
		group.Topology = cmp.Or(group.Topology, p.constraint(g, r.required, r.preferred))
		p.readSlices(g, group, r, bySet[r])
	}
}

// groupOf returns the widest group that has some pods and none of the others, or nil. In a gang
// whose subgroups are its templates, the root also stands for those that have no pod yet.
func groupOf(g *workload.Gang, some, all []metav1.Object) *fw.Group {
	counts, others := map[*fw.Group]int{}, map[*fw.Group]int{}
	count := func(into map[*fw.Group]int, pods []metav1.Object) {
		for _, pod := range pods {
			for group := g.LeafOf(g.Root, pod); group != nil; group = group.Parent {
				into[group]++
			}
		}
	}
	count(counts, some)
	count(others, all)
	var widest *fw.Group
	for group := g.LeafOf(g.Root, some[0]); group != nil && counts[group] == others[group]; group = group.Parent {
		isTemplate := widest != nil && widest.Name == g.RoleOf(some[0].GetLabels()).Name
		if counts[group] == len(some) && !isTemplate {
			widest = group
		}
	}
	return widest
}

// readSlices gives each run of so many ranks a domain. In a JobSet, each Job is such a run unless a size is given.
func (p *project) readSlices(g *workload.Gang, group *fw.Group, r request, pods []metav1.Object) {
	if r.slice == "" {
		return
	}
	constraint := p.constraint(g, r.slice, "")
	size, _ := workload.ParseCount(r.sliceSize)
	sliceOf := func(pod metav1.Object) string { return workload.Segment(g.RoleOf(pod.GetLabels()).Index, size) }
	byLeaf := map[*fw.Group][]metav1.Object{}
	for _, pod := range pods {
		leaf := g.LeafOf(g.Root, pod)
		byLeaf[leaf] = append(byLeaf[leaf], pod)
	}
	for leaf, inLeaf := range byLeaf {
		switch {
		case leaf != group && (size == 0 || size == leaf.MinPods):
			leaf.Topology = constraint
		case size == 0 || slices.ContainsFunc(inLeaf, func(pod metav1.Object) bool { return sliceOf(pod) == "" }):
			g.Warn("annotation %s is not honoured: it needs %s, and pods with an index", noteSliceRequired, noteSliceSize)
		default:
			split := g.Split(leaf, sliceOf)
			for _, pod := range inLeaf {
				split.Require(sliceOf(pod), 0).Topology = constraint
			}
		}
	}
}

// constraint takes the other levels from the first Topology that has those that are asked for.
func (p *project) constraint(g *workload.Gang, required, preferred string) *fw.Constraint {
	for _, topology := range p.topologies {
		if workload.DepthOf(topology, cmp.Or(required, preferred)) > 0 {
			return g.Topologies.ByLabels(topology, required, preferred)
		}
	}
	return g.Topologies.ByLabels(nil, required, preferred)
}
