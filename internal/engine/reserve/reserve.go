// Package reserve keeps nodes for the gangs that have waited longest, so that small
// pods cannot take each GPU as it frees, and says who may backfill them.
package reserve

import (
	"maps"
	"slices"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
)

// Options configure a Reserver.
type Options struct {
	// Max is how many gangs may have a reservation, and After how long one must wait for it.
	Max           int
	After         time.Duration
	DisableCaches bool
}

// Reserver makes and ends reservations.
type Reserver struct {
	finder
	options Options

	holds      *cluster.Holds
	holders    map[*fw.Gang]*holder
	candidates candidates
	// progress has the holders.
	progress map[*fw.Gang]progress
	// keptOut are the candidates that have been found, in this Update, to be kept out for good.
	keptOut   []*fw.Gang
	nodeEpoch uint64
	// changed says that Update has work even if no event has come.
	changed bool
	// next is when a gang will have waited long enough, or a holder is expected to start. It may be zero.
	next time.Time
}

// holder is a gang with a reservation.
type holder struct {
	step *fw.Step
	// standings are those of the queues above it with its step, by depth, at the start of the cycle.
	standings []int
	// profile is the step's when the nodes were chosen.
	profile *policyset.Profile
	// crowds say whether a pod would take what the step is to draw under a limit.
	crowds []func(*fw.Shape, *fw.Node) bool
	// outdated says that other nodes may serve it better by now.
	outdated bool
}

// New returns a reserver.
func New(c *cluster.Cluster, policies *policyset.Set, draft *plan.Draft, placer *place.Placer, options Options) *Reserver {
	return &Reserver{finder: finder{c, policies, draft, placer, map[*fw.Gang]lapse{}}, options: options,
		holds: c.Holds(cluster.Reservation), holders: map[*fw.Gang]*holder{}, candidates: newCandidates(),
		progress: map[*fw.Gang]progress{}}
}

// Note is told of each gang that has changed.
func (r *Reserver) Note(gang *fw.Gang) {
	if r.options.Max == 0 {
		return
	}
	if h := r.holders[gang]; h != nil {
		h.outdated = true
	}
	r.changed = r.candidates.note(gang, r.lapsed[gang].at, r.options.After) || r.changed
	if len(r.lapsed) > 0 && r.candidates.byGang[gang] == nil {
		delete(r.lapsed, gang)
	}
}

// Release ends a gang's reservation, if it has one, and returns the room that this frees.
func (r *Reserver) Release(gang *fw.Gang) (events cluster.Events) {
	if len(r.holders) == 0 || r.holders[gang] == nil {
		return events
	}
	for _, hold := range r.cluster.ReservationOf(gang) {
		events.Free(r.cluster.Node(hold.Node))
	}
	events.Kinds |= cluster.RoomFreed
	r.drop(gang)
	delete(r.progress, gang)
	r.changed = true
	r.candidates.retryUnfit()
	return events
}

// Update gives reservations to the gangs that have waited longest and deserve one. choices returns
// the ways in which a gang could take its next step. Update returns what it has changed for other gangs.
func (r *Reserver) Update(events cluster.Events, choices func(*fw.Gang) []*fw.Step) (changes cluster.Events) {
	r.noteClosures()
	due := !r.next.IsZero() && !r.draft.Now.Before(r.next)
	if r.options.Max == 0 || events.Kinds == 0 && !r.changed && !due && !r.options.DisableCaches {
		return changes
	}
	r.noteEvents(events)
	before := maps.Collect(r.holds.All())
	r.endFruitless()
	maps.DeleteFunc(r.progress, func(gang *fw.Gang, _ progress) bool { return r.holders[gang] == nil })
	r.choose(choices)
	changes.Gangs, r.keptOut = r.keptOut, nil
	for owner, old := range before {
		if !slices.EqualFunc(old, r.holds.Of(owner), sameRoom) {
			changes.Touch(owner.Gang)
			changes.Kinds |= cluster.RoomFreed
			for _, hold := range old {
				changes.Free(r.cluster.Node(hold.Node))
			}
		}
	}
	for gang, h := range r.holders {
		if before[cluster.HoldOwner{Gang: gang}] == nil {
			changes.Touch(gang)
		}
		if standings := r.standingsOf(h.step); !slices.Equal(standings, h.standings) {
			h.standings = standings
			changes.Kinds |= cluster.SharesChanged
		}
		if _, noted := r.progress[gang]; !noted {
			r.progress[gang] = progress{r.inTheWay(r.cluster.ReservationOf(gang)), r.draft.Now}
		}
		r.next = plan.Earliest(r.next, r.lapsesAt(gang))
		if start := r.cluster.ReservationOf(gang)[0].Start; !start.IsZero() {
			r.next = plan.Earliest(r.next, start.Add(time.Second))
		}
	}
	r.changed = false
	return changes
}

