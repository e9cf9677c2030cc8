package cluster

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// maxHistory is how many controllers are remembered, which keeps the checkpoint well inside a ConfigMap.
const maxHistory = 5000

// History counts the pods that berth has evicted, by controller, as those outlive their pods.
type History struct {
	byController map[types.UID]Evictions
	// Version changes with the counts.
	Version uint64
}

// Evictions is how many pods of one controller have been evicted, and when the last was.
type Evictions struct {
	Controller types.UID
	Pods       int
	Last       time.Time
}

// Of returns how many of a controller's pods have been evicted.
func (h *History) Of(controller types.UID) int {
	if len(h.byController) == 0 {
		return 0
	}
	return h.byController[controller].Pods
}

// Add counts one more eviction, or with -1 takes back one that was not carried out.
func (h *History) Add(controller types.UID, pods int, now time.Time) {
	if controller != "" {
		h.set(Evictions{controller, max(0, h.Of(controller)+pods), now.Truncate(time.Second)})
	}
}

// Restore takes in the counts of an earlier process, where they are higher.
func (h *History) Restore(all []Evictions) {
	for _, e := range all {
		if e.Pods > h.Of(e.Controller) {
			h.set(e)
		}
	}
}

func (h *History) set(e Evictions) {
	if h.byController == nil {
		h.byController = map[types.UID]Evictions{}
	}
	h.byController[e.Controller] = e
	h.Version++
	if len(h.byController) <= maxHistory {
		return
	}
	for _, old := range h.All()[maxHistory*9/10:] {
		delete(h.byController, old.Controller)
	}
}

// All returns the counts, the latest first.
func (h *History) All() []Evictions {
	return slices.SortedFunc(maps.Values(h.byController), func(a, b Evictions) int {
		return cmp.Or(b.Last.Compare(a.Last), cmp.Compare(a.Controller, b.Controller))
	})
}
