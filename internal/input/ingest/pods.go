package ingest

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload"
)

// entry is a pod's latest object and its counterpart in the model.
type entry struct {
	*Pod
	model fw.Pod
	gang  *gangEntry
	role  workload.Role
	// owners are its controllers, nearest first.
	owners            []objects.Ref
	dependsOn         []objects.Ref
	dirty, deleted    bool
	nominationChanged bool

	// controller is nil for a pod that has none, or is another scheduler's.
	controller *controller
	// interrupted says that it was told to stop before it had finished, and lost that its gang has been told of its end.
	interrupted, lost bool
	// earlier says that it belongs to an earlier run under its gang's name.
	earlier bool
	// apart says that it was admitted on other terms than its gang now has, and so is a gang by itself.
	apart bool
	// understood says that, at some time, all the objects that bear on its gang were known.
	understood bool
	failedIn   *failure
}

func podKey(o metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: o.GetNamespace(), Name: o.GetName()}
}

// Pod returns a pod's latest object and its place in the model, or nil twice.
// The model's pod is Gone if it holds nothing and is not berth's to place.
func (s *Store) Pod(namespace, name string) (*Pod, *fw.Pod) {
	if e := s.pods[types.NamespacedName{Namespace: namespace, Name: name}]; e != nil {
		return e.Pod, &e.model
	}
	return nil, nil
}

// Pods yields every pod, in no fixed order.
func (s *Store) Pods(yield func(*Pod, *fw.Pod) bool) {
	for _, e := range s.pods {
		if !yield(e.Pod, &e.model) {
			return
		}
	}
}

// Serves reports whether a pod is berth's.
func (s *Store) Serves(p *Pod) bool {
	if len(s.Schedulers) == 0 {
		return s.EveryScheduler || !s.namedBerth || p.Scheduler == v1alpha1.SchedulerName
	}
	return slices.Contains(s.Schedulers, p.Scheduler)
}

// Waits reports whether the pod still needs a node.
func (p *Pod) Waits() bool { return p.Node == "" && p.DeletionTimestamp == nil && !p.finished() }

func (p *Pod) finished() bool { return p.phase == corev1.PodSucceeded || p.phase == corev1.PodFailed }

func (s *Store) setPod(p *Pod) {
	s.namedBerth = s.namedBerth || p.Scheduler == v1alpha1.SchedulerName
	e := s.pods[podKey(p)]
	if e != nil && e.UID != p.UID {
		s.deletePod(e)
		e = nil
	}
	old := &Pod{}
	if e == nil {
		e = &entry{}
		s.pods[podKey(p)] = e
	} else {
		old = e.Pod
	}
	p = e.keepAdmission(p)
	s.noteAdmission(p)
	e.Pod = p
	s.readRole(e)
	e.interrupted = e.interrupted || p.DeletionTimestamp != nil && (!p.finished() || p.info.Endless)
	s.touchPod(e)
	// The engine's own nomination is newer than a status that has not changed.
	e.nominationChanged = e.nominationChanged || p.Nominated != old.Nominated
	if p.FailedWith != old.FailedWith && p.FailedWith != "" && p.Node != "" {
		s.c.Reject(&p.info, p.Node, p.FailedWith)
	}
	s.noteBystander(p, false)
	if p.moves != old.moves {
		s.readMoves(p)
	}
	if !slices.Equal(p.warnings, old.warnings) {
		for _, warning := range p.warnings {
			s.c.Warn("Pod/"+p.info.Key(), warning)
		}
	}
	regrouped := !maps.Equal(p.Labels, old.Labels) || !maps.Equal(p.Annotations, old.Annotations)
	stepped := p.phase != old.phase && p.finished() || (p.DeletionTimestamp == nil) != (old.DeletionTimestamp == nil) || p.Node != old.Node
	stepped = stepped || (p.info.Blocked == nil) != (old.info.Blocked == nil)
	if g := e.gang; g != nil && (regrouped || stepped && (g.run.declared > 1 || len(g.model.Later) > 0 || g.allCame && p.Node == old.Node)) {
		s.touchGang(e.gang)
	}
}

func (s *Store) deletePod(e *entry) {
	e.deleted = true
	delete(s.pods, podKey(e))
	if g := e.gang; g != nil {
		s.losses.note(e, g.key, &s.controllers)
		g.noteDeleted(e)
	}
	s.losses.countFailed(e, nil)
	s.controllers.release(e)
	s.depend(e, nil)
	s.join(e, nil)
	s.noteBystander(e.Pod, true)
	if e.model.State != fw.Gone {
		s.c.SetPosition(&e.model, fw.Position{})
	}
}

func typesKey(pod *fw.Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
}
