package assess

import (
	"fmt"
	"maps"
	"slices"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/advice"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/humanize"
	"github.com/berth-scheduler/berth/internal/report"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

// halfStarted finds the gangs that hold room with too few pods to work.
func halfStarted(c *cluster.Cluster) report.Finding {
	f := report.Finding{ID: "HalfStarted", Unit: "GPUs"}
	for gang := range c.Gangs() {
		if gang.Root.Active == 0 || gang.Root.Satisfied() {
			continue
		}
		running := slices.DeleteFunc(slices.Clone(gang.Pods), func(pod *fw.Pod) bool { return !pod.State.Active() })
		f.List(nameOf(gang), gpusOf(c, running...), fmt.Sprintf("%d of %d pods run", len(running), gang.Root.Minimum()))
	}
	f.Title = fmt.Sprintf("%s held by %s with too few pods to work", gpuCount(f.Amount), humanize.Count(len(f.Objects), "gang"))
	f.Advice = "berth starts a gang whole or not at all, and stops one that cannot become whole."
	return f
}

func (a *Assessor) idlePods(c *cluster.Cluster) report.Finding {
	f, byQueue := report.Finding{ID: "Idle", Unit: "GPUs"}, map[string]float64{}
	for pod := range c.Pods() {
		if len(a.idle) == 0 || pod.State != fw.Running || !a.idle[pod.Key()] {
			continue
		}
		queue := "no queue"
		if pod.Gang != nil {
			queue = "queue " + pod.Gang.Queue.Name
		}
		byQueue[queue] += gpusOf(c, pod)
		f.Count("Pod/"+pod.Key(), gpusOf(c, pod), queue)
	}
	var queues []string
	for _, queue := range slices.Sorted(maps.Keys(byQueue)) {
		queues = append(queues, humanize.Number(byQueue[queue])+" in "+queue)
	}
	f.Title = fmt.Sprintf("%s held by idle pods: %s", gpuCount(f.Amount), humanize.Some(queues, 4))
	f.Advice = "Ask their owners to stop them."
	return f
}

// wouldStart splits the plan's placements by whether they need an eviction.
func wouldStart(c *cluster.Cluster, result *plan.Plan) []report.Finding {
	type start struct {
		pods    []*fw.Pod
		victims int
	}
	starts := map[*fw.Gang]*start{}
	var victims int
	var lost float64
	for _, d := range result.Decisions {
		if len(d.Placements) == 0 {
			continue
		}
		if starts[d.Gang] == nil {
			starts[d.Gang] = &start{}
		}
		s := starts[d.Gang]
		for _, placement := range d.Placements {
			s.pods = append(s.pods, placement.Pod)
		}
		for _, eviction := range d.Evictions {
			s.victims++
			victims++
			lost += eviction.LostGPUSeconds
		}
	}
	now, evicting := report.Finding{ID: "WouldStart", Unit: "pods"}, report.Finding{ID: "WouldStartByEvicting", Unit: "pods"}
	gpus := map[*report.Finding]float64{}
	for gang, s := range starts {
		f := &now
		if s.victims > 0 || victims > 0 && slices.ContainsFunc(s.pods, func(pod *fw.Pod) bool { return pod.State == fw.Promised }) {
			f = &evicting
		}
		gpus[f] += gpusOf(c, s.pods...)
		f.Count(nameOf(gang), float64(len(s.pods)), "")
	}
	now.Title = waitingPods(now.Amount, gpus[&now]) + " would start now, with no eviction"
	now.Advice = "Let berth schedule them. `berth plan` shows where each would go."
	evicting.Title = fmt.Sprintf("%s would start by evicting %s, which lose %s",
		waitingPods(evicting.Amount, gpus[&evicting]), humanize.Count(victims, "pod"), humanize.GPUHours(lost))
	evicting.Advice = "`berth plan` names each victim and the reason. Jobs that save checkpoints lose less."
	return []report.Finding{now, evicting}
}

// neverStart finds the waiting gangs that no amount of free room would help.
func neverStart(s *scheduler.Scheduler, now time.Time, result *plan.Plan) (report.Finding, map[*fw.Gang]bool) {
	f := report.Finding{ID: "NeverStarts", Unit: "pods"}
	pods, stuck := map[*fw.Gang]int{}, map[*fw.Gang]bool{}
	for _, pending := range result.Pending {
		pods[pending.Pod.Gang]++
	}
	adviser, trials := advice.New(s, now), s.Engine.Trials()
	for gang, count := range pods {
		why := ""
		if step := trials.NextStep(gang); step != nil {
			why = adviser.Never(step)
		} else if wait := advice.FirstRefused(gang).Wait; wait.Reason == fw.InvalidRequest || wait.Reason == fw.NoQueue || wait.Reason == fw.Topology {
			why = wait.Detail.String()
		}
		if why != "" {
			stuck[gang] = true
			f.Count(nameOf(gang), float64(count), why)
		}
	}
	f.Title = waitingPods(f.Amount, 0) + " can never start as things are"
	f.Advice = "Mend the pods or their queues. `berth explain` suggests changes for each."
	return f, stuck
}
