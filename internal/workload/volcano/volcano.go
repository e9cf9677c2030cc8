// Package volcano reads Volcano's Jobs, PodGroups, Queues and HyperNodes.
package volcano

import (
	"cmp"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload"
)

const (
	keyTask        = "volcano.sh/task-spec"
	keyPreemptable = "volcano.sh/preemptable"
	labelIndex     = "volcano.sh/task-index"
	labelPartition = "volcano.sh/partition-id"
	labelQueue     = "volcano.sh/queue-name"

	annotationGroup     = "scheduling.k8s.io/group-name"
	annotationMinMember = "scheduling.volcano.sh/group-min-member"
)

// project is what has been loaded of one cluster.
type project struct{ network network }

// New returns the project.
func New() workload.Project {
	p := &project{}
	return workload.Project{
		Owners: map[*objects.Kind]workload.Owner{objects.VolcanoJob: {Intent: intent, Expand: expand}},
		RoleOf: func(labels map[string]string) (workload.Role, bool) {
			if labels[labelIndex] == "" {
				return workload.Role{}, false
			}
			return workload.Role{Name: labels[keyTask], Index: labels[labelIndex]}, true
		},
		Names: func(pod workload.Pod) (workload.Key, bool) {
			notes := pod.GetAnnotations()
			return workload.Of(objects.VolcanoPodGroup, pod.Object, cmp.Or(notes[annotationGroup], notes["scheduling.volcano.sh/group-name"]))
		},
		Implies: awaitsPodGroup,
		Adopts: func(pod workload.Pod) (workload.Key, bool) {
			ref := objects.VolcanoPodGroup.Ref(pod.GetNamespace(), "podgroup-"+string(objects.ControllerUID(pod.Object)))
			return workload.Key{Ref: ref}, pod.Catalog.Get(ref) != nil
		},
		Declare: p.declare,
		Amend:   amend,
		Enqueue: enqueue, ApplyQueue: applyQueue, AmendQueue: amendQueue,
		Settings: []*objects.Kind{objects.HyperNode, objects.VolcanoQueue},
		Load:     p.load,
	}
}

func (p *project) load(catalog workload.Catalog) workload.Site {
	p.network = loadNetwork(catalog)
	return workload.Site{Hierarchy: p.network.hierarchy()}
}

// awaitsPodGroup groups the pods of an owner that asks Volcano's controller for a PodGroup. That names it on each pod only after the pod is made.
func awaitsPodGroup(pod workload.Pod) (workload.Key, bool) {
	// The second is the Deployment of a ReplicaSet that is not known.
	for _, ref := range pod.Owners[:min(2, len(pod.Owners))] {
		if owner := pod.Catalog.Get(ref); owner != nil {
			return workload.Key{Ref: pod.Owners[0]}, owner.GetAnnotations()[annotationMinMember] != ""
		}
	}
	return workload.Key{}, false
}

func (p *project) declare(g *workload.Gang) bool {
	if g.Ref.GroupKind == objects.VolcanoPodGroup.GroupKind {
		if group, readable := workload.Declaring[*objects.PeerPodGroup](g); readable {
			p.readPodGroup(g, &group.Spec)
		}
		return true
	}
	if job, is := g.Object.(*objects.VolcanoBatchJob); is {
		p.readPodGroup(g, podGroupOf(job))
		return true
	}
	if len(g.Owners) == 0 || g.Ref.GroupKind == objects.Pod.GroupKind || g.Ref.Group == "" {
		return false
	}
	text := g.Owners[len(g.Owners)-1].GetAnnotations()[annotationMinMember]
	if text == "" {
		return false
	}
	var err error
	if g.Root.MinPods, err = workload.ParseCount(text); err != nil {
		g.Block(fw.InvalidRequest, "annotation %s of its owner: %s", annotationMinMember, err)
	}
	return true
}

func amend(g *workload.Gang) {
	if slices.ContainsFunc(g.Sources, isShielded) {
		whole := g.Object != nil && isShielded(g.Object)
		g.IsShielded = func(pod metav1.Object) bool { return whole || isShielded(pod) }
	}
	if group, is := g.Object.(*objects.PeerPodGroup); is && g.Ref.GroupKind == objects.VolcanoPodGroup.GroupKind {
		expectMinResources(g, &group.Spec)
	}
}

// isShielded follows Volcano, to which a value that is not plainly true is false.
func isShielded(o metav1.Object) bool {
	text := cmp.Or(o.GetAnnotations()[keyPreemptable], o.GetLabels()[keyPreemptable])
	if text == "" {
		return false
	}
	preemptable, _ := strconv.ParseBool(text)
	return !preemptable
}
