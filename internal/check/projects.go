package check

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

const (
	kueue, yunikorn = "kueue.x-k8s.io/", "yunikorn.apache.org/"
	labelRevision   = "serving.knative.dev/revision"
	volcanoTask     = "volcano.sh/task-spec"
)

var kueueGroup, yunikornApplication = schema.GroupKind{Kind: "Workload"}, schema.GroupKind{Kind: "Application"}

func (g *gang) plainLabel(key string) string {
	return g.first(func(o metav1.Object) string { return o.GetLabels()[key] })
}

func (g *gang) plainAnnotation(key string) string {
	return g.first(func(o metav1.Object) string { return o.GetAnnotations()[key] })
}

// impliedGang returns the gang of a RayJob's submitter, of a Knative pod or of a YuniKorn application.
func impliedGang(a *audit, p *pod, owners []objects.Ref) (objects.Ref, bool) {
	for _, ref := range owners {
		job, known := a.objects[ref].(*objects.Workload)
		if !known || ref.Kind != "RayJob" || p.Labels["ray.io/originated-from-crd"] != "RayJob" || p.Labels[objects.LabelRayGroup] != "" {
			continue
		}
		if cluster := objects.RayCluster.Ref(p.Namespace, cmp.Or(job.Status.RayClusterName, job.Name)); a.objects[cluster] != nil {
			return cluster, true
		}
	}
	if name := p.Labels[labelRevision]; name != "" {
		return objects.KnativeRevision.Ref(p.Namespace, name), true
	}
	id := cmp.Or(p.Labels[yunikorn+"app-id"], p.Annotations[yunikorn+"app-id"], p.Labels["applicationId"])
	inTaskGroup := p.Annotations[yunikorn+"task-group-name"]+p.Annotations[yunikorn+"task-groups"] != ""
	owned := slices.ContainsFunc(owners, func(ref objects.Ref) bool { return objects.Lookup(ref.GroupKind) != nil && ref.Kind != "Pod" })
	return objects.Ref{GroupKind: yunikornApplication, Namespace: p.Namespace, Name: id}, id != "" && (inTaskGroup || !owned)
}

func (g *gang) isKueues() bool {
	return g.GroupKind == kueueGroup || g.plainLabel(kueue+"queue-name")+g.plainLabel(kueue+"podset") != ""
}

func (g *gang) hasOnePriority() bool {
	return g.Kind == "PodGroup" || g.Kind == "PodGang" || g.GroupKind == labelGang || g.GroupKind == objects.VolcanoJob.GroupKind || g.isKueues()
}

func (p *pod) shielded() bool {
	says := func(o metav1.Object) bool {
		text := cmp.Or(o.GetAnnotations()["volcano.sh/preemptable"], o.GetLabels()["volcano.sh/preemptable"])
		preemptable, _ := strconv.ParseBool(text)
		return text != "" && !preemptable
	}
	return says(p) || p.gang.object != nil && says(p.gang.object)
}

func readVolcanoGroup(a *audit, root *group, spec *objects.PeerPodGroupSpec) {
	root.minPods = int(spec.MinMember)
	sum := 0
	for _, minimum := range spec.MinTaskMember {
		sum += int(minimum)
	}
	// Volcano skips the tasks' minimums if they add up to more than the job's.
	if sum > root.minPods {
		return
	}
	tasks := groupBy(root.pods, func(p *pod) string { return cmp.Or(p.Annotations[volcanoTask], p.Labels[volcanoTask]) })
	for _, task := range slices.Sorted(maps.Keys(spec.MinTaskMember)) {
		root.require(task, int(spec.MinTaskMember[task]), tasks[task])
	}
}

func readGroveGang(root *group, gang *objects.GroveGang) {
	together := func(c objects.GroveConstraint) []string {
		return slices.DeleteFunc([]string{c.Pack.Required}, func(key string) bool { return key == "" })
	}
	root.together = together(gang.Spec.TopologyConstraint)
	cliques := groupBy(root.pods, func(p *pod) string { return p.Labels["grove.io/podclique"] })
	for _, clique := range gang.Spec.Cliques {
		root.require(clique.Name, int(clique.MinReplicas), cliques[clique.Name]).together = together(clique.TopologyConstraint)
	}
	for _, set := range gang.Spec.Groups {
		var pods []*pod
		for _, name := range set.Cliques {
			pods = append(pods, cliques[name]...)
		}
		root.require(set.Name, 0, pods).together = together(set.TopologyConstraint)
	}
}

// readKueue has a Job start whole.
func readKueue(a *audit, root *group, g *gang) {
	job, known := g.object.(*objects.Workload)
	partial := g.plainAnnotation(kueue+"job-min-parallelism")+g.plainAnnotation(kueue+"elastic-job")+g.annotation("batch-min-member") != ""
	if known && g.GroupKind == objects.Job.GroupKind && g.isKueues() && !partial {
		root.minPods = min(orOne(job.Spec.Parallelism), orOne(cmp.Or(job.Spec.Completions, job.Spec.Parallelism)))
	}
}

// allowForStages has a gang whose controller makes some pods late need no more than those that exist.
func allowForStages(a *audit, root *group, g *gang) {
	if !slices.ContainsFunc(g.sources, makesPodsLate) {
		return
	}
	var lower func(*group)
	lower = func(of *group) {
		ungated := slices.DeleteFunc(slices.Clone(of.pods), func(p *pod) bool { return len(p.Spec.SchedulingGates) > 0 || p.DeletionTimestamp != nil })
		of.minPods = min(of.minPods, len(ungated))
		for _, child := range of.children {
			lower(child)
		}
	}
	lower(root)
}

func makesPodsLate(owner metav1.Object) bool {
	switch o := owner.(type) {
	case *objects.VolcanoBatchJob:
		return slices.ContainsFunc(o.Spec.Tasks, func(task objects.VolcanoTask) bool { return len(task.DependsOn.Names) > 0 })
	case *objects.Workload:
		return o.Spec.StartupPolicy == "LeaderReady" || o.Spec.StartupPolicy == "InOrder" || o.Spec.LauncherCreationPolicy == "WaitForWorkersReady" ||
			o.Annotations[objects.AnnotationLWSExclusive]+o.Annotations[objects.AnnotationJobSetExclusive] != "" ||
			slices.ContainsFunc(o.Spec.ReplicatedJobs, func(job objects.ReplicatedJob) bool {
				return len(job.DependsOn) > 0 || job.Template.Annotations[objects.AnnotationJobSetExclusive] != ""
			})
	}
	return false
}

// readRayTopology gives each group the level that its pods require, and returns the one that the owners require of all.
func readRayTopology(a *audit, root *group, g *gang) string {
	const key = "topology-required-placement"
	for _, child := range root.children {
		if len(child.pods) > 0 {
			notes := child.pods[0].Annotations
			child.together = a.levelsOf(v1alpha1.TopologyConstraint{Topology: cmp.Or(setting(notes, "topology"), g.annotation("topology")), RequiredTopologyLevel: setting(notes, key)})
		}
	}
	owners := gang{sources: g.sources[:len(g.sources)-len(g.members)]}
	return owners.annotation(key)
}
