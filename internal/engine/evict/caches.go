package evict

import (
	"maps"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
	"github.com/berth-scheduler/berth/internal/engine/rank"
)

// rights is the part of a ClaimKey that decides which pods a claim may evict. Claims
// with different keys and equal rights share their estimates.
type rights struct {
	action   fw.Action
	queue    *fw.Queue
	priority int32
	// withinQuota has a bit for each depth at which the step keeps its queue within quota,
	// and charged and lacks one for each dimension in which it asks for something, and is short.
	withinQuota, charged, lacks uint64
	// patient says that it has waited long enough to take any work for a share.
	patient, hurried bool
	// namespace and podPriority are set where they bear on who outranks whom.
	namespace   string
	podPriority int32
	// only is set for a gang that has rights of its own.
	only       *fw.Gang
	ownSurplus bool
}

// caches is what the searches of one cycle share.
type caches struct {
	*tools
	holders   holders
	floors    map[floorsKey]*floors
	estimates map[estimatesKey]*estimates
	// endings is nil until a search asks for them.
	endings []ending
	// pools last until the next decision, and failures until one that could help.
	pools    map[poolKey]*pool
	failures map[rights][]failure
	// remedied says that a filter has named gaps of its own, so a pod that asks for more may be the easier one.
	remedied bool
	// unmovable are the shapes that the estimates take to have no room anywhere.
	unmovable map[*fw.Shape]*policyset.Profile
	// overuse is each queue's when reclaim last looked.
	overuse map[*fw.Queue][2]int
	// minRuntimes says that some are set, so that even a move depends on the claimant's queue.
	minRuntimes bool
}

func newCaches(t *tools) *caches {
	hasOwn := func(q *fw.Queue) bool { return q.PreemptMinRuntime != nil || q.ReclaimMinRuntime != nil }
	return &caches{tools: t, holders: holders{tools: t, measured: map[*fw.Group]measuredGroup{}}, floors: map[floorsKey]*floors{},
		estimates: map[estimatesKey]*estimates{}, pools: map[poolKey]*pool{}, failures: map[rights][]failure{},
		unmovable:   map[*fw.Shape]*policyset.Profile{},
		minRuntimes: t.batch.PreemptMinRuntime.Duration+t.batch.ReclaimMinRuntime.Duration > 0 || slices.ContainsFunc(t.cluster.Queues(), hasOwn)}
}

func (c *caches) rightsOf(claim *fw.Claim) rights {
	gang := claim.Step.Gang
	r := rights{action: claim.Action, queue: gang.Queue, priority: claim.Step.Priority(), hurried: claim.Hurried, ownSurplus: mayTakeOwnSurplus(claim.Action, claim.Step)}
	if claim.Action == fw.Preempt && gang.Queue.NamedPriorities {
		r.namespace, r.podPriority = gang.Namespace, gang.PodPriority
	}
	if r.ownSurplus || c.policies.InspectGangs || gang.ReclaimsLowerOnly || claim.Action == fw.Reclaim && claim.Step.Pods[0].Owner.Surges() || claim.Action == fw.Preempt && c.backfilledReservation(gang) != nil {
		r.only = gang
	}
	if claim.Action == fw.Consolidate && !c.minRuntimes {
		r.queue = nil
	}
	if claim.Action != fw.Reclaim {
		return r
	}
	// Siblings meet any lender at the same level of the tree, and their scopes leave out the queues that lend nothing.
	r.queue = gang.Queue.Parent
	r.priority, r.patient = 0, !claim.Now.Before(claim.PatienceEnds)
	for q := gang.Queue; q != nil; q = q.Parent {
		if c.policies.Shares.WithinQuota(q, claim) {
			r.withinQuota |= 1 << q.Depth
		}
	}
	for dim, amount := range claim.Step.Charge {
		if amount > 0 && dim >= 64 {
			r.only = gang
		} else if amount > 0 {
			r.charged |= 1 << dim
		}
		if claim.Lacks(dim) && dim < 64 {
			r.lacks |= 1 << dim
		}
	}
	if c.overuse == nil {
		c.overuse = map[*fw.Queue][2]int{}
		for _, q := range c.cluster.Queues() {
			c.overuse[q] = c.overuseOf(q)
		}
	}
	return r
}

func (c *caches) overuseOf(q *fw.Queue) [2]int {
	quota, entitlement := c.policies.Shares.Overuse(q)
	return [2]int{quota, entitlement}
}

