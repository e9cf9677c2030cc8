// Package enginetest builds, from a few words, what the tests of the engine's parts work on.
// It leaves out Kubernetes' own rules and ingest, which would make each test binary slow to link.
package enginetest

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
	"github.com/berth-scheduler/berth/internal/policy/edge"
	"github.com/berth-scheduler/berth/internal/policy/fairshare"
	"github.com/berth-scheduler/berth/internal/policy/noderules"
	"github.com/berth-scheduler/berth/internal/policy/order"
	"github.com/berth-scheduler/berth/internal/policy/protect"
	"github.com/berth-scheduler/berth/internal/policy/quota"
	"github.com/berth-scheduler/berth/internal/policy/scenario"
	"github.com/berth-scheduler/berth/internal/policy/topology"
)

// Now is the time of a world's first cycle.
var Now = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// World is a cluster with the built-in batch policies. Its profile has no score, so the lowest name wins among nodes.
type World struct {
	Cluster  *cluster.Cluster
	Policies *policyset.Set
	Draft    *plan.Draft
	Placer   *place.Placer
	Batch    v1alpha1.Batch
	Edge     *edge.Policy

	queues []fw.QueueSpec
	gangs  map[string]*fw.Gang
	made   int
}

// Named makes a policy of a type that embeds it.
type Named struct{}

// Name implements framework.Policy.
func (Named) Name() string { return "Test" }

// New returns an empty world. The given policies are asked before the built-in ones.
func New(policies ...fw.Policy) *World { return NewWithProfile(nil, policies...) }

// NewWithProfile also fills the default profile.
func NewWithProfile(inProfile []fw.Policy, policies ...fw.Policy) *World {
	c, batch := cluster.New(), v1alpha1.Batch{MaxMoves: 16, SearchBudget: 2000, SaturationMultiplier: 1, ShareReclaim: true}
	w := &World{Cluster: c, Batch: batch, Edge: edge.New(c), gangs: map[string]*fw.Gang{}}
	profile := policyset.ProfileConfig{Name: "default"}
	for _, policy := range inProfile {
		profile.Policies = append(profile.Policies, policyset.Weighted[fw.Policy]{Policy: policy, Weight: 1})
	}
	builtIn := []fw.Policy{noderules.New(c, false), quota.New(c), w.Edge, fairshare.New(c, batch), order.New(false), topology.New(c), protect.New(c, batch)}
	w.Policies = policyset.New(policyset.Config{
		Policies: slices.Concat(policies, builtIn, scenario.Generators()), Profiles: []policyset.ProfileConfig{profile}, DefaultProfile: profile.Name,
	})
	for _, policy := range w.Policies.All {
		c.Attach(policy)
	}
	w.Draft = plan.NewDraft(c, w.Policies)
	w.Draft.Meter.RestartCost = time.Minute
	w.Placer = place.New(c, w.Policies, place.Options{SearchBudget: batch.SearchBudget})
	return w
}

// Open starts a cycle so long after Now, and returns what has happened since the last.
func (w *World) Open(after time.Duration) cluster.Events {
	w.Cluster.Decide()
	w.Cluster.Settle()
	w.Draft.Open(Now.Add(after))
	w.Placer.StartCycle()
	w.Policies.StartCycle(w.Draft.Now)
	return w.Cluster.TakeEvents()
}

// Close ends a cycle, and hands out its plan.
func (w *World) Close() *plan.Plan {
	p := w.Draft.Close()
	w.Draft.HandOut()
	return p
}

// Place places pods of one gang inside the transaction. They must fit.
func (w *World) Place(pods ...*fw.Pod) *fw.Step {
	step := w.Draft.StepOf(pods...)
	if !w.Placer.Place(place.Request{Step: step}) {
		panic(Names(pods...) + " do not fit")
	}
	return step
}

// Remove deletes a pod.
func (w *World) Remove(pod *fw.Pod) { w.Cluster.SetPosition(pod, fw.Position{}) }

// Names joins the names of pods.
func Names(pods ...*fw.Pod) string {
	var names []string
	for _, pod := range pods {
		names = append(names, pod.Name)
	}
	return strings.Join(names, " ")
}

// GangNames joins the names of gangs, sorted.
func GangNames(gangs ...*fw.Gang) string {
	var names []string
	for _, g := range gangs {
		names = append(names, g.Name)
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

// Where joins the names of the pods' nodes, with "-" for none.
func Where(pods ...*fw.Pod) string {
	names := slices.Repeat([]string{"-"}, len(pods))
	for i, pod := range pods {
		if pod.Node != nil {
			names[i] = pod.Node.Name
		}
	}
	return strings.Join(names, " ")
}

// Equal fails a test in which something is not as wanted.
func Equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
