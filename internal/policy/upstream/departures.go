package upstream

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	fw "github.com/berth-scheduler/berth/framework"
)

// noteLeaving keeps track of the pods whose devices count as free in the Soon ledger. A pod that
// has ended is one of them until the claim controller has taken it out of its claims.
func (c *claims) noteLeaving(pod *fw.Pod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case pod.State == fw.Leaving:
		c.leaving.Insert(pod.UID)
	case (pod.State == fw.Gone || pod.State == fw.Succeeded) && pod.Object != nil && c.listsUser(claimsOf(pod.Object), pod.UID):
		c.leaving.Insert(pod.UID)
		c.ended[pod.UID] = claimsOf(pod.Object)
	default:
		c.leaving.Delete(pod.UID)
	}
}

// noteUnbound keeps track of the pods that wait for berth, whose place in a claim's reservedFor is left from an earlier try.
func (c *claims) noteUnbound(pod *fw.Pod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if pod.Gang != nil && !pod.StandIn && (pod.State == fw.Waiting || pod.State.Planned()) {
		c.unbound.Insert(pod.UID)
	} else {
		c.unbound.Delete(pod.UID)
	}
}

func (c *claims) listsUser(keys []types.NamespacedName, user types.UID) bool {
	return slices.ContainsFunc(keys, func(key types.NamespacedName) bool { return isReservedFor(c.stored[key], user) })
}

func isReservedFor(claim *resourcev1.ResourceClaim, user types.UID) bool {
	return claim != nil && slices.ContainsFunc(claim.Status.ReservedFor, func(r resourcev1.ResourceClaimConsumerReference) bool { return r.UID == user })
}

func (c *claims) forgetEndedUsers(before runtime.Object) {
	was, _ := before.(*resourcev1.ResourceClaim)
	if was == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, user := range was.Status.ReservedFor {
		if keys, ended := c.ended[user.UID]; ended && !c.listsUser(keys, user.UID) {
			delete(c.ended, user.UID)
			c.leaving.Delete(user.UID)
		}
	}
}

// keep makes the claims of a stand-in outlast their deletion, for as long as every cycle places it.
func (c *claims) keep(standIn *corev1.Pod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, key := range claimsOf(standIn) {
		if stored := c.stored[key]; stored != nil {
			unallocated := *stored
			unallocated.Status, unallocated.DeletionTimestamp = resourcev1.ResourceClaimStatus{}, nil
			c.kept[key] = &unallocated
		} else if before := c.keptBefore[key]; before != nil {
			c.kept[key] = before
		}
	}
}

// StartCycle implements framework.CycleStarter.
func (p *Policy) StartCycle(time.Time) (helps bool) {
	clear(p.released)
	p.forgetCounts()
	c := p.claims
	c.mu.Lock()
	defer c.mu.Unlock()
	c.kept, c.keptBefore = c.keptBefore, c.kept
	clear(c.kept)
	return false
}
