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
