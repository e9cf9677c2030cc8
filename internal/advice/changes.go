package advice

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/humanize"
)

// edit is an Edit that a trial can make.
type edit struct {
	Edit
	// apply changes the model for some of the gang's pods. It returns the pods to place, and what takes the change back.
	apply func(pods []*fw.Pod) (_ []*fw.Pod, undo func())
}

// maxChanges keeps an answer short enough for an Event.
const maxChanges = 4

// changes returns those that fit free room, or else those that evict. Of each sort it prefers one edit to two.
func (a *Adviser) changes(step *fw.Step) []Change {
	var singles, pairs [][]edit
	kinds := [][]edit{preemptibility(step), topologies(step), a.models(step), a.estimates(step)}
	for i, choices := range kinds {
		for _, one := range choices {
			singles = append(singles, []edit{one})
			for _, other := range slices.Concat(kinds[i+1:]...) {
				pairs = append(pairs, []edit{one, other})
			}
		}
	}
	var found []Change
	for _, evicts := range []bool{false, true} {
		t := trial{a, step, evicts, found}
		t.tryEach(singles, t.whole)
		t.tryEach([][]edit{nil}, t.part)
		if len(t.found) == 0 {
			t.tryEach(pairs, t.whole)
			t.tryEach(singles, t.part)
		}
		found = t.found
	}
	return found[:min(len(found), maxChanges)]
}

// trial tries edits on one step.
type trial struct {
	adviser *Adviser
	step    *fw.Step
	evicts  bool
	found   []Change
}

// tryEach keeps, of the sets that change the same things, the first that works. They come smallest first.
func (t *trial) tryEach(sets [][]edit, try func([]edit) []Edit) {
	for _, set := range sets {
		covered := slices.ContainsFunc(t.found, func(c Change) bool {
			return !slices.ContainsFunc(c.Edits, func(made Edit) bool {
				return !slices.ContainsFunc(set, func(e edit) bool { return e.Kind == made.Kind }) && (made.Kind != Minimum || set != nil)
			})
		})
		if covered {
			continue
		}
		if edits := try(set); edits != nil {
			t.found = append(t.found, Change{edits, t.evicts})
		}
	}
}

// whole returns the edits if all of the step starts with them.
func (t *trial) whole(edits []edit) []Edit {
	if !t.starts(t.step.Pods, edits) {
		return nil
	}
	return described(edits)
}

// part returns the edits and the largest minimum that starts with them, if one does.
func (t *trial) part(edits []edit) []Edit {
	gang, pods := t.step.Gang, t.step.Pods
	if len(pods) < 2 || len(gang.Root.Children) > 0 || gang.Root.Active > 0 || !t.starts(pods[:1], edits) {
		return nil
	}
	// The first that many start, and tooMany do not.
	most, tooMany := 1, len(pods)
	for most+1 < tooMany {
		if middle := (most + tooMany) / 2; t.starts(pods[:middle], edits) {
			most = middle
		} else {
			tooMany = middle
		}
	}
	return append(described(edits), Edit{Minimum, strconv.Itoa(most), fmt.Sprintf("ask for %s in place of %d", humanize.Count(most, "pod"), len(pods))})
}

func described(edits []edit) (all []Edit) {
	for _, e := range edits {
		all = append(all, e.Edit)
	}
	return all
}

func (t *trial) starts(pods []*fw.Pod, edits []edit) bool {
	for _, e := range edits {
		var undo func()
		pods, undo = e.apply(pods)
		defer undo()
	}
	if !t.evicts {
		return t.adviser.trials.Fits(pods)
	}
	// Most edits mean new pods, which have earned no patience.
	defer set(pods, func(pod *fw.Pod) *time.Time { return &pod.Created }, t.adviser.now)()
	defer set([]*fw.Gang{t.step.Gang}, func(gang *fw.Gang) *time.Time { return &gang.Created }, t.adviser.now)()
	return !t.adviser.OutOfTime() && t.adviser.trials.Reclaims(pods)
}

// set gives one field of each item a value, and returns what takes that back.
func set[Item, Value any](items []Item, field func(Item) *Value, value Value) (undo func()) {
	before := make([]Value, len(items))
	for i, item := range items {
		before[i], *field(item) = *field(item), value
	}
	return func() {
		for i, item := range items {
			*field(item) = before[i]
		}
	}
}
