package numa

import (
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
)

// walk takes a pod through a node's zones as the kubelet would, one unit after
// another: the whole pod or each container, by the scope. Its tables are reused.
type walk struct {
	// demand is that of the latest unit. Its room is what is free, plus spare.
	demand
	// spare is what init containers have drawn and later units may reuse.
	spare table
	drawn table
	// picks are the sets that the units chose.
	picks []set
	// memoryPicks are those that hold memory. The kubelet lets no two of them overlap in part.
	memoryPicks []set
	// memory is a buffer.
	memory []int64
}

func zeroed[S ~[]int64](s S, n int) S {
	s = slices.Grow(s[:0], n)[:n]
	clear(s)
	return s
}

// run reports whether every unit finds zones under the rule. If not, the demand is of the one that failed.
func (w *walk) run(t *topology, free table, shape *fw.Shape, under rule) bool {
	w.topology, w.room, w.picks, w.memoryPicks = t, append(w.room[:0], free...), w.picks[:0], w.memoryPicks[:0]
	w.spare, w.drawn, w.want = zeroed(w.spare, len(free)), zeroed(w.drawn, len(free)), zeroed(w.want, len(t.resources))
	if t.podScope {
		for r, name := range t.resources {
			w.want[r] = peak(shape, name)
		}
		return w.step(under, false)
	}
	for i := range shape.Aligned {
		c := &shape.Aligned[i]
		for r, name := range t.resources {
			w.want[r] = c.Requests.Get(name)
		}
		if !w.step(under, c.Ends) {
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
		if most = max(most, held); !c.Ends {
			kept = held
		}
	}
	return most
}

func (w *walk) step(under rule, ends bool) bool {
	if !slices.ContainsFunc(w.want, func(want int64) bool { return want > 0 }) {
		return true
	}
	w.pinned, w.groups = 0, nil
	asksMemory := false
	for r, want := range w.want {
		if want > 0 && isMemory(w.resources[r]) {
			asksMemory = true
		} else if want > 0 {
			w.pinned |= zonesWithSome(w.row(w.spare, r))
		}
	}
	if asksMemory && under == restricted {
		w.groups = w.memoryPicks
	}
	var picked set
	if !under.enforced() {
		picked = w.narrowest()
	} else if k := w.span(under); k > 0 {
		picked = w.lowest(k)
	}
	if picked == 0 {
		return false
	}
	if w.picks = append(w.picks, picked); asksMemory {
		w.memoryPicks = append(w.memoryPicks, picked)
	}
	for r := range w.want {
		w.draw(r, picked, ends)
	}
	return true
}

func zonesWithSome(row []int64) (zones set) {
	for zone, amount := range row {
		if amount > 0 {
			zones |= 1 << zone
		}
	}
	return zones
}

// span returns how many zones an enforced rule gives the unit, or 0 if its resources disagree.
func (w *walk) span(under rule) (k int) {
	if under == singleZone {
		return 1
	}
	for r, want := range w.want {
		if want == 0 {
			continue
		}
		width := w.width(r)
		if k != 0 && width != k {
			return 0
		}
		k = width
	}
	return k
}

// width returns the fewest zones that could hold the unit's want of a resource
// on an empty node. Memory of every page size must come from the same zones.
func (w *walk) width(resource int) int {
	if !isMemory(w.resources[resource]) {
		return fewestFor(w.want[resource], w.row(w.size, resource))
	}
	w.memory = zeroed(w.memory, len(w.want))
	for r, name := range w.resources {
		if isMemory(name) {
			w.memory[r] = w.want[r]
		}
	}
	memory := demand{topology: w.topology, want: w.memory, room: w.size}
	k := memory.atLeast()
	for k <= len(w.ids) && memory.lowest(k) == 0 {
		k++
	}
	return k
}

// draw takes a resource from the zones: spare first, then what is free, lowest zone first.
func (w *walk) draw(resource int, from set, ends bool) {
	room, spare, drawn := w.row(w.room, resource), w.row(w.spare, resource), w.row(w.drawn, resource)
	fresh := max(0, w.want[resource]-from.sum(spare))
	reused := w.want[resource] - fresh
	for zone := range from.all {
		ofSpare, ofFree := min(reused, spare[zone]), min(fresh, room[zone]-spare[zone])
		reused, fresh, drawn[zone] = reused-ofSpare, fresh-ofFree, drawn[zone]+ofFree
		if ends {
			spare[zone] += ofFree
		} else {
			spare[zone], room[zone] = spare[zone]-ofSpare, room[zone]-ofSpare-ofFree
		}
	}
}

// within reports whether all that was drawn is in the table.
func (w *walk) within(free table) bool {
	for i, drawn := range w.drawn {
		if drawn > free[i] {
			return false
		}
	}
	return true
}

// draws returns what the pod took from each zone that a unit picked.
func (w *walk) draws() (draws []fw.ZoneDraw) {
	var picked set
	for _, s := range w.picks {
		picked |= s
	}
	for zone := range picked.all {
		draws = append(draws, w.drawOf(zone, func(r int) int64 { return w.row(w.drawn, r)[zone] }))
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
