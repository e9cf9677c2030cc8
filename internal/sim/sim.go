package sim

import (
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

// Options configure a run.
type Options struct {
	Scheduler scheduler.Options
	// ConfigFile and QueuesFile go into the outcome's Setting.
	ConfigFile, QueuesFile string
	// Fill has pods arrive one at a time in file order. None leaves or moves, and one that does not fit is dropped.
	Fill bool
	// Queues are objects for a timed replay. Without them the trace's queues share the GPUs equally.
	Queues []objects.Object
	// Fleet are the Maintenances and PowerBudgets of a timed replay. Their times count the trace's seconds from 1970.
	Fleet []objects.Object
	// Checkpoint, if above 0, is how often every job of a timed replay saves its work.
	Checkpoint time.Duration
	// Progress is called for each arrival.
	Progress func()
	// Warn is told of each setting that is ignored.
	Warn func(message string)
}

// Setting is what sets a run apart from those that it is compared with.
type Setting struct {
	Profile string `json:"profile"`
	// ConfigFile and QueuesFile are set where several are compared.
	ConfigFile string `json:"configFile,omitempty"`
	QueuesFile string `json:"queuesFile,omitempty"`
}

// Name lists the parts that are set.
func (s Setting) Name() string {
	return strings.Join(slices.DeleteFunc([]string{s.Profile, s.ConfigFile, s.QueuesFile}, func(part string) bool { return part == "" }), " · ")
}

// Outcome is how one run did.
type Outcome struct {
	Setting
	Placed int `json:"placed"`
	// Unplaced pods were dropped, or still waited at the end.
	Unplaced int `json:"unplaced"`
	// AllocationPercent is at the end of a fill, and the mean over time of a replay.
	AllocationPercent float64 `json:"allocationPercent"`
	// StrandedGPUs are those that are free while a pod waits for one, likewise.
	StrandedGPUs float64 `json:"strandedGPUs"`
	// MeanWatts of a fill is over the points where 10, 20 ... 80 % of the GPUs have been asked for.
	MeanWatts float64 `json:"meanWatts"`
	// RefusedEarlyPercent is the part of the first 90 % of a fill's demand that was dropped.
	RefusedEarlyPercent float64 `json:"refusedEarlyPercent"`

	PeakWatts       float64 `json:"peakWatts,omitzero"`
	EnergyKWh       float64 `json:"energyKWh"`
	MeanWaitSeconds float64 `json:"meanWaitSeconds"`
	P99WaitSeconds  float64 `json:"p99WaitSeconds"`
	Harm
	// Fairness is Jain's index over the queues, of the part of its fair share that each got; 1 is even.
	Fairness float64 `json:"fairness"`

	Queues []QueueOutcome `json:"queues,omitempty"`

	Samples []Sample `json:"-"`
	// Runs are those of a replay, in the order in which they ended.
	Runs      []PodRun   `json:"-"`
	Decisions []Decision `json:"-"`
	// GPUMap is at the end of a fill, and half-way through the arrivals of a replay.
	GPUMap [][]int64 `json:"-"`
}

// Sample is the cluster at one moment. At is hours in a replay, and in a fill the percentage of the GPUs asked for.
type Sample struct {
	At, AllocationPercent, Kilowatts float64
	// Waiting is the pods that wait, or in a fill those dropped so far.
	Waiting float64
}

// Decision is where a pod first started. Node is empty if it never did.
type Decision struct {
	Pod, Node string
	GPUs      []int
}

// samples is about how many points a chart gets.
const samples = 300

// Check reports an unknown profile before any is run.
func Check(trace *Trace, options Options) error {
	return scheduler.Check(schedulerOptions(trace, options))
}

func schedulerOptions(trace *Trace, options Options) scheduler.Options {
	o := options.Scheduler
	config := *o.Config
	if options.Fill {
		config.Batch.MaxReservations, config.Batch.RequireQueue = 0, false
	}
	o.Config, o.Extra, o.ReasonsUnread = &config, baselines(trace), true
	if lower := strings.ToLower(o.Profile); o.Extra[lower] != nil {
		o.Profile = lower
	}
	return o
}

// Run replays a trace under one profile.
func Run(trace *Trace, options Options) (*Outcome, error) {
	w, err := newWorld(trace, schedulerOptions(trace, options))
	if err != nil {
		return nil, err
	}
	out := &Outcome{Setting: w.setting(options), Fairness: 1, Decisions: make([]Decision, len(trace.Pods))}
	for i, pod := range trace.Pods {
		out.Decisions[i].Pod = pod.Name
	}
	if options.Fill {
		w.fill(out, options.Progress)
	} else {
		newReplay(w, out, options).run(options.Progress)
	}
	out.Unplaced = len(trace.Pods) - out.Placed
	return out, w.problems(options.Warn)
}

func (w *world) setting(options Options) Setting {
	return Setting{w.Profile, options.ConfigFile, options.QueuesFile}
}

// problems passes on the warnings about settings, and returns an internal error.
func (w *world) problems(warn func(string)) error {
	for _, warning := range w.Cluster.TakeWarnings() {
		if strings.HasPrefix(warning.Message, plan.InternalError) {
			return errors.New(warning.Message)
		} else if strings.HasPrefix(warning.Object, "Environment/") {
			warn(warning.Message)
		} else if kind, _, _ := strings.Cut(warning.Object, "/"); slices.Contains([]string{"Queue", "Maintenance", "PowerBudget"}, kind) {
			warn(warning.Object + ": " + warning.Message)
		}
	}
	return nil
}

func (out *Outcome) decide(l *life) {
	out.Decisions[l.index].Node, out.Decisions[l.index].GPUs = l.object.Spec.NodeName, l.devices
	out.Placed++
}

// fill keeps the clock still. A dropped pod stays waiting, which Pack learns from; it never fits later, as room only shrinks.
func (w *world) fill(out *Outcome, progress func()) {
	var arrived, placed, refused float64
	var marks []float64
	for i := range w.trace.Pods {
		l := &life{Pod: &w.trace.Pods[i], index: i}
		// With no controller a pod is never moved.
		w.submit(l, 0, func(*corev1.Pod) {})
		w.Cycle(epoch, func(result *plan.Plan) {
			for _, d := range result.Decisions {
				out.decide(w.start(d.Placements[0].Pod, 0))
				placed += l.demand()
			}
		})
		if arrived += l.demand(); !l.running && l.GPUs > 0 {
			refused++
		}
		if arrived <= 0.9*w.gpus+1e-9 {
			out.RefusedEarlyPercent = 100 * max(0, arrived-placed) / max(arrived, 1e-9)
		}
		for len(marks) < 8 && w.gpus > 0 && 10*arrived >= float64(len(marks)+1)*w.gpus-1e-9 {
			marks = append(marks, w.Meter.Watts(w.Cluster))
		}
		if i%max(1, len(w.trace.Pods)/samples) == 0 || i == len(w.trace.Pods)-1 {
			out.Samples = append(out.Samples, Sample{w.percent(arrived), w.percent(placed), w.Meter.Watts(w.Cluster) / 1000, float64(i + 1 - out.Placed)})
		}
		progress()
	}
	if marks == nil {
		marks = []float64{w.Meter.Watts(w.Cluster)}
	}
	for _, watts := range marks {
		out.MeanWatts += watts / float64(len(marks))
	}
	if out.AllocationPercent, out.GPUMap = w.percent(placed), w.gpuMap(); refused > 0 {
		out.StrandedGPUs = w.gpus - placed
	}
}
