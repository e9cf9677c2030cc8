package offline

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/internal/input/objects"
)

// expandWorkloads makes the pods of every workload that has none yet.
func (in *Input) expandWorkloads() error {
	if len(in.workloads) == 0 {
		return nil
	}
	started := map[objects.Ref]bool{}
	for pod := range in.store.Pods {
		for _, owner := range in.store.Owners(pod) {
			started[owner] = true
		}
	}
	for _, ref := range slices.SortedFunc(maps.Keys(in.workloads), byRef) {
		o := in.workloads[ref]
		// A workload that another made is left to its maker, except that a CronJob's runs are their own.
		owner, _ := objects.ControllerOf(o)
		_, made := in.workloads[owner]
		if started[ref] || made && owner.GroupKind != objects.CronJob.GroupKind || o.Kind == objects.CronJob && !o.HandWritten() {
			continue
		}
		if o.Kind == objects.DaemonSet {
			in.noteDaemonSet(o)
		} else if err := in.expand(o); err != nil {
			return fmt.Errorf("%s: %w", ref, err)
		}
	}
	return nil
}

// replicas are pods made from one template.
type replicas struct {
	template *corev1.PodTemplateSpec
	count    int
	// infix goes between the workload's name and the pod's number.
	infix  string
	labels func(i int) labels.Set
}

func (in *Input) expand(o objects.Object) error {
	if job, is := o.Object.(*objects.VolcanoBatchJob); is {
		return in.expandVolcanoJob(o, job)
	}
	w := o.Object.(*objects.Workload)
	if w.Ended() {
		return nil
	}
	if kind, child := in.childOf(o, &w.Spec); child != nil {
		made := &objects.Workload{ObjectMeta: *child.DeepCopy(), Spec: child.Spec}
		made.Namespace, made.Name, made.OwnerReferences = w.Namespace, w.Name, controlledBy(o)
		if err := in.create(kind, made); err != nil {
			return err
		}
		return in.expand(objects.Object{Kind: kind, Object: made})
	}
	return in.createPods(o, replicasOf(o.Kind, w))
}

func (in *Input) createPods(o objects.Object, sets []replicas) error {
	total := 0
	for _, set := range sets {
		if set.template != nil {
			total += min(set.count, limits["Pod"]+1)
		}
	}
	if err := in.makeRoom(objects.Pod, total); err != nil {
		return err
	}
	for _, set := range sets {
		for i := 0; set.template != nil && i < set.count; i++ {
			if err := in.createPod(o, set, i); err != nil {
				return err
			}
		}
	}
	return nil
}

// childOf returns the workload that another makes, if it makes no pods itself.
func (in *Input) childOf(o objects.Object, spec *objects.WorkloadSpec) (*objects.Kind, *objects.Template) {
	switch ray := cmp.Or(spec.RayClusterSpec, spec.RayClusterConfig); {
	case o.Kind == objects.CronJob:
		return objects.Job, spec.JobTemplate
	case ray != nil && (o.Kind == objects.RayJob || o.Kind == objects.RayService):
		return objects.RayCluster, &objects.Template{Spec: *ray}
	case o.Kind != objects.TrainJob || spec.RuntimeRef.Name == "":
		return nil, nil
	}
	ref := objects.ClusterTrainingRuntime.Ref("", spec.RuntimeRef.Name)
	if spec.RuntimeRef.Kind == objects.TrainingRuntime.Kind {
		ref = objects.TrainingRuntime.Ref(o.GetNamespace(), spec.RuntimeRef.Name)
	}
	runtime, known := in.store.Get(ref).(*objects.Runtime)
	if !known {
		in.cluster.Warn(o.ID(), fmt.Sprintf("its pods cannot be made without %s: add it to the input", ref))
		return nil, nil
	}
	jobSet := runtime.Spec.Template
	jobSet.Spec.ReplicatedJobs = slices.Clone(jobSet.Spec.ReplicatedJobs)
	for i, job := range jobSet.Spec.ReplicatedJobs {
		trainer := &jobSet.Spec.ReplicatedJobs[i].Template.Spec
		if job.Name != "node" || trainer.Template == nil {
			continue
		}
		trainer.Parallelism, trainer.Completions = cmp.Or(spec.Trainer.NumNodes, runtime.Spec.MLPolicy.NumNodes), nil
		trainer.Template = trainer.Template.DeepCopy()
		for j, container := range trainer.Template.Spec.Containers {
			if container.Name == "node" && spec.Trainer.ResourcesPerNode != nil {
				trainer.Template.Spec.Containers[j].Resources = *spec.Trainer.ResourcesPerNode
			}
		}
	}
	return objects.JobSet, &jobSet
}

