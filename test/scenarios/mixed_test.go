package scenarios

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth-scheduler/berth/internal/engine/queue"
	"github.com/berth-scheduler/berth/internal/report"
)

// These tests run full, mixed clusters for many cycles, and every cycle's plan goes through the checker.
// To follow one seed, with its objects at the first fault:
//
//	go test ./test/scenarios -run 'TestMixedClustersSettle/seed7$' -v -save DIR

// forMixedSeeds gives each test seeds of its own, so that together they see more clusters.
func forMixedSeeds(t *testing.T, offset, count int, try func(t *testing.T, seed int)) {
	for i := range count * *seeds {
		seed := 4*i + offset
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { try(t, seed) })
		if i%2 == 0 {
			t.Run(fmt.Sprint("fleet", seed), func(t *testing.T) { try(t, fleetSeeds+seed) })
		}
	}
}

// decisions describes a plan but for its pending pods, as a later cycle lists only those that it has tried again.
func decisions(p *report.Plan) string {
	decided := *p
	decided.Pending = nil
	return describe(&decided)
}

func acts(p *report.Plan) bool {
	return len(p.Evictions) > 0 || slices.ContainsFunc(p.Placements, func(row report.Placement) bool { return !row.AfterEvictions })
}

// live runs cycles amid random changes and restarts, each after one of the given times.
func (c *controlPlane) live(cycles int, pauses ...time.Duration) (plans []*report.Plan) {
	c.t.Helper()
	for range cycles {
		plans = append(plans, c.cycle())
		c.now = c.now.Add(pick(c.dice, pauses...))
		c.reconcile()
		for range pick(c.dice, 0, 1, 1, 2) {
			c.churn()
		}
		if c.dice.chance(5) {
			if *saveDir != "" {
				c.t.Log("the scheduler restarts")
			}
			c.restart()
		}
	}
	return plans
}

// settle cycles with no outside change until so many in a row have had nothing to do, and returns the last plan.
// The clock moves by one pause after each of those, and by another after a busy one.
func (c *controlPlane) settle(quietCycles int, busyPause, quietPause time.Duration) *report.Plan {
	c.t.Helper()
	const patience = 150
	var latest []string
	for quiet, cycles := 0, 0; cycles < patience; cycles++ {
		plan := c.cycle()
		if busy := c.reconcile(); busy || acts(plan) {
			quiet = 0
			c.now = c.now.Add(busyPause)
		} else {
			quiet++
			c.now = c.now.Add(quietPause)
		}
		if quiet == quietCycles {
			return plan
		}
		if cycles >= patience-20 && acts(plan) {
			latest = append(latest, decisions(&report.Plan{Placements: plan.Placements, Evictions: plan.Evictions}))
		}
	}
	c.save()
	c.t.Fatalf("no rest after %d cycles; the last that did something:\n%s", patience, strings.Join(latest, "\n"))
	return nil
}

func TestMixedClustersGetOnlyValidPlans(t *testing.T) {
	ran, reasons := 0, map[string]int{}
	forMixedSeeds(t, 0, 40, func(t *testing.T, seed int) {
		ran++
		for _, plan := range newControlPlane(t, seed).live(25, 0, time.Second, 5*time.Second, 20*time.Second, 3*time.Minute)[1:] {
			for _, row := range plan.Evictions {
				reasons[string(row.Reason)]++
			}
		}
	})
	for _, reason := range []string{"Consolidate", "Reclaim", "Preempt", "StaleGang", "Failover"} {
		// -run may have left too few seeds to expect each.
		if reasons[reason] == 0 && ran >= 40 {
			t.Errorf("no later cycle evicted for %s: %v", reason, reasons)
		}
	}
}

func TestMixedClustersSettle(t *testing.T) {
	forMixedSeeds(t, 1, 30, func(t *testing.T, seed int) {
		c := newControlPlane(t, seed)
		// The quiet cycles outlast every hold and grace period.
		settle := func() {
			for _, row := range c.settle(4, 5*time.Second, 2*time.Minute).Placements {
				c.save()
				t.Fatalf("cycle %d: %s is still promised %s, though no pod is about to leave", c.step, row.Pod, row.Node)
			}
		}
		settle()
		c.live(5, time.Second)
		settle()
		c.restart()
		settle()
	})
}

// The clock moves by a second at most, so no periodic retry makes up for what a cache misses.
func TestMixedClustersGetTheSameDecisionsWithoutCaches(t *testing.T) {
	forMixedSeeds(t, 2, 20, func(t *testing.T, seed int) {
		cached, uncached := newControlPlane(t, seed), newControlPlane(t, seed)
		cached.disableCaches(false)
		uncached.disableCaches(true)
		for range 20 {
			with := decisions(cached.live(1, 0, time.Second)[0])
			without := decisions(uncached.live(1, 0, time.Second)[0])
			if with != without {
				cached.save()
				t.Fatalf("cycle %d differs, with caches (-) and without (+):\n%s", cached.step, changedLines(with, without))
			}
		}
	})
}

// With the clock stopped only an event wakes a waiting gang. The sweep then tries them
// all, and the world fails a test in which that places one.
func TestMixedClustersLoseNoWakeUp(t *testing.T) {
	forMixedSeeds(t, 3, 20, func(t *testing.T, seed int) {
		c := newControlPlane(t, seed)
		for range 8 {
			c.settle(2, 0, 0)
			c.now = c.now.Add(queue.SweepInterval)
			c.cycle()
			c.churn()
		}
	})
}
