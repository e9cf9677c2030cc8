package scenarios

import (
	"testing"

	. "github.com/berth-scheduler/berth/internal/testkit"
)

func TestASharerThatMovesToAnotherGPUOfItsNodeRestartsThere(t *testing.T) {
	w := newWorld(t, Join(Queue("q", 2, -1), Node("n1", "gpu=2", ""),
		Pod("fixed", "", In("q"), On("n1"), Notes("gpu-fraction=0.3 berth.scheduler/gpus=0")),
		Pod("moved", "", In("q"), On("n1"), Replica, Notes("gpu-fraction=0.5 berth.scheduler/gpus=0")),
		Pod("wide", "", In("q"), Notes("gpu-fraction=0.4 gpu-fraction-num-devices=2"))))
	if p := w.cycle(); len(p.Evictions) != 1 || p.Evictions[0].To != "n1" {
		t.Fatalf("the evictions are %+v, want one move within n1", p.Evictions)
	}
	w.replaceTerminating()
	if p := w.cycle(); len(p.Placements) != 2 || len(p.Evictions)+len(p.Pending) > 0 {
		t.Errorf("placed %+v, evicted %+v and left %+v; want both pods placed", p.Placements, p.Evictions, p.Pending)
	}
}
