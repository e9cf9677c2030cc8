package ingest

import (
	"maps"
	"slices"

	"github.com/berth-scheduler/berth/internal/input/objects"
)

// A cache that lacks an object may be behind, or of a kind that cannot be listed. Until the API server has said
// that the object does not exist, a gang that names it is not known well enough to be started or evicted.

// missingObject is one that some gangs name, and that is not in the store.
type missingObject struct {
	gangs  map[*gangEntry]struct{}
	absent bool
}

// awaits reports whether one of some objects, none of which is in the store, may yet turn up for a gang.
func (s *Store) awaits(d *draft, refs ...objects.Ref) (awaited bool) {
	for _, ref := range refs {
		kind := objects.Lookup(ref.GroupKind)
		if !s.AwaitOwners || kind == nil || kind == objects.Pod || kind == objects.Node || kind.OnlyForWhatIf() {
			continue
		}
		if s.missing[ref] == nil {
			s.missing[ref] = &missingObject{gangs: map[*gangEntry]struct{}{}}
		}
		s.missing[ref].gangs[d.entry] = struct{}{}
		awaited = awaited || !s.missing[ref].absent
	}
	d.Uncertain = d.Uncertain || awaited
	return awaited
}

// Awaited returns the objects about which the API server is to be asked.
func (s *Store) Awaited() (refs []objects.Ref) {
	for ref, m := range s.missing {
		maps.DeleteFunc(m.gangs, func(g *gangEntry, _ struct{}) bool { return len(g.members) == 0 })
		if len(m.gangs) == 0 {
			delete(s.missing, ref)
		} else if !m.absent {
			refs = append(refs, ref)
		}
	}
	return refs
}

// ConfirmAbsent takes the API server's word that an awaited object does not exist.
func (s *Store) ConfirmAbsent(ref objects.Ref) {
	if m := s.missing[ref]; m != nil {
		m.absent = true
		s.touchAwaiting(m)
	}
}

func (s *Store) noteFound(ref objects.Ref) {
	if m := s.missing[ref]; m != nil {
		delete(s.missing, ref)
		s.touchAwaiting(m)
	}
}

func (s *Store) touchAwaiting(m *missingObject) {
	for g := range m.gangs {
		s.touchGang(g)
	}
}

// settleDoubt keeps a gang that was once known in full from becoming uncertain again. Else
// its owner could shield it from eviction for ever, by naming one missing object after another.
func (d *draft) settleDoubt() {
	members, doubted := d.entry.members, d.Uncertain
	d.Uncertain = doubted && slices.ContainsFunc(members, func(e *entry) bool { return e.runs() && !e.understood })
	for _, e := range members {
		e.understood = e.understood || !doubted
	}
}
