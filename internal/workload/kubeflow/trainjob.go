package kubeflow

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload"
)

// expandTrainJob makes the JobSet of its runtime, with the job's own size and resources.
func expandTrainJob(o objects.Object, catalog workload.Catalog) (workload.Made, error) {
	spec := &o.Object.(*objects.Workload).Spec
	if spec.RuntimeRef.Name == "" {
		return workload.Made{}, nil
	}
	ref := objects.ClusterTrainingRuntime.Ref("", spec.RuntimeRef.Name)
	if spec.RuntimeRef.Kind == objects.TrainingRuntime.Kind {
		ref = objects.TrainingRuntime.Ref(o.GetNamespace(), spec.RuntimeRef.Name)
	}
	runtime, known := catalog.Get(ref).(*objects.Runtime)
	if !known {
		catalog.Warn(o.ID(), fmt.Sprintf("its pods cannot be made without %s: add it to the input", ref))
		return workload.Made{}, nil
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
	return workload.Child(objects.JobSet, o.GetName(), &jobSet), nil
}
