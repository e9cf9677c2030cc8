package plan_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/enginetest"
	"github.com/berth-scheduler/berth/internal/engine/plan"
)

func preempt(w *enginetest.World, claimant, pod *fw.Pod) *plan.Victim {
	return w.Draft.Evict(w.Draft.NewClaim(fw.Preempt, w.Draft.StepOf(claimant)), w.Draft.EvictionOf(pod), plan.LowerPriority)
}

// beside has every pod need one other.
type beside struct {
	enginetest.Named
	needed *fw.Pod
}

func (*beside) DependsOnPods(*fw.Pod) bool { return true }
func (b *beside) Needs(*fw.Pod) []*fw.Pod  { return []*fw.Pod{b.needed} }

func TestAnEvictionThatWouldSpoilAnEarlierDecisionIsRefused(t *testing.T) {
	policy := &beside{}
	w := enginetest.New(policy)
	w.Node("n1", "gpu=3")
	cache, other := w.Pod("cache", "gpu=1 on=n1"), w.Pod("other", "gpu=1 on=n1")
	web, urgent := w.Pod("web", "gpu=1"), w.Pod("urgent", "gpu=1 priority=9")
	web.Object, policy.needed = &corev1.Pod{}, cache
	w.Open(0)
	w.Draft.Commit(w.Place(web))
	for pod, allowed := range map[*fw.Pod]bool{web: false, cache: false, other: true} {
		enginetest.Equal(t, "evicted "+pod.Name, preempt(w, urgent, pod) != nil, allowed)
		enginetest.Equal(t, "lost the room of "+pod.Name, !pod.State.Active(), allowed)
	}
}

func TestAnEvictionNamesItsClaimantAndFreesItsNode(t *testing.T) {
	w := enginetest.New()
	n1 := w.Node("n1", "gpu=1")
	low, high := w.Pod("low", "gpu=1 on=n1"), w.Pod("high", "gpu=1 priority=9")
	w.Open(0)
	victim := preempt(w, high, low)
	events := w.Draft.Commit(w.Place(high), victim)
	if !slices.Equal(events.Freed, []*fw.Node{n1}) || !slices.Equal(events.Gangs, []*fw.Gang{low.Gang}) {
		t.Errorf("events: %+v", events)
	}
	d := w.Close().Decisions[0]
	want := []plan.Eviction{{Pod: low, Action: fw.Preempt, Cause: plan.LowerPriority, From: n1, LostGPUSeconds: 60}}
	if !d.AfterEvictions || d.Claimant != "ml/high" || !reflect.DeepEqual(d.Evictions, want) {
		t.Errorf("decision: %+v", d)
	}
}

func TestRoomFromAnEarlierCycleIsTakenWithNoEviction(t *testing.T) {
	w := enginetest.New()
	w.Node("n1", "gpu=1")
	low, high := w.Pod("low", "gpu=1"), w.Pod("high", "gpu=1 priority=9")
	w.Cluster.Nominate(low, "n1")
	w.Open(0)
	w.Draft.CommitHeld(w.Place(low))
	victim := preempt(w, high, low)
	w.Draft.Commit(w.Place(high), victim)
	if d := w.Close().Decisions[0]; d.AfterEvictions || len(d.Evictions) > 0 {
		t.Errorf("the claimant waits for a pod that never ran: %+v", d)
	}
	enginetest.Equal(t, "the old nomination", w.Cluster.Nominated(low), "")
}

func TestDaemonsAndProtectedPodsAreNoVictims(t *testing.T) {
	for _, word := range []string{"daemon", "protected"} {
		w := enginetest.New()
		w.Node("n1", "gpu=1")
		low, high := w.Pod("low", "gpu=1 on=n1 "+word), w.Pod("high", "gpu=1 priority=9")
		w.Open(0)
		enginetest.Equal(t, "evicted a pod that is "+word, preempt(w, high, low), nil)
	}
}