// noteDecision drops what a decision may have made too gloomy. An estimate
// that it has made too rosy is put right when it is used.
func (c *caches) noteDecision(gangs []*fw.Gang, freed []*fw.Node) {
	clear(c.pools)
	if len(freed) > 0 {
		clear(c.failures)
	}
	for shape, profile := range c.unmovable {
		if slices.ContainsFunc(freed, func(node *fw.Node) bool { return c.placer.Ranker.Rate(shape, profile, node).Fit != rank.Never }) {
			c.drop(func(r rights) bool { return r.action == fw.Consolidate })
			clear(c.unmovable)
		}
	}
	for _, gang := range gangs {
		c.holders.noteDecision(gang)
		for q := gang.Queue; q != nil && c.overuse != nil; q = q.Parent {
			was, is := c.overuse[q], c.overuseOf(q)
			if is[0] > was[0] || is[1] > was[1] {
				c.drop(func(r rights) bool { return r.action == fw.Reclaim && (r.withinQuota != 0 || is[1] > was[1]) })
			}
			c.overuse[q] = is
		}
	}
}

func (c *caches) drop(outdated func(rights) bool) {
	maps.DeleteFunc(c.estimates, func(key estimatesKey, _ *estimates) bool { return outdated(key.rights) })
	maps.DeleteFunc(c.failures, func(key rights, _ []failure) bool { return outdated(key) })
}

// pool is every pod that some claimants may evict. It is sorted only if a generator asks for the order.
type pool struct {
	candidates []candidate
	sorted     bool
}

type poolKey struct {
	rights
	scope scope
}

type estimatesKey struct {
	rights
	scope   scope
	shape   *fw.Shape
	profile *policyset.Profile
}

// These bound the memory of a cycle with many kinds of claimant.
const (
	maxPools     = 16
	maxEstimates = 1 << 20
	maxFailures  = 64
)

func (c *caches) keepPool(key poolKey, p *pool) {
	if len(c.pools) == maxPools {
		clear(c.pools)
	}
	c.pools[key] = p
}

func (c *caches) estimatesOf(key estimatesKey) *estimates {
	if known := c.estimates[key]; known != nil {
		return known
	}
	if len(c.estimates) >= max(16, maxEstimates/max(1, len(c.cluster.Nodes()))) {
		clear(c.estimates)
	}
	f := c.floorsFor(key.scope, key.shape)
	c.estimates[key] = &estimates{orders: &c.policies.Orders, floors: f, asOf: f.asOf, replaced: map[fw.NodeID]*estimate{}, all: ranking{}}
	return c.estimates[key]
}

// failure is a step of alike pods for which too few nodes could be cleared.
type failure struct {
	plan.ClaimKey
	// exact says that it tells nothing of other shapes.
	exact bool
}

// covers reports whether a step with the same rights is no easier.
func (f *failure) covers(key *plan.ClaimKey) bool {
	return key.Count >= f.Count && key.Profile == f.Profile && key.Examined == f.Examined && key.Queue == f.Queue && key.Priority == f.Priority &&
		key.Preemptible == f.Preemptible && key.Class == f.Class && key.Estimate == f.Estimate && key.Deadline == f.Deadline && (f.Constraint == nil || key.Constraint == f.Constraint) &&
		(key.Shape == f.Shape || !f.exact && noEasierThan(key.Shape, f.Shape))
}

func isUniform(key *plan.ClaimKey) bool { return key.Only == nil && key.Mix == "" }

func (c *caches) knownToFail(r rights, key *plan.ClaimKey) bool {
	return isUniform(key) && slices.ContainsFunc(c.failures[r], func(f failure) bool { return f.covers(key) })
}

func (c *caches) addFailure(r rights, key plan.ClaimKey) {
	if isUniform(&key) {
		kept := c.failures[r]
		c.failures[r] = append(kept[max(0, len(kept)-maxFailures+1):], failure{key, c.remedied})
	}
}

// noEasierThan reports whether a node that can take s can also take o.
func noEasierThan(s, o *fw.Shape) bool {
	if s == o {
		return true
	}
	return s.Rules.ID() == o.Rules.ID() && len(o.Ports) == 0 && s.GPUResource() == o.GPUResource() && s.Bounded == o.Bounded &&
		s.Requests.Covers(&o.Requests) && s.OwnDevices >= o.OwnDevices && s.Slice.Devices == o.Slice.Devices &&
		s.Slice.Share >= o.Slice.Share && s.Slice.MiB >= o.Slice.MiB
}
