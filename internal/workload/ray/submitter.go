package ray

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload"
)

// submitterPatience is how long after its cluster's start room is kept for a submitter.
const submitterPatience = 30 * time.Minute

// clusterOfSubmitter puts the pod that submits a RayJob in the gang of that job's cluster.
func clusterOfSubmitter(pod workload.Pod) (workload.Key, bool) {
	if len(pod.Owners) == 0 || roleName(pod.Object) != submitter {
		return workload.Key{}, false
	}
	for _, ref := range pod.Owners {
		job, known := pod.Catalog.Get(ref).(*objects.Workload)
		if !known || ref.GroupKind != objects.RayJob.GroupKind {
			continue
		}
		cluster := objects.RayCluster.Ref(ref.Namespace, cmp.Or(job.Status.RayClusterName, job.Name))
		if o := pod.Catalog.Get(cluster); o != nil && metav1.IsControlledBy(o, job) {
			return workload.Key{Ref: cluster}, true
		}
	}
	return workload.Key{}, false
}

// readJob keeps room for the submitter. It is no part of any minimum, so once it is there it must not count in place of a worker.
func readJob(g *workload.Gang, job *objects.Workload) {
	if !slices.ContainsFunc(g.Members, func(m workload.Member) bool { return m.Role.Name != submitter }) || g.Stated {
		return
	}
	arrived := g.Arrived(func(m *workload.Member) bool { return m.Role.Name == submitter })
	if g.Root.MinPods > 0 {
		g.Root.MinPods += arrived
	}
	if g.Size > 0 {
		g.Size += arrived
	}
	if arrived == 0 && g.Awaits() && job.Status.JobStatus == "" {
		g.Expect(submitterTemplate(g, job), 1, labels.Set{labelOrigin: objects.RayJob.Kind})
		g.LaterPatience = submitterPatience
	}
}

func hasSubmitterJob(job *objects.Workload) bool {
	return cmp.Or(job.Spec.SubmissionMode, "K8sJobMode") == "K8sJobMode"
}

// submitterTemplate returns nil unless there will be a submitter that this scheduler places. Where KubeRay
// writes a PodGroup it names the scheduler itself.
func submitterTemplate(g *workload.Gang, job *objects.Workload) *corev1.PodTemplateSpec {
	template := job.Spec.SubmitterPodTemplate
	switch {
	case !hasSubmitterJob(job):
		return nil
	case g.Kind != "PodGroup" && (template == nil || template.Spec.SchedulerName != g.Members[0].Scheduler):
		return nil
	case template == nil:
		return workload.TemplateOf(corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("500m"), corev1.ResourceMemory: resource.MustParse("200Mi")})
	}
	return template
}

func expandJob(job *objects.Workload) workload.Made {
	made := clusterOf(job)
	if made.Objects != nil && hasSubmitterJob(job) {
		made.Pods = []workload.Replicas{{Template: job.Spec.SubmitterPodTemplate, Count: 1, Name: job.Name + "-submitter",
			Labels: workload.Same(labels.Set{labelOrigin: objects.RayJob.Kind})}}
	}
	return made
}
