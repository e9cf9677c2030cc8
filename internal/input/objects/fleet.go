package objects

import "github.com/berth-scheduler/berth/api/v1alpha1"

// What an operator says about the nodes. Only policies read these.
var (
	Maintenance = define[v1alpha1.Maintenance](v1alpha1.Group, v1alpha1.Version, "Maintenance", "maintenances", clusterWide)
	PowerBudget = define[v1alpha1.PowerBudget](v1alpha1.Group, v1alpha1.Version, "PowerBudget", "powerbudgets", clusterWide)
)
