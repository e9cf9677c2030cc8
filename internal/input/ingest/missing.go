package ingest

import (
	"maps"
	"slices"

	"github.com/berth-scheduler/berth/internal/input/objects"
)

// A cache that lacks an object may be behind, or of a kind that cannot be listed. Until the API server has said
// that the object does not exist, a gang that names it is not known well enough to be started or evicted.

// missingObjects are those that gangs name, and that are not in the store.
type missingObjects struct {
	// await is Options.AwaitOwners.
	await   bool
	missing map[objects.Ref]*missingObject
	work    *worklist
}

// missingObject is one of those, with the gangs that name it.
type missingObject struct {
	gangs  map[*gangEntry]struct{}
	absent bool
}

// awaits reports whether one of some objects, none of which is in the store, may yet turn up for a gang.
func (ms *missingObjects) awaits(d *draft, refs ...objects.Ref) (awaited bool) {
	for _, ref := range refs {
		kind := objects.Lookup(ref.GroupKind)
		if !ms.await || kind == nil || kind == objects.Pod || kind == objects.Node || kind.OnlyForWhatIf() {
			continue
		}
		if ms.missing[ref] == nil {
			ms.missing[ref] = &missingObject{gangs: map[*gangEntry]struct{}{}}
		}
		ms.missing[ref].gangs[d.entry] = struct{}{}
		awaited = awaited || !ms.missing[ref].absent
	}
	d.Uncertain = d.Uncertain || awaited
	return awaited
}

// Awaited returns the objects about which the API server is to be asked.
func (ms *missingObjects) Awaited() (refs []objects.Ref) {
	for ref, m := range ms.missing {
		maps.DeleteFunc(m.gangs, func(g *gangEntry, _ struct{}) bool { return len(g.members) == 0 })
		if len(m.gangs) == 0 {
			delete(ms.missing, ref)
		} else if !m.absent {
			refs = append(refs, ref)
		}
	}
	return refs
}

// ConfirmAbsent takes the API server's word that an awaited object does not exist.
func (ms *missingObjects) ConfirmAbsent(ref objects.Ref) {
	if m := ms.missing[ref]; m != nil {
		m.absent = true
		ms.touchAwaiting(m)
	}
}

func (ms *missingObjects) noteFound(ref objects.Ref) {
	if m := ms.missing[ref]; m != nil {
		delete(ms.missing, ref)
		ms.touchAwaiting(m)
	}
}

func (ms *missingObjects) touchAwaiting(m *missingObject) {
	for g := range m.gangs {
		ms.work.touchGang(g)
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
