// Package grove reads Grove's PodGangs and PodCliqueSets.
package grove

import (
	"cmp"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload"
)

const (
	labelGang   = "grove.io/podgang"
	labelClique = "grove.io/podclique"
	labelIndex  = "grove.io/podclique-pod-index"
)

// New returns the project.
func New() workload.Project {
	below := workload.Owner{Grouping: workload.Below}
	return workload.Project{
		Owners: map[*objects.Kind]workload.Owner{
			objects.PodClique: below, objects.PodCliqueScalingGroup: below, objects.PodCliqueSet: {Grouping: workload.Below, Expand: expand},
		},
		RoleOf: func(labels map[string]string) (workload.Role, bool) {
			if labels[labelClique] == "" {
				return workload.Role{}, false
			}
			return workload.Role{Name: labels[labelClique], Index: labels[labelIndex]}, true
		},
		Names: func(pod workload.Pod) (workload.Key, bool) {
			return workload.Of(objects.PodGang, pod.Object, pod.GetLabels()[labelGang])
		},
		Declare: declare,
	}
}

func declare(g *workload.Gang) bool {
	if g.Ref.GroupKind != objects.PodGang.GroupKind {
		return false
	}
	gang, readable := workload.Declaring[*objects.GroveGang](g)
	if !readable {
		return true
	}
	spec, topology := &gang.Spec, g.Topologies.Named(gang.Annotations[objects.AnnotationGroveTopology])
	constraint := func(c objects.GroveConstraint) *fw.Constraint {
		return g.Topologies.ByLabels(topology, c.Pack.Required, c.Pack.Preferred)
	}
	g.Root.MinPods, g.Root.Topology, g.PriorityClass, g.OnePriority = 0, constraint(spec.TopologyConstraint), spec.PriorityClassName, true
	g.NeverStale() // Grove ends such a gang itself, after its terminationDelay.

	// A clique lies directly below the gang, or in the first set that names it.
	setOf, splitOf := map[string]string{}, map[string]*workload.Split{}
	top := g.Split(g.Root, func(pod metav1.Object) string {
		clique := pod.GetLabels()[labelClique]
		return cmp.Or(setOf[clique], clique)
	})
	for i, config := range spec.Groups {
		name := "(" + cmp.Or(config.Name, strconv.Itoa(i)) + ")"
		if g.Named(name) != nil {
			name += strconv.Itoa(i)
		}
		set := top.Require(name, 0)
		set.Topology = constraint(config.TopologyConstraint)
		cliques := g.SplitByLabel(set, labelClique)
		for _, clique := range config.Cliques {
			if setOf[clique] == "" {
				setOf[clique], splitOf[clique] = name, cliques
			}
		}
	}
	for _, clique := range spec.Cliques {
		cmp.Or(splitOf[clique.Name], top).Require(clique.Name, int(clique.MinReplicas)).Topology = constraint(clique.TopologyConstraint)
	}
	return true
}
