package backup_test

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/backup"
	"github.com/berth-scheduler/berth/internal/engine/enginetest"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/policy/edge"
)

// newWorld has the nodes n1, n2 and so on at 5 ms from the origin, with so much memory, and a large one at 50 ms.
func newWorld(memory ...int) (*enginetest.World, *backup.Keeper) {
	w := enginetest.New()
	trips := map[string]float64{w.Node("far", "memory=99").Name: 50}
	for i, bytes := range memory {
		trips[w.Node(fmt.Sprint("n", i+1), fmt.Sprint("memory=", bytes)).Name] = 5
	}
	w.Edge.Give(edge.Matrix{enginetest.Origin: trips})
	k := backup.New(w.Cluster, w.Policies, w.Draft, w.Placer)
	w.Placer.Pairer = k
	return w, k
}

// open starts a cycle as the engine does, and places the replacements of lost pods.
func open(w *enginetest.World, k *backup.Keeper, after time.Duration) {
	k.Expire(enginetest.Now.Add(after))
	k.StartCycle(w.Open(after))
	nodes, _ := k.FailOver()
	for pod := range nodes {
		if step := w.Draft.StepOf(pod); w.Placer.Place(place.Request{Step: step, Pinned: nodes}) {
			k.HandOver(step)
			w.Draft.Commit(step)
		}
	}
	k.EndFailOver()
	k.Repair()
}

func backupOf(pod *fw.Pod) string {
	if pod.Backup == nil {
		return "-"
	}
	return pod.Backup.Name
}

func TestABoundedPodNeedsASecondNodeInItsRadius(t *testing.T) {
	w, k := newWorld(4, 1, 2)
	fits, big := w.Pod("fits", "memory=2 within=10"), w.Pod("big", "memory=3 within=10")
	open(w, k, 0)
	if r := w.Placer.PlaceOrRefuse(w.Draft.StepOf(big)); r == nil || r.Wait.Reason != fw.NoBackup || r.FitOn&cluster.RoomFreed == 0 {
		t.Errorf("the refusal of a pod that fits one node is %+v", r)
	}
	w.Place(fits)
	enginetest.Equal(t, "host and backup", enginetest.Where(fits)+" "+backupOf(fits), "n1 n3")
	enginetest.Equal(t, "the room that is held", fits.Backup.Placeholder.Memory, 2)
}

func TestOnlyPodsOfDifferentHostsShareABackupsRoom(t *testing.T) {
	w, k := newWorld(4, 2, 2)
	pods := []*fw.Pod{w.Pod("a", "memory=2 within=10 on=n1"), w.Pod("b", "memory=2 within=10 on=n2"), w.Pod("c", "memory=2 within=10 on=n1")}
	open(w, k, 0)
	enginetest.Equal(t, "backups", [...]string{backupOf(pods[0]), backupOf(pods[1]), backupOf(pods[2])}, [...]string{"n3", "n3", "-"})
	k.CoverTheRest()
	if warnings := w.Cluster.TakeWarnings(); len(warnings) != 1 || warnings[0].Object != "Pod/ml/c" {
		t.Errorf("warnings: %v", warnings)
	}
}

func TestABackupThatFailsOrShrinksIsReplaced(t *testing.T) {
	for _, words := range []string{"memory=2 failed", "memory=2 cordoned", "memory=1"} {
		w, k := newWorld(2, 2, 2)
		pod := w.Pod("p", "memory=2 within=10 on=n1 backup=n2")
		w.Node("n2", words)
		open(w, k, 0)
		enginetest.Equal(t, "the backup after "+words, backupOf(pod), "n3")
	}
}

// lose fails the host of a pod whose backup is n2, and deletes the pod once it is evicted.
func lose(t *testing.T) (*enginetest.World, *backup.Keeper) {
	w, k := newWorld(2, 2)
	lost := w.Pod("lost", "memory=2 within=10 on=n1 backup=n2 owner=app")
	w.Node("n1", "memory=2 failed")
	open(w, k, 0)
	if d := w.Close().Decisions; len(d) != 1 || d[0].Evictions[0].Cause != plan.HostFailed || d[0].Evictions[0].To != w.Cluster.Node("n2") {
		t.Fatalf("decisions: %+v", d)
	}
	w.Remove(lost)
	return w, k
}

func TestAReplacementTakesTheLostPodsBackupAndGivesItBackIfItIsNotBound(t *testing.T) {
	w, k := lose(t)
	n2, replacement := w.Cluster.Node("n2"), w.Pod("new", "memory=2 within=10 owner=app")
	open(w, k, time.Minute)
	enginetest.Equal(t, "the node", enginetest.Where(replacement), "n2")
	enginetest.Equal(t, "the pod that it replaces", k.Replaced()[replacement].Name, "lost")
	enginetest.Equal(t, "the room that is held", n2.Placeholder.Memory, 0)
	w.Close()
	w.Remove(replacement)
	k.EndCycle()
	enginetest.Equal(t, "the room that is held after a failed bind", n2.Placeholder.Memory, 2)
}

func TestALostPodsRoomIsNotHeldForEver(t *testing.T) {
	w, k := lose(t)
	open(w, k, time.Minute)
	enginetest.Equal(t, "held soon after", w.Cluster.Node("n2").Placeholder.Memory, 2)
	open(w, k, time.Hour)
	enginetest.Equal(t, "held long after", w.Cluster.Node("n2").Placeholder.Memory, 0)
}

func TestAPodOutsideItsRadiusMovesOnlyIfAControllerWouldRestartIt(t *testing.T) {
	w, k := newWorld(2, 2)
	owned := w.Pod("owned", "memory=2 within=10 on=far backup=n2 owner=app")
	w.Pod("bare", "within=10 on=far")
	open(w, k, 0)
	want := []plan.Eviction{{Pod: owned, Action: fw.Failover, Cause: plan.OutsideRadius, From: owned.Node, To: w.Cluster.Node("n2"),
		LostGPUSeconds: 60 * w.Draft.Meter.SizeOf(owned)}}
	if d := w.Close().Decisions; len(d) != 1 || !reflect.DeepEqual(d[0].Evictions, want) {
		t.Errorf("decisions: %+v", d)
	}
}

func TestAJointPlanHoldsLessRoomThanPlacingOneAtATime(t *testing.T) {
	for joint, want := range map[bool]int64{true: 2, false: 3} {
		w, k := newWorld(4, 4, 4)
		pods := append(w.Pods("small", 2, "memory=1 within=10"), w.Pod("big", "memory=2 within=10"))
		open(w, k, 0)
		if joint {
			k.Planner.Propose(slices.Collect(w.Cluster.Gangs()), func([]*fw.Gang) []*fw.Pod { return slices.Clone(pods) })
		}
		enginetest.Equal(t, "nodes before the pods' turns", enginetest.Where(pods...), "- - -")
		for _, pod := range pods {
			w.Place(pod)
		}
		var held int64
		for _, placeholder := range w.Cluster.Placeholders() {
			held += placeholder.Size.Memory
		}
		enginetest.Equal(t, fmt.Sprint("held with a joint plan ", joint), held, want)
	}
}
