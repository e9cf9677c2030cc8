package upstream

import (
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/structured"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/internal/input/objects"
)

// claims is the plugins' DRA manager. Unlike kube-scheduler's own, it can show
// the devices of a victim as free, and lets the pods of one plan share a claim.
type claims struct {
	// Preparations read claims from other goroutines.
	mu sync.Mutex
	inventory
	view
	stored map[types.NamespacedName]*resourcev1.ResourceClaim
	// pending has the allocations that are decided and not yet stored.
	pending map[types.UID]*pendingClaim
	// storedIn and pendingIn index those two by the pools of their devices.
	storedIn  holders[types.NamespacedName]
	pendingIn holders[types.UID]
	// users counts the placed pods that use a claim and are not yet in its reservedFor.
	users map[types.NamespacedName]int
	// leaving are the pods whose devices will be free soon. ended are those of them that
	// have gone or finished, and that some claim still lists as a user.
	leaving sets.Set[types.UID]
	ended   map[types.UID][]types.NamespacedName
	// kept are the claims of moved pods, without their allocations. They go on holding
	// devices for the successors after the claims themselves have been deleted.
	kept, keptBefore map[types.NamespacedName]*resourcev1.ResourceClaim
	// unbound are the pods that berth has yet to bind. extended has the claim that was made for a pod's extended resources.
	unbound  sets.Set[types.UID]
	extended map[types.UID]types.NamespacedName
	// reserving is the placement for which the plugin's Reserve is running.
	reserving *Preparation
}

// view is what the plugins are looking at.
type view struct {
	ledger ledger
	pod    types.UID
	// node is the one whose devices they see, if any.
	node string
	// forStandIn says that the pod is a stand-in, which may use the kept claims.
	forStandIn bool
	// anew are stranded claims that they are to see as if they had never been allocated.
	anew []*resourcev1.ResourceClaim
}

type pendingClaim struct {
	claim     *resourcev1.ResourceClaim
	allocator *Preparation
	// replaces is set if the claim is stranded. Its old devices are taken until it has been written.
	replaces bool
}

func newClaims() *claims {
	return &claims{
		inventory: newInventory(), stored: map[types.NamespacedName]*resourcev1.ResourceClaim{},
		pending: map[types.UID]*pendingClaim{}, users: map[types.NamespacedName]int{}, leaving: sets.New[types.UID](), ended: map[types.UID][]types.NamespacedName{},
		storedIn: holders[types.NamespacedName]{}, pendingIn: holders[types.UID]{},
		unbound: sets.New[types.UID](), extended: map[types.UID]types.NamespacedName{},
		kept: map[types.NamespacedName]*resourcev1.ResourceClaim{}, keptBefore: map[types.NamespacedName]*resourcev1.ResourceClaim{},
	}
}

func keyOf(claim *resourcev1.ResourceClaim) types.NamespacedName {
	return types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}
}

func claimsOf(pod *corev1.Pod) (keys []types.NamespacedName) {
	for _, name := range objects.ClaimNames(pod) {
		keys = append(keys, types.NamespacedName{Namespace: pod.Namespace, Name: name})
	}
	return keys
}

func (c *claims) change(before, after runtime.Object) {
	defer c.forgetEndedUsers(before)
	if claim, ok := after.(*resourcev1.ResourceClaim); ok {
		_ = c.AssumeClaimAfterAPICall(claim)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if claim, ok := before.(*resourcev1.ResourceClaim); ok {
		c.storedIn.replace(keyOf(claim), c.stored[keyOf(claim)], nil)
		delete(c.stored, keyOf(claim))
		if isForExtendedResources(claim) && c.extended[claim.OwnerReferences[0].UID] == keyOf(claim) {
			delete(c.extended, claim.OwnerReferences[0].UID)
		}
	}
	c.inventory.change(before, after)
}

func (c *claims) setView(v view) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.view = v
}

