package scheduler

import (
	"fmt"
	"slices"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/policy/numa"
)

// Singles builds scoring policies by name, for use without an engine. Each comes
// with its filter, if that is a policy apart. Its arguments are those of the first
// profile to name it: the chosen one, the configuration's, the built-in ones.
func Singles(c fw.Cluster, options Options, names ...string) (map[string][]fw.Policy, error) {
	zones, err := newNUMA(c, options.Config)
	if err != nil {
		return nil, err
	}
	profiles := slices.Concat(options.Config.Profiles, builtInProfiles)
	slices.SortStableFunc(profiles, func(a, b v1alpha1.Profile) int {
		return fw.TrueFirst(a.Name == options.Profile, b.Name == options.Profile)
	})
	singles, factories := map[string][]fw.Policy{}, scoringPolicies(options, zones)
	for _, name := range names {
		policy, err := factories[name](c, argsIn(profiles, name))
		if err != nil {
			return nil, fmt.Errorf("%s: args: %w", name, err)
		}
		if singles[name] = []fw.Policy{policy}; name == numa.ScoreName {
			singles[name] = append(singles[name], zones.always...)
		}
	}
	return singles, nil
}

func argsIn(profiles []v1alpha1.Profile, name string) rawArgs {
	for _, profile := range profiles {
		for _, policy := range profile.Policies {
			if policy.Name == name {
				return policy.Args.Raw
			}
		}
	}
	return nil
}
