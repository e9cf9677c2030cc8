package engine

import (
	"cmp"
	"iter"
	"math"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
)

// harm is what evictions cost. Its fields compare in order, least first.
type harm struct {
	verdict  fw.Verdict
	priority int32
	// gpus is what gangs that are stopped whole lose, and pods how many running pods go.
	gpus fw.Share
	pods int
}

var noHarm = harm{priority: math.MinInt32}

func (h harm) plus(o harm) harm {
	return harm{max(h.verdict, o.verdict), max(h.priority, o.priority), fw.AddCapped(h.gpus, o.gpus), h.pods + o.pods}
}

func (h harm) compare(o harm) int {
	return cmp.Or(cmp.Compare(h.verdict, o.verdict), cmp.Compare(h.priority, o.priority), cmp.Compare(h.gpus, o.gpus), h.pods-o.pods)
}

// unit is an eviction that the filters allow.
type unit struct {
	fw.Eviction
	harm harm
	// from is where each pod was.
	from []fw.Position
}

// evictionOf returns the least that a pod's gang must give up to lose it, so
// that it is never left running below its minimum.
func (e *Engine) evictionOf(pod *fw.Pod) fw.Eviction {
	if group := spareAround(pod); group != nil {
		return e.allOf(pod.Gang, group)
	}
	return fw.Eviction{Gang: pod.Gang, Pods: []*fw.Pod{pod}, Whole: len(pod.Gang.Pods) == 1}
}

// spareAround returns the smallest group around a pod that its gang can do
// without, which is the root if there is none, or nil if the pod can go alone.
func spareAround(pod *fw.Pod) *fw.Group {
	gang := pod.Gang
	switch {
	case len(gang.Pods) == 1:
		return nil
	case gang.Indivisible || !gang.Root.Satisfied():
		return gang.Root
	case !pod.Leader && survives(pod.Group, 1):
		return nil
	}
	group := pod.Group
	for ; group.Parent != nil && !pod.Leader; group = group.Parent {
		counted := group.Satisfied() && group.Minimum() > 0
		if (!counted || group.Parent.ChildrenShort() < 0) && survives(group.Parent, group.Active) {
			return group
		}
	}
	return gang.Root
}

// survives reports whether a group and those above it keep their minimum of pods with n fewer.
func survives(group *fw.Group, n int) bool {
	for g := group; g != nil; g = g.Parent {
		if g.Active-n+g.Succeeded < g.MinPods || g.Parent == nil && g.Active == n || g.ChildrenShort() > 0 {
			return false
		}
	}
	return true
}

func (e *Engine) allOf(gang *fw.Gang, group *fw.Group) fw.Eviction {
	eviction := fw.Eviction{Gang: gang, Whole: group == gang.Root}
	for _, pod := range gang.Pods {
		if pod.State.Active() && group.Contains(pod.Group) {
			eviction.Pods = append(eviction.Pods, pod)
		}
	}
	slices.SortFunc(eviction.Pods, e.comparePods)
	return eviction
}

func (e *Engine) judge(claim *fw.Claim, eviction fw.Eviction) (worst fw.Verdict) {
	if len(e.spared) > 0 && slices.ContainsFunc(eviction.Pods, func(pod *fw.Pod) bool { return !e.spared[pod].IsZero() }) {
		return fw.Forbidden
	}
	for _, filter := range e.victimJudges {
		if worst = max(worst, filter.JudgeVictim(claim, eviction)); worst == fw.Forbidden {
			break
		}
	}
	return worst
}

// evict takes a pod's room away. One that was only planned just waits again.
func (e *Engine) evict(pod *fw.Pod) {
	if pod.State.Planned() {
		e.c.Move(pod, fw.Position{State: fw.Waiting})
	} else {
		to := pod.In(fw.Leaving)
		to.Backup = nil
		e.c.Move(pod, to)
	}
}

func evictable(pod *fw.Pod) bool {
	return (pod.State == fw.Running || pod.State.Planned()) && !pod.Daemon && !pod.StandIn
}

// inScope reports whether the claim's action reaches a pod at all.
func (s *search) inScope(pod *fw.Pod) bool {
	gang, claimant := pod.Gang, s.step.Gang
	if gang == nil || gang == claimant || !evictable(pod) {
		return false
	}
	q := gang.Queue
	if q == nil || q.Problem != "" || len(q.Children) > 0 || gang.Blocked != nil && gang.BlockedUntil.IsZero() {
		return false
	}
	var reached bool
	switch s.claim.Action {
	case fw.Consolidate:
		reached = !q.Implicit && gang.Priority <= claimant.Priority
	case fw.Reclaim:
		reached = q != claimant.Queue
	default:
		reached = q == claimant.Queue && gang.Priority < claimant.Priority || s.reservation.overstays(pod, s.claim.Now)
	}
	// Undoing a claim would leave its victims evicted for nothing.
	_, gained := s.e.gained[gang]
	return reached && !gained
}

