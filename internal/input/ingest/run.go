package ingest

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload"
)

// run is what is remembered of a gang's present run, beyond the pods that still exist.
type run struct {
	// declared is the minimum that the gang's objects ask for.
	declared int
	// deleted counts the members that succeeded and have been deleted, and has a key for each part that the run has had.
	deleted map[part]int
}

// part is the members of one leaf that have one controller, or none.
type part struct {
	leaf       string
	controller *controller
}

func (g *gangEntry) partOf(root *fw.Group, e *entry) part {
	if leaf := g.tree.LeafOf(root, e); leaf != nil && leaf != root {
		return part{leaf.Name, e.controller}
	}
	return part{controller: e.controller}
}

func (e *entry) succeeded() bool { return e.phase == corev1.PodSucceeded }

func (e *entry) runs() bool { return e.Node != "" && e.DeletionTimestamp == nil && !e.finished() }

// noteDeleted keeps a member that has succeeded counted.
func (g *gangEntry) noteDeleted(e *entry) {
	if g.run.deleted != nil && e.succeeded() && !e.earlier {
		g.run.deleted[g.partOf(g.model.Root, e)]++
	}
}

// sameBatch is how soon after the start of one bare pod another is taken to have been made with it.
const sameBatch = time.Minute

// setEarlierRunsAside takes out of the members those that ran under the same name before, as a CronJob's history did.
// It reports whether there are any.
func (g *gangEntry) setEarlierRunsAside(minimum int) bool {
	first := slices.IndexFunc(g.members, func(e *entry) bool { return !e.succeeded() })
	if first <= 0 {
		return false
	}
	current := map[objects.Ref]bool{}
	for _, e := range g.members[first:] {
		current[e.runOwner()] = current[e.runOwner()] || !e.succeeded()
	}
	var older []*entry
	for _, e := range g.members[:first] {
		started := cmp.Or(e.info.Started, e.info.Created)
		if len(e.owners) > 0 && !current[e.runOwner()] || len(e.owners) == 0 && g.members[first].info.Created.Sub(started) > sameBatch {
			older = append(older, e)
		}
	}
	// Too few to have run by themselves are a part of this run that has finished first.
	for _, e := range older {
		e.earlier = len(older) >= minimum || slices.ContainsFunc(e.owners, isCronJob)
		if e.earlier {
			g.earlier = append(g.earlier, e)
		}
	}
	g.members = slices.DeleteFunc(g.members, func(e *entry) bool { return e.earlier })
	return len(g.earlier) > 0
}

func isCronJob(ref objects.Ref) bool { return ref.GroupKind == objects.CronJob.GroupKind }

// runOwner returns a pod's highest owner that stands for one run, or the zero Ref.
func (e *entry) runOwner() objects.Ref {
	for _, ref := range slices.Backward(e.owners) {
		if !isCronJob(ref) {
			return ref
		}
	}
	return objects.Ref{}
}

// readRun applies to a gang's groups what has happened since it started.
func (d *draft) readRun() {
	g := d.entry
	g.run.declared = d.Root.Minimum()
	if g.run.declared <= 1 {
		g.run.deleted = nil
		return
	}
	running, present := 0, 0
	for _, e := range g.members {
		if e.DeletionTimestamp == nil || e.succeeded() {
			present++
		}
		if e.runs() {
			running++
		}
	}
	d.StartedWith = g.startedWith()
	d.Runs = running > 0 && (d.Admitted || !d.Borrowed)
	g.noteParts(d.Root, running > 0)
	d.countFinished()
	if g.tree.IsSplit() {
		return
	}
	// Before it has started, a gang may yet be joined by the pods of another owner.
	if wanted, known := g.wanted(); known && (running > 0 || !d.Started.IsZero() || g.key.GroupKind == objects.Job.GroupKind) {
		d.Root.MinPods = min(d.Root.MinPods, max(1, wanted, present))
	}
	// A wish to grow must not keep a lost member's successor out.
	if running < d.StartedWith {
		d.Root.MinPods = min(d.Root.MinPods, d.StartedWith)
	}
}

// startedWith returns the minimum at which the running members were bound, or 0 if they do not say.
func (g *gangEntry) startedWith() (minimum int) {
	for _, e := range g.members {
		if text := e.Annotations[v1alpha1.AnnotationStartedWith]; text != "" && e.runs() {
			started, _ := workload.ParseCount(text)
			minimum = max(minimum, started)
		}
	}
	return minimum
}

// noteParts forgets, while no member runs, the parts that have no pod left to run.
func (g *gangEntry) noteParts(root *fw.Group, runs bool) {
	present := map[part]int{}
	for _, e := range g.members {
		p := g.partOf(root, e)
		present[p] = g.run.deleted[p]
	}
	if runs && g.run.deleted != nil {
		maps.Copy(g.run.deleted, present)
		return
	}
	g.run.deleted = present
	if bare := (part{}); present[bare] >= g.run.declared {
		present[bare] = 0
	}
}

// countFinished counts the members that have finished and no longer exist.
func (d *draft) countFinished() {
	g := d.entry
	existing, leaves := map[part]int{}, map[*controller]int{}
	for _, e := range g.members {
		if e.succeeded() {
			existing[g.partOf(d.Root, e)]++
		}
	}
	for p := range g.run.deleted {
		leaves[p.controller]++
	}
	for p, gone := range g.run.deleted {
		// An owner's count does not say which leaf its pods were in.
		if p.controller != nil && leaves[p.controller] == 1 {
			gone = max(gone, p.controller.finished-existing[p])
		}
		for group := cmp.Or(d.Named(p.leaf), d.Root); group != nil; group = group.Parent {
			group.Succeeded += gone
		}
	}
}

// wanted returns how many pods the owners mean to run or have seen finish, if they all say so.
func (g *gangEntry) wanted() (pods int, known bool) {
	for p := range g.run.deleted {
		c := p.controller
		if c == nil || c.model.Wants < 0 || c.model.Ended && c.finished == 0 {
			return 0, false
		}
		pods += c.model.Wants + c.finished
	}
	return pods, true
}
