// Package ingest turns Kubernetes objects into the cluster model. Files and
// watches both end here, and nothing past it knows whose queues and gangs they were.
package ingest

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload"
	"github.com/berth-scheduler/berth/internal/workload/projects"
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
	namedBerth bool
	podReader  PodReader
	*catalog
	*worklist
	missingObjects

	accelerators accelerators
	// firstAdmission is when the first pod with a record was bound, or RecordsSince if that is earlier.
	firstAdmission time.Time
	// queueTraits is what gangs read of the queues, as text.
	queueTraits string

	controllers controllers
	losses      losses
	gangs       map[workload.Key]*gangEntry
	projects    *projects.Set
	site        workload.Site
	priorities  priorityClasses
	gpuRuntime  gpuRuntime

	siteChanged, queuesChanged, slicesChanged bool
	flavors                                   flavorChoices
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
	known, dirty := projects.New(), &worklist{dependents: map[objects.Ref][]*entry{}}
	others := &catalog{byRef: map[objects.Ref]metav1.Object{}, kinds: map[schema.GroupKind]bool{}, warn: c.Warn}
	return &Store{
		Options: options, c: c, projects: known, catalog: others, worklist: dirty,
		pods: map[types.NamespacedName]*entry{}, gangs: map[workload.Key]*gangEntry{},
		missingObjects: missingObjects{await: options.AwaitOwners, missing: map[objects.Ref]*missingObject{}, work: dirty},
		accelerators:   newAccelerators(options.GPUVendors),
		firstAdmission: options.RecordsSince,
		controllers:    controllers{c, known, map[objects.Ref][]*controller{}, map[objects.Ref]*fw.Rollout{}},
		losses:         losses{failed: map[failure]int{}},
		priorities:     priorityClasses{catalog: others},
		flavors:        flavorChoices{},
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
	return s.Get(ref) != nil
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
	if s.flavors.assign(s.touchGang) {
		s.Sync()
	}
}
