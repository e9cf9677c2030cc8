package scheduler

import (
	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
)

// numaPolicies is the NUMA policy in each of its roles.
type numaPolicies struct {
	// always hold for every pod.
	always []fw.Policy
	// lead outranks the scores of the built-in profiles.
	lead fw.Policy
	// scoring are for profiles to name.
	scoring map[string]fw.Factory
}

func newNUMA(fw.Cluster, *v1alpha1.Configuration) (numaPolicies, error) { return numaPolicies{}, nil }
