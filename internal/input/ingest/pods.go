package ingest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-scheduler/berth/internal/workload"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/humanize"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// How KAI Scheduler marks the pods that share a GPU, and the pod that holds it for them.
const (
	LabelKAIGPUGroup = fw.LabelKAIGPUGroup
	KAIReservations  = "kai-resource-reservation"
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

// gpus returns the indexes that a bound sharer says it holds, or nil.
func (e *entry) gpus() []int {
	return parseGPUs(e.Annotations[v1alpha1.AnnotationGPUs], e.info.Shape.Slice.Devices)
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

func (s *Store) touchPod(e *entry) {
	if !e.dirty {
		e.dirty, s.dirtyPods = true, append(s.dirtyPods, e)
	}
}

func (s *Store) touchDependents(ref objects.Ref) {
	for _, e := range s.dependents[ref] {
		if s.touchPod(e); e.gang != nil {
			s.touchGang(e.gang)
		}
	}
}

func (s *Store) depend(e *entry, refs []objects.Ref) {
	if slices.Equal(refs, e.dependsOn) {
		return
	}
	for _, ref := range e.dependsOn {
		if s.dependents[ref] = without(s.dependents[ref], e); len(s.dependents[ref]) == 0 {
			delete(s.dependents, ref)
		}
	}
	for _, ref := range refs {
		s.dependents[ref] = append(s.dependents[ref], e)
	}
	e.dependsOn = refs
}

// without drops an entry from a list whose order does not matter.
func without(entries []*entry, e *entry) []*entry {
	if i, last := slices.Index(entries, e), len(entries)-1; i >= 0 {
		entries[i], entries[last] = entries[last], nil
		return entries[:last]
	}
	return entries
}

// enterPods writes pods to the model. Sharers that do not say which GPUs they
// hold come last and by name, so that the guess does not depend on the order of events.
func (s *Store) enterPods(pods []*entry) {
	var unplaced []*entry
	for _, e := range pods {
		e.dirty = false
		at := s.position(e)
		if at.Node != nil && len(at.GPUs) != e.info.Shape.Slice.Devices {
			unplaced = append(unplaced, e)
		} else {
			s.enterOrSetAside(e, at)
		}
	}
	slices.SortFunc(unplaced, func(a, b *entry) int { return strings.Compare(a.info.Key(), b.info.Key()) })
	for _, e := range unplaced {
		at := s.position(e)
		at.GPUs = guessGPUs(e, at.Node)
		s.enterOrSetAside(e, at)
	}
}

func (s *Store) enter(e *entry, info fw.PodInfo, at fw.Position) {
	if at.State == fw.Gone && e.model.State == fw.Gone {
		return
	}
	info.Claims = s.gpuClaims(e.Pod)
	info.Shape = s.fullShape(&info, e)
	s.controllers.describe(&info, e)
	if s.IsReservation(e.Pod) {
		describeReservation(&info, e.Pod)
	}
	info.Blocked = cmp.Or(info.Blocked, s.checkDeviceAccess(e.Pod))
	if info.Shape.Slice.Devices == 0 {
		at.GPUs = nil
	}
	var in cluster.Membership
	if e.gang != nil {
		in = cluster.Membership{Gang: &e.gang.model, Group: e.gang.leafOf(e)}
	}
	s.c.SetPod(&e.model, info, in, at)
	if e.nominationChanged && at.State == fw.Waiting {
		s.c.Nominate(&e.model, e.Nominated)
	}
	e.nominationChanged = false
	if e.model.Shape.Key == e.info.Shape.Key {
		e.info.Shape = e.model.Shape // One copy serves all the pods that share it.
	}
}

func (s *Store) position(e *entry) fw.Position {
	was := e.model.Position
	switch {
	case e.phase == corev1.PodSucceeded && e.gang != nil:
		return fw.Position{State: fw.Succeeded}
	case e.Nominated != "" && e.Waits() && !s.Serves(e.Pod):
		// Its scheduler has evicted for it, or is about to bind it.
		at := fw.Position{State: fw.Running, Node: s.c.NodeNamed(e.Nominated)}
		if was.Node == at.Node {
			at.GPUs = was.GPUs
		}
		return at
	case e.finished(), e.Node == "" && e.gang == nil, s.isPlaceholder(e.Pod):
		return fw.Position{}
	case e.Node == "" && was.State == fw.Binding:
		return was // No timer ends this: only a bind that is seen, or known to have failed.
	case e.Node == "":
		return fw.Position{State: fw.Waiting}
	}
	at := fw.Position{State: fw.Running, Node: s.c.NodeNamed(e.Node)}
	if at.Backup = s.backupOf(e, at.Node); was.Node == at.Node {
		at.Zones = was.Zones
	}
	if was.State == fw.Leaving || was.State == fw.Stuck {
		at.State = was.State
	} else if e.DeletionTimestamp != nil {
		at.State = fw.Leaving
	}
	if devices := e.info.Shape.Slice.Devices; devices > 0 {
		text, annotated := e.Annotations[v1alpha1.AnnotationGPUs]
		if at.GPUs = e.gpus(); at.GPUs == nil && was.Node == at.Node {
			at.GPUs = was.GPUs
		} else if at.GPUs == nil && annotated {
			s.c.Warn("Pod/"+e.info.Key(), fmt.Sprintf("annotation %s is ignored: %.40q is not %s", v1alpha1.AnnotationGPUs, text, humanize.Count(devices, "GPU index number")))
		}
	}
	return at
}

// isPlaceholder reports whether a pod only stands for room that the model counts by itself.
func (s *Store) isPlaceholder(p *Pod) bool {
	return p.Namespace == s.Namespace && p.Labels[v1alpha1.LabelPlaceholder] == "true"
}

// parseGPUs returns nil unless the text is exactly so many different indexes.
func parseGPUs(text string, devices int) (gpus []int) {
	for field := range strings.SplitSeq(text, ",") {
		gpu, err := strconv.Atoi(strings.TrimSpace(field))
		if err != nil || gpu < 0 || gpu >= fw.MaxGPUs || slices.Contains(gpus, gpu) {
			return nil
		}
		gpus = append(gpus, gpu)
	}
	if len(gpus) != devices {
		return nil
	}
	slices.Sort(gpus)
	return gpus
}

// KAIGroups returns the names that KAI Scheduler gave the GPUs of a sharer.
func KAIGroups(labels map[string]string) (groups []string) {
	for key, value := range labels {
		if key == LabelKAIGPUGroup || strings.HasPrefix(key, LabelKAIGPUGroup+"/") {
			groups = append(groups, value)
		}
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

// guessGPUs picks indexes for a bound sharer that has none. One that KAI
// Scheduler started joins the others of its group, or takes an unused index.
// Any other is taken to be on the fullest GPU that has room.
func guessGPUs(e *entry, node *fw.Node) (gpus []int) {
	slice, groups := e.info.Shape.Slice, KAIGroups(e.Labels)
	share := min(slice.ShareOf(node.GPUMemoryMiB), fw.WholeGPU)
	for i := range slice.Devices {
		best := -1
		for _, other := range node.Pods {
			if theirs := KAIGroups(other.Labels); i < len(groups) && len(theirs) == len(other.GPUs) {
				if j := slices.Index(theirs, groups[i]); j >= 0 {
					best = other.GPUs[j]
				}
			}
		}
		if best < 0 || slices.Contains(gpus, best) {
			indexes := make([]int, 0, fw.MaxGPUs)
			for gpu := range min(max(len(node.Now.Shares)+slice.Devices, 1), fw.MaxGPUs) {
				if !slices.Contains(gpus, gpu) {
					indexes = append(indexes, gpu)
				}
			}
			best = slices.MinFunc(indexes, func(a, b int) int {
				heldA, heldB := node.Now.Held(a), node.Now.Held(b)
				if i < len(groups) {
					return cmp.Compare(heldA, heldB)
				}
				return cmp.Or(fw.TrueFirst(heldA+share <= fw.WholeGPU, heldB+share <= fw.WholeGPU), cmp.Compare(heldB, heldA))
			})
		}
		gpus = append(gpus, best)
	}
	return gpus
}
