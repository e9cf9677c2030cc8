// Package assess says what a cluster under any scheduler wastes, and what berth would change.
package assess

import (
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/humanize"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/report"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

// Assessor is shown each object as it is read, and then assesses the scheduler that was given them.
type Assessor struct {
	idle    map[string]bool
	ignored ignored
}

// New returns an assessor that has seen nothing.
func New() *Assessor { return &Assessor{idle: map[string]bool{}, ignored: newIgnored()} }

// See takes an object with the JSON that it was read from, which has what berth does not read too.
func (a *Assessor) See(o objects.Object, source []byte) {
	a.ignored.see(o, source)
	pod, isPod := o.Object.(*corev1.Pod)
	if isPod && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == v1alpha1.ConditionIdle && c.Status == corev1.ConditionTrue
	}) {
		a.idle[pod.Namespace+"/"+pod.Name] = true
	}
}

// Assess runs one cycle, and leaves the scheduler unfit for another. skipped counts the objects that were not read, by kind.
func (a *Assessor) Assess(s *scheduler.Scheduler, now time.Time, skipped map[string]int) *report.Assessment {
	s.Store.Sync()
	found := &report.Assessment{At: now, Findings: []report.Finding{}}
	before := takeSnapshot(s.Cluster)
	held := []report.Finding{halfStarted(s.Cluster), a.idlePods(s.Cluster)}
	s.Cycle(now, func(result *plan.Plan) {
		found.Plan = report.NewPlan(s, result)
		never, stuck := neverStart(s, now, result)
		found.Add(before.describe(found, result, stuck)...)
		found.Add(held...)
		found.Add(wouldStart(s.Cluster, result)...)
		found.Add(packing(s, found.Plan)...)
		found.Add(overpromised(s.Cluster), unreachable(s.Cluster), never)
	})
	found.Add(a.ignored.finding(found.Plan.Warnings, skipped))
	found.Skipped = skipped
	return found
}

// gpusOf returns the GPUs that some pods hold or ask for. A claim that several share counts once.
func gpusOf(c *cluster.Cluster, pods ...*fw.Pod) (gpus float64) {
	var claims []string
	for _, pod := range pods {
		gpus += float64(c.ChargeIn(fw.DimGPU, pod, pod.Node)) / float64(fw.WholeGPU)
		for _, claim := range pod.Claims {
			if name := pod.Namespace + "/" + claim.Name; !slices.Contains(claims, name) {
				claims, gpus = append(claims, name), gpus+float64(claim.On(pod.Node))/float64(fw.WholeGPU)
			}
		}
	}
	return gpus
}

func gpuCount(gpus float64) string {
	if gpus > 10 {
		gpus = math.Round(10*gpus) / 10
	}
	return humanize.WithNoun(fw.Dimension{Resource: fw.GPU}, gpus*float64(fw.WholeGPU))
}

// waitingPods counts some, with the GPUs that they ask for.
func waitingPods(pods, gpus float64) string {
	if gpus == 0 {
		return humanize.Count(int(pods), "waiting pod")
	}
	return humanize.Count(int(pods), "waiting pod") + " with " + gpuCount(gpus)
}

func nameOf(gang *fw.Gang) string { return gang.Kind + "/" + gang.Key() }
