package check

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// group is a gang or one of its subgroups.
type group struct {
	name string
	// pods has those of its children too.
	pods     []*pod
	children []*group
	// It is at its minimum with so many pods, and so many children at theirs.
	minPods, minChildren int
	// declared is the root's minimum in pods, as the gang's objects give it.
	declared int
	// finishedGone counts the members that have finished and been deleted.
	finishedGone int
	// together are the node labels on which its pods must agree.
	together []string
}

// require adds a child that the group needs.
func (g *group) require(name string, minPods int, pods []*pod) *group {
	child := &group{name: g.name + "/" + name, pods: pods, minPods: minPods}
	g.children = append(g.children, child)
	g.minChildren++
	return child
}

// minimum returns the fewest pods with which the group is at its minimum.
func (g *group) minimum() int {
	var sizes []int
	for _, child := range g.children {
		sizes = append(sizes, child.minimum())
	}
	slices.Sort(sizes)
	sum := 0
	for _, size := range sizes[:max(0, min(g.minChildren, len(sizes)))] {
		sum += size
	}
	return max(sum, g.minPods)
}

func groupBy(pods []*pod, key func(*pod) string) map[string][]*pod {
	groups := map[string][]*pod{}
	for _, p := range pods {
		groups[key(p)] = append(groups[key(p)], p)
	}
	return groups
}

func orOne(count *int32) int { return int(ptr.Deref(count, 1)) }

// treeOf returns the minimums and the topology that a gang's PodGroup, owner or pods declare.
func (a *audit) treeOf(g *gang) *group {
	root := &group{name: g.key(), pods: g.members, minPods: 1}
	topology := v1alpha1.TopologyConstraint{Topology: g.annotation("topology"), RequiredTopologyLevel: g.annotation("topology-required-placement")}
	switch object := g.object.(type) {
	case *v1alpha1.PodGroup:
		own := object.Spec.TopologyConstraint
		topology.Topology = cmp.Or(own.Topology, topology.Topology)
		if own.RequiredTopologyLevel != "" || own.PreferredTopologyLevel != "" {
			topology.RequiredTopologyLevel = own.RequiredTopologyLevel
		}
		// A pod that joins KAI Scheduler's group by its owner does not say which subgroup is its own.
		if len(object.Spec.SubGroups) == 0 || !slices.ContainsFunc(g.members, func(p *pod) bool { return p.Annotations["pod-group-name"] == "" }) {
			readSubgroups(a, root, &object.Spec, topology.Topology)
		}
	case *objects.GangList:
		for _, listed := range object.Spec.PodGroups {
			if listed.Policy.Gang != nil && strings.HasPrefix(g.part+"/", "/"+listed.Name+"/") {
				root.minPods = int(listed.Policy.Gang.MinCount)
			}
		}
	case *objects.PeerPodGroup:
		readVolcanoGroup(a, root, &object.Spec)
	case *objects.GroveGang:
		readGroveGang(root, object)
	case *schedulingv1beta1.PodGroup:
		if policy := object.Spec.SchedulingPolicy.Gang; policy != nil {
			root.minPods = int(policy.MinCount)
		}
		if c := object.Spec.SchedulingConstraints; c != nil && len(c.Topology) > 0 {
			root.together = []string{c.Topology[0].Key}
		}
	case *objects.Workload:
		readOwner(root, objects.Lookup(g.GroupKind), &object.Spec)
		if g.GroupKind == objects.RayCluster.GroupKind {
			topology.RequiredTopologyLevel = readRayTopology(a, root, g)
		}
	}
	switch g.GroupKind {
	case labelGang:
		for _, p := range g.members {
			root.minPods = max(root.minPods, wholeNumber(p.Annotations[v1alpha1.AnnotationMinMembers]))
		}
	case kueueGroup:
		if g.plainAnnotation(kueue+"pod-group-fast-admission") != "true" {
			root.minPods = wholeNumber(g.plainAnnotation(kueue + "pod-group-total-count"))
		}
	case objects.KnativeRevision.GroupKind:
		root.minPods = max(1, wholeNumber(g.plainAnnotation(objects.AnnotationMinScale)))
	case objects.Job.GroupKind:
		root.minPods = max(1, wholeNumber(g.annotation("batch-min-member")))
	}
	if minimum := a.volcanoMinimum(g.members[0]); minimum > 0 && g.Ref == controllerOf(g.members[0]) {
		root.minPods = minimum
	}
	readKueue(a, root, g)
	if g.Kind == "PodGroup" && g.object == nil {
		root.minPods = max(1, startedWith(g.members))
	}
	root.declared = root.minimum()
	allowForStages(a, root, g)
	if g.GroupKind != objects.LeaderWorkerSet.GroupKind {
		allowForRun(a, root)
	}
	if root.together == nil {
		root.together = a.levelsOf(topology)
	}
	return root
}

// wholeNumber returns 0 for text that is none.
func wholeNumber(text string) int {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 32)
	if err != nil {
		return 0
	}
	return int(n)
}

