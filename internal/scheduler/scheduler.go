// Package scheduler puts a model, its policies and an engine together. It holds
// the one list of built-in policies and profiles.
package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	json "github.com/go-json-experiment/json"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/ingest"
	"github.com/berth-scheduler/berth/internal/objects"
	"github.com/berth-scheduler/berth/internal/policy/budget"
	"github.com/berth-scheduler/berth/internal/policy/fairshare"
	"github.com/berth-scheduler/berth/internal/policy/noderules"
	"github.com/berth-scheduler/berth/internal/policy/order"
	"github.com/berth-scheduler/berth/internal/policy/pack"
	"github.com/berth-scheduler/berth/internal/policy/poweraware"
	"github.com/berth-scheduler/berth/internal/policy/protect"
	"github.com/berth-scheduler/berth/internal/policy/quota"
	"github.com/berth-scheduler/berth/internal/policy/scenario"
	"github.com/berth-scheduler/berth/internal/policy/spread"
	"github.com/berth-scheduler/berth/internal/policy/topology"
	"github.com/berth-scheduler/berth/internal/policy/upstream"
	"github.com/berth-scheduler/berth/internal/power"
)

// builder makes a scoring policy from its arguments, which are JSON or nil.
type builder func(c fw.Cluster, args []byte) (fw.Policy, error)

// plain is the builder of a policy that takes no arguments.
func plain(build func(fw.Cluster) fw.Policy) builder {
	return func(c fw.Cluster, args []byte) (fw.Policy, error) { return build(c), decodeArgs(args, &struct{}{}) }
}

func decodeArgs[T any](args []byte, into *T) error {
	if args == nil {
		return nil
	}
	return objects.Unmarshal(args, into, json.RejectUnknownMembers(true))
}

// scoringPolicies are those that a profile may name.
var scoringPolicies = map[string]builder{
	"Pack":   plain(func(c fw.Cluster) fw.Policy { return pack.New(c) }),
	"Spread": plain(func(fw.Cluster) fw.Policy { return spread.Policy{} }),
	"PowerAware": func(c fw.Cluster, raw []byte) (fw.Policy, error) {
		args := poweraware.DefaultArgs()
		if err := decodeArgs(raw, &args); err != nil {
			return nil, err
		}
		return poweraware.New(c, args)
	},
}

func profileOf(name, policy, args string) v1alpha1.Profile {
	return v1alpha1.Profile{Name: name, Policies: []v1alpha1.WeightedPolicy{{Policy: v1alpha1.Policy{Name: policy, Args: runtime.RawExtension{Raw: []byte(args)}}}}}
}

var builtInProfiles = []v1alpha1.Profile{
	profileOf("default", "Pack", "{}"),
	profileOf("spread", "Spread", "{}"),
	profileOf("power", "PowerAware", `{"scaling": "Range", "lookAhead": true}`),
}

// Options configure a Scheduler.
type Options struct {
	Config *v1alpha1.Configuration
	// Profile is the default profile, if the user chose one.
	Profile string
	Ingest  ingest.Options
	// Extra are further profiles of one policy each, by name.
	Extra map[string]func(fw.Cluster) fw.Policy
	// Client and Elapsed are set by a live scheduler.
	Client  kubernetes.Interface
	Elapsed func() time.Duration
}

// Scheduler is objects in and plans out.
type Scheduler struct {
	Cluster  *cluster.Cluster
	Store    *ingest.Store
	Engine   *engine.Engine
	Upstream *upstream.Policy
	// Meter counts empty nodes as asleep if the default profile does.
	Meter *power.Meter
}

// ProfileError is a chosen profile that does not exist.
type ProfileError struct{ error }

// Check reports a name in the options that nothing answers to.
func Check(options Options) error {
	_, _, err := chooseProfiles(cluster.New(), options)
	return err
}

