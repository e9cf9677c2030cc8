package engine

import (
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/backup"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/plan"
)

// Explain has the coming cycles record what the decision for a pod sees.
func (e *Engine) Explain(pod *fw.Pod) { e.placer.Explainer.Pod = pod }

// Explained returns what the present cycle has recorded, or the nodes as they are if the pod had no turn.
func (e *Engine) Explained() []place.Candidate {
	if x := &e.placer.Explainer; x.Candidates != nil || x.Pod == nil {
		return x.Candidates
	}
	return e.Survey(e.placer.Explainer.Pod, e.draft.Now)
}

// Survey describes every node for a waiting pod, and decides nothing.
func (e *Engine) Survey(pod *fw.Pod, now time.Time) []place.Candidate {
	if pod.State != fw.Waiting || pod.Gang == nil || e.policies.ProfileOf(pod.Gang) == nil {
		return nil
	}
	e.draft.Now = now
	return e.placer.Attempt(place.Request{Step: e.draft.StepOf(pod)}).Survey(pod, nil)
}

// ReachOf describes every node for a bounded pod on the given host, which may be nil.
func (e *Engine) ReachOf(pod *fw.Pod, host *fw.Node) *backup.Reach {
	return e.backups.ReachOf(pod, host)
}

// Line returns the gangs that wait, in the order in which they would be served.
func (e *Engine) Line() []*fw.Gang {
	var line []*fw.Gang
	defer e.cluster.RollBack(e.cluster.Mark())
	e.eachStep(e.pool.Gangs(), nil, func(step *fw.Step) bool {
		line = append(line, step.Gang)
		e.charge(step)
		return true
	})
	return distinct(line)
}

// Reservations returns the nodes that are kept for gangs at present.
func (e *Engine) Reservations() []plan.Reservation { return e.reserver.Reservations() }

// FairShare returns a queue's share in the present or last cycle.
func (e *Engine) FairShare(queue *fw.Queue) []float64 { return e.policies.Shares.FairShare(queue) }

// Annotations returns what is written on a placed pod as it is bound, or nil.
func (e *Engine) Annotations(pod *fw.Pod) map[string]string {
	annotations, minimum := e.policies.Annotations(pod), pod.Gang.Root.Minimum()
	if minimum <= 1 {
		return annotations
	}
	return labels.Merge(annotations, labels.Set{v1alpha1.AnnotationStartedWith: strconv.Itoa(minimum)})
}

// Now returns the time of the present cycle, or of the last.
func (e *Engine) Now() time.Time { return e.draft.Now }

// Window returns how long the pods that have just come should gather before a live cycle.
func (e *Engine) Window() time.Duration { return e.planners.Window(e.cluster.ChangedGangs()) }

// Reoptimize lets the next cycle move running pods that have a latency bound.
func (e *Engine) Reoptimize() { e.backups.Planner.Reoptimize = true }

// ShowProgress has a function told how far a long joint plan has come.
func (e *Engine) ShowProgress(show func(done, total int)) { e.backups.Planner.Progress = show }

// Work returns the steps that all cycles so far have taken.
func (e *Engine) Work() place.Work {
	work := e.placer.Work
	work.Rated = e.placer.Ranker.Rated
	return work
}
