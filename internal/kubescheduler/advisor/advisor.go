// Package advisor asks berth's policies about one pod at a time, on behalf of
// kube-scheduler. The extender and the plugins both go through it.
package advisor

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/input/ingest"
	"github.com/berth-scheduler/berth/internal/input/usage"
	"github.com/berth-scheduler/berth/internal/live/collect"
	"github.com/berth-scheduler/berth/internal/policy/overload"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

// The policies that can judge a pod alone.
const (
	PowerAware     = "PowerAware"
	LeastNUMANodes = "LeastNUMANodes"
	SafeOverload   = "SafeOverload"
	SafeBalance    = "SafeBalance"
)

// Advisor is a model with policies and no engine. Its users hold its lock, unless a method says otherwise.
type Advisor struct {
	sync.Mutex
	Cluster *cluster.Cluster
	Store   *ingest.Store

	byName map[string][]fw.Policy
	all    []fw.Policy
}

// New returns an advisor with an empty cluster.
func New(options scheduler.Options, names ...string) (a *Advisor, err error) {
	c := cluster.New()
	// No pod can have this schedulerName, so every one is another scheduler's.
	a = &Advisor{Cluster: c, Store: ingest.New(c, ingest.Options{Schedulers: []string{"-"}})}
	if a.byName, err = scheduler.Singles(c, options, names...); err != nil {
		return nil, err
	}
	for _, name := range names {
		a.all = append(a.all, a.byName[name]...)
	}
	for _, policy := range a.all {
		c.Attach(policy)
	}
	for _, estimator := range overload.Estimators(a.all) {
		estimator.WarnOfVariables()
	}
	return a, nil
}

// Sync brings the model and the policies up to date. Call it before Filter or Scores.
func (a *Advisor) Sync(now time.Time) {
	a.Store.Sync()
	for starter := range each[fw.CycleStarter](a.all) {
		starter.StartCycle(now)
	}
	a.Cluster.TakeEvents()
}

func each[T any](policies []fw.Policy) func(yield func(T) bool) {
	return func(yield func(T) bool) {
		for _, policy := range policies {
			if t, is := policy.(T); is && !yield(t) {
				return
			}
		}
	}
}

// Filter returns why a policy keeps the pod off a node, or nil.
func (a *Advisor) Filter(name string, pod *fw.Pod, node *fw.Node) *fw.Refusal {
	for examiner := range each[fw.Examiner](a.byName[name]) {
		if !examiner.Touches(pod) {
			continue
		}
		exam, wait := examiner.Examine(pod)
		if wait != nil {
			return &fw.Refusal{Cause: wait.Detail.String(), Lasting: true}
		}
		if _, refusal := exam.Judge(node); refusal != nil {
			return refusal
		}
	}
	for filter := range each[fw.Filter](a.byName[name]) {
		if refusal := filter.Filter(pod.Shape, node); refusal != nil {
			return refusal
		}
	}
	return nil
}

// FilterWithChanges is Filter for a node with some of its pods removed and others added, as in kube-scheduler's preemption.
func (a *Advisor) FilterWithChanges(name string, pod *fw.Pod, node *fw.Node, removed, added []*fw.Pod) *fw.Refusal {
	defer a.Cluster.RollBack(a.Cluster.Mark())
	for _, victim := range removed {
		a.Cluster.Move(victim, victim.In(fw.Leaving))
	}
	for _, other := range added {
		at := fw.Position{State: fw.Placed, Node: node}
		for picker := range each[fw.ZonePicker](a.byName[name]) {
			at.Zones = picker.PickZones(other.Shape, node)
		}
		a.Cluster.Move(other, at)
	}
	if refusal := a.Filter(name, pod, node); refusal != nil && (!refusal.Passing || len(removed) == 0) {
		return refusal
	}
	return nil
}

// plannedScore is the score of the node that a Planner chooses. Every other node gets 0.
const plannedScore = 99

// Scores rates each of the nodes from 0 to 100. A nil node gets 0.
func (a *Advisor) Scores(name string, pod *fw.Pod, nodes []*fw.Node) []float64 {
	candidates := slices.DeleteFunc(slices.Clone(nodes), func(node *fw.Node) bool { return node == nil })
	slices.SortFunc(candidates, func(a, b *fw.Node) int { return strings.Compare(a.Name, b.Name) })
	candidates = slices.Compact(candidates)
	policy, byID := a.byName[name][0], make([]float64, len(a.Cluster.Nodes()))
	switch scorer := policy.(type) {
	case fw.Scorer:
		for _, node := range candidates {
			byID[node.ID] = scorer.Score(pod.Shape, node, nil)
		}
	case fw.FieldScorer:
		for i, score := range scorer.ScoreField(pod, candidates) {
			byID[candidates[i].ID] = score
		}
	}
	if planner, is := policy.(fw.Planner); is && planner.Window() > 0 && len(candidates) > 0 {
		best := slices.MaxFunc(candidates, func(a, b *fw.Node) int { return cmp.Compare(byID[a.ID], byID[b.ID]) })
		clear(byID)
		byID[planner.Plan([]fw.Gene{{Pod: pod, Home: best, Nodes: candidates}})[0].ID] = plannedScore
	}
	scores := make([]float64, len(nodes))
	for i, node := range nodes {
		if node != nil {
			scores[i] = byID[node.ID]
		}
	}
	return scores
}

// Collectors returns the collectors of measured use that the policies need. Call their Prime
// before the first Filter or Scores. They call assignments without the lock.
func (a *Advisor) Collectors(config *rest.Config, log *slog.Logger, assignments func(context.Context) (*usage.Assignments, error)) ([]*collect.Collector, error) {
	return collect.For(overload.Estimators(a.all), collect.Options{Config: config, Log: log, Assignments: assignments, Apply: a.Do})
}

// Do takes the lock and runs a task.
func (a *Advisor) Do(task func()) {
	a.Lock()
	defer a.Unlock()
	task()
}
