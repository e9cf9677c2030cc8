// Package owner reads what a controller does about its pods: how many it means to run, and what an eviction does to it.
package owner

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// Intent is what a controller's object says of all its pods.
type Intent struct {
	fw.OwnerSpec
	// Finished counts the pods that have succeeded or failed for good, deleted ones too.
	Finished int
}

// Read takes a nil object for a controller that is not known, which has its kind's defaults.
func Read(kind schema.GroupKind, object metav1.Object) Intent {
	intent := Intent{OwnerSpec: fw.OwnerSpec{Retries: fw.NoLimit, Wants: -1}}
	switch objects.Lookup(kind) {
	case objects.Job:
		intent.Retries = defaultBackoffLimit
	case objects.Deployment, objects.ReplicaSet:
		intent.Service, intent.Stateless = true, true
	case objects.StatefulSet:
		intent.Service = true
	}
	switch o := object.(type) {
	case *objects.Workload:
		intent.readWorkload(objects.Lookup(kind), o)
	case *objects.VolcanoBatchJob:
		intent.readVolcanoJob(o)
	case *objects.ArgoWorkflow:
		intent.Ended = slices.Contains([]string{"Succeeded", "Failed", "Error"}, o.Status.Phase)
	}
	intent.Ended = intent.Ended || object != nil && object.GetDeletionTimestamp() != nil
	return intent
}

func (i *Intent) readWorkload(kind *objects.Kind, w *objects.Workload) {
	i.Ended = w.Ended()
	switch kind {
	case objects.Job:
		i.readJob(w)
	case objects.Deployment, objects.ReplicaSet, objects.StatefulSet:
		i.Wants = objects.OrOne(w.Spec.Replicas)
	}
	// Kubeflow's operators fail the whole job when they see a failed pod that is never to restart.
	roles, _ := w.Spec.Roles()
	for _, role := range roles {
		if role.RestartPolicy == "Never" {
			i.Retries = 0
		}
	}
}

// Replaces reports whether a controller that lives on would make a pod again after its eviction. object may be nil.
func Replaces(kind schema.GroupKind, object, pod metav1.Object) bool {
	switch objects.Lookup(kind) {
	case objects.Job:
		job, known := object.(*objects.Workload)
		return !known || indexSurvives(&job.Spec, pod)
	case objects.Workflow:
		workflow, known := object.(*objects.ArgoWorkflow)
		return known && stepIsRetried(workflow, pod)
	}
	return true
}