func sameRoom(a, b cluster.Hold) bool {
	return a.Node == b.Node && a.Pod == b.Pod && a.Start.Equal(b.Start)
}

func (r *Reserver) standingsOf(step *fw.Step) []int {
	standings := make([]int, step.Gang.Queue.Depth+1)
	for q := step.Gang.Queue; q != nil; q = q.Parent {
		standings[q.Depth] = r.policies.Shares.Standing(q, step.Charge)
	}
	return standings
}

func (r *Reserver) noteEvents(events cluster.Events) {
	all := events.Kinds&cluster.TermsChanged != 0 || r.nodeEpoch != r.cluster.NodeEpoch()
	r.nodeEpoch = r.cluster.NodeEpoch()
	if all || r.options.DisableCaches {
		r.candidates.forgetSteps()
	} else if events.Kinds&cluster.ObjectChanged != 0 || len(events.Altered) > 0 {
		r.candidates.retryUnfit()
	} else if events.Kinds&cluster.EndlessPodLeft != 0 {
		r.candidates.retryKeptOut()
	}
	for gang, h := range r.holders {
		holds := r.cluster.ReservationOf(gang)
		late := !holds[0].Start.IsZero() && r.draft.Now.Unix() > holds[0].Start.Unix()
		h.outdated = h.outdated || all || late || r.couldGain(h.step, holds, events.Freed)
	}
}

// couldGain reports whether one of the freed nodes is reserved, or has become emptier than one that is.
func (r *Reserver) couldGain(step *fw.Step, holds []cluster.Hold, freed []*fw.Node) bool {
	if len(freed) == 0 {
		return false
	}
	fullest := slices.MaxFunc(holds, func(a, b cluster.Hold) int { return emptierFirst(r.cluster.Node(a.Node), r.cluster.Node(b.Node)) })
	return slices.ContainsFunc(freed, func(node *fw.Node) bool {
		return len(r.holds.On(node)) > 0 || emptierFirst(node, r.cluster.Node(fullest.Node)) < 0 &&
			r.placer.Ranker.FitsIfEmpty(fullest.Pod.Shape, r.policies.ProfileOf(step.Gang), node)
	})
}

// choose goes through the candidates from the oldest. A holder keeps its nodes until they are outdated, or an older gang wants some.
func (r *Reserver) choose(choices func(*fw.Gang) []*fw.Step) {
	kept := map[*fw.Gang]bool{}
	dropOthers := func() {
		for gang := range r.holders {
			if !kept[gang] {
				r.drop(gang)
			}
		}
	}
	defer dropOthers()
	r.next = time.Time{}
	for c := range r.candidates.inOrder {
		if len(kept) == r.options.Max {
			return
		}
		if c.since.After(r.draft.Now) {
			r.next = plan.Earliest(r.next, c.since)
			return
		}
		if h := r.holders[c.gang]; h != nil && !h.outdated && r.deserves(h.step) {
			kept[c.gang] = true
			continue
		}
		r.draft.Guard(c.gang, func() {
			if r.reserveFor(c, choices, dropOthers) {
				kept[c.gang] = true
			}
		})
	}
}

