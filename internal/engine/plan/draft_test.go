package plan_test

import (
	"testing"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/enginetest"
	"github.com/berth-scheduler/berth/internal/engine/plan"
)

func TestADecisionIsAValue(t *testing.T) {
	w := enginetest.New()
	n1 := w.Node("n1", "gpu=1")
	pod := w.Pod("p", "gpu=1")
	w.Open(0)
	w.Draft.Commit(w.Place(pod))
	p := w.Close()
	enginetest.Equal(t, "the state of a pod that is handed out", pod.State, fw.Binding)

	w.Remove(pod)
	next := w.Pod("next", "gpu=1")
	w.Open(time.Second)
	w.Draft.Commit(w.Place(next))
	w.Close()
	if at := p.Decisions[0].Placements[0]; at.Pod != pod || at.Node != n1 || at.State != fw.Placed {
		t.Errorf("the next cycle has changed the placement to %s, %+v", at.Pod.Name, at.Position)
	}
}

func TestAStepWaitsWholeIfOneOfItsPodsMust(t *testing.T) {
	w := enginetest.New()
	w.Node("n1", "gpu=1")
	w.Node("n2", "gpu=1")
	w.Pod("old", "gpu=1 on=n2 leaving")
	w.Gang("g", "min=2")
	pods := w.Pods("g", 2, "gpu=1 in=g")
	w.Open(0)
	w.Draft.Commit(w.Place(pods...))
	decision := w.Close().Decisions[0]
	if !decision.AfterEvictions || decision.Starts {
		t.Errorf("the gang is to be bound: %+v", decision)
	}
	for _, at := range decision.Placements {
		enginetest.Equal(t, "the state in the plan", at.State, fw.Promised)
		enginetest.Equal(t, "the state between cycles", at.Pod.State, fw.Waiting)
		enginetest.Equal(t, "the nomination", w.Cluster.Nominated(at.Pod), at.Node.Name)
	}
}

func TestOnlyAGangsFirstStepStartsIt(t *testing.T) {
	w := enginetest.New()
	w.Node("n1", "gpu=3")
	w.Gang("g", "min=2")
	pods := w.Pods("g", 3, "gpu=1 in=g")
	w.Open(0)
	w.Draft.Commit(w.Place(pods[:2]...))
	w.Draft.Commit(w.Place(pods[2]))
	d := w.Close().Decisions
	enginetest.Equal(t, "starts and completes", [...]bool{d[0].Starts, d[0].Completes, d[1].Starts, d[1].Completes}, [...]bool{true, true, false, false})
}

func TestPendingListsEachPodThatStillWaitsOnceWithItsLastReason(t *testing.T) {
	w := enginetest.New()
	w.Node("n1", "gpu=1")
	lucky, unlucky := w.Pod("lucky", "gpu=1"), w.Pod("unlucky", "gpu=1")
	w.Open(0)
	w.Draft.Refuse(lucky, fw.Waitf(fw.NoFit, "no room"))
	w.Draft.Refuse(unlucky, fw.Waitf(fw.NoFit, "no room"))
	w.Draft.Refuse(unlucky, fw.Waitf(fw.OverLimit, "no quota"))
	w.Draft.Commit(w.Place(lucky))
	if pending := w.Close().Pending; len(pending) != 1 || pending[0].Pod != unlucky || pending[0].Wait.Reason != fw.OverLimit {
		t.Errorf("pending: %+v", pending)
	}
}

// fragile panics whenever its pod moves, and so again when that is undone.
type fragile struct {
	enginetest.Named
	pod *fw.Pod
}

func (f *fragile) PodMoved(pod *fw.Pod, _ fw.Position) {
	if pod == f.pod {
		panic("a bug")
	}
}

func TestGuardRollsBackAPanicAndKeepsEarlierDecisions(t *testing.T) {
	policy := &fragile{}
	w := enginetest.New(policy)
	n1 := w.Node("n1", "gpu=4")
	earlier := w.Pod("earlier", "gpu=1")
	g := w.Gang("g", "min=2")
	pods := w.Pods("g", 2, "gpu=1 in=g")
	w.Open(0)
	policy.pod = pods[1]
	if wait := w.Draft.Guard(earlier.Gang, func() { w.Draft.Commit(w.Place(earlier)) }); wait != nil {
		t.Fatalf("sound work got the reason %v", wait.Detail)
	}
	wait := w.Draft.Guard(g, func() { w.Draft.Commit(w.Place(pods...)) })
	if wait == nil || wait.Detail.String() != plan.InternalError+": a bug" {
		t.Errorf("the reason is %+v", wait)
	}
	enginetest.Equal(t, "nodes", enginetest.Where(earlier, pods[0], pods[1]), "n1 - -")
	enginetest.Equal(t, "idle GPUs", n1.IdleGPUs(&n1.Soon), 3)
	enginetest.Equal(t, "decisions", len(w.Close().Decisions), 1)
	if warnings := w.Cluster.TakeWarnings(); len(warnings) != 1 || warnings[0].Object != "PodGroup/ml/g" {
		t.Errorf("warnings: %v", warnings)
	}
}

func TestOnlyStepsThatMustShareAFateShareAClaimKey(t *testing.T) {
	w := enginetest.New()
	w.Queue("q", "", 1, 8)
	keyOf := func(pod *fw.Pod) plan.ClaimKey { return w.Draft.ClaimKeyOf(w.Draft.StepOf(pod)) }
	key := func(name, words string) plan.ClaimKey { return keyOf(w.Pod(name, words)) }
	base := w.Pod("base", "gpu=1")
	for more, alike := range map[string]bool{"owner=job": true, "cpu=1": false, "rack=r1": false, "queue=q": false, "priority=1": false, "protected": false, "minutes=5": false} {
		enginetest.Equal(t, "alike with "+more, key(more, "gpu=1 "+more) == keyOf(base), alike)
	}
	if key("a", "within=5") == key("b", "within=5") {
		t.Error("pods under a rule that spans nodes share a key")
	}
}

func TestTwoWakesTogetherFireWhenEitherDoes(t *testing.T) {
	soon := plan.Wake{Lacks: plan.LacksRoom, FitOn: cluster.PodArrived, At: enginetest.Now}
	late := plan.Wake{Lacks: plan.LacksNode, ClaimOn: cluster.RoomFreed, At: enginetest.Now.Add(time.Hour)}
	want := plan.Wake{Lacks: plan.LacksRoom | plan.LacksNode, FitOn: cluster.PodArrived, ClaimOn: cluster.RoomFreed, At: enginetest.Now}
	enginetest.Equal(t, "together", late.Or(soon).Or(plan.Wake{}), want)
}