// assess returns what an eviction would cost, and false if it is not allowed.
func (s *search) assess(eviction fw.Eviction) (harm, bool) {
	h := harm{priority: eviction.Gang.Priority}
	for _, pod := range eviction.Pods {
		if !evictable(pod) {
			return h, false
		}
		if pod.State == fw.Running {
			h.pods++
		}
	}
	if eviction.Whole {
		for _, pod := range eviction.Gang.Pods {
			// Surplus that went first is lost with the rest.
			if pod.State == fw.Running || pod.State == fw.Leaving && pod.Deleted.IsZero() {
				h.gpus = fw.AddCapped(h.gpus, s.e.c.Charge(pod, pod.Node)[fw.DimGPU])
			}
		}
	}
	if s.claim.Action == fw.Consolidate && s.harm().pods+h.pods > s.e.Batch.MaxMoves {
		return h, false
	}
	h.verdict = s.e.judge(s.claim, eviction)
	return h, h.verdict != fw.Forbidden
}

// victim is a pod that may be evicted, with the harm of its eviction.
type victim struct {
	pod  *fw.Pod
	harm harm
	// with is the group that goes with it, or nil.
	with *fw.Group
}

// victimOf is assess for a pod. It remembers whole groups, which each of their pods would ask about.
func (s *search) victimOf(pod *fw.Pod) (victim, bool) {
	if !s.inScope(pod) {
		return victim{}, false
	}
	v := victim{pod: pod, with: spareAround(pod)}
	if v.with == nil {
		var ok bool
		v.harm, ok = s.assess(s.e.evictionOf(pod))
		return v, ok
	}
	if cursor := s.e.c.Cursor(); s.groupHarms == nil || cursor != s.groupHarmsAt {
		s.groupHarms, s.groupHarmsAt = map[*fw.Group]harm{}, cursor
	}
	h, known := s.groupHarms[v.with]
	if !known {
		var ok bool
		if h, ok = s.assess(s.e.allOf(pod.Gang, v.with)); !ok {
			h.verdict = fw.Forbidden
		}
		s.groupHarms[v.with] = h
	}
	v.harm = h
	return v, h.verdict != fw.Forbidden
}

// compareVictims puts first those whose loss ranks least, and then follows victim order.
func (s *search) compareVictims(a, b victim) int {
	if c := cmp.Or(cmp.Compare(a.harm.verdict, b.harm.verdict), cmp.Compare(a.harm.priority, b.harm.priority),
		cmp.Compare(min(a.harm.pods, 1), min(b.harm.pods, 1))); c != 0 {
		return c
	}
	return s.e.compareVictims(a.pod, b.pod)
}

// poolKey is equal for claimants that may evict the same pods.
type poolKey struct {
	queue    *fw.Queue
	priority int32
	// withinQuota has a bit for each level at which the step keeps its queue within quota.
	withinQuota uint64
	// holder is set for a gang with a reservation, which has rights of its own.
	holder *fw.Gang
}

func (p *phase) poolKey(step *fw.Step) poolKey {
	gang := step.Gang
	key := poolKey{queue: gang.Queue, priority: gang.Priority}
	switch p.action {
	case fw.Consolidate:
		key.queue = nil
	case fw.Reclaim:
		key.priority = 0
		for q := gang.Queue; q != nil; q = q.Parent {
			if p.e.shares.Standing(q, step.Charge) == 0 {
				key.withinQuota |= 1 << q.Depth
			}
		}
	}
	if p.e.reservations.of(gang) != nil {
		key.holder = gang
	}
	return key
}

// victimPool is every pod that some claimants may evict. It is listed once a
// phase, and sorted only if a generator asks for the order.
type victimPool struct {
	victims []victim
	sorted  bool
}

// maxPools bounds the memory of a phase with many queues and priorities.
const maxPools = 16

func (s *search) pool() *victimPool {
	if pool := s.pools[s.key]; pool != nil {
		return pool
	}
	pool := &victimPool{}
	for _, node := range s.e.c.Nodes() {
		for _, pod := range node.Pods {
			if v, ok := s.victimOf(pod); ok {
				pool.victims = append(pool.victims, v)
			}
		}
	}
	// What is listed in the middle of a scenario holds for that scenario only.
	if len(s.taken) == 0 {
		if len(s.pools) == maxPools {
			clear(s.pools)
		}
		s.pools[s.key] = pool
	}
	return pool
}

// Victims implements framework.Search.
func (s *search) Victims() iter.Seq[*fw.Pod] {
	pool := s.pool()
	if !pool.sorted {
		pool.victims = slices.DeleteFunc(pool.victims, func(v victim) bool { return !v.pod.State.Active() && len(s.taken) == 0 })
		slices.SortFunc(pool.victims, s.compareVictims)
		pool.sorted = true
	}
	return func(yield func(*fw.Pod) bool) {
		for len(s.taken) == 0 && len(pool.victims) > 0 && !pool.victims[0].pod.State.Active() {
			pool.victims = pool.victims[1:]
		}
		for _, v := range pool.victims {
			if s.inScope(v.pod) && !yield(v.pod) {
				return
			}
		}
	}
}

// CountVictims implements framework.Search. It drops what earlier claims have
// used up, so that the next count starts where this one ended.
func (s *search) CountVictims(limit int) int {
	pool := s.pool()
	var kept []victim
	rest := pool.victims
	for ; len(rest) > 0 && len(kept) < limit; rest = rest[1:] {
		if rest[0].pod.State.Active() {
			kept = append(kept, rest[0])
		}
	}
	if len(s.taken) == 0 {
		pool.victims = pool.victims[len(pool.victims)-len(rest)-len(kept):]
		copy(pool.victims, kept)
	}
	return len(kept)
}
