package scenarios

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/input/objects"
	storedformat "github.com/berth-scheduler/berth/internal/input/stored"
	"github.com/berth-scheduler/berth/internal/report"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

var ofTrain = Owner("batch/v1", "Job", "train")

func trainJob(parallelism int, status string) Manifest {
	return Objectf(objects.Job, "train", "spec: {parallelism: %d, completions: %[1]d}, status: {%s}", parallelism, status)
}

// runningJob returns a world in which the Job train has started as a gang of two, each on a node of its own.
func runningJob(t *testing.T) *world {
	t.Helper()
	w := newWorld(t, Join(Node("n1", "gpu=8", ""), Node("n2", "gpu=8", ""), trainJob(2, ""), Pods("train", 2, "gpu=8", ofTrain, Gang("train", 2))))
	w.cycle()
	w.cycle()
	return w
}

func (w *world) end(pod string, phase corev1.PodPhase) {
	w.update(pod, func(pod *corev1.Pod) { pod.Status.Phase = phase })
}

// quietFor fails the test if any pod is placed or evicted within so long.
func (w *world) quietFor(period time.Duration) {
	w.t.Helper()
	for end := w.now.Add(period); w.now.Before(end); w.now = w.now.Add(period / 8) {
		if p := w.cycle(); len(p.Placements)+len(p.Evictions) > 0 {
			w.t.Fatalf("at %s:\n%s", w.now.Format(time.TimeOnly), describe(p))
		}
	}
}

func placedIn(p *report.Plan) (pods []string) {
	for _, row := range p.Placements {
		pods = append(pods, row.Pod)
	}
	return pods
}

func (w *world) mustPlace(pods ...string) {
	w.t.Helper()
	if p := w.cycle(); !slices.Equal(placedIn(p), pods) || len(p.Evictions) > 0 {
		w.t.Fatalf("want %v placed, got:\n%s", pods, describe(p))
	}
}

func TestALostMembersRoomWaitsForItsSuccessor(t *testing.T) {
	for _, restart := range []bool{false, true} {
		w := runningJob(t)
		w.end("train-1", corev1.PodFailed)
		w.create(Pod("other", "gpu=8"))
		if restart {
			w.restart()
		}
		w.quietFor(10 * time.Minute)
		w.create(Pod("train-again", "gpu=8", ofTrain, Gang("train", 2), Age(-10*time.Minute)))
		w.mustPlace("ml/train-again")
	}
}

func TestALostMembersRoomIsFreedWhenItsJobFails(t *testing.T) {
	w := runningJob(t)
	w.end("train-1", corev1.PodFailed)
	w.create(Pod("other", "gpu=8"))
	w.quietFor(time.Minute)
	w.create(trainJob(2, "conditions: [{type: FailureTarget, status: 'True'}]"))
	w.mustPlace("ml/other")
}

