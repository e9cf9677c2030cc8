package upstream

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	fw "github.com/berth-scheduler/berth/framework"
)

// Preparation holds the volumes and devices that are reserved for one placement.
// It lasts until the pod is seen bound, or loses the placement.
type Preparation struct {
	pod      *fw.Pod
	node     *fw.Node
	nodeName string
	cycle    *podCycle
	plugins  []preparer
	err      error

	// allocated are the claims that this placement allocates. shared are the claims
	// that the placements in dependsOn allocate, which must be written first.
	allocated, shared []types.UID
	dependsOn         []*Preparation
	// ended is done when the placement has ended. written is done when its claims are written.
	ended, written    context.Context
	end, finishWrites context.CancelFunc
}

func (p *Policy) syncReservation(pod *fw.Pod, from fw.Position) {
	reserved := p.reserved[pod]
	// A Leaving pod that is not deleted keeps its reservation, as its eviction may be rolled back.
	stays := reserved != nil && pod.Node == reserved.node && pod.State != fw.Running && pod.Deleted.IsZero()
	if reserved != nil && !stays {
		p.release(reserved)
	}
	if !stays && pod.State.Planned() && pod.Node != nil && pod.Node != from.Node && pod.Gang != nil {
		p.reserve(pod)
	}
}

// reserve runs the Reserve phase for the volumes and devices that the filters find on the pod's node.
func (p *Policy) reserve(pod *fw.Pod) {
	prep := &Preparation{pod: pod, node: pod.Node, nodeName: pod.Node.Name}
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
	prep.dependsOn = p.claims.allocators(object)
	for _, allocator := range prep.dependsOn {
		prep.shared = append(prep.shared, allocator.allocated...)
	}
	prep.ended, prep.end = context.WithCancel(context.Background())
	prep.written, prep.finishWrites = context.WithCancel(context.Background())
	prep.cycle = p.newPodCycle(pod, object, plugins, l)
	p.claims.reserving = prep
	prep.err = prep.cycle.filter(pod.Node).AsError()
	for _, f := range prep.cycle.filters {
		if prep.err != nil {
			break
		}
		pl := f.plugin.(preparer)
		prep.plugins = append(prep.plugins, pl)
		prep.err = pl.Reserve(p.ctx, prep.cycle.state, object, pod.Node.Name).AsError()
	}
	p.claims.countUser(prep, +1)
	p.reserved[pod] = prep
}

func (p *Policy) release(prep *Preparation) {
	prep.end()
	delete(p.reserved, prep.pod)
	// DynamicResources' Unreserve writes to the API server, so only Undo calls it.
	p.volumeBinding.Unreserve(p.ctx, prep.cycle.state, prep.cycle.pod, prep.nodeName)
	p.claims.countUser(prep, -1)
	p.stores.change(prep.cycle.pod, nil)
}

// Preparation returns what must be written before a placed pod is bound, or nil if there is nothing.
func (p *Policy) Preparation(pod *fw.Pod) *Preparation {
	prep := p.reserved[pod]
	if prep != nil {
		// The volume binder checks that both still exist while it waits.
		p.stores.change(nil, prep.cycle.pod)
		p.stores.change(nil, pod.Node.Object)
	}
	return prep
}

var errSharedClaim = errors.New("the pod that was to allocate its shared claim did not")

// Write binds the pod's volumes and allocates its claims, and waits until they
// are ready. It may be called from any goroutine, once.
func (prep *Preparation) Write(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(prep.ended, cancel)()
	if prep.err != nil {
		return prep.err
	}
	for _, allocator := range prep.dependsOn {
		select {
		case <-allocator.written.Done():
		case <-allocator.ended.Done():
		case <-ctx.Done():
		}
		if allocator.written.Err() == nil {
			return errSharedClaim
		}
	}
	pod := *prep.cycle.pod
	pod.Spec.NodeName = prep.nodeName
	for _, pl := range prep.plugins {
		if err := pl.PreBind(ctx, prep.cycle.state, &pod, prep.nodeName).AsError(); err != nil {
			return fmt.Errorf("%s: %w", pl.Name(), err)
		}
	}
	prep.finishWrites()
	return nil
}

// Undo gives back the claims that Write reserved for a pod that will not be bound.
func (prep *Preparation) Undo(ctx context.Context) {
	prep.cycle.devices.Unreserve(ctx, prep.cycle.state, prep.cycle.pod, prep.nodeName)
}
