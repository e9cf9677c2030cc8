package place_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/enginetest"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/plan"
)

func TestAStepIsPlacedWholeOrNotAtAll(t *testing.T) {
	for gpus, want := range map[string]string{"2": "n1 n2 n2", "1": "- - -"} {
		w := enginetest.New()
		w.Node("n1", "gpu=1")
		w.Node("n2", "gpu="+gpus)
		w.Gang("g", "min=3")
		pods := w.Pods("g", 3, "gpu=1 in=g")
		w.Open(0)
		w.Placer.PlaceOrRefuse(w.Draft.StepOf(pods...))
		enginetest.Equal(t, "nodes", enginetest.Where(pods...), want)
	}
}

func TestAPodLeavesAnotherTheOnlyNodeThatItFits(t *testing.T) {
	w := enginetest.New()
	w.Node("n1", "gpu=2")
	w.Node("n2", "gpu=1")
	w.Gang("g", "min=2")
	small, big := w.Pod("small", "gpu=1 in=g"), w.Pod("big", "gpu=2 in=g")
	w.Open(0)
	w.Placer.PlaceOrRefuse(w.Draft.StepOf(small, big))
	enginetest.Equal(t, "nodes", enginetest.Where(small, big), "n2 n1")
}

func TestSubgroupsFindRacksWheneverSomeAssignmentFits(t *testing.T) {
	for seed := range uint64(300) {
		random, w := rand.New(rand.NewPCG(seed, 0)), enginetest.New()
		g := w.Gang("g", "")
		// The racks have no GPU to spare, and one is sometimes in the wrong rack.
		astray := random.IntN(2)
		free, wants := []int{2 + astray, 2 - astray, 2}, []int{2, 2, 2}
		for range 3 {
			wants = append(wants, 3+random.IntN(5))
			free[random.IntN(len(free))] += wants[len(wants)-1]
		}
		for i, gpus := range free {
			w.Node(fmt.Sprint("n", i), fmt.Sprintf("gpu=%d rack=r%d", gpus, i))
		}
		for _, i := range random.Perm(len(wants)) {
			w.Subgroup(g, fmt.Sprint(i), "min=1 same=rack")
			w.Pod(fmt.Sprint("p", i), fmt.Sprintf("gpu=%d in=g/%d", wants[i], i))
		}
		w.Open(0)
		if placed := w.Placer.Place(place.Request{Step: w.Draft.StepOf(g.Pods...)}); placed != packs(wants, free) {
			t.Errorf("seed %d: subgroups of %v GPUs in racks of %v: placed is %v", seed, wants, free, placed)
		}
	}
}

func packs(wants, free []int) bool {
	if len(wants) == 0 {
		return true
	}
	for i := range free {
		left := slices.Clone(free)
		left[i] -= wants[0]
		if left[i] >= 0 && packs(wants[1:], left) {
			return true
		}
	}
	return false
}

func TestASubgroupLeavesItsSiblingTheOnlyRackThatItCanUse(t *testing.T) {
	w := enginetest.New()
	w.Node("n1", "gpu=2 rack=r1")
	w.Node("n2", "gpu=4 rack=r2")
	g := w.Gang("g", "")
	w.Subgroup(g, "any", "min=2 same=rack")
	w.Subgroup(g, "picky", "min=1 same=rack")
	pods := append(w.Pods("any", 2, "gpu=1 in=g/any"), w.Pod("picky", "gpu=1 in=g/picky rack=r1"))
	w.Open(0)
	w.Placer.PlaceOrRefuse(w.Draft.StepOf(pods...))
	enginetest.Equal(t, "nodes", enginetest.Where(pods...), "n2 n2 n1")
}

func TestTheTermsOfARequestHold(t *testing.T) {
	w := enginetest.New()
	n1, n2 := w.Node("n1", "gpu=1"), w.Node("n2", "gpu=1")
	w.Node("n3", "gpu=1")
	w.Pod("old", "gpu=1 on=n1 leaving")
	pod := w.Pod("p", "gpu=1")
	w.Open(0)
	for name, c := range map[string]struct {
		request place.Request
		want    fw.Position
	}{
		"free room comes first": {place.Request{}, fw.Position{State: fw.Placed, Node: n2}},
		"pinned":                {place.Request{Pinned: map[*fw.Pod]*fw.Node{pod: n1}}, fw.Position{State: fw.Promised, Node: n1}},
		"pinned, and only now":  {place.Request{Pinned: map[*fw.Pod]*fw.Node{pod: n1}, NowOnly: true}, fw.Position{State: fw.Waiting}},
		"pinned to no node":     {place.Request{Pinned: map[*fw.Pod]*fw.Node{pod: nil}}, fw.Position{State: fw.Waiting}},
	} {
		c.request.Step = w.Draft.StepOf(pod)
		w.Placer.Place(c.request)
		if !reflect.DeepEqual(pod.Position, c.want) {
			t.Errorf("%s: state %d on %s", name, pod.State, enginetest.Where(pod))
		}
		w.Cluster.RollBack(0)
	}
}

