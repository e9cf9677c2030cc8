package ingest

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

const (
	maxOwnerDepth = 8
	// maxJobSetLeaves bounds the tree that one object can ask for.
	maxJobSetLeaves = 100_000
)

func typesKey(pod *fw.Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
}

// Owners returns a pod's controllers, nearest first, as far as the objects known so far lead.
func (s *Store) Owners(p *Pod) (owners []objects.Ref) {
	climb := func(ref objects.Ref, ok bool) {
		// A workflow's steps have nothing to do with each other.
		for ok && len(owners) < maxOwnerDepth && !slices.Contains(owners, ref) && ref.GroupKind != objects.Workflow.GroupKind {
			owners = append(owners, ref)
			owner := s.others[ref]
			if ok = owner != nil; ok {
				ref, ok = objects.ControllerOf(owner)
			} else if hash := p.Labels[appsv1.DefaultDeploymentUniqueLabelKey]; ref.GroupKind == objects.ReplicaSet.GroupKind && hash != "" {
				// A dump may have Deployments without their ReplicaSets.
				ref = objects.Deployment.Ref(p.Namespace, strings.TrimSuffix(ref.Name, "-"+hash))
				ok = s.others[ref] != nil
			}
		}
	}
	climb(objects.ControllerOf(p))
	// These chains run through Jobs and other pods, so their labels are the surer way.
	if name := p.Labels[objects.LabelJobSet]; name != "" {
		climb(objects.JobSet.Ref(p.Namespace, name), true)
	}
	if name := p.Labels[objects.LabelLWS]; name != "" {
		climb(objects.LeaderWorkerSet.Ref(p.Namespace, name), true)
	}
	return owners
}

// ownerKey returns the gang of a pod that names none: that of its highest owner
// of a kind that says how its pods belong together.
func (s *Store) ownerKey(e *entry) gangKey {
	alone := gangKey{Ref: objects.Pod.Ref(e.Namespace, e.Name)}
	skips := func(o metav1.Object) bool { return o != nil && either(o.GetAnnotations(), "skip-podgrouper") == "true" }
	if e.info.Daemon || skips(e.Pod) || slices.ContainsFunc(e.owners, func(ref objects.Ref) bool { return skips(s.others[ref]) }) {
		return alone
	}
	if s.volcanoMinimum(e) != "" {
		return gangKey{Ref: e.owners[0]}
	}
	if app := e.Labels[objects.LabelSparkApp]; app != "" {
		return gangKey{Ref: objects.Ref{GroupKind: bySpark, Namespace: e.Namespace, Name: app}}
	}
	for _, ref := range slices.Backward(e.owners) {
		switch objects.Lookup(ref.GroupKind) {
		case nil, objects.Pod, objects.CronJob, objects.TrainJob, objects.RayJob, objects.RayService:
		case objects.Deployment, objects.ReplicaSet:
			return alone
		case objects.LeaderWorkerSet:
			return gangKey{ref, "-" + e.Labels[objects.LabelLWSGroup]}
		default:
			return gangKey{Ref: ref}
		}
	}
	if len(e.owners) == 0 || e.owners[0].GroupKind == objects.Pod.GroupKind {
		return alone
	}
	return gangKey{Ref: e.owners[len(e.owners)-1]}
}

// readOwner sets the minimum that a gang's owner asks for. Without the owner it stays 1.
func (s *Store) readOwner(d *draft) {
	if s.readVolcanoMinimum(d) {
		return
	}
	key := d.entry.key
	kind := objects.Lookup(key.GroupKind)
	if text := d.annotation("batch-min-member"); kind == objects.Job && text != "" {
		var err error
		if d.Root.MinPods, err = parseMinimum(text); err != nil {
			d.block(fw.InvalidRequest, "annotation batch-min-member of Job %s: %s", d.Key(), err)
		}
	}
	if broken, is := s.others[key.Ref].(*objects.Broken); is {
		d.block(fw.InvalidRequest, "its %s %s cannot be read: %s", key.Kind, d.Key(), broken.Problem)
	}
	owner, known := s.others[key.Ref].(*objects.Workload)
	if !known {
		return
	}
	switch kind {
	case objects.JobSet:
		d.readJobSet(&owner.Spec)
	case objects.LeaderWorkerSet:
		d.readLeaderWorkerSet(&owner.Spec)
	case objects.RayCluster:
		d.readRayCluster(&owner.Spec)
	case objects.PyTorchJob, objects.TFJob, objects.MPIJob, objects.JAXJob, objects.XGBoostJob:
		d.readKubeflowJob(&owner.Spec)
	}
}