func replicasOf(kind *objects.Kind, w *objects.Workload) (sets []replicas) {
	spec := &w.Spec
	fixed := func(set labels.Set) func(int) labels.Set { return func(int) labels.Set { return set } }
	switch kind {
	case objects.Deployment, objects.ReplicaSet, objects.StatefulSet:
		return []replicas{{template: spec.Template, count: objects.OrOne(spec.Replicas)}}
	case objects.Job:
		left := *spec
		if spec.Completions != nil {
			left.Completions = new(*spec.Completions - w.Status.Succeeded)
		}
		return []replicas{{template: spec.Template, count: left.PodsAtOnce(), labels: fixed(labels.Set{"job-name": w.Name, "batch.kubernetes.io/job-name": w.Name})}}
	case objects.JobSet:
		for _, job := range spec.ReplicatedJobs {
			each := job.Template.Spec.PodsAtOnce()
			sets = append(sets, replicas{job.Template.Spec.Template, objects.OrOne(job.Replicas) * each, "-" + job.Name, func(i int) labels.Set {
				return labels.Set{objects.LabelJobSet: w.Name, objects.LabelReplicatedJob: job.Name, objects.LabelJobIndex: strconv.Itoa(i / each)}
			}})
		}
	case objects.LeaderWorkerSet:
		t, groups := spec.LeaderWorkerTemplate, objects.OrOne(spec.Replicas)
		workers := max(1, objects.OrOne(t.Size)) - 1
		member := func(group, worker int) labels.Set {
			return labels.Set{objects.LabelLWS: w.Name, objects.LabelLWSGroup: strconv.Itoa(group), objects.LabelLWSWorker: strconv.Itoa(worker)}
		}
		return []replicas{
			{cmp.Or(t.Leader, t.Worker), groups, "", func(i int) labels.Set { return member(i, 0) }},
			{t.Worker, groups * workers, "-worker", func(i int) labels.Set { return member(i/workers, 1+i%workers) }},
		}
	case objects.RayCluster:
		sets = []replicas{{spec.HeadGroup.Template, 1, "-head", fixed(labels.Set{objects.LabelRayNodeType: "head", objects.LabelRayGroup: "headgroup"})}}
		for _, group := range spec.WorkerGroups {
			if count := max(group.MinReplicas, *cmp.Or(group.Replicas, &group.MinReplicas), 0); !group.Suspend {
				sets = append(sets, replicas{group.Template, int(count) * int(max(1, group.NumOfHosts)), "-" + group.GroupName,
					fixed(labels.Set{objects.LabelRayNodeType: "worker", objects.LabelRayGroup: group.GroupName})})
			}
		}
	default:
		roles, names := spec.Roles()
		for _, name := range names {
			role := strings.ToLower(name)
			sets = append(sets, replicas{roles[name].Template, objects.OrOne(roles[name].Replicas), "-" + role, fixed(labels.Set{objects.LabelKubeflowRole: role})})
		}
	}
	return sets
}

func (in *Input) createPod(owner objects.Object, set replicas, i int) error {
	template := set.template.DeepCopy()
	if len(template.Spec.Containers) == 0 {
		return &objects.FieldError{Field: "template.spec.containers", Problem: "a pod needs at least one container"}
	}
	pod := &corev1.Pod{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: owner.GetNamespace(), Name: fmt.Sprintf("%s%s-%d", owner.GetName(), set.infix, i), CreationTimestamp: in.now,
		Labels: template.Labels, Annotations: template.Annotations, OwnerReferences: controlledBy(owner),
	}}
	for in.store.Has(objects.Pod.Ref(pod.Namespace, pod.Name)) {
		pod.Name += "-" + strings.ToLower(owner.Kind.Kind)
	}
	if set.labels != nil {
		pod.Labels = labels.Merge(pod.Labels, set.labels(i))
	}
	var claims []corev1.PersistentVolumeClaim
	if w, is := owner.Object.(*objects.Workload); is {
		claims = w.Spec.VolumeClaimTemplates
	}
	for _, wanted := range claims {
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: wanted.Name + "-" + pod.Name}, Spec: *wanted.Spec.DeepCopy()}
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: wanted.Name,
			VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}}})
		if !in.store.Has(objects.VolumeClaim.Ref(claim.Namespace, claim.Name)) {
			if err := in.create(objects.VolumeClaim, claim); err != nil {
				return err
			}
		}
	}
	return in.create(objects.Pod, pod)
}