// reserveFor calls makeWay before it keeps any nodes.
func (r *Reserver) reserveFor(c *candidate, choices func(*fw.Gang) []*fw.Step, makeWay func()) bool {
	if c.class == nil {
		c.steps = choices(c.gang)
		r.candidates.classify(c, r.draft)
	}
	c.class.unfit = c.class.unfit || !slices.ContainsFunc(c.steps, r.isLarge)
	if c.class.unfit || c.class.undeservingIn == r.candidates.pass {
		return false
	}
	deserving := slices.DeleteFunc(slices.Clone(c.steps), func(step *fw.Step) bool { return !r.deserves(step) })
	if len(deserving) == 0 {
		c.class.undeservingIn = r.candidates.pass
		return false
	}
	// Younger holders make way only for a gang that is sure to find nodes.
	if len(r.holders) > 0 && !slices.ContainsFunc(deserving, r.fitsEmptiedCluster) {
		r.setAside(c, deserving[0])
		return false
	}
	makeWay()
	for _, step := range deserving {
		if holds := r.findNodes(place.Request{Step: step}, c.since); holds != nil {
			r.holders[c.gang] = r.newHolder(step, holds)
			r.holds.Set(cluster.HoldOwner{Gang: c.gang}, holds)
			return true
		}
	}
	r.setAside(c, deserving[0])
	c.class.unfitForNow = c.class.unfitForNow || len(r.holders) > 0
	return false
}

func (r *Reserver) setAside(c *candidate, step *fw.Step) {
	was := c.class.keptOut
	c.class.unfit, c.class.keptOut = true, r.keptOutForGood(step)
	if c.class.keptOut && !was && !r.options.DisableCaches {
		r.keptOut = append(r.keptOut, c.gang)
	}
}

// Explain adds to a gang's reason that it has no reservation because pods with no end keep it out.
func (r *Reserver) Explain(gang *fw.Gang, wait *fw.Wait) *fw.Wait {
	c := r.candidates.byGang[gang]
	if c == nil || c.class == nil || !c.class.keptOut {
		return wait
	}
	explained := *wait
	explained.Detail = fw.Sayf("%s; no nodes are reserved for it, as it would not fit beside the pods that have no end and cannot be evicted", wait.Detail)
	return &explained
}

// isLarge reports whether smaller pods could starve a step: it has several pods or GPUs, or takes over a quarter of a node.
func (r *Reserver) isLarge(step *fw.Step) bool {
	pod := step.Pods[0]
	return len(step.Pods) > 1 || step.Charge[fw.DimGPU] >= 2*float64(fw.WholeGPU) || step.Charge[fw.DimGPU] == 0 && mayBeLarge(pod) && r.cluster.ShareOfNode(pod.Shape, nil) > 0.25
}

func (r *Reserver) fitsEmptiedCluster(step *fw.Step) bool {
	return r.holders[step.Gang] != nil || r.findNodes(place.Request{Step: step, IgnoreReservations: true}, time.Time{}) != nil
}

// leftToTurnover reports whether a step that would borrow is likely to find room with no nodes kept idle for it.
func (r *Reserver) leftToTurnover(step *fw.Step) bool {
	until := r.draft.Turnover.ServesUntil(step, plan.WaitingSince(step))
	if !r.draft.Now.Before(until) || r.holders[step.Gang] != nil || r.policies.Shares.Standing(step.Gang.Queue, step.Charge) == 0 {
		return false
	}
	r.next = plan.Earliest(r.next, until)
	return true
}

// deserves reports whether a step is large, is admitted, and is by itself within the share of every queue above it.
func (r *Reserver) deserves(step *fw.Step) bool {
	if !r.isLarge(step) || r.policies.Admit(step) != nil || r.leftToTurnover(step) {
		return false
	}
	for q := step.Gang.Queue; q != nil; q = q.Parent {
		for dim, share := range r.policies.Shares.FairShare(q) {
			if q.Accounts[dim].Dimension.Above(step.Charge[dim], share) {
				return false
			}
		}
	}
	return true
}

// Reservations returns them by the names of their gangs.
func (r *Reserver) Reservations() (all []plan.Reservation) {
	for _, gang := range slices.SortedFunc(maps.Keys(r.holders), policyset.CompareGangNames) {
		reservation := plan.Reservation{Gang: gang}
		for _, hold := range r.cluster.ReservationOf(gang) {
			reservation.Nodes, reservation.Start = append(reservation.Nodes, hold.Node), hold.Start
		}
		slices.Sort(reservation.Nodes)
		reservation.Nodes = slices.Compact(reservation.Nodes)
		all = append(all, reservation)
	}
	return all
}

// NextCycle returns when Update has work even if no event comes, or zero for never.
func (r *Reserver) NextCycle() time.Time {
	if r.changed && len(r.candidates.byGang) > len(r.holders) && len(r.holders) < r.options.Max {
		return r.draft.Now
	}
	return r.next
}
