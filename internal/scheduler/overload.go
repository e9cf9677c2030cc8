package scheduler

import (
	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
)

var overloadProfiles []v1alpha1.Profile

func overloadPolicies(Options) map[string]fw.Factory { return nil }
