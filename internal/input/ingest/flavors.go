package ingest

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/workload"
)

// flavorChoice is the kinds of node in which a gang's queue has a quota each, and the one that the gang has taken.
type flavorChoice struct {
	among []workload.Flavor
	taken string
}

type flavorAccount struct {
	queue            *fw.Queue
	flavor, resource string
}

// flavorChoices has the gangs whose queue has flavors.
type flavorChoices map[*gangEntry]flavorChoice

func (choices flavorChoices) note(d *draft) {
	if len(d.Flavors) == 0 {
		delete(choices, d.entry)
		return
	}
	choices[d.entry] = flavorChoice{d.Flavors, d.Flavor}
}

// assign gives each gang the flavor in which it runs, or else the first with quota left. It reports whether that changes any.
func (choices flavorChoices) assign(touch func(*gangEntry)) (changed bool) {
	if len(choices) == 0 {
		return false
	}
	maps.DeleteFunc(choices, func(g *gangEntry, _ flavorChoice) bool { return len(g.members) == 0 })
	used := map[flavorAccount]float64{}
	for _, g := range slices.SortedFunc(maps.Keys(choices), func(x, y *gangEntry) int {
		a, b := &x.model, &y.model
		return cmp.Or(fw.TrueFirst(a.Root.Active > 0, b.Root.Active > 0), cmp.Compare(b.Priority, a.Priority), a.Created.Compare(b.Created), strings.Compare(a.Key()+a.Kind, b.Key()+b.Kind))
	}) {
		choice := choices[g]
		if taken := takeFlavor(&g.model, choice.among, used); taken != choice.taken {
			choices[g], changed = flavorChoice{choice.among, taken}, true
			touch(g)
		}
	}
	return changed
}

// takeFlavor returns "" if none has quota left. The gang may then borrow, or claim room, in any.
func takeFlavor(gang *fw.Gang, flavors []workload.Flavor, used map[flavorAccount]float64) string {
	running := slices.IndexFunc(gang.Pods, func(pod *fw.Pod) bool { return pod.State.Active() && pod.Node.Object != nil })
	for _, flavor := range flavors {
		needs, fits := map[flavorAccount]float64{}, true
		for resource, quota := range flavor.Quota {
			account, d := flavorAccount{gang.Queue, flavor.Name, resource}, fw.Dimension{Resource: resource}
			for _, pod := range slices.Concat(gang.Pods, gang.Later) {
				if pod.State.Active() || pod.Later || pod.Eligible() && gang.Barred == nil {
					needs[account] += float64(d.Need(pod.Shape, 0))
				}
			}
			fits = fits && (needs[account] == 0 || !d.Above(used[account]+needs[account], quota))
		}
		if running >= 0 {
			fits = labels.SelectorFromValidatedSet(flavor.NodeLabels).Matches(labels.Set(gang.Pods[running].Node.Object.Labels))
		}
		if fits {
			for account, need := range needs {
				used[account] += need
			}
			return flavor.Name
		}
	}
	return ""
}
