package cluster

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/internal/humanize"
)

// Warning is something unusable about an object.
type Warning struct {
	Object  string `json:"object"`
	Message string `json:"message"`
}

// warningSet has the warnings that nobody has taken yet.
type warningSet map[Warning]struct{}

// Warn implements framework.Cluster.
func (set warningSet) Warn(object, message string) { set[Warning{object, message}] = struct{}{} }

// TakeWarnings returns the warnings, sorted, and forgets them.
func (set warningSet) TakeWarnings() []Warning {
	warnings := slices.SortedFunc(maps.Keys(set), func(a, b Warning) int {
		return cmp.Or(strings.Compare(a.Object, b.Object), strings.Compare(a.Message, b.Message))
	})
	clear(set)
	return warnings
}

// FoldWarnings makes one of all the warnings that have the same message, such as those of a pool of nodes.
func FoldWarnings(warnings []Warning) (folded []Warning) {
	objects := map[string][]string{}
	for _, w := range warnings {
		if objects[w.Message] == nil {
			folded = append(folded, w)
		}
		objects[w.Message] = append(objects[w.Message], w.Object)
	}
	for i := range folded {
		folded[i].Object = humanize.Some(objects[folded[i].Message], 3)
	}
	return folded
}
