// Package shed carries out the evictions that policies ask for with no claimant.
package shed

import (
	"cmp"
	"maps"
	"slices"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/loss"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
)

// Runner evicts for the Shedders of one cluster.
type Runner struct {
	cluster  *cluster.Cluster
	policies *policyset.Set
	draft    *plan.Draft
	// Next is when an eviction that was refused may be allowed, or zero.
	Next time.Time
}

// New returns a runner.
func New(c *cluster.Cluster, policies *policyset.Set, draft *plan.Draft) *Runner {
	return &Runner{cluster: c, policies: policies, draft: draft}
}

// Run asks every Shedder, and returns what the evictions change for other gangs.
func (r *Runner) Run() (events cluster.Events) {
	r.Next = time.Time{}
	for _, shedder := range r.policies.Shedders {
		r.draft.Guard(nil, func() {
			for _, excess := range shedder.Shed() {
				events.Add(r.shed(excess))
			}
		})
	}
	return events
}

func (r *Runner) shed(excess fw.Excess) cluster.Events {
	claim := r.draft.NewClaim(excess.Action, nil)
	var victims []*plan.Victim
	for _, pod := range r.cheapestFirst(claim, excess.Pods) {
		if excess.Left != nil && excess.Left() <= 0 {
			break
		}
		if pod.State != fw.Running {
			continue // It has gone with its gang.
		}
		if victim := r.draft.Evict(claim, r.draft.EvictionOf(pod), plan.Shed); victim != nil {
			victims = append(victims, victim)
		}
	}
	if excess.Left != nil {
		victims = r.putBackSpare(victims, excess.Left)
	}
	r.Next = plan.Earliest(r.Next, claim.NextChange)
	return r.draft.CommitShed(excess.Source, victims)
}

// cheapestFirst returns the pods that may be evicted.
func (r *Runner) cheapestFirst(claim *fw.Claim, pods []*fw.Pod) []*fw.Pod {
	// The pods of a group that goes whole share one answer.
	byGroup, byPod := map[*fw.Group]*loss.Loss{}, map[*fw.Pod]*loss.Loss{}
	for _, pod := range pods {
		if pod.Gang == nil || pod.State != fw.Running || pod.Daemon {
			continue
		}
		group := plan.GoesWith(pod)
		lost, known := byGroup[group]
		if !known {
			lost = r.lossOf(claim, r.draft.EvictionOf(pod))
		}
		if group != nil {
			byGroup[group] = lost
		}
		if lost != nil {
			byPod[pod] = lost
		}
	}
	return slices.SortedFunc(maps.Keys(byPod), func(a, b *fw.Pod) int {
		x, y := byPod[a], byPod[b]
		if c := cmp.Or(cmp.Compare(a.Gang.Priority, b.Gang.Priority), fw.TrueFirst(!x.Disruptive, !y.Disruptive), cmp.Compare(x.Weight, y.Weight)); c != 0 {
			return c
		}
		return r.policies.CompareVictims(a, b)
	})
}

// lossOf returns nil for an eviction that is forbidden.
func (r *Runner) lossOf(claim *fw.Claim, eviction fw.Eviction) *loss.Loss {
	if r.draft.Judge(claim, eviction) == fw.Forbidden {
		return nil
	}
	return new(r.draft.Meter.Of(eviction.Pods, r.draft.Now))
}

// putBackSpare lets off the victims without which no more would be left, the dearest first. It returns the others.
func (r *Runner) putBackSpare(victims []*plan.Victim, left func() int64) (needed []*plan.Victim) {
	least := max(0, left())
	// Surplus cannot come back to a gang that has since been stopped.
	stopped := map[*fw.Gang]bool{}
	for _, victim := range slices.Backward(victims) {
		mark := r.cluster.Mark()
		for i, pod := range victim.Pods {
			r.cluster.Move(pod, victim.From[i])
		}
		if stopped[victim.Gang] || left() > least {
			r.cluster.RollBack(mark)
			needed = append(needed, victim)
			stopped[victim.Gang] = stopped[victim.Gang] || victim.Whole || len(victim.Gang.Root.Children) > 0
		}
	}
	slices.Reverse(needed)
	return needed
}
