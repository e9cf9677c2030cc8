package stored_test

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/input/stored"
)

// These texts are as the first release wrote them, and must never be changed.
const (
	movesText = `[{"pod":"ml/train-0","controller":"job-uid","node":"n2","at":"2026-01-01T12:00:00Z",` +
		`"requests":{"CPU":1500,"Memory":1073741824,"Pods":1,"GPUs":2,"Other":[{"Name":"example.com/fpga","Value":3},{"Name":"hugepages-2Mi","Value":4194304}]}},` +
		`{"pod":"ml/half","controller":"set-uid","node":"n3","at":"2026-01-01T12:00:00Z",` +
		`"requests":{"CPU":0,"Memory":0,"Pods":1,"GPUs":0,"Other":[]},"slice":{"Devices":2,"Share":500000000,"MiB":0}},` +
		`{"pod":"ml/by-memory","controller":"set-uid","node":"n3","at":"2026-01-01T12:00:00Z",` +
		`"requests":{"CPU":0,"Memory":0,"Pods":1,"GPUs":0,"Other":[]},"slice":{"Devices":1,"Share":0,"MiB":4096}}]`
	coversText = `[{"namespace":"plant","name":"lost","uid":"lost-uid","controller":"set-uid","host":"n1",` +
		`"requests":{"CPU":1500,"Memory":1073741824,"Pods":1,"GPUs":2,"Other":[{"Name":"example.com/fpga","Value":3},{"Name":"hugepages-2Mi","Value":4194304}]},` +
		`"gone":"2026-01-01T12:00:00Z"},` +
		`{"namespace":"plant","name":"bare","uid":"bare-uid","controller":"","host":"n2","requests":{"CPU":0,"Memory":0,"Pods":1,"GPUs":0,"Other":[]}}]`
)

var (
	noon  = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	slot  = fw.Resources{Pods: 1}
	large = fw.Resources{CPU: 1500, Memory: 1 << 30, Pods: 1, GPUs: 2, Other: []fw.Amount{{Name: "example.com/fpga", Value: 3}, {Name: "hugepages-2Mi", Value: 4 << 20}}}
)

func move(name string, controller types.UID, node string, shape fw.Shape) cluster.Hold {
	return cluster.Hold{Node: node, Since: noon, Predecessor: &fw.PodInfo{Namespace: "ml", Name: name, Controller: controller, Shape: &shape}}
}

func TestReleasedMovesReadBackWholeAndAreWrittenTheSame(t *testing.T) {
	want := []cluster.Hold{
		move("train-0", "job-uid", "n2", fw.Shape{Requests: large}),
		move("half", "set-uid", "n3", fw.Shape{Requests: slot, Slice: fw.Slice{Devices: 2, Share: fw.WholeGPU / 2}}),
		move("by-memory", "set-uid", "n3", fw.Shape{Requests: slot, Slice: fw.Slice{Devices: 1, MiB: 4096}}),
	}
	if got, err := stored.ReadMoves(movesText); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("read %s, %v", stored.WriteMoves(got), err)
	}
	if got := stored.WriteMoves(want); got != movesText {
		t.Errorf("wrote %s", got)
	}
}

func TestAMoveKeepsItsQueue(t *testing.T) {
	want := []cluster.Hold{move("p", "job-uid", "n1", fw.Shape{Requests: slot})}
	want[0].Queue = "team"
	if got, err := stored.ReadMoves(stored.WriteMoves(want)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("read %+v, %v", got, err)
	}
}

func TestReleasedCoversReadBackWholeAndAreWrittenTheSame(t *testing.T) {
	want := []cluster.Cover{
		{Namespace: "plant", Name: "lost", UID: "lost-uid", Controller: "set-uid", Host: "n1", Requests: large, Gone: noon},
		{Namespace: "plant", Name: "bare", UID: "bare-uid", Host: "n2", Requests: slot},
	}
	if got, err := stored.ReadCovers(coversText); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("read %+v, %v", got, err)
	}
	if got := stored.WriteCovers(want); got != coversText {
		t.Errorf("wrote %s", got)
	}
}

func TestTextThatBerthCouldNotHaveWrittenIsRefused(t *testing.T) {
	for _, edit := range [][2]string{{`[`, ``}, {`1500`, `-1`}, {`"Value":3`, `"Value":-3`}, {`500000000`, `0`}, {`"Devices":2`, `"Devices":257`}, {`4096`, `-1`}} {
		if holds, err := stored.ReadMoves(strings.Replace(movesText, edit[0], edit[1], 1)); err == nil || holds != nil {
			t.Errorf("moves with %q are read", edit)
		}
	}
	for _, edit := range [][2]string{{`[`, ``}, {`1500`, `-1`}, {`"n2"`, `""`}, {`"Pods":1`, `"Pods":2`}} {
		if covers, err := stored.ReadCovers(strings.Replace(coversText, edit[0], edit[1], 1)); err == nil || covers != nil {
			t.Errorf("covers with %q are read", edit)
		}
	}
}
