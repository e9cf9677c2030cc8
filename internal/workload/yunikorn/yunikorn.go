// Package yunikorn reads YuniKorn's applications, task groups and queues.
package yunikorn

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload"
)

const (
	prefix          = "yunikorn.apache.org/"
	keyApplication  = prefix + "app-id"
	keyQueue        = prefix + "queue"
	noteTaskGroups  = prefix + "task-groups"
	noteTaskGroup   = prefix + "task-group-name"
	noteParameters  = prefix + "schedulingPolicyParameters"
	applicationKind = "Application"
)

// project is what has been loaded of one cluster.
type project struct{ declared map[string]bool }

// New returns the project.
func New() workload.Project {
	p := &project{}
	return workload.Project{Implies: applicationOf, Declare: declare, Enqueue: p.enqueue, Settings: []*objects.Kind{objects.Checkpoint}, Load: p.load}
}

func applicationID(pod metav1.Object) string {
	return cmp.Or(pod.GetLabels()[keyApplication], pod.GetAnnotations()[keyApplication], pod.GetLabels()["applicationId"])
}

// applicationOf leaves a pod that is in no task group to an owner that says how its pods start. Replicas, which other
// software may label so too, are an application only by YuniKorn's own key.
func applicationOf(pod workload.Pod) (workload.Key, bool) {
	id, notes := applicationID(pod.Object), pod.GetAnnotations()
	if id == "" {
		return workload.Key{}, false
	}
	if notes[noteTaskGroup] == "" && notes[noteTaskGroups] == "" && slices.ContainsFunc(pod.Owners, statesGang) {
		return workload.Key{}, false
	}
	return workload.Named(applicationKind, pod.Object, id)
}

func statesGang(owner objects.Ref) bool {
	return objects.Lookup(owner.GroupKind) != nil && owner.GroupKind != objects.Pod.GroupKind
}
