// Package gang follows a gang's life: what it places next, and when it has run
// below its minimum for too long.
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

// Tracker follows the gangs of one cluster.
type Tracker struct {
	cluster  *cluster.Cluster
	policies *policyset.Set
	draft    *plan.Draft
	grace    time.Duration

	// short has the gangs that run below their minimum, and since when.
	short map[*fw.Gang]time.Time
	// backoffs has the gangs that the API server has lately refused to bind.
	backoffs map[*fw.Gang]backoff
}

type backoff struct {
	until time.Time
	wait  *fw.Wait
}

// NewTracker returns a tracker. grace is how long a gang may run below its minimum, unless it says otherwise.
func NewTracker(c *cluster.Cluster, policies *policyset.Set, draft *plan.Draft, grace time.Duration) *Tracker {
	return &Tracker{cluster: c, policies: policies, draft: draft, grace: grace, short: map[*fw.Gang]time.Time{}, backoffs: map[*fw.Gang]backoff{}}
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
	if now.Before(gang.BlockedUntil) && (gang.Barred == nil || gang.QueueName == "") {
		return gang.Blocked, gang.BlockedUntil
	}
	return gang.Barred, time.Time{}
}

// isShort reports whether a gang has running pods, yet is below its minimum.
// One with a member that succeeded is finishing.
func isShort(gang *fw.Gang) bool {
	root := gang.Root
	return len(gang.Pods) > 0 && root.Active > 0 && root.Succeeded == 0 && gang.Blocked == nil && !root.Satisfied()
}

// Note is told of each gang that has changed.
func (t *Tracker) Note(gang *fw.Gang, now time.Time) {
	if isShort(gang) && t.short[gang].IsZero() {
		t.short[gang] = now
	}
}

// Recovered forgets the gangs that are no longer short, and returns them.
func (t *Tracker) Recovered() (gangs []*fw.Gang) {
	for gang := range t.short {
		if !isShort(gang) {
			delete(t.short, gang)
			gangs = append(gangs, gang)
		}
	}
	return gangs
}

// StopStale evicts the gangs that have been short for longer than their grace. It returns
// the others with the time since when they are, and when the first of their graces ends.
func (t *Tracker) StopStale() (events cluster.Events, short map[*fw.Gang]time.Time, next time.Time) {
	if len(t.short) == 0 {
		return events, nil, next
	}
	short = map[*fw.Gang]time.Time{}
	for _, gang := range slices.SortedFunc(maps.Keys(t.short), policyset.CompareGangNames) {
		since, grace := gang.StaleSince, t.grace
		if since.IsZero() {
			since = t.short[gang]
		}
		if gang.StaleGrace != nil {
			grace = *gang.StaleGrace
		}
		short[gang] = since
		switch end := since.Add(grace); {
		case grace < 0:
		case t.draft.Now.Before(end):
			next = plan.Earliest(next, end)
		default:
			claim := t.draft.NewClaim(fw.StaleGang, nil)
			t.draft.Guard(gang, func() {
				if victim := t.draft.Evict(claim, t.draft.EvictionOfGroup(gang, gang.Root), plan.BelowMinimum); victim != nil {
					events.Add(t.draft.CommitEvictions(victim))
					delete(short, gang)
				}
			})
			next = plan.Earliest(next, claim.NextChange)
		}
	}
	return events, short, next
}
