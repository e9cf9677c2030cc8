package hold_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/enginetest"
	"github.com/berth-scheduler/berth/internal/engine/hold"
	"github.com/berth-scheduler/berth/internal/engine/plan"
)

func newKeeper(w *enginetest.World) *hold.Keeper {
	return hold.New(w.Cluster, w.Policies, w.Draft, w.Placer)
}

// enter starts a cycle as the engine does, for gangs of one pod.
func enter(w *enginetest.World, k *hold.Keeper, after time.Duration) cluster.Events {
	w.Open(after)
	k.StartCycle()
	for pod := range k.Nodes {
		k.Enter(w.Draft.StepOf(pod))
	}
	return k.EndEntering()
}

func end(w *enginetest.World, k *hold.Keeper) {
	k.EndCycle(w.Draft.Close())
	w.Draft.HandOut()
}

// nominated has a pod wait for another to leave n1.
func nominated() (w *enginetest.World, k *hold.Keeper, held, leaving *fw.Pod) {
	w = enginetest.New()
	w.Node("n1", "gpu=1")
	k, leaving, held = newKeeper(w), w.Pod("leaving", "gpu=1 on=n1 leaving"), w.Pod("held", "gpu=1")
	w.Open(0)
	w.Draft.Commit(w.Place(held))
	end(w, k)
	return w, k, held, leaving
}

func refusalOf(w *enginetest.World, k *hold.Keeper, pod *fw.Pod) string {
	step := w.Draft.StepOf(pod)
	if refusal := w.Placer.PlaceOrRefuse(step); refusal != nil {
		wait := k.Blame(step, refusal).Wait
		return fmt.Sprint(wait.Reason, ": ", wait.Detail)
	}
	return ""
}

func TestHeldRoomIsKeptFromOthersAndBlamedOnlyIfItWouldDo(t *testing.T) {
	w, k, _, _ := nominated()
	other, huge := w.Pod("other", "gpu=1"), w.Pod("huge", "gpu=2")
	enginetest.Equal(t, "events for room that is still held", enter(w, k, 0).Kinds, 0)
	enginetest.Equal(t, "a pod that would fit", refusalOf(w, k, other), "Reserved: the room on n1 is held for ml/held")
	if got := refusalOf(w, k, huge); !strings.HasPrefix(got, "NoFit") {
		t.Errorf("a pod that would not fit: %q", got)
	}
}

func TestAHeldPodTakesItsOwnRoomOrElseAnyThatIsFreeOrElseWaits(t *testing.T) {
	for _, c := range []struct {
		ownIsFree, otherIsFree bool
		node                   string
		state                  fw.State
		freed                  int
	}{{true, true, "n1", fw.Placed, 0}, {false, true, "n0", fw.Placed, 1}, {false, false, "n1", fw.Promised, 0}} {
		w, k, held, leaving := nominated()
		if c.ownIsFree {
			w.Remove(leaving)
		}
		if c.otherIsFree {
			w.Node("n0", "gpu=1")
		}
		enter(w, k, 0)
		placed, freed := k.Settle(k.NextStep(held.Gang))
		if !placed || enginetest.Where(held) != c.node || held.State != c.state || len(freed) != c.freed || k.NextStep(held.Gang) != nil {
			t.Errorf("%+v: state %d on %s, and %d nodes freed", c, held.State, enginetest.Where(held), len(freed))
		}
	}
}

func TestAHoldEndsWhenItsVictimIsStuck(t *testing.T) {
	w, k, held, leaving := nominated()
	w.Open(0)
	k.StartCycle()
	events := enter(w, k, k.Next.Sub(enginetest.Now))
	enginetest.Equal(t, "the victim", leaving.State, fw.Stuck)
	enginetest.Equal(t, "the gangs that get a new turn", enginetest.GangNames(events.Gangs...), "held")
	end(w, k)
	enginetest.Equal(t, "the nomination", w.Cluster.Nominated(held), "")
}

func TestTheRoomOfADeletedPodIsReportedFree(t *testing.T) {
	w, k, held, _ := nominated()
	w.Remove(held)
	if freed := enter(w, k, 0).Freed; !slices.Equal(freed, w.Cluster.Nodes()) {
		t.Errorf("%d nodes freed, want n1", len(freed))
	}
}

// moved has a pod of queue q moved from n1 to n2, and gone since.
func moved() (*enginetest.World, *hold.Keeper) {
	w := enginetest.New()
	w.Queue("q", "", 1, 9)
	w.Node("n1", "gpu=1")
	w.Node("n2", "gpu=1")
	k, old := newKeeper(w), w.Pod("old", "gpu=1 on=n1 queue=q owner=job")
	w.Open(0)
	victim := w.Draft.Evict(w.Draft.OwnClaim(fw.Reoptimize, old), w.Draft.EvictionOf(old), plan.SavesPower)
	victim.Successors = map[*fw.Pod]*fw.Pod{old: w.Place(plan.StandInFor(old)).Pods[0]}
	w.Draft.CommitEvictions(victim)
	end(w, k)
	w.Remove(old)
	return w, k
}

func TestAMovesRoomIsHeldAndPaidForUntilItLapses(t *testing.T) {
	w, k := moved()
	w.Pod("gainer", "gpu=1 on=n1")
	other := w.Pod("other", "gpu=1")
	enter(w, k, time.Minute)
	enginetest.Equal(t, "the queue's GPUs", w.Held("q"), 1)
	enginetest.Equal(t, "another pod", refusalOf(w, k, other), "Reserved: the room on n2 is held for the successor of ml/old")
	end(w, k)
	enginetest.Equal(t, "nodes freed as it lapses", len(enter(w, k, k.Next.Sub(enginetest.Now)).Freed), 1)
	enginetest.Equal(t, "the queue's GPUs then", w.Held("q"), 0)
	enginetest.Equal(t, "another pod then", refusalOf(w, k, other), "")
}

func TestASuccessorGoesWhereItWasSentAndNotBack(t *testing.T) {
	w, k := moved()
	successor := w.Pod("new", "gpu=1 queue=q owner=job")
	enter(w, k, time.Minute)
	k.Settle(k.NextStep(successor.Gang))
	enginetest.Equal(t, "the node", enginetest.Where(successor), "n2")
	enginetest.Equal(t, "the queue's GPUs", w.Held("q"), 1)
}

func TestACancelledMoveHoldsNothing(t *testing.T) {
	w, k := moved()
	k.CancelMove("old")
	enginetest.Equal(t, "nodes freed", len(enter(w, k, 0).Freed), 1)
	enginetest.Equal(t, "the queue's GPUs", w.Held("q"), 0)
}
