// Package kueue reads Kueue's workloads and queues, both where Kueue admits pods before berth sees them and where berth takes its place.
package kueue

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload"
)

const (
	prefix = "kueue.x-k8s.io/"

	labelQueue    = prefix + "queue-name"
	labelPodSet   = prefix + "podset"
	labelPodIndex = prefix + "pod-group-pod-index"
	keyPodGroup   = prefix + "pod-group-name"

	noteTotal          = prefix + "pod-group-total-count"
	noteFastAdmission  = prefix + "pod-group-fast-admission"
	noteMinParallelism = prefix + "job-min-parallelism"
	noteElastic        = prefix + "elastic-job"

	podGroupKind = "Workload"
)

// project is what has been loaded of one cluster.
type project struct {
	topologies []*v1alpha1.Topology
	hasQueues  bool
}

// New returns the project.
func New() workload.Project {
	p := &project{}
	return workload.Project{
		RoleOf: func(labels map[string]string) (workload.Role, bool) {
			return workload.Role{Index: labels[labelPodIndex]}, labels[labelPodIndex] != ""
		},
		Names: func(pod workload.Pod) (workload.Key, bool) {
			return workload.Named(podGroupKind, pod.Object, cmp.Or(pod.GetLabels()[keyPodGroup], pod.GetAnnotations()[keyPodGroup]))
		},
		Declare:  declarePodGroup,
		Amend:    p.amend,
		Enqueue:  p.enqueue,
		Settings: []*objects.Kind{objects.KueueTopology, objects.ClusterQueue, objects.Cohort, objects.LocalQueue, objects.ResourceFlavor, objects.WorkloadPriorityClass},
		Load:     p.load,
	}
}

func (p *project) load(catalog workload.Catalog) workload.Site {
	p.topologies = readable[*v1alpha1.Topology](catalog.List(objects.KueueTopology))
	queues := loadQueues(catalog)
	p.hasQueues = len(queues) > 0
	return workload.Site{Topologies: p.topologies, Queues: queues}
}

func readable[T metav1.Object](all []metav1.Object) (some []T) {
	for _, o := range all {
		if typed, is := o.(T); is {
			some = append(some, typed)
		}
	}
	return some
}

func declarePodGroup(g *workload.Gang) bool {
	if g.Ref.GroupKind != (schema.GroupKind{Kind: podGroupKind}) {
		return false
	}
	var err error
	if g.Root.MinPods, err = workload.ParseCount(g.Annotation(noteTotal)); err != nil {
		g.Block(fw.InvalidRequest, "annotation %s of pod group %s: %s", noteTotal, g.Key(), err)
	}
	return true
}

func (p *project) amend(g *workload.Gang) {
	admitted := isKueuesOwn(g)
	if !admitted && g.Label(labelQueue) == "" && g.Kind != podGroupKind {
		return
	}
	g.OnePriority = true
	if g.Kind == podGroupKind {
		expectRestOfGroup(g)
	} else if !g.Declared {
		startWhole(g, admitted)
	}
	p.readTopology(g)
}

// startWhole raises the minimum to all that Kueue counts. It has already cut down a Job that it admitted in part.
func startWhole(g *workload.Gang, admitted bool) {
	size := g.Size
	if least, err := workload.ParseCount(g.Annotation(noteMinParallelism)); err == nil && !admitted {
		size = min(size, least)
	}
	if g.Annotation(noteElastic) != "true" {
		g.Root.MinPods = max(g.Root.MinPods, size)
	}
}

// expectRestOfGroup is for a group that Kueue admits on seeing its first pod, as a StatefulSet may make the next only once that one runs.
func expectRestOfGroup(g *workload.Gang) {
	if g.Annotation(noteFastAdmission) != "true" || !g.Awaits() || len(g.Expected) > 0 {
		return
	}
	arrived := g.Arrived(func(*workload.Member) bool { return true })
	template := workload.TemplateLike(&g.Members[len(g.Members)-1])
	template.Spec.NodeSelector = nil // Kueue has tied that pod to its own node or domain.
	g.Expect(template, g.Root.MinPods-arrived, nil)
	g.AwaitOnly(arrived)
}
