package sim

import (
	"slices"
	"testing"
	"time"

	"github.com/berth-scheduler/berth/internal/input/config"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

// Queue a borrows b's node for a job of three hours, and b wants it back after 70 minutes.
func borrowedNode(t *testing.T, checkpoint time.Duration) *Outcome {
	t.Helper()
	job := func(name, queue string, arrival, duration float64) Pod {
		return Pod{Name: name, Queue: queue, CPU: 1000, MiB: 1024, GPUs: 8, Milli: 1000, Arrival: arrival, Duration: duration}
	}
	trace := &Trace{
		Nodes: []Node{{"n1", "A100", 8000, 8192, 8, ""}, {"n2", "A100", 8000, 8192, 8, ""}},
		Pods:  []Pod{job("own", "a", 0, 20000), job("borrower", "a", 100, 10800), job("owner", "b", 4300, 600)},
	}
	out, err := Run(trace, Options{Scheduler: scheduler.Options{Config: config.Default()}, Checkpoint: checkpoint, Progress: func() {}})
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func TestVictimStartsOver(t *testing.T) {
	out := borrowedNode(t, 0)
	want := []PodRun{{"borrower", "n2", 100, 4330}, {"owner", "n2", 4330, 4930}, {"borrower", "n2", 4930, 15730}, {"own", "n1", 0, 20000}}
	if !slices.Equal(out.Runs, want) {
		t.Errorf("the runs are %v, want %v", out.Runs, want)
	}
	if a, b := out.Queues[0], out.Queues[1]; a.Evictions != 1 || a.LostGPUHours != 8*4230.0/3600 || a.MeanDelaySeconds != 4830/2 || b.MeanDelaySeconds != 30 {
		t.Errorf("the queues got %+v", out.Queues)
	}
}

func TestVictimRestartsFromItsLastSave(t *testing.T) {
	out := borrowedNode(t, 30*time.Minute)
	if want := (PodRun{"borrower", "n2", 4930, 4930 + 10800 - 3600}); !slices.Contains(out.Runs, want) || out.LostGPUHours != 8*630.0/3600 {
		t.Errorf("the runs are %v and %v GPU-hours are lost, want %v and 1.4", out.Runs, out.LostGPUHours, want)
	}
}
