package check

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/internal/input/objects"
)

// charge is what a pod on a node costs its queues.
type charge struct {
	// amounts leaves out the claims, which pods may share. Those have their GPUs by namespace and name.
	amounts, claims map[string]float64
	// model is the resource under which its GPUs count once more.
	model string
}

func (a *audit) chargeOf(p *pod, node *corev1.Node, kai bool) charge {
	c := charge{inQueueUnits(p.requests()), map[string]float64{}, modelPrefix + a.gpus.modelOf(node)}
	maps.Copy(c.amounts, extendedIn(p.requests()))
	c.amounts[queueGPU] = a.gpus.requested(p, node, kai)
	c.amounts[c.model] = c.amounts[queueGPU]
	for _, u := range a.claimsOf(p) {
		c.claims[p.Namespace+"/"+u.name] = a.gpus.claimed(u, p)
	}
	return c
}

// in returns the charge in one resource, without the claims that are paid for. It adds its own to those.
func (c charge) in(resource string, paid map[string]bool) float64 {
	amount := c.amounts[resource]
	for name, gpus := range c.claims {
		if (resource == queueGPU || resource == c.model) && !paid[name] {
			amount, paid[name] = amount+gpus, true
		}
	}
	return amount
}

// loadOf returns what some pods hold in all, by resource.
func (a *audit) loadOf(tenants []tenant) map[string]float64 {
	load, paid := map[string]float64{}, map[string]bool{}
	for _, t := range tenants {
		c := a.chargeOf(t.pod, a.nodes[t.node], false)
		for resource := range c.amounts {
			if resource != c.model {
				load[resource] += c.in(resource, paid)
			}
		}
	}
	return load
}

// account is what one queue holds of one resource, in all or through its non-preemptible pods.
type account struct {
	queue          *queue
	resource       string
	nonPreemptible bool
}

// balance is an account once all has settled.
type balance struct {
	staying, arriving float64
	arrivals          []*pod
	// each is what every pod in it holds.
	each map[*pod]float64
	// moving is what the open moves of earlier plans hold, by moved pod.
	moving map[*pod]float64
	// claims are the resource claims that it has been charged, each only once.
	claims map[string]bool
}

// checkQueues verifies that each placed pod may use its queue, and that no arrival takes a queue past a limit,
// or its non-preemptible pods past a quota.
func checkQueues(a *audit) {
	balances := map[account]*balance{}
	// A claim that a staying pod holds is charged to that pod.
	for _, p := range a.pods {
		if p.gang != nil && p.stays() {
			a.post(balances, p, a.nodes[p.after.node])
		}
	}
	for _, p := range a.arrivals {
		if p.gang != nil {
			a.post(balances, p, a.nodes[p.after.node])
			checkAdmitted(a, p)
		}
	}
	for p, node := range a.openMoves() {
		a.post(balances, p, node)
	}
	for key, b := range balances {
		checkBalance(a, key, b)
	}
}

// checkAdmitted lets a gang whose queue has closed to it replace the members that it has lost.
func checkAdmitted(a *audit, p *pod) {
	path, usable := pathOf(a.queues, p.gang.Queue)
	if excused := p.placed && a.onlyReplaces(p.gang); !excused && (!usable || !a.admits(p.gang.Queue, p.Namespace)) {
		a.fault("%s gets a node although it cannot use the queue %s", p.key, p.gang.Queue)
	}
	if node := a.nodes[p.after.node]; usable && !mayUse(path, node) {
		a.fault("%s goes to %s, outside the nodeSelector of the queue %s", p.key, node.Name, p.gang.Queue)
	}
}

func mayUse(path []*queue, node *corev1.Node) bool {
	return !slices.ContainsFunc(path, func(q *queue) bool { return q.nodes != nil && !selectorOf(q.nodes).Matches(labels.Set(node.Labels)) })
}

