package scenarios

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/berth-scheduler/berth/internal/input/objects"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

// heldDevices is a node whose two devices are both held by the gang old, and the pod new that wants one.
func heldDevices() cluster {
	member := []Option{On("n1"), In("q"), Gang("old", 2), Owner("batch/v1", "Job", "old")}
	second := strings.Replace(string(HeldDevice("old-1", "n1", "old-1")), "gpu-0", "gpu-1", 1)
	return cluster{Node("n1", "", ""), GPUClass, Devices("n1", 2), Queue("q", 0, -1),
		Pod("old-0", "", append(member, Claims("old-0"))...), HeldDevice("old-0", "n1", "old-0"),
		Pod("old-1", "", append(member, Claims("old-1"))...), Manifest(second),
		Pod("new", "", In("q"), Claims("new")), DeviceClaim("new", 1)}
}

func TestMovesOnAFullCluster(t *testing.T) {
	member := func(name, node string) Manifest {
		return Pod(name, "gpu=1 cpu=5", On(node), In("q"), Gang("train", 2), Owner("batch/v1", "Job", "train"))
	}
	runAll(t, []scenario{{
		name:    "a moved pod needs a device of its own",
		cluster: heldDevices(),
		want:    `evicted() == 0; reason("new") == "NoFit"`,
	}, {
		name: "two claimants do not move a gang below its minimum",
		cluster: cluster{Node("a", "gpu=2 cpu=8", ""), Node("b", "gpu=2 cpu=8", ""), Node("c", "gpu=1 cpu=8", ""), Node("d", "gpu=1 cpu=8", ""), Node("e", "gpu=1 cpu=8", ""),
			Queue("q", 0, -1), member("train-0", "a"), member("train-1", "b"), member("train-2", "c"), Pods("big", 2, "gpu=2", In("q"), Age(24*time.Hour))},
		want: `placed("big-*") > 0; evicted("train-*") in (1, 3)`,
	}})
}

func TestTheSummaryCountsClaimedDevices(t *testing.T) {
	// Two devices are held, one is placed, and one is left.
	table := run(t, Join(append(heldDevices(), Node("n2", "", ""), Devices("n2", 2))...), "plan", "--check")
	if !regexp.MustCompile(`GPU .* 3 of 4\n`).MatchString(table) {
		t.Errorf("want 3 of 4 GPUs in use:\n%s", table)
	}
}

func TestAReservationOutlivesAChangeInTheGPUModelsOfQueues(t *testing.T) {
	withModels := Objectf(objects.Queue, "other", "spec: {resources: {gpuModels: {H100: {quota: 1}}}}")
	w := newWorld(t, Join(Node("n1", "gpu=4", ""), Queue("a", 8, -1), Queue("b", 0, -1), withModels,
		Pod("running", "gpu=1", In("a"), On("n1")), Pod("big", "gpu=4", In("a"), Age(time.Hour)), Pod("behind", "gpu=1", In("b"))))
	for i, other := range []Manifest{withModels, Queue("other", 0, -1), withModels} {
		w.create(Join(other, Pod(fmt.Sprint("behind-", i), "gpu=1", In("b"))))
		if p := w.cycle(); len(p.Reservations) != 1 || len(p.Placements) > 0 {
			t.Fatalf("cycle %d: want the node kept for big: %+v", i, p)
		}
	}
}

func TestAPodWithAChoiceLeavesAnotherItsOnlyNode(t *testing.T) {
	nodes := Join(Queue("a", 8, -1), Node("n1", "gpu=1", ""), Node("n2", "gpu=1", ""))
	choosy := Spec("nodeSelector: {kubernetes.io/hostname: n1}")
	runAll(t, []scenario{
		{name: "of equal priority", cluster: cluster{nodes, Pod("first", "gpu=1", In("a"), Age(time.Hour)), Pod("choosy", "gpu=1", In("a"), choosy)},
			want: `node("first") == "n2"; node("choosy") == "n1"`},
		{name: "but not if that is its own last", cluster: cluster{nodes, Pods("first", 2, "gpu=1", In("a"), Age(time.Hour)), Pod("choosy", "gpu=1", In("a"), choosy)},
			want: `placed("first-*") == 2; pending("choosy") == 1`},
	})
}

func TestQueuesWithinQuotaDoNotTakeTurnsEvictingEachOther(t *testing.T) {
	halves := func(queue string, from, to int) Manifest {
		return each(to-from, func(i int) Manifest {
			return Pod(fmt.Sprint(queue, i), "", On("n1"), In(queue), Replica, Notes(fmt.Sprint("gpu-fraction=0.5 berth.scheduler/gpus=", from+i)))
		})
	}
	sharer := Pod("new", "", In("b"), Notes("gpu-fraction=0.8"))
	hoarder := cluster{Queue("a", 2, -1), Queue("b", 2, -1), Node("n2", "gpu=2 cpu=1", ""), Pod("new", "gpu=1 cpu=4", In("b")), Pod("old", "gpu=1 cpu=15", On("n1"), In("a"), Replica)}
	runAll(t, []scenario{{
		name:    "sharers that pin more than their quota yield",
		cluster: cluster{Node("n1", "gpu=4", ""), Queue("a", 2, -1), Queue("b", 2, -1), halves("a", 0, 3), halves("b", 3, 4), sharer},
		want:    `evicted("a*") == 1; placed("new") == 1`,
	}, {
		name:    "but not to a queue that would then pin more than its own",
		cluster: cluster{Node("n1", "gpu=5", ""), Queue("a", 2, -1), Queue("b", 2, -1), halves("a", 0, 3), halves("b", 3, 5), sharer},
		batch:   "maxMoves: 0",
		want:    `evicted() == 0`,
	}, {
		name:    "a pod whose CPUs keep a GPU idle yields",
		cluster: append(cluster{Node("n1", "gpu=2 cpu=16", "")}, hoarder...),
		want:    `evicted("old") == 1; placed("new") == 1`,
	}, {
		name:    "but not where every GPU is in use",
		cluster: append(cluster{Node("n1", "gpu=2 cpu=16", ""), Pod("other", "gpu=1", On("n1"), In("a"), Replica)}, hoarder...),
		batch:   "maxMoves: 0",
		want:    `evicted() == 0`,
	}})
}
