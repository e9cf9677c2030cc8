package planner_test

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/enginetest"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/planner"
)

// sender sends the pods that it knows to their nodes, and leaves the others at home.
type sender struct {
	enginetest.Named
	maxMoves int
	to       map[*fw.Pod]*fw.Node
	genes    []fw.Gene
}

func (*sender) Window() time.Duration { return time.Second }
func (s *sender) MaxMoves() int       { return s.maxMoves }

func (s *sender) Plan(genes []fw.Gene) (nodes []*fw.Node) {
	s.genes = genes
	for _, gene := range genes {
		nodes = append(nodes, cmp.Or(s.to[gene.Pod], gene.Home))
	}
	return nodes
}

func newWorld(s *sender, nodes ...string) (*enginetest.World, *planner.Runner) {
	w := enginetest.NewWithProfile([]fw.Policy{s})
	for i, words := range nodes {
		w.Node(fmt.Sprint("n", i+1), words)
	}
	return w, planner.New(w.Cluster, w.Policies, w.Draft, w.Placer)
}

// cycle lets the planner propose, and then gives each pod its turn.
func cycle(w *enginetest.World, r *planner.Runner, after time.Duration, pods ...*fw.Pod) {
	var gangs []*fw.Gang
	for _, pod := range pods {
		gangs = append(gangs, pod.Gang)
	}
	inTurn := func([]*fw.Gang) []*fw.Pod {
		return slices.DeleteFunc(slices.Clone(pods), func(pod *fw.Pod) bool { return !w.Placer.Place(place.Request{Step: w.Draft.StepOf(pod)}) })
	}
	w.Open(after)
	r.Propose(gangs, inTurn)
	inTurn(gangs)
	w.Cluster.Commit()
	r.Move()
}

func TestAProposalIsKeptOnlyIfAllOfItFits(t *testing.T) {
	for n2, want := range map[string]string{"gpu=2": "n2 n2", "gpu=1": "n1 n1", "gpu=2 cordoned": "n1 n1"} {
		s := &sender{}
		w, r := newWorld(s, "gpu=2", n2)
		pods := w.Pods("p", 2, "gpu=1")
		s.to = map[*fw.Pod]*fw.Node{pods[0]: w.Cluster.Node("n2"), pods[1]: w.Cluster.Node("n2")}
		cycle(w, r, 0, pods...)
		enginetest.Equal(t, "with n2 of "+n2, enginetest.Where(pods...), want)
	}
}

func TestAProposalThatWouldCostAPodItsPlaceIsDropped(t *testing.T) {
	s := &sender{}
	w, r := newWorld(s, "gpu=2 cpu=1", "gpu=1")
	first, big, last := w.Pod("first", "gpu=1"), w.Pod("big", "gpu=2"), w.Pod("last", "gpu=1 cpu=1")
	s.to = map[*fw.Pod]*fw.Node{first: w.Cluster.Node("n2")}
	cycle(w, r, 0, first, big, last)
	enginetest.Equal(t, "nodes", enginetest.Where(first, big, last), "n1 - n1")
}

func TestAPlannerSeesOnlyPlainPodsAndOpenNodes(t *testing.T) {
	s := &sender{maxMoves: 1}
	w, r := newWorld(s, "gpu=4", "gpu=4 cordoned", "gpu=4")
	w.Pod("no-controller", "on=n1")
	w.Pod("protected", "on=n1 owner=app protected")
	w.Cluster.Holds(cluster.Reservation).Set(cluster.HoldOwner{Gang: w.Gang("big", "")}, []cluster.Hold{{Node: "n3"}})
	plain := w.Pod("plain", "gpu=1")
	cycle(w, r, 0, plain, w.Pod("sharer", "share=50"))
	if len(s.genes) != 1 || s.genes[0].Pod != plain || !slices.Equal(s.genes[0].Nodes, []*fw.Node{w.Cluster.Node("n1")}) {
		t.Errorf("genes: %+v", s.genes)
	}
}

func TestRunningPodsMoveAllOrNone(t *testing.T) {
	for n2, want := range map[string]fw.State{"gpu=2": fw.Leaving, "gpu=1": fw.Running} {
		s := &sender{maxMoves: 2}
		w, r := newWorld(s, "gpu=2", n2)
		pods := w.Pods("p", 2, "gpu=1 on=n1 owner=app")
		s.to = map[*fw.Pod]*fw.Node{pods[0]: w.Cluster.Node("n2"), pods[1]: w.Cluster.Node("n2")}
		cycle(w, r, 0)
		enginetest.Equal(t, "states with n2 of "+n2, [...]fw.State{pods[0].State, pods[1].State}, [...]fw.State{want, want})
		for _, d := range w.Close().Decisions {
			enginetest.Equal(t, "the room that is held", d.Moves[0].Node, "n2")
		}
	}
}

func TestRunningPodsAreOfferedOnceAMinute(t *testing.T) {
	s := &sender{maxMoves: 1}
	w, r := newWorld(s, "")
	w.Pod("p", "on=n1 owner=app")
	for i, want := range []int{1, 0, 1} {
		s.genes = nil
		cycle(w, r, time.Duration(i)*30*time.Second)
		enginetest.Equal(t, fmt.Sprint("pods offered in cycle ", i), len(s.genes), want)
	}
}

func TestOnlyWaitingPodsOpenTheWindow(t *testing.T) {
	w, r := newWorld(&sender{}, "")
	enginetest.Equal(t, "for a running pod", r.Window([]*fw.Gang{w.Pod("runs", "on=n1").Gang}), 0)
	enginetest.Equal(t, "for a waiting pod", r.Window([]*fw.Gang{w.Pod("waits", "").Gang}), time.Second)
}