// post also charges a queue that has been given children for the pods that stay in it.
func (a *audit) post(balances map[account]*balance, p *pod, node *corev1.Node) {
	path, usable := pathOf(a.queues, p.gang.Queue)
	if !isSound(path) || !usable && !p.stays() {
		return
	}
	c := a.chargeOf(p, node, usable && path[0].kai)
	for _, q := range path {
		for resource := range q.terms {
			for _, key := range []account{{q, resource, false}, {q, resource, true}} {
				if key.nonPreemptible && p.gang.Preemptible {
					continue
				}
				if balances[key] == nil {
					balances[key] = &balance{each: map[*pod]float64{}, moving: map[*pod]float64{}, claims: map[string]bool{}}
				}
				balances[key].add(p, c.in(resource, balances[key].claims))
			}
		}
	}
}

// balancesOf returns the accounts as some pods would fill them.
func (a *audit) balancesOf(tenants map[*pod]tenant) map[account]*balance {
	balances := map[account]*balance{}
	for _, p := range a.pods {
		if t, there := tenants[p]; there && p.gang != nil {
			a.post(balances, p, a.nodes[t.node])
		}
	}
	return balances
}

// total is 0 for a nil balance.
func (b *balance) total() (sum float64) {
	if b == nil {
		return 0
	}
	for _, amount := range b.each {
		sum += amount
	}
	return sum
}

// checkLimitsAtOnce verifies that no pod is bound while victims and terminating pods still fill its queue's limit.
func checkLimitsAtOnce(a *audit) {
	if !slices.ContainsFunc(a.pods, func(p *pod) bool { return p.before.node != "" && !p.stays() }) {
		return
	}
	for key, b := range a.balancesOf(a.atOnce.byPod) {
		limit := key.queue.terms[key.resource].limit
		if key.nonPreemptible || strings.HasPrefix(key.resource, modelPrefix) || b.total() <= limit+slack {
			continue
		}
		if slices.ContainsFunc(b.arrivals, func(p *pod) bool { return p.bindsNow }) {
			a.fault("with the pods that have yet to leave, queue %s holds %v of %s, past its limit of %v", key.queue.name, b.total(), key.resource, limit)
		}
	}
}

// surgeCredit returns the most that one arrival's Deployment holds through the ReplicaSets that it is replacing.
func surgeCredit(a *audit, b *balance) (most float64) {
	byDeployment, byReplicaSet := map[objects.Ref]float64{}, map[objects.Ref]float64{}
	for p, amount := range b.each {
		if deployment := a.deploymentOf(p); deployment.Name != "" {
			byDeployment[deployment] += amount
			byReplicaSet[controllerOf(p)] += amount
		}
	}
	for _, p := range b.arrivals {
		most = max(most, byDeployment[a.deploymentOf(p)]-byReplicaSet[controllerOf(p)])
	}
	return most
}

func (b *balance) add(p *pod, amount float64) {
	b.each[p] = amount
	switch {
	case amount == 0:
	case p.stays():
		b.staying += amount
	case p.arrives():
		b.arriving += amount
		b.arrivals = append(b.arrivals, p)
	default:
		b.moving[p] = amount
	}
}

// slack allows for shares that are cut to millionths.
const slack = 1e-3

func checkBalance(a *audit, key account, b *balance) {
	if len(b.arrivals) == 0 {
		return
	}
	bound, what := key.queue.terms[key.resource].limit, "limit"
	if key.nonPreemptible {
		bound, what = key.queue.terms[key.resource].quota, "quota for non-preemptible pods"
	}
	held := b.staying + b.arriving
	if key.nonPreemptible && b.total() > bound {
		bound += surgeCredit(a, b)
	}
	if held > bound+slack {
		a.fault("queue %s holds %v of %s, past its %s of %v", key.queue.name, held, key.resource, what, bound)
		return
	}
	for moved, amount := range b.moving {
		// A hold may lapse if it is past the bound by itself, or yield to an earlier hold or to a pod that could evict it.
		yields := b.staying+amount > bound+slack || slices.ContainsFunc(b.arrivals, func(p *pod) bool {
			return p.Status.NominatedNodeName != "" || p.gang.Queue != moved.gang.Queue || p.gang.Priority > moved.gang.Priority
		})
		if !yields && held+amount > bound+slack {
			a.fault("queue %s holds %v of %s with the room of the moved pod %s, past its %s of %v", key.queue.name, held+amount, key.resource, moved.key, what, bound)
		}
	}
}