func TestAGangOutlivesOrdinaryChanges(t *testing.T) {
	for name, change := range map[string]func(*world){
		"it is scaled down": func(w *world) {
			w.create(trainJob(1, ""))
			w.remove(podRef("train-1"))
		},
		"its minimum is raised": func(w *world) {
			w.create(trainJob(3, ""))
			w.update("train-0", Gang("train", 3))
		},
		"a member finishes and is deleted": func(w *world) {
			w.end("train-1", corev1.PodSucceeded)
			w.remove(podRef("train-1"))
		},
		"an index fails for good": func(w *world) {
			w.end("train-1", corev1.PodFailed)
			w.create(trainJob(2, "failedIndexes: '1'"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := runningJob(t)
			change(w)
			w.quietFor(time.Hour)
			w.restart()
			w.quietFor(5 * time.Minute)
		})
	}
}

func TestAGangWhoseSuccessorFindsNoPlaceIsStale(t *testing.T) {
	w := runningJob(t)
	w.end("train-1", corev1.PodFailed)
	w.create(Node("n2", "gpu=8", "", "unschedulable: true"))
	w.quietFor(5 * time.Minute)
	w.create(Pod("train-again", "gpu=8", ofTrain, Gang("train", 2)))
	w.quietFor(time.Minute)
	if p := w.cycle(); len(p.Evictions) != 1 || p.Evictions[0].Reason != "StaleGang" {
		t.Errorf("once its grace period has passed:\n%s", describe(p))
	}
}

func TestHarm(t *testing.T) {
	done := Status("phase: Succeeded")
	sweep := Owner("batch/v1", "Job", "sweep")
	fragmented := func(job string) cluster {
		return cluster{Node("n1", "gpu=8", ""), Node("n2", "gpu=7", ""), Queue("q", 16, -1), Objectf(objects.Job, "sweep", "spec: {parallelism: 3, %s}", job),
			Pods("sweep", 3, "gpu=1", On("n1"), In("q"), sweep), Pod("big", "gpu=8", In("q"), Age(24*time.Hour))}
	}
	runAll(t, []scenario{
		{name: "an earlier run is no part of a gang", cluster: cluster{
			Node("n1", "gpu=2", ""), Pods("first", 4, "gpu=1", On("n1"), done, Gang("night", 4), Owner("batch/v1", "Job", "first")),
			Pods("second", 4, "gpu=1", Gang("night", 4), Owner("batch/v1", "Job", "second")),
		}, want: `placed() == 0; reason("second-0") == "GangDoesNotFit"`},
		{name: "moves that a Job can afford happen", cluster: fragmented("backoffLimit: 3"), want: `evicted("sweep-*") == 3`},
		{name: "moves that together would fail a Job do not", cluster: fragmented("backoffLimit: 2"), want: `evicted() == 0`},
		{name: "an eviction that fails a Job loses all its work", cluster: cluster{
			Node("n1", "gpu=3", ""), Objectf(objects.Job, "sweep", "spec: {parallelism: 3, backoffLimit: 0}"),
			Pods("sweep", 3, "gpu=1", On("n1"), sweep), Pod("p", "gpu=1", Priority(9)),
		}, want: `[e["lostGPUSeconds"] for e in plan["evictions"]] == [3 * 3690]`},
		{name: "a service's only ready replica stays", cluster: cluster{
			Node("n1", "gpu=8", ""), Node("n2", "gpu=1", ""), Queue("q", 16, -1), Pod("big", "gpu=8", In("q"), Age(time.Hour)),
			Pod("web", "gpu=1", On("n1"), In("q"), Replica, Status("conditions: [{type: Ready, status: 'True'}]")),
		}, want: `evicted() == 0`},
		{name: "no node is reserved behind pods that never leave", cluster: cluster{
			Node("n1", "gpu=8", ""), Node("n2", "gpu=8", ""), Queue("q", 32, -1), Pod("serve", "gpu=1", On("n1"), In("q"), Replica, Priority(125)),
			Pods("big", 2, "gpu=8", In("q"), Gang("big", 2), Age(time.Hour)), Pod("small", "gpu=8", In("q")),
		}, want: `reserved() == []; node("small") == "n2"; "no end" in message("big-0")`},
	})
}

func TestAVictimGrowsDearerAcrossARestart(t *testing.T) {
	w := newWorld(t, Join(Node("n1", "gpu=2", ""), Pod("a", "gpu=1", On("n1"), Owner("batch/v1", "Job", "a")),
		Pod("b", "gpu=1", On("n1"), Age(55*time.Minute), Owner("batch/v1", "Job", "b")), Pod("p", "gpu=1", Priority(9))))
	if p := w.decide(); p.Evictions[0].Pod != "ml/b" {
		t.Fatalf("at first:\n%s", describe(p.Plan))
	}
	w.set(objects.Object{Kind: objects.Checkpoint, Object: storedformat.WriteHistory("berth-system", "berth", w.Cluster.History.All())})
	w.restart()
	if p := w.decide(); p.Evictions[0].Pod != "ml/a" {
		t.Errorf("the second time:\n%s", describe(p.Plan))
	}
}

func TestSharesAreLeftToBriskTurnover(t *testing.T) {
	w := newWorld(t, Join(Node("n1", "gpu=4", ""), Queue("a", 0, -1), Queue("b", 0, -1)))
	for i := range 16 {
		w.create(Pod(fmt.Sprint("short-", i), "gpu=1", On("n1"), In("a")))
		w.cycle()
		w.end(fmt.Sprint("short-", i), corev1.PodSucceeded)
	}
	w.create(Join(Pods("a", 4, "gpu=1", On("n1"), In("a"), Replica), Pod("b", "gpu=1", In("b"))))
	w.quietFor(12 * time.Hour)
	if p := w.cycle(); len(p.Evictions) != 1 {
		t.Errorf("once nothing ends any more:\n%s", describe(p))
	}
}

func TestUnderBriskTurnoverOnlyMovesThatPayAreWeighed(t *testing.T) {
	// Five hours of waiting for four GPUs pay for 562 GPU-seconds, and each move loses its pod's age and 90 s.
	for age, moves := range map[time.Duration]int{3 * time.Minute: 2, 4 * time.Minute: 0, time.Hour: 0} {
		w := newWorld(t, Join(Node("n1", "gpu=4", ""), Node("n2", "gpu=3", ""), Queue("q", 16, -1)))
		for i := range 16 {
			w.create(Pod(fmt.Sprint("short-", i), "gpu=1", On("n1"), In("q")))
			w.cycle()
			w.end(fmt.Sprint("short-", i), corev1.PodSucceeded)
		}
		w.create(Join(Objectf(objects.Job, "j", "spec: {parallelism: 2}"), Pods("j", 2, "gpu=1", On("n1"), In("q"), Owner("batch/v1", "Job", "j"), Age(age)),
			Pod("big", "gpu=4", In("q"), Age(5*time.Hour))))
		if p := w.cycle(); len(p.Evictions) != moves || moves == 0 && w.Engine.Work().Estimates > 0 {
			t.Errorf("with pods %v old, after %d estimates:\n%s", age, w.Engine.Work().Estimates, describe(p))
		}
	}
}

func TestLikelyShortGangsGoFirst(t *testing.T) {
	w := newWorld(t, Node("n1", "gpu=2", ""))
	for i := range 16 {
		name, gpus, age := fmt.Sprint("past-", i), 1+i%2, []time.Duration{time.Minute, 10 * time.Hour}[i%2]
		w.create(Pod(name, fmt.Sprint("gpu=", gpus), On("n1"), Age(age)))
		w.cycle()
		w.end(name, corev1.PodSucceeded)
	}
	w.create(Join(Pod("long", "gpu=2", Age(5*time.Minute)), Pod("short", "gpu=1")))
	w.mustPlace("ml/short")
}

func TestAPromisedPodKeepsItsVolume(t *testing.T) {
	runAll(t, []scenario{{name: "against a claimant that asked whose hold is in its way", cluster: cluster{
		Node("n1", "gpu=2", ""), LocalClass, LocalVolume("v", "n1"), VolumeClaim("c"), VolumeClaim("d"),
		Pod("leaving", "gpu=1", On("n1"), Terminating(time.Minute)), Pod("low", "gpu=1", On("n1")),
		Pod("first", "gpu=1", Priority(9), Mounts("c"), Status("nominatedNodeName: n1"), Age(time.Hour)), Pod("second", "gpu=1", Priority(9), Mounts("d")),
	}, want: `placed("second") == 0; evicted() == 0`}})
}
