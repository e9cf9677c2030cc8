// Package crds holds the CustomResourceDefinitions, which `go generate ./api/...` writes.
package crds

import (
	_ "embed"
	"slices"
)

var (
	//go:embed berth.scheduler_queues.yaml
	queues []byte
	//go:embed berth.scheduler_podgroups.yaml
	podGroups []byte
	//go:embed berth.scheduler_topologies.yaml
	topologies []byte
	//go:embed berth.scheduler_nodelatencies.yaml
	latencies []byte
	//go:embed berth.scheduler_maintenances.yaml
	maintenances []byte
	//go:embed berth.scheduler_powerbudgets.yaml
	powerBudgets []byte
)

// YAML returns all of them as one stream.
func YAML() []byte {
	return slices.Concat(queues, podGroups, topologies, latencies, maintenances, powerBudgets)
}
