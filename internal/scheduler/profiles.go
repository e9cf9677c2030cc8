package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/policy/pack"
	"github.com/berth-scheduler/berth/internal/policy/poweraware"
	"github.com/berth-scheduler/berth/internal/policy/spread"
)

// rawArgs are a policy's arguments as JSON, or nil.
type rawArgs []byte

func (raw rawArgs) Decode(into any) error {
	if raw == nil {
		return nil
	}
	return objects.Unmarshal(raw, into, json.RejectUnknownMembers(true))
}

// plain is the factory of a policy that takes no arguments.
func plain(build func(fw.Cluster) fw.Policy) fw.Factory {
	return func(c fw.Cluster, args fw.Args) (fw.Policy, error) { return build(c), args.Decode(&struct{}{}) }
}

// scoringPolicies returns those that a profile may name.
func scoringPolicies(options Options, zones numaPolicies) map[string]fw.Factory {
	all := map[string]fw.Factory{
		"Pack": func(c fw.Cluster, given fw.Args) (fw.Policy, error) {
			args := pack.DefaultArgs()
			if err := given.Decode(&args); err != nil {
				return nil, err
			}
			return pack.New(c, args)
		},
		"Spread": plain(func(fw.Cluster) fw.Policy { return spread.Policy{} }),
		"PowerAware": func(c fw.Cluster, given fw.Args) (fw.Policy, error) {
			args := poweraware.DefaultArgs()
			if err := given.Decode(&args); err != nil {
				return nil, err
			}
			return poweraware.New(c, args)
		},
	}
	maps.Copy(all, zones.scoring)
	maps.Copy(all, overloadPolicies(options))
	maps.Copy(all, options.Outside)
	return all
}

func profileOf(name, policy, args string) v1alpha1.Profile {
	return v1alpha1.Profile{Name: name, Policies: []v1alpha1.WeightedPolicy{{Policy: v1alpha1.Policy{Name: policy, Args: runtime.RawExtension{Raw: []byte(args)}}}}}
}

var builtInProfiles = append([]v1alpha1.Profile{
	profileOf("default", "Pack", "{}"),
	profileOf("spread", "Spread", "{}"),
	profileOf("power", "PowerAware", `{"scaling": "Range", "lookAhead": true}`),
}, overloadProfiles...)

// BuiltInProfiles returns their names.
func BuiltInProfiles() (names []string) {
	for _, profile := range builtInProfiles {
		names = append(names, profile.Name)
	}
	return names
}

// ProfileError is a chosen profile that does not exist.
type ProfileError struct{ error }

// buildProfiles returns every profile by name, and the name of the default one.
func buildProfiles(c fw.Cluster, options Options, zones numaPolicies) (profiles map[string]policyset.ProfileConfig, chosen string, err error) {
	profiles, factories := map[string]policyset.ProfileConfig{}, scoringPolicies(options, zones)
	for i, spec := range slices.Concat(builtInProfiles, options.Config.Profiles) {
		profile := policyset.ProfileConfig{Name: spec.Name}
		if i < len(builtInProfiles) {
			profile.Lead = zones.lead
		}
		for j, policy := range spec.Policies {
			field := fmt.Sprintf("profiles[%d].policies[%d]", i-len(builtInProfiles), j)
			build := factories[policy.Name]
			if build == nil {
				return nil, "", fmt.Errorf("%s.name: there is no scoring policy %q; there are %s", field, policy.Name, names(factories))
			}
			built, err := build(c, rawArgs(policy.Args.Raw))
			if err != nil {
				return nil, "", fmt.Errorf("%s.args: %w", field, err)
			}
			if !policyset.ServesProfile(built) {
				return nil, "", fmt.Errorf("%s.name: %s neither scores nor filters nodes, so it belongs in the top-level policies", field, policy.Name)
			}
			profile.Policies = append(profile.Policies, policyset.Weighted[fw.Policy]{Policy: built, Weight: ptr.Deref(policy.Weight, 1)})
		}
		profiles[spec.Name] = profile
	}
	for name, build := range options.Extra {
		if profiles[name].Name == "" {
			profiles[name] = policyset.ProfileConfig{Name: name, Policies: []policyset.Weighted[fw.Policy]{{Policy: build(c), Weight: 1}}}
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

func names[T any](byName map[string]T) string {
	return strings.Join(slices.Sorted(maps.Keys(byName)), ", ")
}
