// Package kubernetes reads Kubernetes' own workloads and PodGroups.
package kubernetes

import (
	"cmp"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload"
)

// New returns the project.
func New() workload.Project {
	replicas := workload.Owner{Grouping: workload.Apart, Intent: service(true), Expand: workload.Expanding(expandReplicas)}
	return workload.Project{
		Owners: map[*objects.Kind]workload.Owner{
			objects.Deployment:  replicas,
			objects.ReplicaSet:  replicas,
			objects.StatefulSet: {Read: workload.Reading(readStatefulSet), Intent: service(false), Expand: workload.Expanding(expandStatefulSet)},
			objects.Job:         {Read: workload.Reading(readJob), Intent: jobIntent, Replaces: replacesInJob, Expand: workload.Expanding(expandJob)},
			objects.CronJob:     {Grouping: workload.Below, Expand: expandCronJob},
		},
		RoleOf: func(labels map[string]string) (workload.Role, bool) {
			index := cmp.Or(labels[batchv1.JobCompletionIndexAnnotation], labels[appsv1.PodIndexLabel])
			return workload.Role{Index: index}, index != ""
		},
		Names: func(pod workload.Pod) (workload.Key, bool) {
			if pod.Native == nil {
				return workload.Key{}, false
			}
			name := ptr.Deref(pod.Native.PodGroupName, "")
			if list, group, old := strings.Cut(name, "/"); old {
				return workload.Key{Ref: objects.NativeWorkload.Ref(pod.GetNamespace(), list), Part: "/" + group}, true
			}
			return workload.Of(objects.NativePodGroup, pod.Object, name)
		},
		Declare: declare,
	}
}

func declare(g *workload.Gang) bool {
	if g.Ref.GroupKind == objects.Job.GroupKind {
		readJobMinimum(g)
	}
	if g.Ref.GroupKind == objects.NativeWorkload.GroupKind {
		if list, readable := workload.Declaring[*objects.GangList](g); readable {
			readGangList(g, list)
		}
		return true
	}
	if g.Ref.GroupKind != objects.NativePodGroup.GroupKind {
		return false
	}
	group, readable := workload.Declaring[*schedulingv1beta1.PodGroup](g)
	if !readable {
		return true
	}
	spec := &group.Spec
	if gang := spec.SchedulingPolicy.Gang; gang != nil {
		g.Root.MinPods = max(0, int(gang.MinCount))
	}
	if c := spec.SchedulingConstraints; c != nil && len(c.Topology) > 0 {
		g.Root.Topology = g.Topologies.ByLabels(nil, c.Topology[0].Key, "")
	}
	g.FixedPriority, g.PriorityClass, g.OnePriority = spec.Priority, spec.PriorityClassName, true
	g.NeverEvicts = ptr.Deref(spec.PreemptionPolicy, "") == schedulingv1beta1.PreemptNever
	g.Indivisible = spec.DisruptionMode != nil && spec.DisruptionMode.All != nil
	return true
}

func readGangList(g *workload.Gang, list *objects.GangList) {
	name, _, _ := strings.Cut(g.Part[1:], "/")
	for _, group := range list.Spec.PodGroups {
		if group.Name != name {
			continue
		}
		if gang := group.Policy.Gang; gang != nil {
			g.Root.MinPods = max(0, int(gang.MinCount))
		}
		return
	}
	g.Block(fw.GangIncomplete, "its Workload %s has no pod group %s", list.Name, name)
}

func service(stateless bool) func(*workload.Intent, metav1.Object) {
	return func(intent *workload.Intent, object metav1.Object) {
		intent.Service, intent.Stateless = true, stateless
		if w, known := object.(*objects.Workload); known {
			intent.Wants = objects.OrOne(w.Spec.Replicas)
		}
	}
}

// readStatefulSet gives a size only to one that makes its pods at once.
func readStatefulSet(g *workload.Gang, set *objects.Workload) {
	if g.Is(set) && set.Spec.PodManagementPolicy == appsv1.ParallelPodManagement {
		g.Size = objects.OrOne(set.Spec.Replicas)
	}
}

func expandReplicas(w *objects.Workload) workload.Made {
	return workload.Pods(workload.Replicas{Template: w.Spec.Template, Count: objects.OrOne(w.Spec.Replicas)})
}

func expandStatefulSet(w *objects.Workload) workload.Made {
	return workload.Pods(workload.Replicas{
		Template: w.Spec.Template, Count: objects.OrOne(w.Spec.Replicas), Labels: workload.Indexed(nil, appsv1.PodIndexLabel), Claims: w.Spec.VolumeClaimTemplates,
	})
}

// expandCronJob leaves alone one from a dump, which is not due.
func expandCronJob(o objects.Object, _ workload.Catalog) (workload.Made, error) {
	if !o.HandWritten() {
		return workload.Made{}, nil
	}
	return workload.Child(objects.Job, o.GetName(), o.Object.(*objects.Workload).Spec.JobTemplate), nil
}

// readJobMinimum needs no Job object, as the annotation may be on the pods.
func readJobMinimum(g *workload.Gang) {
	text := g.Setting("batch-min-member")
	if text == "" {
		return
	}
	var err error
	if g.Root.MinPods, err = workload.ParseCount(text); err != nil {
		g.Block(fw.InvalidRequest, "annotation batch-min-member of Job %s: %s", g.Key(), err)
	}
}

func readJob(g *workload.Gang, job *objects.Workload) {
	if g.Is(job) && g.Setting("batch-min-member") == "" {
		g.Size = job.Spec.PodsAtOnce()
	}
}

func expandJob(job *objects.Workload) workload.Made {
	left := job.Spec
	if left.Completions != nil {
		left.Completions = new(*left.Completions - job.Status.Succeeded)
	}
	names := labels.Set{"job-name": job.Name, batchv1.JobNameLabel: job.Name}
	pods := workload.Replicas{Template: left.Template, Count: left.PodsAtOnce(), Labels: workload.Same(names)}
	if left.CompletionMode == batchv1.IndexedCompletion {
		pods.Labels = workload.Indexed(names, batchv1.JobCompletionIndexAnnotation)
	}
	return workload.Pods(pods)
}
