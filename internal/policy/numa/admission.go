package numa

import (
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
)

// admission simulates the Topology Manager's admission of a pod, one unit after another.
// A unit is the whole pod or one container, by the scope. Its tables are reused between runs.
type admission struct {
	// request is that of the latest unit. Its available table includes reusable.
	request
	// reusable is what init containers were allocated and later units may reuse.
	reusable  table
	allocated table
	// affinities are the sets of zones that the units chose.
	affinities []zoneMask
	// memoryAffinities are those that hold memory. The kubelet lets no two of them overlap in part.
	memoryAffinities []zoneMask
	// memory is scratch space for minZones.
	memory []int64
	// descriptions are by a key of all that they mention, for which key is scratch space.
	descriptions map[string]string
	key          []byte
}

func zeroed[S ~[]int64](s S, n int) S {
	s = slices.Grow(s[:0], n)[:n]
	clear(s)
	return s
}

// run reports whether every unit finds zones under the policy. If not, request is that of the unit that failed.
func (a *admission) run(t *topology, free table, shape *fw.Shape, policy managerPolicy) bool {
	a.topology, a.available, a.affinities, a.memoryAffinities = t, append(a.available[:0], free...), a.affinities[:0], a.memoryAffinities[:0]
	a.reusable, a.allocated, a.want = zeroed(a.reusable, len(free)), zeroed(a.allocated, len(free)), zeroed(a.want, len(t.resources))
	if t.podScope {
		for r, name := range t.resources {
			a.want[r] = peak(shape, name)
		}
		return a.admitUnit(policy, false)
	}
	for i := range shape.Aligned {
		c := &shape.Aligned[i]
		for r, name := range t.resources {
			a.want[r] = c.Requests.Get(name)
		}
		if !a.admitUnit(policy, c.Ends) {
			return false
		}
	}
	return true
}

// peak returns the most of a resource that the pod's containers hold at once.
func peak(shape *fw.Shape, resource string) (most int64) {
	var kept int64
	for i := range shape.Aligned {
		c := &shape.Aligned[i]
		held := fw.AddCapped(kept, c.Requests.Get(resource))
		most = max(most, held)
		if !c.Ends {
			kept = held
		}
	}
	return most
}

func (a *admission) admitUnit(policy managerPolicy, ends bool) bool {
	if !slices.ContainsFunc(a.want, func(want int64) bool { return want > 0 }) {
		return true
	}
	a.required, a.groups = 0, nil
	asksMemory := false
	for r, want := range a.want {
		if want > 0 && isMemory(a.resources[r]) {
			asksMemory = true
		} else if want > 0 {
			a.required |= zonesWithSome(a.row(a.reusable, r))
		}
	}
	if asksMemory && policy == restricted {
		a.groups = a.memoryAffinities
	}
	var picked zoneMask
	if !policy.enforced() {
		picked = a.narrowest()
	} else if k := a.zoneCount(policy); k > 0 {
		picked = a.lowest(k)
	}
	if picked == 0 {
		return false
	}
	a.affinities = append(a.affinities, picked)
	if asksMemory {
		a.memoryAffinities = append(a.memoryAffinities, picked)
	}
	for r := range a.want {
		a.allocate(r, picked, ends)
	}
	return true
}

func zonesWithSome(row []int64) (zones zoneMask) {
	for zone, amount := range row {
		if amount > 0 {
			zones |= 1 << zone
		}
	}
	return zones
}

// zoneCount returns how many zones an enforced policy gives the unit, or 0 if its resources disagree.
func (a *admission) zoneCount(policy managerPolicy) (k int) {
	if policy == singleNUMANode {
		return 1
	}
	for r, want := range a.want {
		if want == 0 {
			continue
		}
		width := a.minZones(r)
		if k != 0 && width != k {
			return 0
		}
		k = width
	}
	return k
}

// minZones returns the fewest zones that could hold the unit's request for a resource
// on an empty node. Memory of every page size must come from the same zones.
func (a *admission) minZones(resource int) int {
	if !isMemory(a.resources[resource]) {
		return fewestFor(a.want[resource], a.row(a.capacity, resource))
	}
	a.memory = zeroed(a.memory, len(a.want))
	for r, name := range a.resources {
		if isMemory(name) {
			a.memory[r] = a.want[r]
		}
	}
	memory := request{topology: a.topology, want: a.memory, available: a.capacity}
	k := memory.atLeast()
	for k <= len(a.ids) && memory.lowest(k) == 0 {
		k++
	}
	return k
}

// allocate takes a resource from the zones: what is reusable first, then what is free, lowest zone first.
func (a *admission) allocate(resource int, from zoneMask, ends bool) {
	available, reusable, allocated := a.row(a.available, resource), a.row(a.reusable, resource), a.row(a.allocated, resource)
	fresh := max(0, a.want[resource]-from.sum(reusable))
	reused := a.want[resource] - fresh
	for zone := range from.all {
		ofReusable, ofFree := min(reused, reusable[zone]), min(fresh, available[zone]-reusable[zone])
		reused, fresh, allocated[zone] = reused-ofReusable, fresh-ofFree, allocated[zone]+ofFree
		if ends {
			reusable[zone] += ofFree
		} else {
			reusable[zone], available[zone] = reusable[zone]-ofReusable, available[zone]-ofReusable-ofFree
		}
	}
}

// fitsIn reports whether the table has all that was allocated.
func (a *admission) fitsIn(free table) bool {
	for i, allocated := range a.allocated {
		if allocated > free[i] {
			return false
		}
	}
	return true
}

// draws returns what the pod took from each zone that a unit picked.
func (a *admission) draws() (draws []fw.ZoneDraw) {
	var picked zoneMask
	for _, s := range a.affinities {
		picked |= s
	}
	for zone := range picked.all {
		draws = append(draws, a.drawOf(zone, func(r int) int64 { return a.row(a.allocated, r)[zone] }))
	}
	return draws
}

func (t *topology) drawOf(zone int, amount func(resource int) int64) fw.ZoneDraw {
	draw := fw.ZoneDraw{Zone: t.ids[zone]}
	for r, name := range t.resources {
		switch value := amount(r); {
		case value == 0:
		case name == fw.CPU:
			draw.Amount.CPU = value
		case name == fw.Memory:
			draw.Amount.Memory = value
		case name == fw.GPU:
			draw.Amount.GPUs = value
		default:
			draw.Amount.Other = append(draw.Amount.Other, fw.Amount{Name: name, Value: value})
		}
	}
	return draw
}