func chooseProfiles(c fw.Cluster, options Options) (profiles map[string]engine.Profile, chosen string, err error) {
	if err := checkNames(options.Config); err != nil {
		return nil, "", err
	}
	if profiles, err = buildProfiles(c, options.Config); err != nil {
		return nil, "", err
	}
	for name, build := range options.Extra {
		if profiles[name].Name == "" {
			profiles[name] = engine.Profile{Name: name, Policies: []engine.Weighted{{Policy: build(c), Weight: 1}}}
		}
	}
	if chosen = options.Profile; chosen == "" && len(options.Config.Profiles) == 1 {
		chosen = options.Config.Profiles[0].Name
	}
	if chosen = cmp.Or(chosen, "default"); profiles[chosen].Name == "" {
		return nil, "", ProfileError{fmt.Errorf("there is no profile %q; there are %s", chosen, names(profiles))}
	}
	return profiles, chosen, nil
}

// New returns a scheduler with an empty cluster.
func New(options Options) (*Scheduler, error) {
	c, config := cluster.New(), options.Config
	profiles, chosen, err := chooseProfiles(c, options)
	if err != nil {
		return nil, err
	}
	kube, err := upstream.New(c, options.Client)
	if err != nil {
		return nil, err
	}
	e := engine.New(c, engine.Options{
		Batch: config.Batch, DefaultProfile: chosen, Profiles: slices.Collect(maps.Values(profiles)), Elapsed: options.Elapsed,
		Policies: append([]fw.Policy{
			noderules.New(c, config.Batch.RestrictNodeScheduling), kube, quota.New(c), fairshare.New(c, config.Batch),
			order.Policy{}, topology.New(c), protect.New(config.Batch), budget.New(c),
		}, scenario.Generators()...),
	})
	sleep := slices.ContainsFunc(profiles[chosen].Policies, func(w engine.Weighted) bool {
		aware, is := w.Policy.(*poweraware.Policy)
		return is && aware.EmptyNodesSleep
	})
	return &Scheduler{c, ingest.New(c, options.Ingest), e, kube, &power.Meter{Sleep: sleep}}, nil
}

// Cycle brings the model up to date and makes a plan.
func (s *Scheduler) Cycle(now time.Time, use func(*engine.Result)) {
	s.Store.Sync()
	s.Engine.Cycle(now, use)
}

func names[T any](byName map[string]T) string {
	return strings.Join(slices.Sorted(maps.Keys(byName)), ", ")
}

func buildProfiles(c fw.Cluster, config *v1alpha1.Configuration) (map[string]engine.Profile, error) {
	profiles := map[string]engine.Profile{}
	for i, spec := range slices.Concat(builtInProfiles, config.Profiles) {
		profile := engine.Profile{Name: spec.Name}
		for j, policy := range spec.Policies {
			field := fmt.Sprintf("profiles[%d].policies[%d]", i-len(builtInProfiles), j)
			build := scoringPolicies[policy.Name]
			if build == nil {
				return nil, fmt.Errorf("%s.name: there is no scoring policy %q; there are %s", field, policy.Name, names(scoringPolicies))
			}
			built, err := build(c, policy.Args.Raw)
			if err != nil {
				return nil, fmt.Errorf("%s.args: %w", field, err)
			}
			profile.Policies = append(profile.Policies, engine.Weighted{Policy: built, Weight: ptr.Deref(policy.Weight, 1)})
		}
		profiles[spec.Name] = profile
	}
	return profiles, nil
}

func checkNames(config *v1alpha1.Configuration) error {
	if len(config.Policies) > 0 {
		return fmt.Errorf("policies[0].name: this build has no cluster-wide policy %q; scoring policies belong in a profile", config.Policies[0].Name)
	}
	generators := map[string]bool{}
	for _, generator := range scenario.Generators() {
		generators[generator.Name()] = true
	}
	for _, name := range slices.Sorted(maps.Keys(config.Batch.GeneratorBudgets)) {
		if !generators[name] {
			return fmt.Errorf("batch.generatorBudgets: there is no generator %q; there are %s", name, names(generators))
		}
	}
	return nil
}
