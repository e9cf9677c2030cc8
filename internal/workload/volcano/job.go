package volcano

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload"
)

func taskName(task objects.VolcanoTask, index int) string {
	return cmp.Or(task.Name, "default"+strconv.Itoa(index))
}

func minimumOf(task objects.VolcanoTask) int32 {
	if task.MinAvailable != nil {
		return max(0, *task.MinAvailable)
	}
	if p := task.PartitionPolicy; p != nil && p.MinPartitions > 0 && p.Size > 0 {
		return int32(min(int64(p.MinPartitions)*int64(p.Size), math.MaxInt32))
	}
	return max(0, task.Replicas)
}

// podGroupOf does what Volcano's webhook and controller would: with no minimum, a job needs that of each task.
func podGroupOf(job *objects.VolcanoBatchJob) *objects.PeerPodGroupSpec {
	spec := &objects.PeerPodGroupSpec{
		Queue: job.Spec.Queue, PriorityClassName: job.Spec.PriorityClassName, NetworkTopology: job.Spec.NetworkTopology, MinTaskMember: map[string]int32{},
	}
	all := int64(0)
	for i, task := range job.Spec.Tasks {
		name := taskName(task, i)
		spec.MinTaskMember[name] = minimumOf(task)
		all += int64(minimumOf(task))
		if p := task.PartitionPolicy; p != nil {
			spec.SubGroupPolicy = append(spec.SubGroupPolicy, objects.SubGroupPolicy{
				Name: name, Size: &p.Size, MinSubGroups: p.MinPartitions, NetworkTopology: p.NetworkTopology,
				LabelSelector: &metav1.LabelSelector{MatchLabels: labels.Set{keyTask: name}}, MatchLabelKeys: []string{labelPartition},
			})
		}
	}
	spec.MinMember = cmp.Or(job.Spec.MinAvailable, int32(min(all, math.MaxInt32)))
	return spec
}

// expand leaves alone a Job that Volcano's controller has seen, as that decides when it gets pods.
func expand(o objects.Object, catalog workload.Catalog) (made workload.Made, _ error) {
	job := o.Object.(*objects.VolcanoBatchJob)
	if job.Status.State.Phase != "" || slices.ContainsFunc(job.Spec.Tasks, func(task objects.VolcanoTask) bool { return task.Template == nil }) {
		return made, nil
	}
	group := &objects.PeerPodGroup{ObjectMeta: metav1.ObjectMeta{Name: job.Name, Labels: job.Labels, Annotations: job.Annotations}, Spec: *podGroupOf(job)}
	made.Objects = []objects.Object{{Kind: objects.VolcanoPodGroup, Object: group}}
	for i, task := range job.Spec.Tasks {
		name, template := taskName(task, i), task.Template.DeepCopy()
		if task.TopologyPolicy != "" && task.TopologyPolicy != "none" {
			catalog.Warn(o.ID(), fmt.Sprintf("spec.tasks[%d].topologyPolicy is not honoured: each node's own NUMA policy counts", i))
		}
		template.Annotations = labels.Merge(template.Annotations, labels.Set{annotationGroup: group.Name, keyTask: name})
		template.Spec.SchedulerName = cmp.Or(template.Spec.SchedulerName, job.Spec.SchedulerName, "volcano")
		template.Spec.PriorityClassName = cmp.Or(template.Spec.PriorityClassName, job.Spec.PriorityClassName)
		made.Pods = append(made.Pods, workload.Replicas{Template: template, Count: int(task.Replicas), Infix: "-" + name, Labels: func(i int) labels.Set {
			set := labels.Set{"volcano.sh/job-name": job.Name, keyTask: name, labelIndex: strconv.Itoa(i)}
			if task.PartitionPolicy != nil {
				set[labelPartition] = strconv.Itoa(i / int(max(1, task.PartitionPolicy.Size)))
			}
			return set
		}})
	}
	return made, nil
}
