package evict

import (
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/heap"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
)

// rights is equal for claims that may evict the same pods.
type rights struct {
	queue    *fw.Queue
	priority int32
	// withinQuota has a bit for each level at which the step keeps its queue within quota.
	withinQuota uint64
	// holder is set for a gang with a reservation, which has rights of its own.
	holder *fw.Gang
}

func (t *tools) rightsOf(action fw.Action, step *fw.Step) rights {
	gang := step.Gang
	r := rights{queue: gang.Queue, priority: gang.Priority}
	switch action {
	case fw.Consolidate:
		r.queue = nil
	case fw.Reclaim:
		r.priority = 0
		for q := gang.Queue; q != nil; q = q.Parent {
			if t.policies.Shares.Standing(q, step.Charge) == 0 {
				r.withinQuota |= 1 << q.Depth
			}
		}
	}
	if t.cluster.ReservationOf(gang) != nil {
		r.holder = gang
	}
	return r
}

// caches is what the searches of one action share.
type caches struct {
	failed  map[*fw.Queue]*Failures
	pools   map[rights]*pool
	byShape map[estimatesKey]*estimates
	// remedied says that a filter has named gaps of its own, so a pod that asks for more may be the easier one.
	remedied bool
}

func newCaches() *caches {
	return &caches{failed: map[*fw.Queue]*Failures{}, pools: map[rights]*pool{}, byShape: map[estimatesKey]*estimates{}}
}

// pool is every pod that some claimants may evict. It is sorted only if a generator asks for the order.
type pool struct {
	candidates []candidate
	sorted     bool
}

type estimatesKey struct {
	rights
	shape   *fw.Shape
	profile *policyset.Profile
}

// These bound the memory of a cycle with many kinds of claimant.
const (
	maxPools     = 16
	maxEstimates = 1 << 20
)

func (c *caches) keepPool(key rights, p *pool) {
	if len(c.pools) == maxPools {
		clear(c.pools)
	}
	c.pools[key] = p
}

func (c *caches) estimates(key estimatesKey, t *tools) *estimates {
	if known := c.byShape[key]; known != nil {
		return known
	}
	nodes := len(t.cluster.Nodes())
	if len(c.byShape) >= max(16, maxEstimates/max(1, nodes)) {
		clear(c.byShape)
	}
	c.byShape[key] = &estimates{orders: &t.policies.Orders, byNode: make([]*estimate, nodes), heaps: map[*fw.Queue]*heap.Heap[*estimate]{}}
	return c.byShape[key]
}

// Failure is a step of alike pods that found no room.
type Failure struct {
	shape      *fw.Shape // nil if nothing can be learnt from it
	count      int
	priority   int32
	constraint *fw.Constraint
	pinned     bool
	// exact says that it tells nothing of other shapes.
	exact bool
}

// Failures lets a search skip the steps that are no easier than one that failed.
type Failures []Failure

const maxFailures = 64

// FailureOf describes a step.
func (e *Evictor) FailureOf(step *fw.Step) Failure {
	gang := step.Gang
	if key, plain := plan.FitKeyOf(e.policies, step); !plain || key.Mix != "" || e.cluster.ReservationOf(gang) != nil {
		return Failure{}
	}
	return Failure{step.Pods[0].Shape, len(step.Pods), gang.Priority, gang.Root.Topology, !gang.Preemptible, false}
}

func (f Failure) noEasierThan(o Failure) bool {
	return f.count >= o.count && f.priority <= o.priority && (f.pinned || !o.pinned) &&
		(o.constraint == nil || f.constraint == o.constraint) && (f.shape == o.shape || !o.exact && f.shape.NoEasierThan(o.shape))
}

func (fs Failures) cover(f Failure) bool {
	return f.shape != nil && slices.ContainsFunc(fs, f.noEasierThan)
}

func (fs *Failures) add(f Failure) {
	if f.shape != nil {
		kept := slices.DeleteFunc(*fs, func(o Failure) bool { return o.noEasierThan(f) })
		*fs = append(kept[max(0, len(kept)-maxFailures+1):], f)
	}
}
