package scheduler

import (
	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/policy/overload"
)

var overloadProfiles = []v1alpha1.Profile{profileOf("safe-overload", "SafeOverload", "{}"), profileOf("safe-balance", "SafeBalance", "{}")}

func overloadPolicies(options Options) map[string]fw.Factory {
	return map[string]fw.Factory{
		"SafeOverload": overloadFactory(overload.NewSafeOverload, options.SafeVariables),
		"SafeBalance":  overloadFactory(overload.NewSafeBalance, options.SafeVariables),
	}
}

func overloadFactory[P fw.Policy](build func(fw.Cluster, overload.Args, overload.Variables) (P, error), variables overload.Variables) fw.Factory {
	return func(c fw.Cluster, given fw.Args) (fw.Policy, error) {
		args := overload.DefaultArgs()
		if err := given.Decode(&args); err != nil {
			return nil, err
		}
		return build(c, args, variables)
	}
}
