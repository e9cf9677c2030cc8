package check

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/internal/input/objects"
)

// claimUse is one of a pod's resource claims.
type claimUse struct {
	// name is unique in the pod's namespace.
	name string
	// object is nil if the claim is still to be made from its template, and spec is nil if that is missing too.
	object *resourcev1.ResourceClaim
	spec   *resourcev1.ResourceClaimSpec
	// perPod is set for a claim that goes with its pod, so that a successor gets a new one.
	perPod bool
}

func (a *audit) claimsOf(p *pod) (uses []claimUse) {
	for i, wanted := range p.Spec.ResourceClaims {
		u := claimUse{name: p.Name + "/" + wanted.Name, perPod: wanted.ResourceClaimTemplateName != nil}
		name, _, err := resourceclaim.Name(p.Pod, &p.Spec.ResourceClaims[i])
		switch {
		case name != nil:
			u.name = *name
			u.object, _ = a.get(p.Namespace, *name, objects.ResourceClaim).(*resourcev1.ResourceClaim)
		case err == nil:
			continue // Its status says that no claim is needed.
		case u.perPod:
			if template, known := a.get(p.Namespace, *wanted.ResourceClaimTemplateName, objects.ClaimTemplate).(*resourcev1.ResourceClaimTemplate); known {
				u.spec = &template.Spec.Spec
			}
		}
		if u.object != nil {
			u.spec = &u.object.Spec
		}
		uses = append(uses, u)
	}
	return uses
}

// classesByResource returns the device classes that stand for each extended resource.
func (a *audit) classesByResource() map[corev1.ResourceName][]string {
	classes := map[corev1.ResourceName][]string{}
	for _, class := range all[*resourcev1.DeviceClass](a.Checker) {
		classes[corev1.ResourceName(resourcev1.ResourceDeviceClassPrefix+class.Name)] = []string{class.Name}
		if name := class.Spec.ExtendedResourceName; name != nil {
			classes[corev1.ResourceName(*name)] = append(classes[corev1.ResourceName(*name)], class.Name)
		}
	}
	return classes
}

// deviceDemand is a claim that the plan must allocate.
type deviceDemand struct {
	requests []resourcev1.DeviceRequest
	users    []*pod
}

// checkDevices verifies that distinct devices can be found for all the claims of arriving pods.
// A pod that binds now can use only what is free now.
func checkDevices(a *audit) {
	kept := keptClaims(a)
	demands := append(claimDemands(a, kept), extendedResourceDemands(a)...)
	if len(demands) == 0 {
		return
	}
	stock := readInventory(a, kept)
	assigned := newMatching[deviceID]()
	for _, demand := range demands {
		for _, request := range demand.requests {
			candidates, needed := stock.candidates(request, demand.users)
			for range needed {
				if !assigned.add(candidates) {
					a.fault("%s has no free device for the request %s of %s", demand.users[0].after.node, request.Name, demand.users[0].key)
					break
				}
			}
		}
	}
}

// keptClaims returns the allocated claims that keep their devices once all has settled.
func keptClaims(a *audit) map[*resourcev1.ResourceClaim]bool {
	kept := map[*resourcev1.ResourceClaim]bool{}
	for _, claim := range all[*resourcev1.ResourceClaim](a.Checker) {
		// Only the departure of its last user frees a claim.
		kept[claim] = len(claim.Status.ReservedFor) == 0
		for _, user := range claim.Status.ReservedFor {
			p := a.byKey[claim.Namespace+"/"+user.Name]
			if user.Resource != "pods" || p != nil && (p.stays() || p.waits()) {
				kept[claim] = true
			}
		}
	}
	for _, p := range a.pods {
		if !p.stays() && !p.bindsNow {
			continue
		}
		for _, u := range a.claimsOf(p) {
			if u.object != nil {
				kept[u.object] = true
			}
		}
	}
	// A claim that no bound pod uses is allocated anew for a pod that goes elsewhere.
	for _, p := range a.arrivals {
		for _, u := range a.claimsOf(p) {
			if claim := u.object; p.placed && claim != nil && claim.Status.Allocation != nil && isStranded(a, claim) && !reaches(claim.Status.Allocation.NodeSelector, a.nodes[p.after.node]) {
				kept[claim] = false
			}
		}
	}
	maps.DeleteFunc(kept, func(claim *resourcev1.ResourceClaim, is bool) bool { return !is || claim.Status.Allocation == nil })
	return kept
}

