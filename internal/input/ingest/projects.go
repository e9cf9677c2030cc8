package ingest

import (
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload"
	"github.com/berth-scheduler/berth/internal/workload/projects"
)

// Projects returns the outside projects that the store reads.
func (s *Store) Projects() *projects.Set { return s.projects }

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
	objs := &notingCatalog{catalog: s.catalog, owners: e.owners}
	key = s.projects.GangOf(workload.Pod{Object: e.Pod, Owners: e.owners, Native: e.nativeGroup, Catalog: objs})
	if key.GroupKind == objects.NativeWorkload.GroupKind {
		objs.found = append(objs.found, key.Ref)
	}
	return key, objs.found
}