func TestASparedPodIsLeftAloneUntilItsTime(t *testing.T) {
	w := enginetest.New()
	w.Node("n1", "gpu=1")
	low, high := w.Pod("low", "gpu=1 on=n1"), w.Pod("high", "gpu=1 priority=9")
	w.Draft.Spare(low, enginetest.Now.Add(time.Minute))
	w.Open(0)
	claim := w.Draft.NewClaim(fw.Preempt, w.Draft.StepOf(high))
	enginetest.Equal(t, "the verdict", w.Draft.Judge(claim, w.Draft.EvictionOf(low)), fw.Forbidden)
	enginetest.Equal(t, "the time to retry", claim.NextChange, enginetest.Now.Add(time.Minute))
	w.Open(time.Minute)
	enginetest.Equal(t, "evicted later", preempt(w, high, low) != nil, true)
}

func TestAGangGivesUpTheLeastThatItCan(t *testing.T) {
	w := enginetest.New()
	w.Node("n1", "")
	g := w.Gang("g", "")
	w.Subgroup(g, "a", "min=2")
	w.Subgroup(g, "b", "min=2 optional")
	a, b := w.Pods("a", 3, "in=g/a on=n1"), w.Pods("b", 2, "in=g/b on=n1")
	leader := w.Pod("leader", "in=g/a on=n1 leader")
	goes := func(pod *fw.Pod) string { return enginetest.Names(w.Draft.EvictionOf(pod).Pods...) }
	enginetest.Equal(t, "with a surplus pod", goes(a[0]), "a-0")
	enginetest.Equal(t, "with a pod of a surplus subgroup", goes(b[0]), "b-0 b-1")
	enginetest.Equal(t, "with the leader", goes(leader), "leader a-0 a-1 a-2 b-0 b-1")
	g.Indivisible = true
	enginetest.Equal(t, "with a pod of an indivisible gang", plan.GoesWith(a[0]), g.Root)
}

func TestNoEvictionLeavesAGangRunningBelowItsMinimum(t *testing.T) {
	for seed := range uint64(300) {
		random, w := rand.New(rand.NewPCG(seed, 0)), enginetest.New()
		n1, g := w.Node("n1", ""), w.Gang("g", "")
		var running []*fw.Pod
		for i := range 1 + random.IntN(3) {
			group := w.Subgroup(g, fmt.Sprint(i), fmt.Sprint("min=", 1+random.IntN(3)))
			running = append(running, w.Pods(group.Name, group.MinPods+random.IntN(3), "on=n1 in=g/"+group.Name)...)
			// A pod that is only promised its room must not count.
			for _, pod := range w.Pods("promised"+group.Name, random.IntN(3), "in=g/"+group.Name) {
				w.Cluster.Move(pod, fw.Position{State: fw.Promised, Node: n1})
			}
		}
		g.Root.MinChildren = 1 + random.IntN(g.Root.MinChildren)
		for _, i := range random.Perm(len(running)) {
			if running[i].State != fw.Running {
				continue
			}
			for _, pod := range w.Draft.EvictionOf(running[i]).Pods {
				w.Draft.Vacate(pod)
			}
			if problem := belowMinimum(g, running); problem != "" {
				t.Fatalf("seed %d, after %s: %s", seed, running[i].Name, problem)
			}
		}
	}
}

func belowMinimum(g *fw.Gang, pods []*fw.Pod) string {
	running := map[*fw.Group]int{}
	for _, pod := range pods {
		if pod.State == fw.Running {
			running[pod.Group]++
		}
	}
	for group, n := range running {
		if n < group.MinPods {
			return fmt.Sprintf("subgroup %s runs %d of %d pods", group.Name, n, group.MinPods)
		}
	}
	if len(running) > 0 && len(running) < g.Root.MinChildren {
		return fmt.Sprintf("%d of %d subgroups run", len(running), g.Root.MinChildren)
	}
	return ""
}
