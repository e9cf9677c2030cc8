package reserve_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/enginetest"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/reserve"
)

// newWorld has gangs, which are about an hour old, wait so long for the one reservation.
func newWorld(after time.Duration) (*enginetest.World, *reserve.Reserver) {
	w := enginetest.New()
	r := reserve.New(w.Cluster, w.Policies, w.Draft, w.Placer, reserve.Options{Max: 1, After: after})
	w.Placer.Gatekeeper = r
	return w, r
}

// update starts a cycle, and describes the reservations.
func update(w *enginetest.World, r *reserve.Reserver, after time.Duration) (text string) {
	events := w.Open(after)
	for _, g := range events.Gangs {
		r.Note(g)
	}
	r.Update(events, func(g *fw.Gang) []*fw.Step { return []*fw.Step{w.Draft.StepOf(g.Pods...)} })
	for _, reservation := range r.Reservations() {
		text += fmt.Sprint(reservation.Gang.Name, reservation.Nodes)
	}
	return text
}

func TestAGangReservesTheEmptiestNodeOnceItHasWaitedLongEnough(t *testing.T) {
	w, r := newWorld(2 * time.Hour)
	w.Node("n1", "gpu=4")
	w.Node("n2", "gpu=4")
	running := []*fw.Pod{w.Pod("a", "gpu=3 on=n1"), w.Pod("b", "gpu=1 on=n2")}
	big := w.Pod("big", "gpu=4")
	enginetest.Equal(t, "too early", update(w, r, 0), "")
	enginetest.Equal(t, "the next cycle", r.NextCycle(), big.Created.Add(2*time.Hour))
	enginetest.Equal(t, "then", update(w, r, r.NextCycle().Sub(enginetest.Now)), "big[n2]")
	enginetest.Equal(t, "states", [...]fw.State{running[0].State, running[1].State, big.State}, [...]fw.State{fw.Running, fw.Running, fw.Waiting})
}

func TestTheOldestGangThatDeservesItGetsTheReservation(t *testing.T) {
	w, r := newWorld(0)
	w.Queue("capped", "", 1, 1)
	w.Node("n1", "gpu=4")
	w.Node("n2", "gpu=4")
	w.Pod("a", "gpu=4 on=n1")
	w.Pod("b", "gpu=4 on=n2")
	w.Pod("small", "gpu=1")
	w.Pod("fits-no-node", "gpu=5")
	w.Pod("over-limit", "gpu=2 queue=capped")
	oldest := w.Pod("oldest", "gpu=4")
	w.Pod("younger", "gpu=4")
	enginetest.Equal(t, "at first", update(w, r, 0), "oldest[n1]")
	w.Remove(oldest)
	enginetest.Equal(t, "once that is gone", update(w, r, 0), "younger[n1]")
}

func TestTheNodeThatFreesFirstIsReservedWithItsTime(t *testing.T) {
	w, r := newWorld(0)
	for i, minutes := range []int{40, 50, 30, 60} {
		name := w.Node(fmt.Sprint("n", i), "gpu=2").Name
		w.Pod("early-"+name, fmt.Sprintf("gpu=1 on=%s minutes=%d", name, i+1))
		w.Pod("late-"+name, fmt.Sprintf("gpu=1 on=%s minutes=%d", name, minutes))
	}
	w.Pod("big", "gpu=2")
	enginetest.Equal(t, "reserved", update(w, r, 0), "big[n2]")
	enginetest.Equal(t, "the start", r.Reservations()[0].Start, enginetest.Now.Add(30*time.Minute))
}

func TestOnlyAPodThatCannotDelayTheHolderMayBackfill(t *testing.T) {
	w, r := newWorld(0)
	n1 := w.Node("n1", "gpu=4 cpu=8")
	w.Pod("running", "gpu=1 on=n1 minutes=30")
	w.Pod("big", "gpu=4 cpu=4")
	update(w, r, 0)
	for words, want := range map[string]place.Access{
		"gpu=1": place.Closed, "gpu=1 minutes=31": place.Closed, "gpu=1 minutes=30": place.Open,
		"cpu=4": place.Open, "cpu=5": place.Closed, "gpu=1 priority=1": place.LastResort,
	} {
		pod := w.Pod(words, words)
		enginetest.Equal(t, "access for "+words, r.Access(&place.Request{Step: w.Draft.StepOf(pod)}, pod, n1), want)
	}
}

func TestAReleasedNodeIsOpenAgain(t *testing.T) {
	w, r := newWorld(0)
	n1 := w.Node("n1", "gpu=4")
	w.Pod("running", "gpu=1 on=n1")
	big, small := w.Pod("big", "gpu=4"), w.Pod("small", "gpu=1")
	update(w, r, 0)
	refusal := w.Placer.PlaceOrRefuse(w.Draft.StepOf(small))
	if refusal == nil || refusal.Wait.Reason != fw.Reserved || refusal.FitOn&cluster.RoomFreed == 0 {
		t.Fatalf("the refusal is %+v", refusal)
	}
	if freed := r.Release(big.Gang).Freed; !slices.Equal(freed, []*fw.Node{n1}) {
		t.Errorf("%d nodes freed, want n1", len(freed))
	}
	enginetest.Equal(t, "the refusal then", w.Placer.PlaceOrRefuse(w.Draft.StepOf(small)), nil)
}

func TestAReservationMovesToANodeThatHasBecomeEmptier(t *testing.T) {
	w, r := newWorld(0)
	w.Node("n1", "gpu=4")
	w.Node("n2", "gpu=4")
	w.Pod("a", "gpu=2 on=n1")
	w.Pod("b", "gpu=1 on=n2")
	ends := w.Pod("c", "gpu=3 on=n2")
	w.Pod("big", "gpu=4")
	enginetest.Equal(t, "at first", update(w, r, 0), "big[n1]")
	w.Remove(ends)
	enginetest.Equal(t, "then", update(w, r, 0), "big[n2]")
}
