// Package poweraware places pods by six criteria, of which watts is the first,
// after Gouaouri et al., "A multi-objective framework for power-aware scheduling
// in Kubernetes" (IEEE TNSM 2025). The arguments have that scheduler's names.
package poweraware

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Args are the policy's arguments.
type Args struct {
	// Power weighs watts.
	Power Criterion `json:"powerCriteria"`
	// CPUBalance weighs how unevenly the nodes' CPUs are loaded.
	CPUBalance Criterion `json:"cpuLBCriteria"`
	// MemoryBalance weighs how unevenly their memory is.
	MemoryBalance Criterion `json:"memLBCriteria"`
	// PodBalance weighs how unevenly pods are spread.
	PodBalance Criterion `json:"podLBCriteria"`
	// CPUFragmentation weighs the mean share of CPU left unused.
	CPUFragmentation Criterion `json:"cpuFragmentationCriteria"`
	// MemoryFragmentation weighs the mean share of memory left unused.
	MemoryFragmentation Criterion `json:"memFragmentationCriteria"`

	// Optimizer is Topsis, pod by pod, or Nsga2 or DNsga2, which rearrange a cycle's pods together.
	Optimizer string `json:"optimizer"`
	// PopulationSize is how many plans that search keeps.
	PopulationSize int `json:"populationSize"`
	// NumGenerations is how often it breeds them.
	NumGenerations int `json:"numGenerations"`
	// Moves is how many running pods may move each minute.
	Moves int `json:"maxMoves"`
	// BatchWindow is how long `berth run` gathers pods for that search.
	BatchWindow metav1.Duration `json:"batchWindow"`
	// Scaling is Vector, the paper's, or Range, whose weights mean the same at any cluster size.
	Scaling string `json:"scaling"`
	// EmptyNodesSleep counts a node with only DaemonSet pods as off.
	EmptyNodesSleep bool `json:"emptyNodesSleep"`
	// LookAhead prices a host, under Range, at the best rate that it reaches as it fills.
	LookAhead bool `json:"lookAhead"`
}

// Criterion says how much a column counts, and whether less (Negative) or more (Positive) is better.
type Criterion struct {
	// Weight is how much the criterion counts.
	Weight float64 `json:"weight"`
	// Type is Negative if less is better, else Positive.
	Type string `json:"type"`
}

const (
	negative, positive    = "Negative", "Positive"
	topsis, nsga2, dnsga2 = "Topsis", "Nsga2", "DNsga2"
	byVector, byRange     = "Vector", "Range"
)

// The columns.
const (
	colPower = iota
	colCPUBalance
	colMemoryBalance
	colPodBalance
	colCPUFragmentation
	colMemoryFragmentation
	columns
)

// DefaultArgs are those of a Configuration that gives none.
func DefaultArgs() Args {
	minor := Criterion{0.1, negative}
	return Args{
		Power: Criterion{0.5, negative}, CPUBalance: minor, MemoryBalance: minor, PodBalance: minor, CPUFragmentation: minor, MemoryFragmentation: minor,
		Optimizer: topsis, PopulationSize: 100, NumGenerations: 20, Scaling: byVector, BatchWindow: metav1.Duration{Duration: 200 * time.Millisecond},
	}
}

func (a *Args) criteria() [columns]Criterion {
	return [columns]Criterion{a.Power, a.CPUBalance, a.MemoryBalance, a.PodBalance, a.CPUFragmentation, a.MemoryFragmentation}
}

func (a *Args) validate() error {
	var problem error
	oneOf := func(field, value string, allowed ...string) {
		if !slices.Contains(allowed, value) {
			problem = fmt.Errorf("%s: %q is not one of %s", field, value, strings.Join(allowed, ", "))
		}
	}
	between := func(field string, value, least, most float64) {
		if value < least || value > most {
			problem = fmt.Errorf("%s: it must be from %g to %g", field, least, most)
		}
	}
	weights := 0.0
	for i, field := range [columns]string{"power", "cpuLB", "memLB", "podLB", "cpuFragmentation", "memFragmentation"} {
		c := a.criteria()[i]
		oneOf(field+"Criteria.type", c.Type, negative, positive)
		between(field+"Criteria.weight", c.Weight, 0, 1e6)
		weights += c.Weight
	}
	oneOf("optimizer", a.Optimizer, topsis, nsga2, dnsga2)
	oneOf("scaling", a.Scaling, byVector, byRange)
	between("populationSize", float64(a.PopulationSize), 1, 2000)
	between("numGenerations", float64(a.NumGenerations), 0, 100_000)
	between("maxMoves", float64(a.Moves), 0, 1e6)
	between("batchWindow", a.BatchWindow.Seconds(), 0.001, 60)
	if problem == nil && weights == 0 {
		return errors.New("every criterion has weight 0")
	}
	return problem
}