func (d *draft) readJobSet(spec *objects.WorkloadSpec) {
	leaves := 0
	for _, job := range spec.ReplicatedJobs {
		leaves += objects.OrOne(job.Replicas)
	}
	if leaves > maxJobSetLeaves {
		d.block(fw.InvalidRequest, "JobSet %s has more than the limit of %d Jobs", d.Key(), maxJobSetLeaves)
		return
	}
	d.openTree(func(e *entry) string {
		return e.Labels[objects.LabelReplicatedJob] + "/" + e.Labels[objects.LabelJobIndex]
	})
	required := 0
	for _, job := range spec.ReplicatedJobs {
		if objects.OrOne(job.Replicas) == 0 {
			continue
		}
		group := adopt(d.Root, &fw.Group{Name: job.Name})
		for i := range objects.OrOne(job.Replicas) {
			d.addLeaf(group, job.Name+"/"+strconv.Itoa(i), job.Template.Spec.PodsAtOnce())
		}
		// A job that depends on another has no pods until that one runs.
		if len(job.DependsOn) == 0 {
			required++
		}
	}
	if spec.StartupPolicy == "InOrder" {
		required = min(required, 1)
	}
	d.Root.MinChildren += required
}

func (d *draft) readLeaderWorkerSet(spec *objects.WorkloadSpec) {
	// Under LeaderReady the workers are made late, and until then the leader is not a stale gang.
	isLeader := func(e *entry) bool { return e.Labels[objects.LabelLWSWorker] == "0" }
	leaderBound := slices.ContainsFunc(d.entry.members, func(e *entry) bool { return isLeader(e) && e.Node != "" })
	if spec.StartupPolicy != "LeaderReady" || leaderBound && len(d.entry.members) > 1 {
		d.Root.MinPods = objects.OrOne(spec.LeaderWorkerTemplate.Size)
	} else {
		d.expect("worker", spec.LeaderWorkerTemplate.Worker, objects.OrOne(spec.LeaderWorkerTemplate.Size)-len(d.entry.members), false)
	}
}

func (d *draft) readKubeflowJob(spec *objects.WorkloadSpec) {
	roles, _ := spec.Roles()
	all := 0
	for _, role := range roles {
		all += objects.OrOne(role.Replicas)
	}
	if given := cmp.Or(spec.RunPolicy.SchedulingPolicy.MinAvailable, spec.ElasticPolicy.MinReplicas); given != nil {
		d.Root.MinPods = objects.OrOne(given)
	} else {
		d.Root.MinPods = all
	}
	if launcher := roles["Launcher"]; launcher != nil && spec.LauncherCreationPolicy == "WaitForWorkersReady" &&
		!slices.ContainsFunc(d.entry.members, func(e *entry) bool { return e.info.Leader }) {
		d.Root.MinPods = max(1, d.Root.MinPods-objects.OrOne(launcher.Replicas))
		d.expect("launcher", launcher.Template, objects.OrOne(launcher.Replicas), true)
	}
}

func (d *draft) readRayCluster(spec *objects.WorkloadSpec) {
	const head = "(head)"
	d.openTree(func(e *entry) string {
		if e.Labels[objects.LabelRayNodeType] == "head" {
			return head
		}
		return e.Labels[objects.LabelRayGroup]
	})
	d.addLeaf(d.Root, head, 1)
	for _, group := range spec.WorkerGroups {
		replicas := int(group.MinReplicas)
		if replicas <= 0 && group.Replicas != nil && !spec.Autoscaled {
			replicas = objects.OrOne(group.Replicas)
		}
		if !group.Suspend && d.entry.leaves[group.GroupName] == nil {
			d.addLeaf(d.Root, group.GroupName, max(0, replicas)*int(max(1, group.NumOfHosts)))
		}
	}
}
