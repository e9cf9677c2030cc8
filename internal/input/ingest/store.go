// Package ingest turns Kubernetes objects into the cluster model. Files and
// watches both end here, and nothing past it knows whose queues and gangs they were.
package ingest

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/berth-scheduler/berth/internal/workload"
	"github.com/berth-scheduler/berth/internal/workload/projects"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/input/stored"
)

// DefaultNamespace is berth's own unless it is told of another.
const DefaultNamespace = "berth-system"

// Options say which pods are berth's, and how patient to be.
type Options struct {
	// Schedulers are the schedulerNames to serve. With none, that is berth if any
	// pod names it, and else every name.
	Schedulers []string
	// EveryScheduler serves every name, whatever pods there are.
	EveryScheduler bool
	// AwaitOwners holds a gang back while an object that it names is not seen, until ConfirmAbsent is called for that.
	AwaitOwners bool
	// Namespace is berth's own, where its placeholders and GPU reservations are. The default is berth-system.
	Namespace string
	// Nodes, if set, selects the only nodes that get pods.
	Nodes labels.Selector
	// RecordsSince, if set, is a time from which every pod that berth binds has a record of its terms.
	RecordsSince time.Time
	// GPUVendors add to the known ones.
	GPUVendors []v1alpha1.GPUVendor
	// Devices is set by a berth that binds, so that it holds back the sharers that their GPU would not reach.
	Devices DeviceNaming
}

// Store takes objects in any order. The model is up to date after Sync.
type Store struct {
	Options
	c *cluster.Cluster

	pods       map[types.NamespacedName]*entry
	dirtyPods  []*entry
	namedBerth bool
	podReader  PodReader
	// others has every object but pods and nodes.
	others map[objects.Ref]metav1.Object
	// dependents are the pods to look at again when an owner or a claim changes.
	dependents map[objects.Ref][]*entry
	missing    map[objects.Ref]*missingObject
	// kinds has those of which an object has been seen.
	kinds map[schema.GroupKind]bool

	accelerators accelerators
	// firstAdmission is when the first pod with a record was bound, or RecordsSince if that is earlier.
	firstAdmission time.Time
	// queueTraits is what gangs read of the queues, as text.
	queueTraits string

	controllers controllers
	losses      losses
	gangs       map[workload.Key]*gangEntry
	dirtyGangs  []*gangEntry
	projects    *projects.Set
	site        workload.Site
	// defaultClass is the name of the PriorityClass that is the global default.
	defaultClass string
	gpuRuntime   gpuRuntime

	siteChanged, queuesChanged, slicesChanged bool
	flavors                                   map[*gangEntry]flavorChoice
	// movesChanged is set when a record of moves has been read.
	movesChanged bool
	// gangsReadQueues is set once a project has looked for a Queue on a gang's behalf.
	gangsReadQueues bool
	// restored is set once what an earlier process left has been read.
	restored bool
}

// New returns a store that feeds an empty cluster.
func New(c *cluster.Cluster, options Options) *Store {
	options.Namespace = cmp.Or(options.Namespace, DefaultNamespace)
	known := projects.New()
	return &Store{
		Options: options, c: c, kinds: map[schema.GroupKind]bool{}, pods: map[types.NamespacedName]*entry{}, others: map[objects.Ref]metav1.Object{},
		dependents: map[objects.Ref][]*entry{}, missing: map[objects.Ref]*missingObject{}, gangs: map[workload.Key]*gangEntry{},
		accelerators: newAccelerators(options.GPUVendors), firstAdmission: options.RecordsSince,
		controllers: controllers{c, known, map[objects.Ref][]*controller{}, map[objects.Ref]*fw.Rollout{}}, projects: known, losses: losses{failed: map[failure]int{}},
	}
}

// Set adds or updates an object. A pod may be a *corev1.Pod or a *Pod.
func (s *Store) Set(o objects.Object) {
	switch v := o.Object.(type) {
	case *corev1.Pod:
		s.setPod(s.podReader.Read(v))
	case *Pod:
		s.setPod(v)
	case *corev1.Node:
		s.setNode(v)
	default:
		s.change(o.Kind, o.Ref(), v)
	}
}

// Delete removes an object.
func (s *Store) Delete(o objects.Object) {
	switch o.Kind {
	case objects.Pod:
		if e := s.pods[podKey(o)]; e != nil && e.UID == o.GetUID() {
			s.deletePod(e)
		}
	case objects.Node:
		if s.c.Node(o.GetName()) != nil {
			s.c.SetNode(o.GetName(), fw.NodeInfo{})
		}
	default:
		s.change(o.Kind, o.Ref(), nil)
	}
}

// Has reports whether an object is known.
func (s *Store) Has(ref objects.Ref) bool {
	switch ref.GroupKind {
	case objects.Pod.GroupKind:
		return s.pods[types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}] != nil
	case objects.Node.GroupKind:
		return s.c.Node(ref.Name) != nil
	}
	return s.others[ref] != nil
}

// Get returns an object other than a pod or a node, or nil.
func (s *Store) Get(ref objects.Ref) metav1.Object { return s.others[ref] }