// levelsOf returns the node labels of a required level and of all wider ones.
func (a *audit) levelsOf(c v1alpha1.TopologyConstraint) (keys []string) {
	topology, known := a.get("", c.Topology, objects.Topology, objects.KAITopology).(*v1alpha1.Topology)
	if !known || c.RequiredTopologyLevel == "" {
		return nil
	}
	for _, level := range topology.Spec.Levels {
		keys = append(keys, level.NodeLabel)
		if level.NodeLabel == c.RequiredTopologyLevel || level.Alias == c.RequiredTopologyLevel {
			return keys
		}
	}
	return nil
}

func readSubgroups(a *audit, root *group, spec *v1alpha1.PodGroupSpec, topology string) {
	if len(spec.SubGroups) == 0 {
		root.minPods = orOne(spec.MinMember)
		return
	}
	byParent := map[string][]v1alpha1.SubGroup{}
	for _, sub := range spec.SubGroups {
		byParent[sub.Parent] = append(byParent[sub.Parent], sub)
	}
	leaves := groupBy(root.pods, func(p *pod) string { return setting(p.Labels, "subgroup-name") })
	var addChildren func(parent *group, name string, minSubGroup *int32)
	addChildren = func(parent *group, name string, minSubGroup *int32) {
		subs := byParent[name]
		// A name that is used twice could otherwise make a loop.
		delete(byParent, name)
		for _, sub := range subs {
			child := parent.require(sub.Name, int(ptr.Deref(sub.MinMember, 0)), leaves[sub.Name])
			sub.TopologyConstraint.Topology = cmp.Or(sub.TopologyConstraint.Topology, topology)
			child.together = a.levelsOf(sub.TopologyConstraint)
			if len(byParent[sub.Name]) > 0 {
				child.minPods, child.pods = 0, nil
				addChildren(child, sub.Name, sub.MinSubGroup)
			}
			if parent != root {
				parent.pods = append(parent.pods, child.pods...)
			}
		}
		parent.minChildren = int(ptr.Deref(minSubGroup, int32(len(subs))))
	}
	root.minPods = 0
	addChildren(root, "", spec.MinSubGroup)
}

func readOwner(root *group, kind *objects.Kind, spec *objects.WorkloadSpec) {
	switch kind {
	case objects.JobSet:
		readJobSet(root, spec)
	case objects.LeaderWorkerSet:
		root.minPods = orOne(spec.LeaderWorkerTemplate.Size)
	case objects.RayCluster:
		readRayCluster(root, spec)
	case objects.PyTorchJob, objects.TFJob, objects.MPIJob, objects.JAXJob, objects.XGBoostJob:
		readKubeflowJob(root, spec)
	}
}

// maxJobs is the most Jobs of a JobSet that berth starts.
const maxJobs = 100_000

func readJobSet(root *group, spec *objects.WorkloadSpec) {
	byReplicatedJob := groupBy(root.pods, func(p *pod) string { return p.Labels[objects.LabelReplicatedJob] })
	needed := 0
	for _, job := range spec.ReplicatedJobs {
		if orOne(job.Replicas) <= 0 {
			continue
		}
		atOnce := orOne(job.Template.Spec.Parallelism)
		if completions := job.Template.Spec.Completions; completions != nil {
			atOnce = min(atOnce, int(*completions))
		}
		child := root.require(job.Name, 0, byReplicatedJob[job.Name])
		byIndex := groupBy(child.pods, func(p *pod) string { return p.Labels[objects.LabelJobIndex] })
		for i := range min(orOne(job.Replicas), maxJobs) {
			child.require(strconv.Itoa(i), atOnce, byIndex[strconv.Itoa(i)])
		}
		if len(job.DependsOn) == 0 {
			needed++
		}
	}
	root.minChildren = needed
	if spec.StartupPolicy == "InOrder" {
		root.minChildren = min(needed, 1)
	}
}

func readRayCluster(root *group, spec *objects.WorkloadSpec) {
	isHead := func(p *pod) bool { return p.Labels[objects.LabelRayNodeType] == "head" }
	root.require("head", 1, slices.DeleteFunc(slices.Clone(root.pods), func(p *pod) bool { return !isHead(p) }))
	workers := groupBy(slices.DeleteFunc(slices.Clone(root.pods), isHead), func(p *pod) string { return p.Labels[objects.LabelRayGroup] })
	for _, workerGroup := range spec.WorkerGroups {
		replicas := workerGroup.MinReplicas
		if replicas <= 0 && !spec.Autoscaled {
			replicas = min(ptr.Deref(workerGroup.Replicas, 0), ptr.Deref(workerGroup.MaxReplicas, math.MaxInt32))
		}
		if !workerGroup.Suspend {
			root.require(workerGroup.GroupName, int(replicas)*int(max(1, workerGroup.NumOfHosts)), workers[workerGroup.GroupName])
		}
	}
}

func readKubeflowJob(root *group, spec *objects.WorkloadSpec) {
	root.minPods = 0
	for _, roles := range []map[string]*objects.Replica{spec.PyTorch, spec.TF, spec.MPI, spec.JAX, spec.XGB} {
		for _, role := range roles {
			if role != nil {
				root.minPods += orOne(role.Replicas)
			}
		}
	}
	if given := cmp.Or(spec.RunPolicy.SchedulingPolicy.MinAvailable, spec.ElasticPolicy.MinReplicas); given != nil {
		root.minPods = int(*given)
	}
}
