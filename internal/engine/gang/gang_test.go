package gang_test

import (
	"strings"
	"testing"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/enginetest"
	"github.com/berth-scheduler/berth/internal/engine/gang"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/plan"
)

func newTracker(w *enginetest.World) *gang.Tracker {
	return gang.NewTracker(w.Cluster, w.Policies, w.Draft, time.Minute)
}

// walk takes a gang through a cycle. It lists the steps, each with "!" if it did not fit.
func walk(w *enginetest.World, g *fw.Gang) (string, []plan.Pending) {
	w.Open(0)
	var steps gang.Steps
	var taken []string
	newTracker(w).Start(&steps, g, nil)
	for steps.Next() {
		name := enginetest.Names(steps.Choices[0].Pods...)
		if !w.Placer.Place(place.Request{Step: steps.Choices[0]}) {
			name += "!"
			steps.GiveUp()
		}
		taken = append(taken, name)
	}
	return strings.Join(taken, ", "), steps.Unready
}

func TestTheMinimumComesFirstAndThenOnePodAtATime(t *testing.T) {
	w := enginetest.New()
	w.Node("n1", "gpu=4")
	g := w.Gang("g", "min=3")
	w.Pod("running", "gpu=1 in=g on=n1")
	w.Pod("a", "gpu=1 in=g")
	w.Pod("huge", "gpu=9 in=g")
	w.Pod("b", "gpu=1 in=g")
	w.Pod("leader", "gpu=1 in=g leader")
	steps, _ := walk(w, g)
	enginetest.Equal(t, "steps", steps, "leader a, huge!, b")
}

func TestAMinimumThatDoesNotFitEndsTheTurn(t *testing.T) {
	w := enginetest.New()
	w.Node("n1", "gpu=1")
	g := w.Gang("g", "min=2")
	w.Pods("p", 4, "gpu=1 in=g")
	steps, _ := walk(w, g)
	enginetest.Equal(t, "steps", steps, "p-0 p-1!")
}

func TestAnIncompleteSubgroupIsNamed(t *testing.T) {
	w := enginetest.New()
	g := w.Gang("g", "")
	w.Subgroup(g, "a", "min=1")
	w.Subgroup(g, "b", "min=2")
	w.Pod("a", "in=g/a")
	w.Pod("b", "in=g/b")
	steps, unready := walk(w, g)
	if steps != "" || len(unready) != 2 {
		t.Fatalf("steps %q, and %d unready pods", steps, len(unready))
	}
	enginetest.Equal(t, "the reason", unready[0].Wait.Detail.String(), "subgroup b of gang ml/g has 1 of the 2 pods it needs")
}

func TestEachSetOfSubgroupsThatWouldDoIsAChoice(t *testing.T) {
	w := enginetest.New()
	g := w.Gang("g", "")
	for _, name := range []string{"a", "b", "c"} {
		w.Subgroup(g, name, "min=1")
		w.Pod(name, "in=g/"+name)
	}
	g.Root.MinChildren = 2
	var steps gang.Steps
	newTracker(w).Start(&steps, g, nil)
	steps.Next()
	var choices []string
	for _, step := range steps.Choices {
		choices = append(choices, enginetest.Names(step.Pods...))
	}
	enginetest.Equal(t, "choices", strings.Join(choices, ", "), "a b, a c, b c")
}

func TestABackoffBarsAGangUntilItsTime(t *testing.T) {
	w := enginetest.New()
	g, tracker, until := w.Pod("p", "").Gang, newTracker(w), enginetest.Now.Add(time.Second)
	tracker.BackOff(g, until, fw.Waitf(fw.SchedulerError, "refused"))
	var steps gang.Steps
	w.Open(0)
	enginetest.Equal(t, "barred until", tracker.Start(&steps, g, nil), until)
	if steps.Next() || len(steps.Unready) != 1 || steps.Unready[0].Wait.Reason != fw.SchedulerError {
		t.Errorf("choices %v, unready %v", steps.Choices, steps.Unready)
	}
	w.Open(time.Second)
	tracker.Start(&steps, g, nil)
	enginetest.Equal(t, "a step after the backoff", steps.Next(), true)
}

// shortGang has lost one of the two pods that it needs.
func shortGang() (*enginetest.World, *gang.Tracker, *fw.Pod) {
	w := enginetest.New()
	w.Node("n1", "")
	g, tracker := w.Gang("g", "min=2"), newTracker(w)
	pod, lost := w.Pod("left", "in=g on=n1"), w.Pod("lost", "in=g on=n1")
	tracker.Note(g, enginetest.Now)
	w.Remove(lost)
	tracker.Note(g, enginetest.Now)
	return w, tracker, pod
}

func TestAShortGangIsStoppedWhenItsGraceEnds(t *testing.T) {
	w, tracker, pod := shortGang()
	w.Open(time.Minute - 1)
	tracker.Note(pod.Gang, w.Draft.Now)
	_, short, next := tracker.StopStale()
	enginetest.Equal(t, "short since", short[pod.Gang], enginetest.Now)
	enginetest.Equal(t, "the end of the grace", next, enginetest.Now.Add(time.Minute))
	enginetest.Equal(t, "the state before it", pod.State, fw.Running)
	w.Open(time.Minute)
	tracker.StopStale()
	if d := w.Close().Decisions; len(d) != 1 || d[0].Evictions[0].Pod != pod || d[0].Evictions[0].Cause != plan.BelowMinimum {
		t.Errorf("decisions: %+v", d)
	}
}

func TestAGangThatRecoversFinishesOrHasEndlessGraceIsNotStopped(t *testing.T) {
	for name, change := range map[string]func(*enginetest.World, *fw.Gang){
		"recovers": func(w *enginetest.World, _ *fw.Gang) { w.Pod("back", "in=g on=n1") },
		"finishes": func(w *enginetest.World, _ *fw.Gang) {
			w.Cluster.SetPosition(w.Pod("done", "in=g"), fw.Position{State: fw.Succeeded})
		},
		"has endless grace": func(_ *enginetest.World, g *fw.Gang) { g.StaleGrace = new(-time.Second) },
	} {
		w, tracker, pod := shortGang()
		change(w, pod.Gang)
		w.Open(time.Hour)
		tracker.Recovered()
		tracker.StopStale()
		enginetest.Equal(t, "the state in a gang that "+name, pod.State, fw.Running)
	}
}
