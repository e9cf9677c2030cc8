// Package projects lists the outside projects that berth reads, and asks them in turn.
package projects

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload"
	"github.com/berth-scheduler/berth/internal/workload/argo"
	"github.com/berth-scheduler/berth/internal/workload/coscheduling"
	"github.com/berth-scheduler/berth/internal/workload/grove"
	"github.com/berth-scheduler/berth/internal/workload/jobset"
	"github.com/berth-scheduler/berth/internal/workload/knative"
	"github.com/berth-scheduler/berth/internal/workload/kubeflow"
	"github.com/berth-scheduler/berth/internal/workload/kubernetes"
	"github.com/berth-scheduler/berth/internal/workload/kueue"
	"github.com/berth-scheduler/berth/internal/workload/lws"
	"github.com/berth-scheduler/berth/internal/workload/podgroup"
	"github.com/berth-scheduler/berth/internal/workload/ray"
	"github.com/berth-scheduler/berth/internal/workload/spark"
	"github.com/berth-scheduler/berth/internal/workload/volcano"
	"github.com/berth-scheduler/berth/internal/workload/yunikorn"
)

// Set is the projects, with what they have loaded of one cluster.
type Set struct {
	all        []workload.Project
	owners     map[schema.GroupKind]workload.Owner
	topologies workload.Topologies
}

// New returns the projects in order of precedence. A pod's role is that of the first that knows it, so Kubernetes' own labels come late.
func New() *Set {
	s := &Set{owners: map[schema.GroupKind]workload.Owner{}, all: []workload.Project{
		ray.New(), podgroup.New(), volcano.New(), coscheduling.New(), grove.New(),
		kubeflow.New(), jobset.New(), lws.New(), spark.New(), knative.New(), argo.New(),
		kubernetes.New(), podgroup.ByLabel(), yunikorn.New(), kueue.New(),
	}}
	for _, project := range s.all {
		for kind, owner := range project.Owners {
			s.owners[kind.GroupKind] = owner
		}
	}
	return s
}

// Reads reports whether Load reads a kind.
func (s *Set) Reads(kind *objects.Kind) bool {
	return slices.ContainsFunc(s.all, func(p workload.Project) bool { return slices.Contains(p.Settings, kind) })
}

// Load reads the cluster-wide objects anew. The Hierarchy is the first Topology's, if there is one.
func (s *Set) Load(catalog workload.Catalog) (all workload.Site) {
	for _, project := range s.all {
		if project.Load == nil {
			continue
		}
		site := project.Load(catalog)
		all.Queues, all.Topologies = append(all.Queues, site.Queues...), append(all.Topologies, site.Topologies...)
		all.Hierarchy = cmp.Or(all.Hierarchy, site.Hierarchy)
	}
	s.topologies = workload.Topologies{All: all.Topologies}
	if len(all.Topologies) > 0 {
		all.Hierarchy = &fw.Constraint{Levels: workload.LevelsOf(all.Topologies[0])}
	}
	return all
}

// OwnersByLabel appends the owners that a pod names by label.
func (s *Set) OwnersByLabel(owners []objects.Ref, pod metav1.Object) []objects.Ref {
	for i := 0; i < len(s.all) && len(pod.GetLabels()) > 0; i++ {
		if ownerOf := s.all[i].OwnerOf; ownerOf != nil {
			if ref, named := ownerOf(pod); named {
				owners = append(owners, ref)
			}
		}
	}
	return owners
}

// RoleOf returns the zero Role for labels that no project knows.
func (s *Set) RoleOf(labels map[string]string) workload.Role {
	for i := 0; i < len(s.all) && len(labels) > 0; i++ {
		if roleOf := s.all[i].RoleOf; roleOf != nil {
			if role, known := roleOf(labels); known {
				return role
			}
		}
	}
	return workload.Role{}
}

// GangOf returns the gang that a pod belongs to.
func (s *Set) GangOf(pod workload.Pod) workload.Key {
	if key, named := s.first(pod, func(p *workload.Project) joiner { return p.Names }); named {
		return key
	}
	pod.Own = s.impliedGang(pod)
	if len(pod.Owners) > 0 {
		if key, adopted := s.first(pod, func(p *workload.Project) joiner { return p.Adopts }); adopted {
			return key
		}
	}
	return pod.Own
}

func (s *Set) impliedGang(pod workload.Pod) workload.Key {
	skips := func(o metav1.Object) bool {
		return o != nil && workload.Setting(o.GetAnnotations(), "skip-podgrouper") == "true"
	}
	if objects.IsDaemon(pod.Object) || skips(pod.Object) || slices.ContainsFunc(pod.Owners, func(ref objects.Ref) bool { return skips(pod.Catalog.Get(ref)) }) {
		return workload.Alone(pod.Object)
	}
	if key, implied := s.first(pod, func(p *workload.Project) joiner { return p.Implies }); implied {
		return key
	}
	return s.byOwner(pod)
}

