// Package ray reads KubeRay's RayClusters, RayJobs and RayServices.
package ray

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload"
)

const (
	labelReplicaName   = "ray.io/worker-group-replica-name"
	labelReplicaIndex  = "ray.io/worker-group-replica-index"
	labelHostIndex     = "ray.io/replica-host-index"
	labelOrigin        = "ray.io/originated-from-crd"
	labelPriorityClass = "ray.io/priority-class-name"
)

// The subgroups that are no worker group's. No group's name can equal them.
const head, submitter = "(head)", "(submitter)"

// New returns the project.
func New() workload.Project {
	return workload.Project{
		Owners: map[*objects.Kind]workload.Owner{
			objects.RayCluster: {Read: workload.Reading(readCluster), Expand: workload.Expanding(expandCluster)},
			objects.RayJob:     {Grouping: workload.Below, Read: workload.Reading(readJob), Expand: workload.Expanding(expandJob)},
			objects.RayService: {Grouping: workload.Below, Expand: workload.Expanding(clusterOf)},
		},
		RoleOf: roleOf,
		// The pod that cleans Redis has the head's labels and annotations, and comes once the cluster has gone.
		Names: func(pod workload.Pod) (workload.Key, bool) {
			return workload.Alone(pod.Object), pod.GetLabels()[objects.LabelRayNodeType] == "redis-cleanup"
		},
		Implies: clusterOfSubmitter,
	}
}

func roleOf(labels map[string]string) (workload.Role, bool) {
	if labels[objects.LabelRayNodeType] == "head" {
		return workload.Role{Name: head, Leader: true}, true
	}
	if group := labels[objects.LabelRayGroup]; group != "" {
		return workload.Role{Name: group, Replica: labels[labelReplicaIndex], Index: labels[labelHostIndex]}, true
	}
	if labels[labelOrigin] == objects.RayJob.Kind {
		return workload.Role{Name: submitter}, true
	}
	return workload.Role{}, false
}

func roleName(pod metav1.Object) string {
	role, _ := roleOf(pod.GetLabels())
	return role.Name
}

func readCluster(g *workload.Gang, cluster *objects.Workload) {
	spec := &cluster.Spec
	if g.IsSplit() || !g.Is(cluster) && !slices.ContainsFunc(spec.WorkerGroups, func(group objects.Replica) bool { return group.NumOfHosts > 1 }) {
		return
	}
	// Under a PodGroup, the subgroups only keep each replica whole.
	own := g.Is(cluster)
	groups := g.Split(g.Root, roleName)
	heads := groups.Require(head, 0)
	if own {
		g.Root.MinPods, heads.MinPods, g.TemplatesOwnTopology = 0, 1, true
		g.PriorityClass = g.Label(labelPriorityClass)
		readPlacement(g, heads, head)
	}
	size := 1
	for _, group := range spec.WorkerGroups {
		if group.Suspend || g.Named(group.GroupName) != nil {
			continue
		}
		workers, needed := groups.Require(group.GroupName, 0), 0
		if own {
			needed = minReplicas(group, spec.Autoscaled)
			readPlacement(g, workers, group.GroupName)
		}
		readReplicas(g, workers, group, needed)
		size += replicas(group) * hosts(group)
	}
	if own && !spec.Autoscaled {
		g.Size = size
	}
}

func hosts(group objects.Replica) int { return int(max(1, group.NumOfHosts)) }

func replicas(group objects.Replica) int {
	return int(max(0, group.MinReplicas, min(ptr.Deref(group.Replicas, 0), ptr.Deref(group.MaxReplicas, math.MaxInt32))))
}

func minReplicas(group objects.Replica, autoscaled bool) int {
	if group.MinReplicas > 0 || autoscaled {
		return int(max(0, group.MinReplicas))
	}
	return replicas(group)
}

// readPlacement reads the constraint of one template, which its pods carry.
func readPlacement(g *workload.Gang, group *fw.Group, role string) {
	if i := slices.IndexFunc(g.Members, func(m workload.Member) bool { return m.Role.Name == role }); i >= 0 {
		group.Topology = g.Constraint(workload.Placement(g.Members[i].GetAnnotations(), ""))
	}
}

func replicaOf(pod metav1.Object) string {
	return cmp.Or(pod.GetLabels()[labelReplicaName], pod.GetLabels()[labelReplicaIndex])
}

// readReplicas has each replica of several hosts start and stop whole, if its pods say which it is.
func readReplicas(g *workload.Gang, workers *fw.Group, group objects.Replica, needed int) {
	workers.MinPods = needed * hosts(group)
	var names []string
	for _, m := range g.Members {
		if hosts(group) > 1 && m.Role.Name == group.GroupName && replicaOf(m) != "" {
			names = append(names, replicaOf(m))
		}
	}
	if names == nil {
		return
	}
	byReplica := g.Split(workers, replicaOf)
	for _, name := range names {
		byReplica.Offer(name, hosts(group))
	}
	workers.MinChildren += needed
}

func clusterOf(w *objects.Workload) workload.Made {
	spec := cmp.Or(w.Spec.RayClusterSpec, w.Spec.RayClusterConfig)
	if spec == nil {
		return workload.Made{}
	}
	return workload.Child(objects.RayCluster, w.Name, &objects.Template{Spec: *spec})
}

func expandCluster(cluster *objects.Workload) workload.Made {
	made := workload.Pods(workload.Replicas{Template: cluster.Spec.HeadGroup.Template, Count: 1, Infix: "-head",
		Labels: workload.Same(labels.Set{objects.LabelRayNodeType: "head", objects.LabelRayGroup: "headgroup"})})
	for _, group := range cluster.Spec.WorkerGroups {
		if group.Suspend {
			continue
		}
		made.Pods = append(made.Pods, workload.Replicas{Template: group.Template, Count: replicas(group) * hosts(group), Infix: "-" + group.GroupName,
			Labels: func(i int) labels.Set {
				return labels.Set{objects.LabelRayNodeType: "worker", objects.LabelRayGroup: group.GroupName,
					labelReplicaIndex: strconv.Itoa(i / hosts(group)), labelHostIndex: strconv.Itoa(i % hosts(group))}
			}})
	}
	return made
}
