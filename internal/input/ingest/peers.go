package ingest

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// KAI Scheduler's and Volcano's controllers make a PodGroup for a workload, and name it on each
// pod only after the pod exists. A pod may be seen before that, or after they have been stopped.

// annotationVolcanoMinimum, on a plain workload, is the minimum of the PodGroup that Volcano makes for it.
const annotationVolcanoMinimum = "scheduling.volcano.sh/group-min-member"

// madePodGroup returns the PodGroup that one of those controllers has made for a pod's owner, and false if there is none.
func (s *Store) madePodGroup(e *entry, own gangKey) (objects.Ref, bool) {
	if !s.hasPeerGroups || len(e.owners) == 0 {
		return objects.Ref{}, false
	}
	if ref := objects.VolcanoPodGroup.Ref(e.Namespace, "podgroup-"+string(e.info.Controller)); s.others[ref] != nil {
		return ref, true
	}
	// KAI Scheduler gives each pod of a Deployment a group of its own, as berth does.
	if own.GroupKind == objects.Pod.GroupKind {
		return objects.Ref{}, false
	}
	for i, owner := range slices.Backward(e.owners) {
		uid := e.info.Controller
		if object := s.others[owner]; i > 0 && object != nil {
			uid = object.GetUID()
		}
		name := "pg-" + owner.Name + "-" + string(uid)
		if own.part != "" {
			name += "-group" + own.part
		}
		if ref := objects.KAIPodGroup.Ref(e.Namespace, name); s.others[ref] != nil {
			return ref, true
		}
	}
	return objects.Ref{}, false
}

// volcanoMinimum returns what a pod's nearest owner, or the Deployment of a ReplicaSet that is not known, asks of Volcano.
func (s *Store) volcanoMinimum(e *entry) string {
	for _, ref := range e.owners[:min(2, len(e.owners))] {
		if owner := s.others[ref]; owner != nil {
			return owner.GetAnnotations()[annotationVolcanoMinimum]
		}
	}
	return ""
}

// readVolcanoMinimum reports whether the gang has one.
func (s *Store) readVolcanoMinimum(d *draft) bool {
	text := s.volcanoMinimum(d.entry.members[0])
	if text == "" {
		return false
	}
	var err error
	if d.Root.MinPods, err = parseMinimum(text); err != nil {
		d.block(fw.InvalidRequest, "annotation %s of its owner: %s", annotationVolcanoMinimum, err)
	}
	return true
}

// roleOf returns what a pod is in its workload, in the words of KAI Scheduler's subgroups where those are the same.
func roleOf(pod metav1.Object) string {
	labels := pod.GetLabels()
	switch {
	case labels[objects.LabelReplicatedJob] != "":
		return labels[objects.LabelReplicatedJob] + "/" + labels[objects.LabelJobIndex]
	case labels[objects.LabelLWSWorker] == "0":
		return "leader"
	case labels[objects.LabelLWSWorker] != "":
		return "workers"
	}
	return strings.ToLower(cmp.Or(labels[objects.LabelRayGroup], labels["training.kubeflow.org/replica-type"]))
}

// subgroupOf returns the subgroup that a pod names. One that joined the PodGroup without naming it goes with the pods of its role.
func (g *gangEntry) subgroupOf(e *entry) string {
	named := func(e *entry) string { return either(e.Labels, "subgroup-name") }
	if kind, _ := objects.PodGroupOf(e.Pod, e.nativeGroup); kind != nil || named(e) != "" {
		return named(e)
	}
	role := roleOf(e)
	if i := slices.IndexFunc(g.members, func(other *entry) bool { return named(other) != "" && roleOf(other) == role }); i >= 0 {
		return named(g.members[i])
	}
	return role
}
