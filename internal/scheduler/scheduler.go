// Package scheduler puts a model, its policies and an engine together. It holds
// the lists of built-in policies and profiles.
package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/cluster/power"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
	"github.com/berth-scheduler/berth/internal/input/gpuvendor"
	"github.com/berth-scheduler/berth/internal/input/ingest"
	"github.com/berth-scheduler/berth/internal/input/stored"
	"github.com/berth-scheduler/berth/internal/policy/budget"
	"github.com/berth-scheduler/berth/internal/policy/edge"
	"github.com/berth-scheduler/berth/internal/policy/fairshare"
	"github.com/berth-scheduler/berth/internal/policy/idle"
	"github.com/berth-scheduler/berth/internal/policy/maintenance"
	"github.com/berth-scheduler/berth/internal/policy/noderules"
	"github.com/berth-scheduler/berth/internal/policy/numa"
	"github.com/berth-scheduler/berth/internal/policy/order"
	"github.com/berth-scheduler/berth/internal/policy/overload"
	"github.com/berth-scheduler/berth/internal/policy/pack"
	"github.com/berth-scheduler/berth/internal/policy/poweraware"
	"github.com/berth-scheduler/berth/internal/policy/powerbudget"
	"github.com/berth-scheduler/berth/internal/policy/protect"
	"github.com/berth-scheduler/berth/internal/policy/queuestate"
	"github.com/berth-scheduler/berth/internal/policy/quota"
	"github.com/berth-scheduler/berth/internal/policy/replicas"
	"github.com/berth-scheduler/berth/internal/policy/scenario"
	"github.com/berth-scheduler/berth/internal/policy/topology"
	"github.com/berth-scheduler/berth/internal/policy/upstream"
)

// Options configure a Scheduler.
type Options struct {
	Config *v1alpha1.Configuration
	// Profile is the default profile, if the user chose one.
	Profile string
	Ingest  ingest.Options
	// SafeVariables give the defaults of SafeOverload's and SafeBalance's arguments.
	SafeVariables overload.Variables
	// Outside are the policies that this build adds to berth's own, by name.
	Outside map[string]fw.Factory
	// Extra are further profiles of one policy each, by name.
	Extra map[string]func(fw.Cluster) fw.Policy
	// Features say what the cluster's release of Kubernetes supports.
	Features upstream.Features
	// Client and Elapsed are set by a live scheduler.
	Client  kubernetes.Interface
	Elapsed func() time.Duration
	// ReasonsUnread is set by a simulation, which never shows why a pod waits.
	ReasonsUnread bool
	// DisableCaches builds the slow twin that tests compare the engine with.
	DisableCaches bool
}

// Scheduler is objects in and plans out.
type Scheduler struct {
	Cluster  *cluster.Cluster
	Store    *ingest.Store
	Engine   *engine.Engine
	Upstream *upstream.Policy
	Edge     *edge.Policy
	Budgets  *budget.Policy

	Maintenance  *maintenance.Policy
	PowerBudgets *powerbudget.Policy
	Idle         *idle.Policy
	NUMA         *numa.Policy
	// Policies are the cluster-wide ones, and then those of each profile.
	Policies []fw.Policy
	// Profile is the name of the default profile.
	Profile string
	// Meter counts empty nodes as asleep if the default profile does.
	Meter *power.Meter
}

// configured is the policies that depend on names and arguments from the user.
type configured struct {
	zones    numaPolicies
	outside  []fw.Policy
	profiles map[string]policyset.ProfileConfig
	chosen   string
}

func configure(c fw.Cluster, options Options) (p configured, err error) {
	if err := gpuvendor.Check(options.Config.GPUVendors); err != nil {
		return p, err
	}
	if p.zones, err = newNUMA(c, options.Config); err != nil {
		return p, err
	}
	for i, policy := range options.Config.Policies {
		build := options.Outside[policy.Name]
		if build == nil && p.zones.scoring[policy.Name] != nil {
			continue // It always holds, and is named for its arguments.
		} else if build == nil {
			return p, fmt.Errorf("policies[%d].name: this build has no cluster-wide policy %q; scoring policies belong in a profile", i, policy.Name)
		}
		built, err := build(c, rawArgs(policy.Args.Raw))
		if err != nil {
			return p, fmt.Errorf("policies[%d].args: %w", i, err)
		}
		if !policyset.ServesCluster(built) {
			return p, fmt.Errorf("policies[%d].name: %s has no cluster-wide part; scoring policies belong in a profile", i, policy.Name)
		}
		p.outside = append(p.outside, built)
	}
	if err := checkBudgets(options.Config.Batch, slices.Concat(p.outside, scenario.Generators())); err != nil {
		return p, err
	}
	p.profiles, p.chosen, err = buildProfiles(c, options, p.zones)
	return p, err
}