// effective returns a claim as the selected ledger has it: with its pending
// allocation, or, in the Soon ledger, deallocated if all its users are leaving.
func (c *claims) effective(claim *resourcev1.ResourceClaim) *resourcev1.ResourceClaim {
	allocated, reservedFor := claim.Status.Allocation != nil, claim.Status.ReservedFor
	freed := allocated && c.ledger == soon && len(reservedFor) > 0 &&
		!slices.ContainsFunc(reservedFor, func(r resourcev1.ResourceClaimConsumerReference) bool { return !c.leaving.Has(r.UID) })
	switch pending := c.pending[claim.UID]; {
	case pending != nil && (freed || !allocated || pending.replaces):
		return pending.claim
	case freed && c.users[keyOf(claim)] == 0, c.isAllocatedAnew(claim):
		free := *claim
		free.Status = resourcev1.ResourceClaimStatus{}
		return &free
	}
	return claim
}

// allocators returns the placements that have allocated the pod's claims and not yet written them.
func (c *claims) allocators(pod *corev1.Pod) (owners []*Preparation) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, key := range claimsOf(pod) {
		if claim := c.stored[key]; claim != nil && c.pending[claim.UID] != nil {
			owners = append(owners, c.pending[claim.UID].allocator)
		}
	}
	return owners
}

// claimAtUserLimit returns the name of a claim of the pod whose reservedFor is full, or "".
func (c *claims) claimAtUserLimit(pod *corev1.Pod) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, key := range claimsOf(pod) {
		if claim := c.stored[key]; claim != nil && len(claim.Status.ReservedFor)+c.users[key] >= resourcev1.ResourceClaimReservedForMaxSize {
			return key.Name
		}
	}
	return ""
}

// claimWithNegativeCount names one that the API server would have refused, and on which the allocator panics.
func (c *claims) claimWithNegativeCount(pod *corev1.Pod) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	negative := func(r resourcev1.DeviceRequest) bool {
		return r.Exactly != nil && r.Exactly.Count < 0 || slices.ContainsFunc(r.FirstAvailable, func(r resourcev1.DeviceSubRequest) bool { return r.Count < 0 })
	}
	for _, key := range claimsOf(pod) {
		if claim := c.stored[key]; claim != nil && slices.ContainsFunc(claim.Spec.Devices.Requests, negative) {
			return key.Name
		}
	}
	return ""
}

// countUser adds a placement to the users of its claims, or removes it if sign
// is -1. A pending allocation lasts as long as any placement uses it.
func (c *claims) countUser(p *Preparation, sign int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, key := range claimsOf(p.cycle.pod) {
		c.users[key] += sign
		if c.users[key] == 0 {
			delete(c.users, key)
		}
	}
	for _, uid := range slices.Concat(p.allocated, p.shared) {
		if pending := c.pending[uid]; sign < 0 && pending != nil && c.users[keyOf(pending.claim)] == 0 {
			c.pendingIn.replace(uid, pending.claim, nil)
			delete(c.pending, uid)
		}
	}
}

// The methods of kube-scheduler's SharedDRAManager and ResourceClaimTracker.

func (c *claims) ResourceClaims() fwk.ResourceClaimTracker     { return c }
func (c *claims) ResourceSlices() fwk.ResourceSliceLister      { return sliceLister{c} }
func (c *claims) DeviceClasses() fwk.DeviceClassLister         { return classLister{c} }
func (c *claims) DeviceClassResolver() fwk.DeviceClassResolver { return c.resolver }

// List serves only the plugin's search for the claim that was made for the pod's extended resources.
func (c *claims) List() ([]*resourcev1.ResourceClaim, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if claim := c.stored[c.extended[c.pod]]; claim != nil && !c.isAllocatedAnew(claim) {
		return []*resourcev1.ResourceClaim{c.effective(claim)}, nil
	}
	return nil, nil
}