func (s *Store) change(kind *objects.Kind, ref objects.Ref, after metav1.Object) {
	before := s.others[ref]
	if after == nil {
		delete(s.others, ref)
	} else {
		s.others[ref] = after
		s.noteFound(ref)
		s.kinds[ref.GroupKind] = true
	}
	if broken, is := after.(*objects.Broken); is {
		s.c.Warn(ref.String(), "it cannot be read: "+broken.Problem)
	}
	if s.controllers.change(ref, after) {
		for _, e := range s.dependents[ref] {
			if e.gang != nil && e.gang.run.declared > 1 {
				s.touchGang(e.gang)
			}
		}
	}
	if checkpoint, is := after.(*corev1.ConfigMap); is && stored.IsHistory(checkpoint) {
		s.restoreHistory(checkpoint)
		return
	}
	if kind == objects.Maintenance || kind == objects.PowerBudget {
		if !sameIntent(before, after) {
			s.passOn(before, after)
		}
		return
	}
	if ref == objects.YuniKornConfig() {
		s.siteChanged = true
		return
	}
	if kind.Custom && kind != objects.NodeTopology && kind != objects.NodeLatency || kind == objects.NativePodGroup || kind.IsWorkload() {
		if !sameIntent(before, after) {
			s.changeCustom(kind, ref)
		} else if kind.Kind == "Queue" {
			s.refreshUsage(ref.Name)
		}
		return
	}
	switch kind {
	case objects.PriorityClass:
		s.changePriorityClass(ref.Name, after)
		return
	case objects.Namespace:
		if after == nil {
			s.c.SetNamespace(ref.Name, nil)
		} else {
			s.c.SetNamespace(ref.Name, after.GetLabels())
		}
		s.queuesSeeNamespace(ref.Name)
	case objects.ResourceClaim:
		s.touchDependents(ref)
	case objects.ResourceSlice:
		s.slicesChanged = true
	case objects.DeviceClass:
		s.slicesChanged, s.accelerators.classesChanged = true, true
	}
	s.passOn(before, after)
}

// passOn tells the policies of an object that only they understand.
func (s *Store) passOn(before, after metav1.Object) {
	was, _ := before.(runtime.Object)
	is, _ := after.(runtime.Object)
	s.c.ChangeObject(was, is)
}

// restoreHistory believes only berth's own namespace, where no tenant writes.
func (s *Store) restoreHistory(checkpoint *corev1.ConfigMap) {
	if checkpoint.Namespace != s.Namespace {
		return
	}
	counts, err := stored.ReadHistory(checkpoint)
	if err != nil {
		s.c.Warn("ConfigMap/"+checkpoint.Namespace+"/"+checkpoint.Name, "it is ignored: "+err.Error())
	}
	s.c.History.Restore(counts)
}

func (s *Store) changeCustom(kind *objects.Kind, ref objects.Ref) {
	s.siteChanged = s.siteChanged || s.projects.Reads(kind)
	switch kind.Kind {
	case "Queue":
		s.queuesChanged, s.siteChanged = true, s.siteChanged || s.gangsReadQueues
	case "ClusterPolicy":
		s.changeGPURuntime()
	case "PodGroup", "PodGang":
		s.touchDependents(ref)
		if kind == objects.KAIPodGroup {
			ref.GroupKind = objects.PodGroup.GroupKind
		}
		if g := s.gangs[workload.Key{Ref: ref}]; g != nil {
			s.touchGang(g)
		}
	default:
		s.touchDependents(ref)
	}
}

// sameIntent reports whether two versions of an object differ only in status,
// or in the usage that berth itself records.
func sameIntent(a, b metav1.Object) bool {
	if a == nil || b == nil || a.GetUID() != b.GetUID() || reflect.TypeOf(a) != reflect.TypeOf(b) {
		return false
	}
	intent := func(o metav1.Object) metav1.ObjectMeta {
		meta := objects.SlimMeta(o)
		meta.ResourceVersion = ""
		maps.DeleteFunc(meta.Annotations, func(key, _ string) bool { return strings.HasPrefix(key, v1alpha1.AnnotationUsage) })
		return meta
	}
	specA, specB := reflect.ValueOf(a).Elem().FieldByName("Spec"), reflect.ValueOf(b).Elem().FieldByName("Spec")
	return specA.IsValid() && objects.StatusThatCounts(a) == objects.StatusThatCounts(b) && equality.Semantic.DeepEqual(intent(a), intent(b)) && equality.Semantic.DeepEqual(specA.Interface(), specB.Interface())
}

// Sync brings the model up to date with everything that has been set or deleted.
// An object that causes a panic is set aside with a warning.
func (s *Store) Sync() {
	if s.siteChanged {
		s.siteChanged = false
		s.catch("Topologies", s.loadSite)
	}
	if s.queuesChanged {
		s.queuesChanged = false
		s.catch("Queues", func() { s.c.SetQueues(s.readQueues()) })
		s.noteQueueTraits()
	}
	if s.slicesChanged {
		s.slicesChanged = false
		s.catch("ResourceSlices", s.readSlices)
	}
	s.dirtyPods = slices.DeleteFunc(s.dirtyPods, func(e *entry) bool { return e.deleted })
	for _, e := range s.dirtyPods {
		s.regroupOrSetAside(e)
	}
	// To resolve a gang may touch more of them.
	for done := 0; done < len(s.dirtyGangs); {
		s.resolveOrSetAside(s.dirtyGangs[done])
		done++
	}
	pods := s.dirtyPods
	s.enterPods(pods)
	s.identifyMoved(pods)
	s.losses.hold(s.c, s.gangs)
	if !s.restored && len(pods) > 0 {
		s.restored = true
		s.catch("placeholders", func() { s.restoreOrphans(pods) })
	}
	s.dirtyPods, s.dirtyGangs = nil, nil
	s.c.Settle()
	if s.assignFlavors() {
		s.Sync()
	}
}

// all yields the objects of one kind, in no fixed order.
func all[T metav1.Object](s *Store, kind *objects.Kind) func(yield func(T) bool) {
	return func(yield func(T) bool) {
		for ref, o := range s.others {
			if t, ok := o.(T); ok && ref.GroupKind == kind.GroupKind && !yield(t) {
				return
			}
		}
	}
}
