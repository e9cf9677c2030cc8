package framework

import (
	"iter"
	"time"
)

// Action is a ground for evicting.
type Action string

// The actions.
const (
	// Consolidate moves pods, and stops none for good.
	Consolidate Action = "Consolidate"
	// Reclaim takes from other queues.
	Reclaim Action = "Reclaim"
	// Preempt takes from lower priorities in the same queue.
	Preempt Action = "Preempt"
	// StaleGang stops a gang that runs below its minimum. It has no claimant.
	StaleGang Action = "StaleGang"
	// Reoptimize moves a pod that a Planner would have elsewhere. It is its own claimant.
	Reoptimize Action = "Reoptimize"
	// Failover moves a pod whose node has failed, or is outside its latency bound. It is its own claimant.
	Failover Action = "Failover"
	// Drain stops what runs on nodes under maintenance, or in a draining queue. It has no claimant.
	Drain Action = "Drain"
	// Shed stops preemptible work while a power budget is passed. It has no claimant.
	Shed Action = "PowerBudget"
	// Idle takes from gangs that a Forfeiter names, in any queue and at any priority.
	Idle Action = "Idle"
)

// Claim is a step's attempt to get room by evicting.
type Claim struct {
	Action Action
	// Step is nil if there is no claimant.
	Step *Step
	Now  time.Time
	// WaitingSince is when the step's pods began to wait, or their queue last started a gang as large if that is later.
	WaitingSince time.Time
	// PatienceEnds is when it will have waited long enough to take any work for a share.
	PatienceEnds time.Time
	// BriskUntil is set while pods end so often that room is soon had by waiting, to when that stops if no more do.
	BriskUntil time.Time
	// Lacks, which is set for Reclaim, reports whether a dimension is one that keeps the step off the nodes that it can use.
	Lacks func(dim int) bool
	// ForQuota marks a Reclaim after which the claimant's queue is still within its quota.
	ForQuota bool
	// Forfeited, which is set for Reclaim, is the GPU that may be taken as Idle beside what is reclaimed.
	Forfeited float64
	// Hurried says that the step already has room that is slow to come free, and seeks only room that comes sooner.
	Hurried bool
	// NextChange is the earliest time given to RetryAt.
	NextChange time.Time
}

// Brisk reports whether BriskUntil is set.
func (c *Claim) Brisk() bool { return !c.BriskUntil.IsZero() }

// Strands reports whether a pod Crowds the claimant off GPUs that are not its own. One that holds a GPU does
// so only beside an idle one. If it holds less than twice its part, brisk turnover gets its chance first.
func (c *Claim) Strands(pod *Pod) bool {
	if pod.Node == nil || pod.HeldGPUs() == 0 {
		return c.Crowds(pod)
	}
	if !hasIdleGPU(pod.Node, &pod.Gang.Queue.Accounts[DimGPU].Dimension) || !c.Crowds(pod) {
		return false
	}
	if !c.Brisk() || !c.Now.Before(c.PatienceEnds) || pod.hoardsBy(2, CPU) || pod.hoardsBy(2, Memory) {
		return true
	}
	c.RetryAt(c.PatienceEnds)
	return false
}

func hasIdleGPU(node *Node, gpu *Dimension) bool {
	if node.Soon.SharedGPUs > 0 {
		return node.IdleGPUs(&node.Soon) > 0
	}
	return gpu.Free(node) > 0
}

// Crowds reports whether a pod holds more than its part of the CPU or memory that a claimant
// lacks for its GPU quota, with no stated quota behind that.
func (c *Claim) Crowds(pod *Pod) bool {
	if !c.ForQuota || c.Step.Charge[DimGPU] == 0 || pod.Node == nil {
		return false
	}
	for _, dim := range [...]int{DimCPU, DimMemory} {
		if q := pod.Gang.Queue; q.OmitsQuota(dim) && pod.Hoards(q.Accounts[dim].Dimension.Resource) && c.Lacks(dim) {
			return true
		}
	}
	return false
}

// RetryAt is for a filter whose refusal will end by itself: the claimant searches again then.
func (c *Claim) RetryAt(t time.Time) {
	if c.NextChange.IsZero() || t.Before(c.NextChange) {
		c.NextChange = t
	}
}

// Eviction is the least that a gang can give up so as to lose a certain pod:
// that pod if it is surplus, else a surplus subgroup, else all the rest.
type Eviction struct {
	Gang *Gang
	Pods []*Pod
	// Whole says that the gang stops.
	Whole bool
	Harm
}

// Harm is what an eviction would do to the work that it ends.
type Harm struct {
	// Unsaved is the longest time that any of that work would lose.
	Unsaved time.Duration
	// Disruptive says that a pod would not come back, is a service's only ready replica, or has asked not to be disturbed.
	Disruptive bool
	// EndsOwner says that the pods' controller would stop its other pods too.
	EndsOwner bool
}

// Verdict is a policy's view of an eviction. The worst verdict stands.
type Verdict uint8

// The verdicts. The search uses a later one only if no earlier one will do.
const (
	Allowed Verdict = iota
	Reluctant
	LastResort
	Forbidden
)

// ClaimFilter may deny a step the right to evict.
type ClaimFilter interface {
	MayClaim(claim *Claim) bool
}

// SearchStarter prepares for a search for victims, before any is taken.
type SearchStarter interface {
	StartSearch(claim *Claim)
}

// VictimFilter judges an eviction in the cluster as it is, that is, after the
// scenario's earlier evictions.
type VictimFilter interface {
	JudgeVictim(claim *Claim, eviction Eviction) Verdict
}

// ScenarioValidator judges a whole scenario, with the victims gone and the step placed.
type ScenarioValidator interface {
	ValidScenario(claim *Claim, evictions []Eviction) bool
}

// ScenarioGenerator proposes sets of victims. Generators run in order, and the
// least harmful scenario that any of them finds is carried out.
type ScenarioGenerator interface {
	Policy
	Generate(search Search)
}

// Search is a generator's means to build one scenario after another. It enforces
// every filter, so a generator can be neither wrong nor unsafe, only slow.
type Search interface {
	Claim() *Claim
	// Found reports whether some scenario has worked.
	Found() bool
	// Spent reports whether the generator must stop.
	Spent() bool
	// Hopeless reports whether the step would not fit even with every victim gone.
	Hopeless() bool

	// Victims yields the pods that may be evicted, in victim order.
	Victims() iter.Seq[*Pod]
	// CountVictims counts them, stopping at limit.
	CountVictims(limit int) int
	// Domains yields the sets of nodes that the step could be kept to, most promising first.
	Domains() iter.Seq[*NodeSet]

	// Take adds a pod's Eviction to the scenario, unless a filter forbids it.
	Take(pod *Pod) bool
	// MakeRoom adds, for one pod of the step after another, the least harmful
	// victims on any one node of the set. It returns the last node that it used.
	MakeRoom(within *NodeSet) (node *Node, ok bool)
	// Avoid keeps MakeRoom off a node from now on.
	Avoid(node *Node)
	// Promising reports whether the scenario so far does less harm than the best one found.
	Promising() bool

	// Try adds the victims that the queue's limits call for, places the step, puts
	// back spare victims and keeps the scenario if it is the best so far. It
	// reports whether it worked, and then calls Reset.
	Try() bool
	// Reset empties the scenario.
	Reset()
}