type joiner = func(workload.Pod) (workload.Key, bool)

func (s *Set) first(pod workload.Pod, of func(*workload.Project) joiner) (workload.Key, bool) {
	for i := range s.all {
		if join := of(&s.all[i]); join != nil {
			if key, joins := join(pod); joins {
				return key, true
			}
		}
	}
	return workload.Key{}, false
}

// byOwner returns the gang of a pod's highest owner of a kind that says how its pods belong together.
func (s *Set) byOwner(pod workload.Pod) workload.Key {
	for _, ref := range slices.Backward(pod.Owners) {
		switch owner, known := s.owners[ref.GroupKind]; {
		case !known, owner.Grouping == workload.Below:
		case owner.Grouping == workload.Apart:
			return workload.Alone(pod.Object)
		case owner.Part != nil:
			return workload.Key{Ref: ref, Part: owner.Part(pod.Object)}
		default:
			return workload.Key{Ref: ref}
		}
	}
	if len(pod.Owners) == 0 || pod.Owners[0].GroupKind == objects.Pod.GroupKind {
		return workload.Alone(pod.Object)
	}
	return workload.Key{Ref: pod.Owners[len(pod.Owners)-1]}
}

// Read works out a gang's minimum, subgroups, stages and topology. Without its owner the minimum stays 1.
func (s *Set) Read(g *workload.Gang) {
	g.Topologies = &s.topologies
	for i := 0; i < len(s.all) && !g.Declared; i++ {
		g.Declared = s.all[i].Declare != nil && s.all[i].Declare(g)
	}
	if broken, is := g.Object.(*objects.Broken); is {
		g.Block(fw.InvalidRequest, "its %s %s cannot be read: %s", g.Kind, g.Key(), broken.Problem)
	}
	// A pod that has left its owner's gang takes no part in that owner's stages either.
	if g.Ref.GroupKind != objects.Pod.GroupKind {
		for _, owner := range slices.Backward(g.Owners) {
			if read := s.owners[owner.Kind.GroupKind].Read; read != nil {
				read(g, owner.Object)
			}
		}
	}
	for i := range s.all {
		if amend := s.all[i].Amend; amend != nil {
			amend(g)
		}
	}
}

// Enqueue follows Read, once the queue that a gang names in berth's way is known.
func (s *Set) Enqueue(g *workload.Gang) {
	for i := range s.all {
		if enqueue := s.all[i].Enqueue; enqueue != nil {
			enqueue(g)
		}
	}
	for i := range s.all {
		if apply := s.all[i].ApplyQueue; apply != nil {
			apply(g)
		}
	}
}

// AmendQueue adds to what has been read of a Queue object.
func (s *Set) AmendQueue(spec *fw.QueueSpec, object metav1.Object) {
	for i := range s.all {
		if amend := s.all[i].AmendQueue; amend != nil {
			amend(spec, object)
		}
	}
}

// Intent takes a nil object for a controller that is not known, which has its kind's defaults.
func (s *Set) Intent(kind schema.GroupKind, object metav1.Object) workload.Intent {
	intent := workload.Intent{OwnerSpec: fw.OwnerSpec{Retries: fw.NoLimit, Wants: -1}}
	if w, is := object.(*objects.Workload); is {
		intent.Ended = w.Ended()
	}
	if read := s.owners[kind].Intent; read != nil {
		read(&intent, object)
	}
	intent.Ended = intent.Ended || object != nil && object.GetDeletionTimestamp() != nil
	return intent
}

// Replaces reports whether a controller that lives on would make a pod again after its eviction. object may be nil.
func (s *Set) Replaces(kind schema.GroupKind, object, pod metav1.Object) bool {
	replaces := s.owners[kind].Replaces
	return replaces == nil || replaces(object, pod)
}

// Expands reports whether Expand knows a kind.
func (s *Set) Expands(kind *objects.Kind) bool { return s.owners[kind.GroupKind].Expand != nil }

// Expand returns what a controller would make of an object that has no pods yet.
func (s *Set) Expand(o objects.Object, catalog workload.Catalog) (workload.Made, error) {
	if _, broken := o.Object.(*objects.Broken); broken || !s.Expands(o.Kind) || s.Intent(o.Kind.GroupKind, o.Object).Ended {
		return workload.Made{}, nil
	}
	return s.owners[o.Kind.GroupKind].Expand(o, catalog)
}
