package ingest

import (
	"cmp"
	"slices"
	"strings"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload"
)

type gangEntry struct {
	key   workload.Key
	model fw.Gang
	// members leaves out the pods of earlier runs under the same name.
	members, earlier []*entry
	run              run
	dirty            bool
	tree             workload.Tree
	// allCame says that the gang has had all its stages since it started.
	allCame bool
	// rules are what its queue adds to its pods' node rules, or nil.
	rules    *workload.NodeRules
	rulesKey string
}

// regroup finds the gang that a pod belongs to.
func (s *Store) regroup(e *entry) {
	var claims []objects.Ref
	for _, claim := range e.claims {
		claims = append(claims, objects.ResourceClaim.Ref(e.Namespace, claim))
	}
	if !s.Serves(e.Pod) || e.Node == "" && (e.DeletionTimestamp != nil || e.failed()) {
		s.controllers.release(e)
		s.depend(e, claims)
		s.join(e, nil)
		return
	}
	s.controllers.adopt(e, s.Get)
	e.owners = s.Owners(e.Pod)
	s.controllers.noteRollout(e, s.Get)
	if e.controller != nil && len(e.owners) == 0 {
		claims = append(claims, e.controller.ref)
	}
	key, implied := s.gangKeyOf(e)
	s.depend(e, slices.Concat(e.owners, claims, implied))
	s.losses.note(e, key, &s.controllers)
	if e.failed() {
		s.losses.countFailed(e, &failure{key, e.info.Controller})
		s.join(e, nil)
		return
	}
	switch {
	case e.gang != nil && e.gang.key == key:
	case key.GroupKind == objects.Pod.GroupKind && key.Name == e.Name:
		s.join(e, &gangEntry{key: key})
	default:
		if s.gangs[key] == nil {
			s.gangs[key] = &gangEntry{key: key}
		}
		s.join(e, s.gangs[key])
	}
}

func (s *Store) join(e *entry, g *gangEntry) {
	if old := e.gang; old != nil {
		old.members, old.earlier, e.earlier = without(old.members, e), without(old.earlier, e), false
		if len(old.members)+len(old.earlier) == 0 && s.gangs[old.key] == old {
			delete(s.gangs, old.key)
			s.c.Holds(cluster.LostMember).Set(cluster.HoldOwner{Gang: &old.model}, nil)
		}
		s.touchGang(old)
	}
	if e.gang = g; g != nil {
		g.members = append(g.members, e)
		s.touchGang(g)
	}
}

func (s *Store) touchAllGangs() {
	for _, e := range s.pods {
		if e.gang != nil {
			s.touchGang(e.gang)
		}
	}
}

// leafOf returns nil for a waiting pod that names no leaf, and for a pod of an earlier run.
func (g *gangEntry) leafOf(e *entry) *fw.Group {
	if e.earlier {
		return nil
	}
	if leaf := g.tree.LeafOf(g.model.Root, e); leaf != nil || e.Node == "" {
		return leaf
	}
	return g.model.Root
}

// resolve works out a gang's spec from its objects.
func (s *Store) resolve(g *gangEntry) {
	for _, e := range g.earlier {
		e.earlier = false
	}
	g.members, g.earlier, g.dirty = append(g.members, g.earlier...), nil, false
	if len(g.members) == 0 {
		return
	}
	slices.SortFunc(g.members, func(a, b *entry) int {
		return cmp.Or(a.info.Created.Compare(b.info.Created), strings.Compare(a.Name, b.Name))
	})
	d := s.readGang(g)
	if g.setEarlierRunsAside(d.Root.Minimum()) {
		d = s.readGang(g)
	}
	if s.fixTerms(d) {
		return // Members have left, and it will be resolved again.
	}
	d.settleDoubt()
	d.readRun()
	s.flavors.note(d)
	s.noteQueueRules(d)
	s.readStages(d)
	d.HasFailedMember = g.run.declared > 1 && s.losses.hasFailedMember(g)
	s.c.SetGang(&g.model, *d.GangSpec, func(pod *fw.Pod) *fw.Group {
		return g.leafOf(s.pods[typesKey(pod)])
	})
}
