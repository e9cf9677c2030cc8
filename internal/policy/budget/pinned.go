package budget

import (
	"maps"
	"math"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	fw "github.com/berth-scheduler/berth/framework"
)

// A pod is pinned if its budget would never let it go. An evicted pod's successor may find no
// room, so a budget that lets one pod go at a time lets one go in all.

// promise is how many pods a budget keeps.
type promise struct {
	minAvailable, maxUnavailable *intstr.IntOrString
	// expected is the size of the pods' workloads, and allows the disruptions allowed, as the status says.
	expected, allows int
}

func promiseOf(pdb *policyv1.PodDisruptionBudget) promise {
	return promise{pdb.Spec.MinAvailable, pdb.Spec.MaxUnavailable, int(pdb.Status.ExpectedPods), int(pdb.Status.DisruptionsAllowed)}
}

// podCounts is what a budget's pods are like.
type podCounts struct {
	// wanted is how many their controller means to run, and gang how many must go together.
	running, wanted, gang int
	// scalable says that the disruption controller can tell the size of their workloads.
	scalable bool
}

// pins returns how many of the running pods would never be let go.
func (p *promise) pins(pods podCounts) int {
	expected, stay := max(pods.running, pods.wanted, p.expected), pods.running
	scaled := func(value *intstr.IntOrString) int {
		n, _ := intstr.GetScaledValueFromIntOrPercent(value, expected, true)
		return n
	}
	switch {
	case p.minAvailable != nil && p.minAvailable.Type == intstr.Int:
		stay = p.minAvailable.IntValue()
	case !pods.scalable && p.expected == 0:
	case p.minAvailable != nil:
		stay = scaled(p.minAvailable)
	case p.maxUnavailable != nil:
		stay = expected - scaled(p.maxUnavailable)
	}
	spare := min(pods.running, max(pods.running-stay, p.allows))
	if spare < min(pods.gang, pods.running) {
		return pods.running
	}
	return pods.running - spare
}

// members are the active pods that a budget selects.
type members struct {
	running, unscalable int
	// gangs counts them by the minimum of their gang.
	gangs map[int]int
	// held is what those that a quota does not count already are charged, by leaf and dimension.
	held map[*fw.Queue][]int64
}

func (m *members) podCounts() podCounts {
	c := podCounts{running: m.running, scalable: m.unscalable == 0}
	for size := range m.gangs {
		c.gang = max(c.gang, size)
	}
	return c
}

type member struct {
	budget   *budget
	queue    *fw.Queue
	charge   []int64
	gang     int
	scalable bool
}

// pinned is what each queue's pinned pods hold. It catches up only when it is asked.
type pinned struct {
	byPod   map[*fw.Pod]member
	byQueue map[*fw.Queue][]int64
	dirty   map[*fw.Pod]struct{}
	// overlap has the pods of several budgets, which the API server never evicts.
	overlap *budget
	// These say what the rest was worked out for.
	version int
	queue   *fw.Queue
}

func (p *pinned) note(pod *fw.Pod) {
	if p.dirty != nil {
		p.dirty[pod] = struct{}{}
	}
}

// catchUp returns what is pinned, by queue and dimension.
func (p *Policy) catchUp() map[*fw.Queue][]int64 {
	if first := p.cluster.Queues()[0]; p.pinned.queue != first || p.pinned.version != p.index.version {
		p.pinned = pinned{map[*fw.Pod]member{}, map[*fw.Queue][]int64{}, map[*fw.Pod]struct{}{}, &budget{}, p.index.version, first}
		for b := range maps.Values(p.index.byName) {
			b.members = members{}
		}
		for pod := range p.cluster.Pods() {
			p.recount(pod)
		}
	}
	if len(p.pinned.dirty) > 0 {
		for pod := range p.pinned.dirty {
			p.recount(pod)
		}
		p.pinned.dirty = map[*fw.Pod]struct{}{}
	}
	return p.pinned.byQueue
}

func (p *Policy) recount(pod *fw.Pod) {
	if old, counted := p.pinned.byPod[pod]; counted {
		delete(p.pinned.byPod, pod)
		p.pinned.count(old, -1)
	}
	if pod.Gang == nil || !pod.State.Active() {
		return
	}
	if b := p.budgetOf(pod); b != nil {
		m := member{b, pod.Gang.Queue, p.chargeOf(pod), pod.Gang.Root.Minimum(), isScalable(pod)}
		p.pinned.byPod[pod] = m
		p.pinned.count(m, +1)
	}
}

func isScalable(pod *fw.Pod) bool { return pod.Owner != nil && pod.Owner.Service }

// budgetOf returns nil for a pod that no budget selects.
func (p *Policy) budgetOf(pod *fw.Pod) *budget {
	switch budgets := p.index.selecting(pod); len(budgets) {
	case 0:
		return nil
	case 1:
		return budgets[0]
	}
	return p.pinned.overlap
}

// counted reports whether a gang's quota already bounds it as non-preemptible.
func counted(gang *fw.Gang) bool { return !gang.Preemptible && !gang.Queue.Implicit }

// maxCharge keeps the sums of absurd requests in range.
const maxCharge = math.MaxInt64 >> 16

func (p *Policy) chargeOf(pod *fw.Pod) []int64 {
	table := p.cluster.Dimensions()
	charge := make([]int64, len(table))
	for dim := 0; dim < len(table) && !counted(pod.Gang); dim++ {
		charge[dim] = p.cluster.ChargeIn(dim, pod, pod.Node)
		if dim == fw.DimGPU {
			charge[dim] = fw.AddCapped(charge[dim], pod.Shape.ClaimedGPUs)
		}
		charge[dim] = min(charge[dim], maxCharge)
	}
	return charge
}

func (p *pinned) count(m member, sign int) {
	b := m.budget
	p.post(b, -1)
	if b.held == nil {
		b.held, b.gangs = map[*fw.Queue][]int64{}, map[int]int{}
	}
	b.running += sign
	if !m.scalable {
		b.unscalable += sign
	}
	if b.gangs[m.gang] += sign; b.gangs[m.gang] == 0 {
		delete(b.gangs, m.gang)
	}
	addTo(b.held, m.queue, m.charge, int64(sign))
	p.post(b, +1)
}

// post adds to the queues the pinned part of what a budget's pods hold, or with sign -1 takes it out.
func (p *pinned) post(b *budget, sign int64) {
	if b.running == 0 {
		return
	}
	part := float64(b.pins(b.podCounts())) / float64(b.running)
	for leaf, held := range b.held {
		amounts := make([]int64, len(held))
		for dim := range held {
			amounts[dim] = int64(math.Round(float64(held[dim]) * part))
		}
		for q := leaf; q != nil; q = q.Parent {
			addTo(p.byQueue, q, amounts, sign)
		}
	}
}

func addTo(totals map[*fw.Queue][]int64, q *fw.Queue, amounts []int64, sign int64) {
	total := totals[q]
	if total == nil {
		total = make([]int64, len(amounts))
		totals[q] = total
	}
	for dim, amount := range amounts {
		total[dim] += sign * amount
	}
	if !slices.ContainsFunc(total, func(amount int64) bool { return amount != 0 }) {
		delete(totals, q)
	}
}
