package ingest

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload"
	"github.com/berth-scheduler/berth/internal/workload/projects"
)

// Projects returns the outside projects that the store reads.
func (s *Store) Projects() *projects.Set { return s.projects }

// Catalog returns the store as a project sees it.
func (s *Store) Catalog() workload.Catalog { return catalog{s} }

type catalog struct{ *Store }

func (c catalog) List(kind *objects.Kind) []metav1.Object {
	if !c.kinds[kind.GroupKind] {
		return nil
	}
	return slices.SortedFunc(all[metav1.Object](c.Store, kind), func(a, b metav1.Object) int {
		return strings.Compare(a.GetName()+" "+a.GetNamespace(), b.GetName()+" "+b.GetNamespace())
	})
}

func (c catalog) Warn(object, message string) { c.c.Warn(object, message) }

// notingCatalog notes what is found beyond a pod's owners.
type notingCatalog struct {
	catalog
	owners, found []objects.Ref
}

func (c *notingCatalog) Get(ref objects.Ref) metav1.Object {
	if !c.kinds[ref.GroupKind] {
		return nil
	}
	o := c.others[ref]
	if o != nil && !slices.Contains(c.owners, ref) && !slices.Contains(c.found, ref) {
		c.found = append(c.found, ref)
	}
	return o
}

func (s *Store) loadSite() {
	hadQueues := len(s.site.Queues) > 0
	s.site = s.projects.Load(s.Catalog())
	s.c.Hierarchy, s.queuesChanged = s.site.Hierarchy, s.queuesChanged || hadQueues || len(s.site.Queues) > 0
	s.touchAllGangs()
}

func (s *Store) readRole(e *entry) {
	e.role = s.projects.RoleOf(e.Labels)
	describeRole(&e.info, e.role)
}

func describeRole(info *fw.PodInfo, role workload.Role) {
	info.Role, info.Rank, info.Leader, info.Irreplaceable = role.Name, role.Rank(), role.Leader, role.Irreplaceable
}

// gangKeyOf also returns the objects that put the pod in its gang, other than its owners.
func (s *Store) gangKeyOf(e *entry) (key workload.Key, implied []objects.Ref) {
	if e.apart {
		return aloneKey(e), nil
	}
	objs := &notingCatalog{catalog: catalog{s}, owners: e.owners}
	key = s.projects.GangOf(workload.Pod{Object: e.Pod, Owners: e.owners, Native: e.nativeGroup, Catalog: objs})
	if key.GroupKind == objects.NativeWorkload.GroupKind {
		objs.found = append(objs.found, key.Ref)
	}
	return key, objs.found
}

// podGroup returns the object that declares a gang, if that is no owner. Its Kind is nil if there is none.
func (s *Store) podGroup(key workload.Key) objects.Object {
	switch kind := objects.Lookup(key.GroupKind); {
	case kind == nil || kind.Kind != "PodGroup" && kind != objects.NativeWorkload && kind != objects.PodGang:
		return objects.Object{}
	case kind == objects.PodGroup:
		return s.first([]*objects.Kind{kind, objects.KAIPodGroup}, key.Namespace, key.Name)
	default:
		return s.first([]*objects.Kind{kind}, key.Namespace, key.Name)
	}
}

// keepsStamps reports whether berth writes a gang's timestamps on the object that podGroup returns.
func keepsStamps(podGroup objects.Object) bool {
	return podGroup.Kind != nil && podGroup.Kind.Kind == "PodGroup"
}

func (s *Store) newDraft(g *gangEntry) *draft {
	oldest := g.members[0]
	d := &draft{entry: g, Gang: workload.Gang{
		GangSpec: &fw.GangSpec{
			Namespace: g.key.Namespace, Name: g.key.Name + g.key.Part, Kind: g.key.Kind, Root: &fw.Group{MinPods: 1},
			Created: oldest.info.Created, Profile: oldest.Labels[v1alpha1.LabelProfile],
		},
		Ref: g.key.Ref, Part: g.key.Part, Object: s.others[g.key.Ref], Members: make([]workload.Member, len(g.members)),
		Catalog: catalog{s}, Queues: s.askForQueue, RoleOf: s.projects.RoleOf,
	}}
	d.Flavor = s.flavors[g].taken
	d.Await = func(ref objects.Ref) { s.awaits(d, ref) }
	d.AllCame = g.allCame && slices.ContainsFunc(g.members, (*entry).runs)
	for i, e := range g.members {
		d.Members[i] = workload.Member{Object: e.Pod, Role: e.role, Scheduler: e.Scheduler, Shape: e.info.Shape,
			Bound: e.Node != "", Succeeded: e.succeeded(), Terminating: e.DeletionTimestamp != nil, Gated: e.info.Blocked != nil && e.info.Blocked.Reason == fw.Gated}
	}
	return d
}

func (s *Store) askForQueue(name string) objects.Object {
	s.gangsReadQueues = true
	return s.QueueObject(name)
}

// projectQueues returns those of the projects' queues whose names no Queue has.
func (s *Store) projectQueues() (specs []fw.QueueSpec) {
	taken := map[string]bool{}
	for _, spec := range s.site.Queues {
		if s.QueueObject(spec.Name).Kind == nil && !taken[spec.Name] {
			specs, taken[spec.Name] = append(specs, spec), true
		}
	}
	return specs
}

// readPodTerms takes the members' own priorities, and whether the gang's comes from those.
func (d *draft) readPodTerms(priorities []int32, derived bool) {
	differ := slices.Min(priorities) != slices.Max(priorities)
	if differ {
		d.OwnPriorities, d.ClaimsByPod = map[string]int32{}, derived && !d.OnePriority
	}
	if d.IsShielded != nil {
		d.Shielded = map[string]bool{}
	}
	for i, e := range d.entry.members {
		if differ {
			d.OwnPriorities[e.Name] = priorities[i]
		}
		if d.IsShielded != nil && d.IsShielded(e) {
			d.Shielded[e.Name] = true
		}
	}
}
