package mixed

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/berth-scheduler/berth/internal/input/objects"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

// guarded are the values of the label app that disruption budgets select.
var guarded = []string{"web", "db"}

func (g *generator) drawQueueTree() {
	for i := range pick(g, 0, 1, 2, 2, 2, 3, 3, 4) {
		top := fmt.Sprint("q", i)
		if g.chance(65) {
			g.leaves = append(g.leaves, top)
			continue
		}
		for _, suffix := range []string{"a", "b"} {
			g.leaves = append(g.leaves, top+suffix)
			g.parents[top+suffix] = top
		}
	}
}

// use is what the running pods under a queue hold, with each GPU share rounded up.
type use struct{ gpus, protectedGPUs, cpus, a100s, protectedA100s, nics, pods int }

func (g *generator) useOf(queue string) (u use) {
	for _, w := range g.workloads {
		if w.queue != queue && g.parents[w.queue] != queue {
			continue
		}
		for _, p := range w.pods {
			if p.seat == nil {
				continue
			}
			gpus := p.gpus + p.sharedGPUs + p.devices
			a100s := 0
			if p.seat.node.model == "A100" {
				a100s = p.gpus + p.sharedGPUs
			}
			u.gpus += gpus
			u.a100s += a100s
			u.cpus += p.cpus
			u.pods++
			if p.nic {
				u.nics++
			}
			if w.protected {
				u.protectedGPUs += gpus
				u.protectedA100s += a100s
			}
		}
	}
	return u
}

// queues sets quotas and limits around what each queue holds, so that some borrow, some are owed and some are at their limit.
func (g *generator) queues() Manifest {
	names := slices.Clone(g.leaves)
	for _, leaf := range g.leaves {
		if parent := g.parents[leaf]; parent != "" && !slices.Contains(names, parent) {
			names = append(names, parent)
		}
	}
	var all []Manifest
	for i, name := range names {
		u := g.useOf(name)
		resources := "gpu: " + g.terms(u.gpus, u.protectedGPUs)
		if g.chance(10) {
			resources += fmt.Sprintf(", cpu: {quota: -1, limit: %d}", 1000*(u.cpus+pick(g, 0, 4, 16)))
		}
		if g.chance(12) {
			resources += ", gpuModels: {A100: " + g.terms(u.a100s, u.protectedA100s) + "}"
		}
		if g.rarely(2 * g.nics) {
			resources += ", extended: {" + nic + ": " + g.terms(u.nics, 0) + "}"
		}
		spec := []string{"resources: {" + resources + "}", fmt.Sprint("priority: ", pick(g, 100, 100, 100, 200))}
		spec = append(spec, g.drawRareTerms(name, u)...)
		if parent := g.parents[name]; parent != "" {
			spec = append(spec, "parentQueue: "+parent)
		}
		if g.chance(12) {
			spec = append(spec, pick(g, "preemptMinRuntime: 30m", "reclaimMinRuntime: 30m"))
		}
		all = append(all, object(objects.Queue, name, time.Duration(100-i)*time.Hour, "", "spec: {"+strings.Join(spec, ", ")+"}"))
	}
	return Join(all...)
}

func (g *generator) terms(held, protected int) string {
	quota := max(protected, pick(g, 0, held/2, held/2, held, held+2, held+4, 2*held+8))
	limit := -1
	if g.chance(25) {
		limit = max(quota, held+pick(g, 0, 1, 2, 4))
	}
	lending := ""
	if g.rarely(g.rareTerms) {
		lending = fmt.Sprint(", lendingLimit: ", pick(g, 0, 1, quota/2))
	}
	return fmt.Sprintf("{quota: %d, limit: %d, overQuotaWeight: %d%s}", quota, limit, pick(g, 1, 1, 1, 2, 0), lending)
}

func (g *generator) drawRareTerms(queue string, u use) (spec []string) {
	terms := []string{"order: StrictFIFO", "nodeSelector: {matchExpressions: [{key: rack, operator: NotIn, values: [r1]}]}", fmt.Sprint("maxRunningGangs: ", 1+2*u.pods/3)}
	if slices.Contains(g.leaves, queue) {
		terms = append(terms, "default: true")
	}
	for _, term := range terms {
		if g.rarely(g.rareTerms) {
			spec = append(spec, term)
		}
	}
	return spec
}

func (g *generator) disruptionBudgets() Manifest {
	var all []Manifest
	for _, app := range guarded {
		healthy := 0
		for _, w := range g.workloads {
			for _, p := range w.pods {
				if p.Labels["app"] == app && p.seat != nil && p.DeletionTimestamp == nil {
					healthy++
				}
			}
		}
		allowed := min(healthy, pick(g, 0, 1, 1, 2, 4))
		all = append(all, Objectf(objects.Budget, app, "spec: {minAvailable: %d, selector: {matchLabels: {app: %s}}}, status: {disruptionsAllowed: %d}",
			healthy-allowed, app, allowed))
	}
	return Join(all...)
}
