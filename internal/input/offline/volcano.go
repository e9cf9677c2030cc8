package offline

import (
	"cmp"
	"math"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/internal/input/objects"
)

// expandVolcanoJob leaves a Job from a dump alone, as Volcano has made its PodGroup and decides when it gets pods.
func (in *Input) expandVolcanoJob(o objects.Object, job *objects.VolcanoBatchJob) error {
	if !o.HandWritten() || job.Status.State.Phase != "" {
		return nil
	}
	if err := in.createVolcanoPodGroup(o, job); err != nil {
		return err
	}
	return in.createPods(o, volcanoTasks(job))
}

func volcanoTaskName(task objects.VolcanoTask, index int) string {
	return cmp.Or(task.Name, "default"+strconv.Itoa(index))
}

// createVolcanoPodGroup does what Volcano's webhook and controller would: with no minimum, a job needs that of each task.
func (in *Input) createVolcanoPodGroup(o objects.Object, job *objects.VolcanoBatchJob) error {
	spec := &job.Spec
	group := &objects.PeerPodGroup{ObjectMeta: metav1.ObjectMeta{Namespace: o.GetNamespace(), Name: o.GetName(), OwnerReferences: controlledBy(o)}}
	group.Spec.Queue, group.Spec.PriorityClassName, group.Spec.MinTaskMember = spec.Queue, spec.PriorityClassName, map[string]int32{}
	all := int64(0)
	for i, task := range spec.Tasks {
		minimum := ptr.Deref(task.MinAvailable, task.Replicas)
		group.Spec.MinTaskMember[volcanoTaskName(task, i)] = minimum
		all += int64(minimum)
	}
	group.Spec.MinMember = cmp.Or(spec.MinAvailable, int32(min(all, math.MaxInt32)))
	if int64(group.Spec.MinMember) < all {
		group.Spec.MinTaskMember = nil // Volcano then ignores the tasks' minimums.
	}
	return in.create(objects.VolcanoPodGroup, group)
}

func volcanoTasks(job *objects.VolcanoBatchJob) (sets []replicas) {
	for i, task := range job.Spec.Tasks {
		if task.Template == nil {
			continue
		}
		name, template := volcanoTaskName(task, i), task.Template.DeepCopy()
		template.Annotations = labels.Merge(template.Annotations, labels.Set{"scheduling.k8s.io/group-name": job.Name, "volcano.sh/task-spec": name})
		template.Spec.SchedulerName = cmp.Or(template.Spec.SchedulerName, job.Spec.SchedulerName, "volcano")
		template.Spec.PriorityClassName = cmp.Or(template.Spec.PriorityClassName, job.Spec.PriorityClassName)
		sets = append(sets, replicas{template: template, count: max(0, int(task.Replicas)), infix: "-" + name})
	}
	return sets
}
