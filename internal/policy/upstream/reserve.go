package upstream

import (
	"context"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
)

// syncReservation gives a placed pod its volumes and devices, and takes them back when it loses its place.
// An undo must give it the very devices that it had: with others, a pod that is put back after it might find none.
func (p *Policy) syncReservation(pod *fw.Pod, from fw.Position) {
	reserved, undoing := p.reserved[pod], p.cluster.Undoing()
	// A Leaving pod that is not deleted keeps its reservation, as its eviction may be rolled back.
	if reserved != nil && pod.Node == reserved.node && pod.State != fw.Running && pod.Deleted.IsZero() {
		return
	}
	if reserved != nil && undoing {
		p.release(reserved)
	} else if reserved != nil {
		p.giveUp(reserved)
	}
	switch {
	case !pod.State.Planned() || pod.Node == nil || pod.Node == from.Node || pod.Gang == nil:
	case undoing:
		p.takeBack(pod)
	default:
		p.reserve(pod)
	}
}

// giveUp releases a reservation. The placed pods that share a claim that it allocated get theirs anew.
func (p *Policy) giveUp(prep *Preparation) {
	sharers := slices.DeleteFunc(slices.Clone(prep.dependents), func(other *Preparation) bool { return !other.pod.State.Planned() })
	released := append([]*Preparation{prep}, sharers...)
	for _, each := range released {
		p.release(each)
	}
	p.released[prep.pod] = append(p.released[prep.pod], released)
	for _, sharer := range sharers {
		p.reserve(sharer.pod)
	}
}

// takeBack undoes the pod's last giveUp, if it had a reservation to give up.
func (p *Policy) takeBack(pod *fw.Pod) {
	history := p.released[pod]
	if len(history) == 0 {
		return
	}
	released := history[len(history)-1]
	p.released[pod] = history[:len(history)-1]
	for _, sharer := range released[1:] {
		if later := p.reserved[sharer.pod]; later != nil {
			p.release(later)
		}
	}
	for _, prep := range released {
		prep.cycle.useView(prep.nodeName)
		p.findVolumesAgain(prep)
		p.assume(prep)
	}
}

// findVolumesAgain precedes a second Reserve, as VolumeBinding assumes nothing for a state that it has reserved once.
func (p *Policy) findVolumesAgain(prep *Preparation) {
	c := prep.cycle
	if prep.err != nil || !slices.Contains(prep.plugins, p.volumeBinding) {
		return
	}
	p.stores.currentPod = c.pod
	_, status := p.volumeBinding.PreFilter(p.ctx, c.state, c.pod, nil)
	if status.IsSuccess() {
		status = p.volumeBinding.Filter(p.ctx, c.state, c.pod, p.snapshot.withVolumes(prep.node))
	}
	prep.err = status.AsError()
}

// reserve finds volumes and devices on the pod's node.
func (p *Policy) reserve(pod *fw.Pod) {
	var plugins []plugin
	if pod.Object != nil && len(pod.Object.Spec.Volumes) > 0 {
		plugins = append(plugins, p.volumeBinding)
	}
	if p.wantsDevices(pod) {
		plugins = append(plugins, p.devices)
	}
	if plugins == nil {
		return
	}
	l := now
	if pod.State == fw.Promised {
		l = soon
	}
	object := podObject(pod, true)
	if pod.StandIn {
		p.claims.keep(object)
	}
	prep := &Preparation{pod: pod, node: pod.Node, nodeName: pod.Node.Name, dependsOn: p.claims.allocators(object)}
	for _, allocator := range prep.dependsOn {
		prep.shared = append(prep.shared, allocator.allocated...)
	}
	if prep.cycle = p.justAllocated(pod, l); prep.cycle == nil {
		prep.cycle = p.newPodCycle(pod, object, plugins, l, nil)
		prep.err = prep.cycle.filter(pod.Node).AsError()
	}
	if stranded := p.claims.strandedOf(object); prep.err != nil && len(stranded) > 0 && !pod.StandIn {
		prep.cycle = p.newPodCycle(pod, object, plugins, l, stranded)
		prep.err = prep.cycle.filter(pod.Node).AsError()
	}
	prep.reservedBefore = p.claims.reservedFor(object)
	p.assume(prep)
}

// justAllocated returns the cycle that has found devices for a pod on the node that it then took, if there is one.
func (p *Policy) justAllocated(pod *fw.Pod, l ledger) *podCycle {
	c := p.lastFiltered[l]
	p.lastFiltered = [2]*podCycle{}
	if c == nil || c.model != pod || c.passed != pod.Node || c.anew != nil || len(c.filters) != 1 || c.filters[0].plugin != plugin(p.devices) {
		return nil
	}
	c.useView(pod.Node.Name)
	return c
}

// assume runs the Reserve phase for what the filters have found.
func (p *Policy) assume(prep *Preparation) {
	prep.ended, prep.end = context.WithCancel(context.Background())
	prep.written, prep.finishWrites = context.WithCancel(context.Background())
	prep.plugins, prep.allocated = nil, nil
	p.claims.reserving, p.stores.currentPod = prep, prep.cycle.pod
	for _, f := range prep.cycle.filters {
		if prep.err != nil {
			break
		}
		pl := f.plugin.(preparer)
		prep.plugins = append(prep.plugins, pl)
		prep.err = pl.Reserve(p.ctx, prep.cycle.state, prep.cycle.pod, prep.nodeName).AsError()
	}
	for _, allocator := range prep.dependsOn {
		if !slices.Contains(allocator.dependents, prep) {
			allocator.dependents = append(allocator.dependents, prep)
		}
	}
	p.claims.countUser(prep, +1)
	p.claims.setView(view{ledger: prep.cycle.ledger, forStandIn: prep.pod.StandIn})
	p.reserved[prep.pod] = prep
}

func (p *Policy) release(prep *Preparation) {
	p.lastFiltered = [2]*podCycle{}
	prep.end()
	delete(p.reserved, prep.pod)
	for _, allocator := range prep.dependsOn {
		allocator.dependents = slices.DeleteFunc(allocator.dependents, func(other *Preparation) bool { return other == prep })
	}
	// DynamicResources' Unreserve writes to the API server, so only Undo calls it.
	p.volumeBinding.Unreserve(p.ctx, prep.cycle.state, prep.cycle.pod, prep.nodeName)
	p.claims.countUser(prep, -1)
	p.stores.change(prep.cycle.pod, nil)
}