func (p configured) packs(profile string) bool {
	return slices.ContainsFunc(p.profiles[cmp.Or(profile, p.chosen)].Policies, func(w policyset.Weighted[fw.Policy]) bool {
		_, is := w.Policy.(*pack.Policy)
		return is
	})
}

func checkBudgets(batch v1alpha1.Batch, policies []fw.Policy) error {
	generators := map[string]bool{}
	for _, policy := range policies {
		if _, is := policy.(fw.ScenarioGenerator); is {
			generators[policy.Name()] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(batch.GeneratorBudgets)) {
		if !generators[name] {
			return fmt.Errorf("batch.generatorBudgets: there is no generator %q; there are %s", name, names(generators))
		}
	}
	return nil
}

// Check reports a name or an argument in the options that nothing answers to.
func Check(options Options) error {
	_, err := configure(cluster.New(), options)
	return err
}

// New returns a scheduler with an empty cluster.
func New(options Options) (*Scheduler, error) {
	c, batch := cluster.New(), options.Config.Batch
	p, err := configure(c, options)
	if err != nil {
		return nil, err
	}
	options.Ingest.GPUVendors = options.Config.GPUVendors
	c.NodeRules = noderules.New(c, batch.RestrictNodeScheduling)
	s := &Scheduler{Cluster: c, Budgets: budget.New(c), Store: ingest.New(c, options.Ingest), Edge: edge.New(c), NUMA: p.zones.policy, Meter: &power.Meter{}}
	if s.Upstream, err = upstream.New(c, options.Client, options.Features); err != nil {
		return nil, err
	}
	s.Maintenance, s.Idle = maintenance.New(c), idle.New(c, options.Client != nil)
	s.PowerBudgets = powerbudget.New(c, s.Maintenance)
	shares := fairshare.New(c, batch, policyset.Implementing[fw.Divider](p.outside)...)
	// Outside policies come first, so that their orders outrank the built-in ones.
	always := slices.Concat(p.outside, []fw.Policy{
		noderules.New(c, batch.RestrictNodeScheduling), s.Upstream, quota.New(c), s.Edge, s.Maintenance, s.PowerBudgets, s.Idle, shares,
		order.New(batch.ShortFirst), topology.New(c), protect.New(c, batch), s.Budgets, replicas.New(p.packs), queuestate.New(c),
	}, p.zones.always, scenario.Generators())
	shares.Withholders = policyset.Implementing[fw.Withholder](always)
	s.Policies = slices.Clone(always)
	var profiles []policyset.ProfileConfig
	for _, name := range slices.Sorted(maps.Keys(p.profiles)) {
		profiles = append(profiles, p.profiles[name])
		for _, w := range p.profiles[name].Policies {
			s.Policies = append(s.Policies, w.Policy)
			if aware, is := w.Policy.(*poweraware.Policy); is && name == p.chosen && aware.EmptyNodesSleep {
				s.Meter.Sleep = true
			}
			if measures, is := w.Policy.(interface{ Use() }); is && name == p.chosen {
				measures.Use()
			}
		}
	}
	s.Profile = p.chosen
	s.Engine = engine.New(c, engine.Options{
		Batch: batch, Elapsed: options.Elapsed, ReasonsUnread: options.ReasonsUnread, DisableCaches: options.DisableCaches,
		Policies: policyset.Config{Policies: always, Profiles: profiles, DefaultProfile: p.chosen, InspectGangs: len(p.outside) > 0},
	})
	return s, nil
}

// Cycle brings the model up to date and makes a plan.
func (s *Scheduler) Cycle(now time.Time, use func(*plan.Plan)) {
	s.Store.Sync()
	s.Engine.Cycle(now, use)
}

// Annotations returns what is written on a placed pod as it is bound.
func (s *Scheduler) Annotations(pod *fw.Pod) map[string]string {
	return labels.Merge(s.Engine.Annotations(pod), labels.Set{v1alpha1.AnnotationAdmitted: stored.AdmissionOf(pod, s.Engine.Now()).String()})
}
