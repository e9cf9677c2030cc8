package upstream

import (
	"context"
	"errors"
	"fmt"
	"slices"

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
	// reservedBefore are the claims that listed the pod as a user before this placement.
	reservedBefore []types.NamespacedName
	// dependents are the placements that have this one in dependsOn.
	dependents []*Preparation
	// ended is done when the placement has ended. written is done when its claims are written.
	ended, written    context.Context
	end, finishWrites context.CancelFunc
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
	if err := errors.Join(prep.confirmReserved(ctx), prep.freeStranded(ctx)); err != nil {
		return err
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
// Any that it cannot write are stranded, and dealt with when the pod is placed again.
func (prep *Preparation) Undo(ctx context.Context) {
	if !slices.Contains(prep.plugins, prep.cycle.devices) || !prep.isUnbound(ctx) {
		return
	}
	for _, key := range claimsOf(prep.cycle.pod) {
		_ = prep.giveBack(ctx, key)
	}
	// This deletes the claim that was made for extended resources.
	prep.cycle.devices.Unreserve(ctx, prep.cycle.state, prep.cycle.pod, prep.nodeName)
}
