package ingest

import (
	"slices"

	"github.com/berth-scheduler/berth/internal/input/objects"
)

// worklist has the pods and gangs that the next Sync must look at.
type worklist struct {
	dirtyPods  []*entry
	dirtyGangs []*gangEntry
	// dependents are the pods to look at again when an owner or a claim changes.
	dependents map[objects.Ref][]*entry
}

func (w *worklist) touchPod(e *entry) {
	if !e.dirty {
		e.dirty, w.dirtyPods = true, append(w.dirtyPods, e)
	}
}

func (w *worklist) touchGang(g *gangEntry) {
	if !g.dirty {
		g.dirty, w.dirtyGangs = true, append(w.dirtyGangs, g)
	}
}

func (w *worklist) touchDependents(ref objects.Ref) {
	for _, e := range w.dependents[ref] {
		if w.touchPod(e); e.gang != nil {
			w.touchGang(e.gang)
		}
	}
}

func (w *worklist) depend(e *entry, refs []objects.Ref) {
	if slices.Equal(refs, e.dependsOn) {
		return
	}
	for _, ref := range e.dependsOn {
		if w.dependents[ref] = without(w.dependents[ref], e); len(w.dependents[ref]) == 0 {
			delete(w.dependents, ref)
		}
	}
	for _, ref := range refs {
		w.dependents[ref] = append(w.dependents[ref], e)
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