func isStranded(a *audit, claim *resourcev1.ResourceClaim) bool {
	return !slices.ContainsFunc(claim.Status.ReservedFor, func(user resourcev1.ResourceClaimConsumerReference) bool {
		p := a.byKey[claim.Namespace+"/"+user.Name]
		return user.Resource != "pods" || p == nil || !p.waits()
	})
}

// claimDemands also verifies that a claim that keeps its devices can be used from its new users' nodes.
func claimDemands(a *audit, kept map[*resourcev1.ResourceClaim]bool) (demands []*deviceDemand) {
	byName := map[string]*deviceDemand{}
	for _, p := range a.arrivals {
		for _, u := range a.claimsOf(p) {
			switch key := p.Namespace + "/" + u.name; {
			case u.spec == nil && p.placed:
				a.fault("%s is placed although its resource claim %s does not exist", p.key, u.name)
			case u.spec == nil:
			case kept[u.object] && (p.placed || !u.perPod):
				if !reaches(u.object.Status.Allocation.NodeSelector, a.nodes[p.after.node]) {
					a.fault("%s cannot reach the devices of its claim %s from %s", p.key, u.name, p.after.node)
				}
			case byName[key] == nil:
				byName[key] = &deviceDemand{u.spec.Devices.Requests, []*pod{p}}
				demands = append(demands, byName[key])
			default:
				byName[key].users = append(byName[key].users, p)
			}
		}
	}
	return demands
}

// extendedResourceDemands returns the claims that stand for extended resources on nodes with no device plugin for them.
func extendedResourceDemands(a *audit) (demands []*deviceDemand) {
	classes := a.classesByResource()
	for _, p := range a.arrivals {
		for _, name := range slices.Sorted(maps.Keys(p.requests())) {
			amount, has := p.requests()[name], a.nodes[p.after.node].Status.Allocatable[name]
			if amount.IsZero() || !has.IsZero() || len(classes[name]) == 0 {
				continue
			}
			request := resourcev1.DeviceRequest{Name: string(name)}
			for _, class := range classes[name] {
				request.FirstAvailable = append(request.FirstAvailable, resourcev1.DeviceSubRequest{DeviceClassName: class, Count: amount.Value()})
			}
			demands = append(demands, &deviceDemand{[]resourcev1.DeviceRequest{request}, []*pod{p}})
		}
	}
	return demands
}

// reaches reports whether a node matches a selector. Every node matches a nil one.
func reaches(selector *corev1.NodeSelector, node *corev1.Node) bool {
	if selector == nil {
		return true
	}
	matches, _ := helpers.MatchNodeSelectorTerms(node, selector)
	return matches
}

type deviceID struct{ driver, pool, name string }

type device struct {
	deviceID
	spec *resourcev1.Device
	// A device with no node is reached from the nodes that its selector matches.
	node     string
	selector *corev1.NodeSelector
}

// inventory is the devices that drivers offer.
type inventory struct {
	*audit
	// byNode has those that belong to no one node under "".
	byNode map[string][]*device
	// takenNow are allocated, and takenLater stay so.
	takenNow, takenLater map[deviceID]bool
	expressions          *cel.Cache
	verdicts             map[deviceSelection]bool
}

type deviceSelection struct {
	device     *device
	expression string
}

