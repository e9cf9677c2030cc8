// Package gang follows a gang's life, and says what it places next.
package gang

import (
	"maps"
	"slices"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
)

// Phase is a stage in a gang's life.
//
//	Waiting ─ Whole ─┬─ Finishing
//	                 ├─ Growing ────────────── Whole
//	                 └─ Recovering ─ Stale ─┬─ Whole
//	                                        └─ evicted, and Waiting again
type Phase uint8

// The phases.
const (
	// Waiting has no pod on a node.
	Waiting Phase = iota
	// Whole has its minimum, or room for it.
	Whole
	// Finishing has a member that has finished, and is no longer held to its minimum.
	Finishing
	// Growing has lost nothing, and is below a minimum that was raised after it started.
	Growing
	// Recovering has lost members, and their owner means to replace them.
	Recovering
	// Stale has lost members or is half bound, and cannot become whole. Only now does its grace period run.
	Stale
)

// Tracker follows the gangs of one cluster.
type Tracker struct {
	cluster  *cluster.Cluster
	policies *policyset.Set
	draft    *plan.Draft
	grace    time.Duration

	// wholeAt has the minimum at which each gang of several pods was last seen whole.
	wholeAt map[*fw.Gang]int
	// short has the gangs that are Recovering or Stale.
	short map[*fw.Gang]*shortage
	// backoffs has the gangs that the API server has lately refused to bind.
	backoffs map[*fw.Gang]backoff
}

type shortage struct {
	// since is when it began, and stale when the grace period did. That is zero while the gang is Recovering.
	since, stale time.Time
}

type backoff struct {
	until time.Time
	wait  *fw.Wait
}

// NewTracker returns a tracker. grace is how long a gang may be Stale, unless it says otherwise.
func NewTracker(c *cluster.Cluster, policies *policyset.Set, draft *plan.Draft, grace time.Duration) *Tracker {
	return &Tracker{cluster: c, policies: policies, draft: draft, grace: grace,
		wholeAt: map[*fw.Gang]int{}, short: map[*fw.Gang]*shortage{}, backoffs: map[*fw.Gang]backoff{}}
}

// BackOff keeps a gang from being placed for a while, so that others are served.
func (t *Tracker) BackOff(gang *fw.Gang, until time.Time, wait *fw.Wait) {
	maps.DeleteFunc(t.backoffs, func(_ *fw.Gang, b backoff) bool { return !t.draft.Now.Before(b.until) })
	t.backoffs[gang] = backoff{until, wait}
}

// barred returns why no pod of a gang can be scheduled, whatever room there is, and when that ends by itself.
func (t *Tracker) barred(gang *fw.Gang) (*fw.Wait, time.Time) {
	now := t.draft.Now
	if len(t.backoffs) > 0 && now.Before(t.backoffs[gang].until) {
		return t.backoffs[gang].wait, t.backoffs[gang].until
	}
	return gang.Barred, time.Time{}
}

// PhaseOf returns where a gang stands.
func (t *Tracker) PhaseOf(gang *fw.Gang) Phase {
	root := gang.Root
	switch {
	case len(gang.Pods) == 0 || fw.CountBinding(root) == 0:
		return Waiting
	case root.Succeeded > 0:
		return Finishing
	case root.Satisfied() || gang.Blocked != nil: // Without its objects, its minimum is unknown.
		return Whole
	case !t.hasLostMembers(gang):
		return Growing
	case !missingPodsExist(gang) && t.awaitsOwner(gang):
		return Recovering
	}
	return Stale
}

func missingPodsExist(gang *fw.Gang) bool {
	return gang.Root.SatisfiedBy(func(g *fw.Group) int { return g.Active + g.Waiting })
}

func ownerOwes(gang *fw.Gang) bool {
	return slices.ContainsFunc(gang.Pods, func(pod *fw.Pod) bool { return pod.Owner.Owes() })
}

