package check

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// checkLending verifies that a queue that borrows leaves free the idle quota that its siblings do not lend.
func checkLending(a *audit) {
	var before map[account]*balance
	for _, keeper := range a.queues {
		if path, _ := pathOf(a.queues, keeper.name); len(keeper.kept) == 0 || !isSound(path) {
			continue
		}
		if before == nil {
			before = a.balancesOf(a.atStart())
		}
		for resource, kept := range keeper.kept {
			if idle := kept - before[account{keeper, resource, false}].total(); idle > slack {
				checkKeptFree(a, keeper, resource, idle)
			}
		}
	}
}

// atStart returns the pods that have a node before the plan.
func (a *audit) atStart() map[*pod]tenant {
	tenants := map[*pod]tenant{}
	for _, p := range a.pods {
		if p.before.node != "" {
			tenants[p] = tenant{p, p.before, false}
		}
	}
	return tenants
}

func (a *audit) serves(node *corev1.Node) bool {
	return !node.Spec.Unschedulable && !a.failed(node.Name)
}

func checkKeptFree(a *audit, keeper *queue, resource string, idle float64) {
	free, least := freeBeforeArrivals(a, resource)
	implicit := &queue{name: defaultQueue, terms: map[string]terms{queueCPU: {unlimited, unlimited}, queueMemory: {unlimited, unlimited}}}
	held, taken := map[*queue]float64{}, map[*queue]float64{}
	for _, p := range a.pods {
		path := a.usablePathOf(p)
		if queueOf(p) == defaultQueue && a.queues[defaultQueue] == nil {
			path = []*queue{implicit}
		}
		i := slices.IndexFunc(path, func(q *queue) bool { return q != keeper && q.parent == keeper.parent })
		switch {
		case i < 0:
		case p.stays():
			held[path[i]] += a.chargeOf(p, a.nodes[p.after.node], false).amounts[resource]
		case a.isNew(p) && a.serves(a.nodes[p.after.node]) && a.admits(p.gang.Queue, p.Namespace) && (p.gang.Kind != "PodGroup" || p.gang.object != nil):
			taken[path[i]] += least(p)
		}
	}
	for q, amount := range taken {
		if amount > 0 && held[q]+amount > q.terms[resource].quota+slack && free-amount < idle-slack {
			a.fault("queue %s borrows %s that the lendingLimit of queue %s keeps free", q.name, resource, keeper.name)
		}
	}
}

// freeBeforeArrivals returns what the nodes that serve have free once all has left, and a function for the least of that which a pod can take.
func freeBeforeArrivals(a *audit, resource string) (free float64, least func(*pod) float64) {
	units := map[corev1.ResourceName]float64{}
	for _, node := range a.nodes {
		has := a.offersOf(node)
		if a.serves(node) {
			staying := slices.DeleteFunc(slices.Clone(a.settled.byNode[node.Name]), func(t tenant) bool { return t.comes })
			free += max(0, has[resource]-a.loadOf(staying)[resource])
		}
		for name := range node.Status.Allocatable {
			unit := a.gpus.unit(name, node)
			units[name] = min(unit, cmp.Or(units[name], unit))
		}
	}
	switch {
	case resource == queueGPU:
		free += a.gpus.inSlices("")
	case resource != queueCPU && resource != queueMemory && len(a.gpus.classes[corev1.ResourceName(resource)]) > 0:
		free = unlimited
	}
	return free, func(p *pod) (amount float64) {
		if resource != queueGPU {
			return cmp.Or(inQueueUnits(p.requests())[resource], extendedIn(p.requests())[resource])
		}
		for name, count := range p.requests() {
			amount += units[name] * count.AsApproximateFloat64()
		}
		return amount
	}
}

// offersOf returns a node's size in the units of a Queue.
func (a *audit) offersOf(node *corev1.Node) map[string]float64 {
	has := inQueueUnits(node.Status.Allocatable)
	maps.Copy(has, extendedIn(node.Status.Allocatable))
	has[queueGPU] = a.gpus.boardsOf(node)
	return has
}
