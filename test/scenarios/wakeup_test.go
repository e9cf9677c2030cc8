package scenarios

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/report"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

func TestAnEventConsidersOnlyTheGangsThatItCouldHelp(t *testing.T) {
	w := newWorld(t, Join(Node("n1", "gpu=2", ""), Queue("capped", 0, 0), Pods("running", 2, "gpu=1", On("n1")), Pod("small", "cpu=1", On("n1")),
		Pods("queued", 50, "gpu=1"), Pods("huge", 50, "gpu=9"), Pods("capped", 50, "gpu=1", In("capped")), Pods("gated", 50, "cpu=1", Spec("schedulingGates: [{name: x}]"))))
	w.cycle()
	for _, step := range []struct {
		name            string
		event           func()
		placed, refused int
	}{
		{"an arrival", func() { w.create(Pod("new", "cpu=1")) }, 1, 0},
		{"an exit that frees no GPU", func() { w.remove(podRef("small")) }, 0, 0},
		{"an exit that frees a GPU", func() { w.remove(podRef("running-0")) }, 1, 0},
		{"a node for the huge pods", func() { w.create(Node("n2", "gpu=9", "", "taints: [{key: x, effect: NoSchedule}]")) }, 0, 0},
		{"that node opening", func() { w.create(Node("n2", "gpu=9", "")) }, 1, 0},
		{"a minute", func() { w.now = w.now.Add(2 * time.Minute) }, 0, 198},
	} {
		step.event()
		if p := w.cycle(); len(p.Placements) != step.placed || len(p.Pending) != step.refused {
			t.Errorf("%s placed %d and refused %d anew, want %d and %d", step.name, len(p.Placements), len(p.Pending), step.placed, step.refused)
		}
	}
}

func TestAWholeClassLearnsItsNewReason(t *testing.T) {
	w := newWorld(t, Join(Node("n1", "gpu=2", ""), Queue("q", 2, 2), Pod("other", "gpu=1", On("n1"), Owner("apps/v1", "DaemonSet", "d")), Pods("p", 5, "gpu=1", In("q"))))
	w.cycle()
	w.remove(podRef("other"))
	p := w.cycle()
	if len(p.Pending) != 3 || p.Pending[2].Reason != fw.OverLimit {
		t.Errorf("want three pods to go from NoFit to OverLimit: %+v", p.Pending)
	}
}

func TestABudgetThatOpensWakesAClaimant(t *testing.T) {
	w := newWorld(t, Join(Node("n1", "gpu=1", ""), Budget("low", 0), Pod("low", "gpu=1", On("n1"), Labels("app=low")), Pods("high", 3, "gpu=1", Priority(9))))
	w.cycle()
	w.create(Budget("low", 1))
	if p := w.cycle(); len(p.Evictions) != 1 || p.Evictions[0].For != "ml/high-0" {
		t.Errorf("want the first of the class to preempt: %+v", p)
	}
}

// A backlog of few sorts of pod makes large classes, and many nodes are identical.
func TestClassesAndIdenticalNodesChangeNoDecision(t *testing.T) {
	forSeeds(t, 30, func(t *testing.T, d dice) {
		seed := d.Uint64()
		history := func(naive bool) (plans []report.Plan) {
			d := dice{rand.New(rand.NewPCG(seed, 3))}
			site := cluster{Queue("q", 4, float64(d.IntN(40)))}
			for i := range pick(d, 3, 40) {
				site = append(site, Node(fmt.Sprint("n", i), pick(d, "gpu=2 cpu=8", "gpu=4 cpu=8", "gpu=4 cpu=8 pods=3"), "", pick(d, "", "", "", "unschedulable: true")))
			}
			w, queue := newWorld(t, Join(site...)), pick(d, "", "q")
			w.disableCaches(naive)
			for round := range 10 {
				for i := range d.IntN(30) {
					name, size := fmt.Sprint("p", round, "-", i), pick(d, 1, 1, 1, 2)
					options := []Option{In(queue), Age(time.Duration(100-round) * time.Second), Priority(pick(d, 0, 0, 0, 5)), Replica, Gang(name, size)}
					w.create(Pods(name, size, pick(d, "gpu=1 cpu=1", "gpu=2 cpu=1", "cpu=3"), options...))
				}
				p := w.cycle()
				plans = append(plans, report.Plan{Placements: p.Placements, Evictions: p.Evictions})
				w.replaceTerminating()
				for _, pod := range w.pods(func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" }) {
					if d.chance(10) {
						w.remove(podRef(pod.Name))
					}
				}
			}
			return plans
		}
		cached, naive := history(false), history(true)
		for i := range naive {
			if !reflect.DeepEqual(cached[i], naive[i]) {
				t.Fatalf("cycle %d differs:\nwith caches %+v\nwithout     %+v", i, cached[i], naive[i])
			}
		}
	})
}

func TestAFailedConsolidationIsTriedAgainAsSoonAsRoomAppears(t *testing.T) {
	// Three pods must leave any node and only one has somewhere to go, which takes many trials to find.
	site := cluster{Queue("q", 1000, -1), Node("spare", "gpu=1 cpu=1", ""), Pod("big", "gpu=4 cpu=1", In("q"), Age(time.Hour))}
	for i := range 40 {
		name := fmt.Sprint("n", i)
		site = append(site, Node(name, "gpu=4 cpu=3", ""), Pods(name, 3, "gpu=1 cpu=1", On(name), In("q"), Replica))
	}
	w := newWorld(t, Join(site...))
	w.cycle()
	w.create(Node("spare", "gpu=3 cpu=3", ""))
	if moves := len(w.cycle().Evictions); moves != 3 {
		t.Errorf("%d moves, want 3", moves)
	}
}