// hasLostMembers goes by what this process has seen, and else by what the objects show.
func (t *Tracker) hasLostMembers(gang *fw.Gang) bool {
	fellBelow := func(started int) bool { return gang.Root.Minimum() <= started || fw.CountBinding(gang.Root) < started }
	if started, seen := t.wholeAt[gang]; seen {
		return fellBelow(started)
	}
	if gang.StartedWith == 0 {
		return gang.HasFailedMember || !gang.StaleSince.IsZero()
	}
	// Members that are simply gone may have finished.
	return fellBelow(gang.StartedWith) && (gang.HasFailedMember || !gang.StaleSince.IsZero() || missingPodsExist(gang) || ownerOwes(gang))
}

func (t *Tracker) awaitsOwner(gang *fw.Gang) bool {
	if t.cluster.Holds(cluster.LostMember).Of(cluster.HoldOwner{Gang: gang}) != nil {
		return true
	}
	s := t.short[gang]
	return ownerOwes(gang) && (s == nil || t.draft.Now.Before(s.since.Add(cluster.SuccessorPatience)))
}

// Note is told of each gang that has changed.
func (t *Tracker) Note(gang *fw.Gang, now time.Time) {
	switch phase := t.PhaseOf(gang); {
	case phase == Waiting:
		if len(t.wholeAt) > 0 {
			delete(t.wholeAt, gang)
		}
	case phase == Whole && gang.Blocked == nil && len(gang.Pods) > 1 && gang.Root.SatisfiedBy(fw.CountBinding):
		t.wholeAt[gang] = gang.Root.Minimum()
	case phase >= Recovering && t.short[gang] == nil:
		t.short[gang] = &shortage{since: now}
		if phase == Stale {
			t.short[gang].stale = now
		}
	}
}

// Recovered forgets the gangs that are no longer short, and returns them.
func (t *Tracker) Recovered() (gangs []*fw.Gang) {
	for gang := range t.short {
		if t.PhaseOf(gang) < Recovering {
			delete(t.short, gang)
			gangs = append(gangs, gang)
		}
	}
	return gangs
}

// StopStale evicts the gangs that have been Stale for longer than their grace. It returns the
// others with the time since when they are, and when a gang's phase may next change by itself.
func (t *Tracker) StopStale() (events cluster.Events, stale map[*fw.Gang]time.Time, next time.Time) {
	if len(t.short) == 0 {
		return events, nil, next
	}
	stale = map[*fw.Gang]time.Time{}
	for _, gang := range slices.SortedFunc(maps.Keys(t.short), policyset.CompareGangNames) {
		s := t.short[gang]
		if t.PhaseOf(gang) == Recovering {
			s.stale = time.Time{}
			if end := s.since.Add(cluster.SuccessorPatience); end.After(t.draft.Now) {
				next = plan.Earliest(next, end)
			}
			continue
		}
		s.stale = plan.Earliest(s.stale, t.draft.Now)
		stale[gang] = plan.Earliest(gang.StaleSince, s.stale)
		stopped, due := t.stopIfDue(gang, stale[gang])
		if len(stopped.Gangs) > 0 {
			delete(stale, gang)
		}
		events.Add(stopped)
		next = plan.Earliest(next, due)
	}
	return events, stale, next
}

func (t *Tracker) stopIfDue(gang *fw.Gang, since time.Time) (events cluster.Events, next time.Time) {
	grace := t.grace
	if gang.StaleGrace != nil {
		grace = *gang.StaleGrace
	}
	if grace < 0 {
		return events, next
	}
	if end := since.Add(grace); t.draft.Now.Before(end) {
		return events, end
	}
	claim := t.draft.NewClaim(fw.StaleGang, nil)
	t.draft.Guard(gang, func() {
		if victim := t.draft.Evict(claim, t.draft.EvictionOfGroup(gang, gang.Root), plan.BelowMinimum); victim != nil {
			events = t.draft.CommitEvictions(victim)
		}
	})
	return events, claim.NextChange
}
