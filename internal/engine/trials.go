package engine

import (
	"time"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/evict"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/engine/repack"
)

// Trials answer questions about waiting gangs by trying things out and taking them back. They are
// for use inside Cycle's callback only: between cycles the room that is promised looks free.
type Trials struct{ p *parts }

// Trials returns those of this engine.
func (e *Engine) Trials() Trials { return Trials{&e.parts} }

// Do runs some trials. A policy's panic becomes a warning, and what searches would warn of is dropped.
func (t Trials) Do(gang *fw.Gang, trials func()) {
	c := t.p.cluster
	warnings := c.TakeWarnings()
	if t.p.draft.Guard(gang, trials) == nil {
		c.TakeWarnings()
	}
	for _, w := range warnings {
		c.Warn(w.Object, w.Message)
	}
}

// NextStep returns the pods that a gang would place next, or nil if it can place none whatever room there is.
func (t Trials) NextStep(gang *fw.Gang) *fw.Step {
	if choices := t.p.choices(gang); len(choices) > 0 {
		return choices[0]
	}
	return nil
}

// Refusal returns why a step has no room at present, or nil if it has.
func (t Trials) Refusal(step *fw.Step) *fw.Wait {
	defer t.p.cluster.RollBack(t.p.cluster.Mark())
	if wait := t.p.policies.Admit(step); wait != nil {
		return wait
	}
	t.p.placer.ForgetRefusals()
	if refusal := t.p.placer.PlaceOrRefuse(step); refusal != nil {
		return refusal.Wait
	}
	return nil
}

// Fits reports whether some pods of one gang could start together with no eviction.
func (t Trials) Fits(pods []*fw.Pod) bool {
	step := t.p.draft.StepOf(pods...)
	return t.p.policies.Admit(step) == nil && t.p.placer.Attempt(place.Request{Step: step}).WouldFit()
}

// trialBudget is the searchBudget of a trial. What a short search finds, the real one finds too.
const trialBudget = 32

// Reclaims reports whether reclaim or preemption would make room for some pods of one gang.
func (t Trials) Reclaims(pods []*fw.Pod) bool {
	return len(t.claim(pods, func(batch *v1alpha1.Batch) { batch.MaxMoves = 0 })) > 0
}

// Moves returns the running pods whose moving would make room for a step, were that worth any loss, and the GPU-seconds lost.
func (t Trials) Moves(step *fw.Step) (pods int, lost float64) {
	for _, victim := range t.claim(step.Pods, func(batch *v1alpha1.Batch) { batch.ConsolidationPatience = 0 }) {
		if victim.Action == fw.Consolidate {
			pods += len(victim.Pods)
			lost += t.p.draft.Meter.Of(victim.Pods, t.p.draft.Now).GPUSeconds
		}
	}
	return pods, lost
}

func (t Trials) claim(pods []*fw.Pod, adjust func(*v1alpha1.Batch)) []*plan.Victim {
	defer t.p.cluster.RollBack(t.p.cluster.Mark())
	evictor := t.p.evictor.ForTrial(func(batch *v1alpha1.Batch) {
		batch.SearchBudget = min(batch.SearchBudget, trialBudget)
		adjust(batch)
	})
	_, victims, _ := evictor.Claim(evict.Request{Choices: []*fw.Step{t.p.draft.StepOf(pods...)}, Since: cluster.AnyEvent})
	return victims
}

// Obstacles returns why nobody is evicted for a step.
func (t Trials) Obstacles(step *fw.Step) []evict.Obstacle { return t.p.evictor.Obstacles(step) }

// RoomAt returns when running pods are expected to have left room for a step, or zero.
func (t Trials) RoomAt(step *fw.Step) time.Time { return t.p.reserver.RoomAt(step) }

// EmptySlots returns how many pods like a waiting one a node could take, were it empty.
func (t Trials) EmptySlots(pod *fw.Pod, node *fw.Node) int {
	ranker := t.p.placer.Ranker
	if !ranker.FitsIfEmpty(pod.Shape, t.p.policies.ProfileOf(pod.Gang), node) {
		return 0
	}
	return ranker.Demand(pod.Shape).Slots(node, &fw.Ledger{})
}

// Repack empties what it can of some nodes. Unlike the other trials it is not taken back, so the engine must not be used again.
func (t Trials) Repack(nodes []*fw.Node) (result repack.Result) {
	t.p.draft.Guard(nil, func() { result = repack.Run(t.p.cluster, t.p.policies, t.p.draft, t.p.placer, nodes) })
	return result
}
