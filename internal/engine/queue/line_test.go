package queue_test

import (
	"fmt"
	"slices"
	"testing"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/enginetest"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/queue"
)

type line = queue.Line[struct{}]
type entry = queue.Entry[struct{}]

func entries(w *enginetest.World, pods ...*fw.Pod) (all []*entry) {
	for _, pod := range pods {
		all = append(all, &entry{Gang: pod.Gang, Charge: w.Draft.StepOf(pod).Charge})
	}
	return all
}

// serve places each gang that fits in its turn, and returns their names.
func serve(w *enginetest.World, l *line) string {
	var served []*fw.Pod
	for e, probe := l.Next(); e != nil; e, probe = l.Next() {
		attempt := w.Placer.Attempt(place.Request{Step: w.Draft.StepOf(e.Gang.Pods...)})
		if probe && attempt.WouldFit() {
			e.Servable = true
			l.Push(e)
		} else if attempt.Place() {
			served = append(served, e.Gang.Pods...)
		}
	}
	return enginetest.Names(served...)
}

func TestAQueueIsServedByPriorityAndThenByAge(t *testing.T) {
	w := enginetest.New()
	w.Node("n1", "")
	all := entries(w, w.Pod("old", ""), w.Pod("pushed", ""), w.Pod("cancelled", ""), w.Pod("young", ""), w.Pod("high", "priority=1"))
	w.Open(0)
	l := queue.NewLine(&w.Policies.Orders, []*entry{all[3], all[2], all[4], all[0]}, false)
	l.Push(all[1])
	all[2].Cancelled = true
	enginetest.Equal(t, "the first gang", l.First(all[0].Gang.Queue), all[4].Gang)
	enginetest.Equal(t, "the order", serve(w, l), "high old pushed young")
}

func TestQueuesTakeTurnsFromTheTopOfTheTree(t *testing.T) {
	w := enginetest.New()
	w.Node("n1", "gpu=4")
	w.Queue("a", "", 2, 9)
	w.Queue("a1", "a", 1, 9)
	w.Queue("a2", "a", 1, 9)
	w.Queue("b", "", 2, 9)
	pods := slices.Concat(w.Pods("a1", 4, "gpu=1 queue=a1"), w.Pods("a2", 4, "gpu=1 queue=a2"), w.Pods("b", 4, "gpu=1 queue=b"))
	w.Open(0)
	enginetest.Equal(t, "the order", serve(w, queue.NewLine(&w.Policies.Orders, entries(w, pods...), false)), "a1-0 b-0 a2-0 b-1")
}

func TestAGangThatCannotBeServedDoesNotSpeakForItsQueue(t *testing.T) {
	for probes, want := range map[bool]string{true: "owed", false: "borrower"} {
		w := enginetest.New()
		w.Node("n1", "gpu=2")
		w.Queue("borrows", "", 1, 99)
		w.Queue("owed", "", 1, 99)
		all := entries(w, w.Pod("huge", "gpu=9 queue=owed"), w.Pod("owed", "gpu=1 queue=owed"), w.Pod("borrower", "gpu=2 queue=borrows"))
		w.Open(0)
		enginetest.Equal(t, fmt.Sprint("served with probes ", probes), serve(w, queue.NewLine(&w.Policies.Orders, all, probes)), want)
	}
}

func TestReorderHeedsWhatAQueueHasLost(t *testing.T) {
	w := enginetest.New()
	w.Node("n1", "gpu=99")
	var running, waiting []*fw.Pod
	for i, name := range []string{"a", "b", "c", "d", "e", "f"} {
		w.Queue(name, "", 9, 9)
		running = append(running, w.Pod("in-"+name, fmt.Sprintf("gpu=%d queue=%s on=n1", i, name)))
		waiting = append(waiting, w.Pod(name, "gpu=1 queue="+name))
	}
	w.Open(0)
	l := queue.NewLine(&w.Policies.Orders, entries(w, waiting...), false)
	first, _ := l.Next()
	enginetest.Equal(t, "the first", first.Gang.Name, "a")
	w.Draft.Vacate(running[3])
	l.Reorder()
	enginetest.Equal(t, "the rest", serve(w, l), "d b c e f")
}