func TestAProposedNodeIsTakenOnlyIfItFits(t *testing.T) {
	w := enginetest.New()
	w.Node("n1", "gpu=1")
	n2, pods := w.Node("n2", "gpu=1"), w.Pods("p", 2, "gpu=1")
	w.Open(0)
	for _, pod := range pods {
		w.Placer.Propose(pod, n2)
		w.Place(pod)
	}
	enginetest.Equal(t, "nodes", enginetest.Where(pods...), "n2 n1")
}

// gates has the access to each node by its name.
type gates map[string]place.Access

func (g gates) Access(_ *place.Request, _ *fw.Pod, node *fw.Node) place.Access { return g[node.Name] }
func (gates) Holder(pod *fw.Pod, _ *fw.Node) (*fw.Gang, *fw.Wait) {
	return pod.Gang, fw.Waitf(fw.Reserved, "closed")
}

func TestOpenNodesComeBeforeALastResortAndClosedOnesNever(t *testing.T) {
	w := enginetest.New()
	w.Placer.Gatekeeper = gates{"n1": place.Closed, "n2": place.LastResort}
	for _, name := range []string{"n1", "n2", "n3"} {
		w.Node(name, "gpu=1")
	}
	pods := w.Pods("p", 3, "gpu=1")
	w.Open(0)
	for _, pod := range pods {
		w.Placer.PlaceOrRefuse(w.Draft.StepOf(pod))
	}
	enginetest.Equal(t, "nodes", enginetest.Where(pods...), "n3 n2 -")
}

func TestARefusalSaysWhyAndWhatWouldEndIt(t *testing.T) {
	room, node := plan.Wake{Lacks: plan.LacksRoom}, plan.Wake{Lacks: plan.LacksNode}
	for _, c := range []struct {
		gang, pod string
		pods      int
		reason    fw.Reason
		detail    string
		wake      plan.Wake
	}{
		{"min=1", "gpu=3", 1, fw.NoFit, "(needs 3, at most 2 free) on 3", room},
		{"min=1", "gpu=5", 1, fw.NoFit, "(needs 5, at most 2 free) on 3", node},
		{"min=1", "gpu=1 rack=r9", 1, fw.NoFit, "0 of 3 nodes fit", node},
		{"min=5", "gpu=1", 5, fw.GangDoesNotFit, "4 of 5 fit", room},
		{"min=3 same=rack", "gpu=1", 3, fw.Topology, "2 of 3 fit; the best rack, r1, lacks 1 GPU", room},
		{"min=1", "cpu=1", 1, fw.Reserved, "closed", plan.Wake{Lacks: plan.LacksRoom, FitOn: cluster.RoomFreed | cluster.SharesChanged}},
	} {
		w := enginetest.New()
		w.Placer.Gatekeeper = gates{"n3": place.Closed}
		w.Node("n1", "gpu=4 rack=r1")
		w.Node("n2", "gpu=2 rack=r2")
		w.Node("n3", "cpu=1 rack=r3")
		w.Pod("running", "gpu=2 on=n1")
		w.Gang("g", c.gang)
		pods := w.Pods("g", c.pods, "in=g "+c.pod)
		w.Open(0)
		r := w.Placer.PlaceOrRefuse(w.Draft.StepOf(pods...))
		if r == nil {
			t.Fatalf("%s of %s: placed", c.gang, c.pod)
		}
		if r.Wait.Reason != c.reason || !strings.Contains(r.Wait.Detail.String(), c.detail) || r.Wake != c.wake || w.Cluster.Mark() != 0 {
			t.Errorf("%s of %s: %s: %s, with %+v", c.gang, c.pod, r.Wait.Reason, r.Wait.Detail, r.Wake)
		}
	}
}

func TestAlikeStepsShareARefusalUntilItIsForgotten(t *testing.T) {
	w := enginetest.New()
	w.Node("n1", "gpu=1")
	running, pods := w.Pod("running", "gpu=1 on=n1"), w.Pods("p", 2, "gpu=1")
	w.Open(0)
	first := w.Placer.PlaceOrRefuse(w.Draft.StepOf(pods[0]))
	if second := w.Placer.PlaceOrRefuse(w.Draft.StepOf(pods[1])); first == nil || second != first {
		t.Errorf("the refusals are %p and %p", first, second)
	}
	w.Draft.Vacate(running)
	w.Placer.ForgetRefusals()
	enginetest.Equal(t, "the refusal once room is freed", w.Placer.PlaceOrRefuse(w.Draft.StepOf(pods[1])), nil)
}
