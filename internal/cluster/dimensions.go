package cluster

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	fw "github.com/berth-scheduler/berth/framework"
)

var basic = [fw.Basic]fw.Dimension{fw.DimGPU: {Resource: fw.GPU}, fw.DimCPU: {Resource: fw.CPU}, fw.DimMemory: {Resource: fw.Memory}}

// usualDimensions is how many rows fit a buffer on the stack.
const usualDimensions = 16

// BasicDimensions returns the rows that every table starts with.
func BasicDimensions() fw.Dimensions { return slices.Clone(basic[:]) }

// BasicTerms returns the same terms for each of those rows.
func BasicTerms(terms fw.Terms) map[fw.Dimension]fw.Terms {
	all := map[fw.Dimension]fw.Terms{}
	for _, d := range basic {
		all[d] = terms
	}
	return all
}

// Dimensions implements framework.Cluster.
func (t *queueTree) Dimensions() fw.Dimensions { return t.dimensions }

// dimensionsOf returns the basic rows, then the GPU models that some queue has terms for, then the other resources.
func dimensionsOf(specs []fw.QueueSpec) fw.Dimensions {
	added := map[fw.Dimension]bool{}
	for i := range specs {
		for d := range specs[i].Terms {
			if !slices.Contains(basic[:], d) {
				added[d] = true
			}
		}
	}
	return append(BasicDimensions(), slices.SortedFunc(maps.Keys(added), func(a, b fw.Dimension) int {
		return cmp.Or(fw.TrueFirst(a.PerModel, b.PerModel), strings.Compare(a.Resource, b.Resource), strings.Compare(a.Model, b.Model))
	})...)
}