func readInventory(a *audit, kept map[*resourcev1.ResourceClaim]bool) *inventory {
	stock := &inventory{
		audit: a, byNode: map[string][]*device{}, takenNow: map[deviceID]bool{}, takenLater: map[deviceID]bool{},
		verdicts: map[deviceSelection]bool{},
	}
	offers, latest := all[*resourcev1.ResourceSlice](a.Checker), map[[2]string]int64{}
	poolOf := func(slice *resourcev1.ResourceSlice) [2]string {
		return [2]string{slice.Spec.Driver, slice.Spec.Pool.Name}
	}
	for _, slice := range offers {
		latest[poolOf(slice)] = max(latest[poolOf(slice)], slice.Spec.Pool.Generation)
	}
	for _, slice := range offers {
		if slice.Spec.Pool.Generation < latest[poolOf(slice)] {
			continue
		}
		for i := range slice.Spec.Devices {
			spec := &slice.Spec.Devices[i]
			d := &device{deviceID{slice.Spec.Driver, slice.Spec.Pool.Name, spec.Name}, spec, ptr.Deref(slice.Spec.NodeName, ""), slice.Spec.NodeSelector}
			if ptr.Deref(slice.Spec.PerDeviceNodeSelection, false) {
				d.node, d.selector = ptr.Deref(spec.NodeName, ""), spec.NodeSelector
			}
			stock.byNode[d.node] = append(stock.byNode[d.node], d)
		}
	}
	for _, claim := range all[*resourcev1.ResourceClaim](a.Checker) {
		if claim.Status.Allocation == nil {
			continue
		}
		for _, result := range claim.Status.Allocation.Devices.Results {
			if !ptr.Deref(result.AdminAccess, false) {
				id := deviceID{result.Driver, result.Pool, result.Device}
				stock.takenNow[id] = true
				stock.takenLater[id] = stock.takenLater[id] || kept[claim]
			}
		}
	}
	return stock
}

// alternativesOf returns none for a request that takes nothing from others.
func alternativesOf(request resourcev1.DeviceRequest) []resourcev1.DeviceSubRequest {
	if r := request.Exactly; r != nil && !ptr.Deref(r.AdminAccess, false) {
		return []resourcev1.DeviceSubRequest{{DeviceClassName: r.DeviceClassName, Selectors: r.Selectors, AllocationMode: r.AllocationMode, Count: r.Count, Capacity: r.Capacity}}
	}
	return request.FirstAvailable
}

// candidates returns the free devices that could serve a request of the given pods, and how many of them it needs for itself.
// A request with alternatives is taken to need the fewest that any of them does, out of the devices of all.
func (stock *inventory) candidates(request resourcev1.DeviceRequest, users []*pod) (free []deviceID, needed int64) {
	taken := stock.takenLater
	if slices.ContainsFunc(users, func(p *pod) bool { return p.bindsNow }) {
		taken = stock.takenNow
	}
	for i, alternative := range alternativesOf(request) {
		suited := stock.suited(alternative, users)
		wanted := max(1, alternative.Count)
		if alternative.AllocationMode == resourcev1.DeviceAllocationModeAll {
			wanted = max(1, int64(len(suited)))
		}
		for _, d := range suited {
			if ptr.Deref(d.spec.AllowMultipleAllocations, false) {
				wanted--
			} else if !taken[d.deviceID] {
				free = append(free, d.deviceID)
			}
		}
		if i == 0 || wanted < needed {
			needed = wanted
		}
	}
	return free, needed
}

// suited returns the devices, free or not, that a request selects and that all its users reach.
func (stock *inventory) suited(request resourcev1.DeviceSubRequest, users []*pod) (devices []*device) {
	class, known := stock.get("", request.DeviceClassName, objects.DeviceClass).(*resourcev1.DeviceClass)
	if !known {
		return nil
	}
	selectors := slices.Concat(class.Spec.Selectors, request.Selectors)
	for _, d := range slices.Concat(stock.byNode[users[0].after.node], stock.byNode[""]) {
		outOfReach := slices.ContainsFunc(users, func(p *pod) bool {
			return d.node != "" && d.node != p.after.node || !reaches(d.selector, stock.nodes[p.after.node])
		})
		if !outOfReach && !slices.ContainsFunc(selectors, func(s resourcev1.DeviceSelector) bool { return !stock.selects(s, d) }) {
			devices = append(devices, d)
		}
	}
	return devices
}

func (stock *inventory) selects(selector resourcev1.DeviceSelector, d *device) bool {
	if selector.CEL == nil {
		return true
	}
	key := deviceSelection{d, selector.CEL.Expression}
	if verdict, known := stock.verdicts[key]; known {
		return verdict
	}
	if stock.expressions == nil {
		stock.expressions = cel.NewCache(1000, cel.Features{EnableConsumableCapacity: true})
	}
	program := stock.expressions.GetOrCompile(selector.CEL.Expression)
	if program.Error != nil {
		return false
	}
	input := cel.Device{Driver: d.driver, AllowMultipleAllocations: d.spec.AllowMultipleAllocations, Attributes: d.spec.Attributes, Capacity: d.spec.Capacity}
	stock.verdicts[key], _, _ = program.DeviceMatches(context.Background(), input)
	return stock.verdicts[key]
}
