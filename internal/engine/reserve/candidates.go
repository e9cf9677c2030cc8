package reserve

import (
	"cmp"
	"slices"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
)

// candidate is a gang that waits below its minimum, and may be large enough to reserve.
type candidate struct {
	gang *fw.Gang // nil once it is a candidate no longer
	// since is when it has waited long enough.
	since time.Time
	// steps and class are worked out when the gang is first considered.
	steps []*fw.Step
	class *class
}

// class is what is known of candidates that share a fate.
type class struct {
	// unfit says that they would not fit the emptied cluster. With unfitForNow
	// that may be due to an object or a reservation, and not only to the nodes.
	unfit, unfitForNow bool
	// keptOut says that they would fit but for pods that have no end and cannot be evicted.
	keptOut bool
	// undeservingIn is the last pass in which they were found not to deserve a reservation.
	undeservingIn uint64
}

// candidates keeps them in order, so that an event costs about as many as stand before the holders.
type candidates struct {
	byGang map[*fw.Gang]*candidate
	// sorted is by since. added have yet to be sorted in, and unfit are set aside.
	sorted, added, unfit []*candidate
	classes              map[plan.ClaimKey]*class
	// gone counts those in the lists that are candidates no longer.
	gone       int
	anyKeptOut bool
	pass       uint64
}

func newCandidates() candidates {
	return candidates{byGang: map[*fw.Gang]*candidate{}, classes: map[plan.ClaimKey]*class{}}
}

// note reports whether the gang is or was a candidate. Its wait counts from no earlier than lapsed.
func (cs *candidates) note(gang *fw.Gang, lapsed time.Time, after time.Duration) bool {
	old := cs.byGang[gang]
	if old != nil {
		old.gang = nil
		delete(cs.byGang, gang)
		cs.dropGone()
	}
	root := gang.Root
	if len(gang.Pods) == 0 || root.Waiting == 0 || root.Satisfied() || root.Waiting+len(gang.Later) == 1 && !slices.ContainsFunc(gang.Pods, mayBeLarge) {
		return old != nil
	}
	var oldest *fw.Pod
	for _, pod := range gang.Pods {
		if pod.Eligible() && (oldest == nil || pod.Created.Before(oldest.Created)) {
			oldest = pod
		}
	}
	c := &candidate{gang: gang, since: oldest.Created.Add(after)}
	if lapsed.After(oldest.Created) {
		c.since = lapsed.Add(after)
	}
	cs.byGang[gang], cs.added = c, append(cs.added, c)
	return true
}

func isGone(c *candidate) bool { return c.gang == nil }

// dropGone counts one more, and clears them out once they are the greater part.
func (cs *candidates) dropGone() {
	cs.gone++
	if cs.gone <= len(cs.byGang) {
		return
	}
	cs.sorted, cs.added, cs.unfit = slices.DeleteFunc(cs.sorted, isGone), slices.DeleteFunc(cs.added, isGone), slices.DeleteFunc(cs.unfit, isGone)
	cs.gone = 0
	if len(cs.classes) > 2*len(cs.byGang) {
		clear(cs.classes)
	}
}

// mayBeLarge rules out most pods without a look at the nodes.
func mayBeLarge(pod *fw.Pod) bool {
	if !pod.Shape.WantsGPU() && len(pod.Claims) == 0 {
		return pod.Shape.Requests.CPU >= 2000 || pod.Shape.Requests.Memory >= 8<<30
	}
	return fw.AddCapped(fw.MulCapped(pod.Shape.Requests.GPUs, fw.WholeGPU), pod.Shape.OtherGPUs) > fw.WholeGPU || pod.Shape.Slice.Devices > 1 || len(pod.Claims) > 0
}

func (cs *candidates) classify(c *candidate, draft *plan.Draft) {
	if len(c.steps) != 1 {
		c.class = &class{unfit: len(c.steps) == 0, unfitForNow: true}
		return
	}
	key := draft.ClaimKeyOf(c.steps[0])
	if key.Only != nil {
		c.class = &class{unfitForNow: true}
		return
	}
	if cs.classes[key] == nil {
		cs.classes[key] = &class{}
	}
	c.class = cs.classes[key]
}

// forgetSteps is for when nodes or queues have changed.
func (cs *candidates) forgetSteps() {
	cs.added, cs.unfit = append(cs.added, cs.unfit...), nil
	clear(cs.classes)
	for _, c := range cs.byGang {
		c.steps, c.class = nil, nil
	}
}

// retryUnfit takes back those that were unfit for now.
func (cs *candidates) retryUnfit() {
	cs.retry(func(c *class) bool { return c.unfitForNow || c.keptOut })
}

// retryKeptOut takes back those that a pod's departure could help.
func (cs *candidates) retryKeptOut() {
	if cs.anyKeptOut {
		cs.retry(func(c *class) bool { return c.keptOut })
	}
}

func (cs *candidates) retry(due func(*class) bool) {
	cs.anyKeptOut = false
	cs.unfit = slices.DeleteFunc(cs.unfit, func(c *candidate) bool {
		if c.gang != nil && due(c.class) {
			c.class.unfit = false
			cs.added = append(cs.added, c)
		}
		return c.gang == nil || due(c.class)
	})
}

// inOrder yields the candidates, the oldest first, and sets aside those that turn out unfit.
func (cs *candidates) inOrder(yield func(*candidate) bool) {
	cs.pass++
	cs.sortIn()
	visited := 0
	for more := true; more && visited < len(cs.sorted); visited++ {
		if c := cs.sorted[visited]; c.gang != nil {
			more = yield(c)
		}
	}
	kept := slices.DeleteFunc(cs.sorted[:visited], func(c *candidate) bool {
		unfit := c.gang != nil && c.class != nil && c.class.unfit
		if unfit {
			cs.unfit, cs.anyKeptOut = append(cs.unfit, c), cs.anyKeptOut || c.class.keptOut
		}
		return unfit || c.gang == nil
	})
	cs.sorted = cs.sorted[visited-len(kept):]
	copy(cs.sorted, kept)
}

func (cs *candidates) sortIn() {
	cs.added = slices.DeleteFunc(cs.added, isGone)
	if len(cs.added) == 0 {
		return
	}
	slices.SortFunc(cs.added, olderFirst)
	// New candidates are mostly the youngest, so only the end is sorted again.
	from, _ := slices.BinarySearchFunc(cs.sorted, cs.added[0].since, func(c *candidate, since time.Time) int { return c.since.Compare(since) })
	tail := append(slices.DeleteFunc(cs.sorted[from:], isGone), cs.added...)
	slices.SortFunc(tail, olderFirst)
	cs.sorted, cs.added = append(cs.sorted[:from], tail...), nil
}

func olderFirst(a, b *candidate) int {
	return cmp.Or(a.since.Compare(b.since), policyset.CompareGangNames(a.gang, b.gang))
}