func (c *claims) Get(namespace, name string) (*resourcev1.ResourceClaim, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if claim := c.stored[types.NamespacedName{Namespace: namespace, Name: name}]; claim != nil {
		return c.effective(claim), nil
	}
	if claim := c.kept[types.NamespacedName{Namespace: namespace, Name: name}]; claim != nil && c.forStandIn {
		return c.effective(claim), nil
	}
	return nil, apierrors.NewNotFound(resourcev1.Resource("resourceclaims"), name)
}

func (c *claims) ListAllAllocatedDevices() (sets.Set[structured.DeviceID], error) {
	state, err := c.GatherAllocatedState()
	for shared := range state.AllocatedSharedDeviceIDs {
		state.AllocatedDevices.Insert(shared.GetDeviceID())
	}
	return state.AllocatedDevices, err
}

func (c *claims) GatherAllocatedState() (*structured.AllocatedState, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	state := &structured.AllocatedState{
		AllocatedDevices: sets.New[structured.DeviceID](), AllocatedSharedDeviceIDs: sets.New[structured.SharedDeviceID](),
		AggregatedCapacity: structured.NewConsumedCapacityCollection(),
	}
	add := func(claim *resourcev1.ResourceClaim) {
		for _, result := range resultsOf(claim) {
			id := structured.MakeDeviceID(result.Driver, result.Pool, result.Device)
			shared := structured.MakeSharedDeviceID(id, result.ShareID)
			switch {
			case result.AdminAccess != nil && *result.AdminAccess:
			case result.ShareID == nil:
				state.AllocatedDevices.Insert(id)
			case !state.AllocatedSharedDeviceIDs.Has(shared):
				state.AllocatedSharedDeviceIDs.Insert(shared)
				state.AggregatedCapacity.Insert(structured.NewDeviceConsumedCapacity(id, result.ConsumedCapacity))
			}
		}
	}
	for _, pool := range c.pools().reachable(c.node) {
		for key := range c.storedIn[pool] {
			claim := c.stored[key]
			add(c.effective(claim))
			if pending := c.pending[claim.UID]; pending != nil && pending.replaces {
				add(claim)
			}
		}
		for uid := range c.pendingIn[pool] {
			add(c.pending[uid].claim)
		}
	}
	return state, nil
}

func (c *claims) SignalClaimPendingAllocation(uid types.UID, claim *resourcev1.ResourceClaim) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.pending[uid]; old != nil {
		c.pendingIn.replace(uid, old.claim, nil)
	}
	c.pendingIn.replace(uid, nil, claim)
	c.pending[uid] = &pendingClaim{claim, c.reserving, c.isAllocatedAnew(claim)}
	c.reserving.allocated = append(c.reserving.allocated, uid)
	return nil
}

// AssumeClaimAfterAPICall stores a claim, unless the one stored is newer: the
// answer to a write comes before the watch's event for it.
func (c *claims) AssumeClaimAfterAPICall(claim *resourcev1.ResourceClaim) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.stored[keyOf(claim)]; old != nil && old.UID == claim.UID {
		if order, err := resourceversion.CompareResourceVersion(old.ResourceVersion, claim.ResourceVersion); err == nil && order > 0 {
			return nil
		}
	}
	c.storedIn.replace(keyOf(claim), c.stored[keyOf(claim)], claim)
	c.stored[keyOf(claim)] = claim
	if pending := c.pending[claim.UID]; pending != nil && claim.Status.Allocation == nil {
		pending.replaces = false
	}
	if isForExtendedResources(claim) {
		c.extended[claim.OwnerReferences[0].UID] = keyOf(claim)
	}
	return nil
}

// A pending allocation shows in Get, and ends with the placements that use it.
// So these three have nothing to do.

func (*claims) GetPendingAllocation(types.UID) *resourcev1.AllocationResult { return nil }
func (*claims) MaybeRemoveClaimPendingAllocation(types.UID, bool) bool      { return false }
func (*claims) AssumedClaimRestore(string, string)                          {}
