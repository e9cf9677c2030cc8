package scheduler

import (
	"fmt"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/policy/numa"
)

// numaPolicies is the NUMA policy in each of its roles.
type numaPolicies struct {
	policy *numa.Policy
	// always hold for every pod.
	always []fw.Policy
	// lead outranks the scores of the built-in profiles.
	lead fw.Policy
	// scoring are for profiles to name.
	scoring map[string]fw.Factory
}

// newNUMA builds one policy for all profiles. Its arguments describe the
// kubelets, so they hold for every pod wherever the configuration gives them.
func newNUMA(c fw.Cluster, config *v1alpha1.Configuration) (numaPolicies, error) {
	var all numa.Args
	gather := func(policy v1alpha1.Policy) error {
		if policy.Name != numa.ScoreName {
			return nil
		}
		var args numa.Args
		err := rawArgs(policy.Args.Raw).Decode(&args)
		all.IgnoreResources = append(all.IgnoreResources, args.IgnoreResources...)
		return err
	}
	for i, policy := range config.Policies {
		if err := gather(policy); err != nil {
			return numaPolicies{}, fmt.Errorf("policies[%d].args: %w", i, err)
		}
	}
	for i, profile := range config.Profiles {
		for j, policy := range profile.Policies {
			if err := gather(policy.Policy); err != nil {
				return numaPolicies{}, fmt.Errorf("profiles[%d].policies[%d].args: %w", i, j, err)
			}
		}
	}
	policy := numa.New(c, all)
	return numaPolicies{policy: policy, always: []fw.Policy{policy}, lead: policy.Scorer(), scoring: map[string]fw.Factory{
		numa.ScoreName: func(fw.Cluster, fw.Args) (fw.Policy, error) { return policy.Scorer(), nil },
	}}, nil
}
