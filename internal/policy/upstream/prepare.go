package upstream

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	fw "github.com/berth-scheduler/berth/framework"
)

// Preparation is the volumes and devices that are set aside for one placement.
// It lasts until the pod is seen bound, or is placed no longer.
type Preparation struct {
	pod      *fw.Pod
	node     *fw.Node
	nodeName string
	trial    *trial
	steps    []preparer
	err      error

	// allocated are the claims that this placement allocates. shared are those
	// that the placements in after do, which must be written first.
	allocated, shared []types.UID
	after             []*Preparation
	// over is done when the placement has ended, and written when its claims are.
	over, written     context.Context
	end, finishWrites context.CancelFunc
}

func (p *Policy) keepReservation(pod *fw.Pod, from fw.Position) {
	held := p.reserved[pod]
	// A pod that is Leaving and not deleted may be so only in a trial.
	stays := held != nil && pod.Node == held.node && pod.State != fw.Running && pod.Deleted.IsZero()
	if held != nil && !stays {
		p.release(held)
	}
	if !stays && pod.State.Planned() && pod.Node != nil && pod.Node != from.Node && pod.Gang != nil {
		p.reserve(pod)
	}
}

// reserve sets aside what the filters found on the pod's node.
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
	h := now
	if pod.State == fw.Promised {
		h = soon
	}
	object := podObject(pod, true)
	prep.after = p.claims.owners(object)
	for _, owner := range prep.after {
		prep.shared = append(prep.shared, owner.allocated...)
	}
	prep.over, prep.end = context.WithCancel(context.Background())
	prep.written, prep.finishWrites = context.WithCancel(context.Background())
	prep.trial, p.claims.reserving = p.newTrial(pod, object, plugins, h), prep
	prep.err = prep.trial.filter(pod.Node).AsError()
	for _, f := range prep.trial.filters {
		if step := f.plugin.(preparer); prep.err == nil {
			prep.steps = append(prep.steps, step)
			prep.err = step.Reserve(p.ctx, prep.trial.state, object, pod.Node.Name).AsError()
		}
	}
	p.claims.use(prep, +1)
	p.reserved[pod] = prep
}

func (p *Policy) release(prep *Preparation) {
	prep.end()
	delete(p.reserved, prep.pod)
	// The Unreserve of the plugin for devices writes to the API server, so it is left to Undo.
	p.volumeBinding.Unreserve(p.ctx, prep.trial.state, prep.trial.pod, prep.nodeName)
	p.claims.use(prep, -1)
	p.stores.change(prep.trial.pod, nil)
}

// Preparation returns what must be written before a placed pod is bound, or nil if there is nothing.
func (p *Policy) Preparation(pod *fw.Pod) *Preparation {
	prep := p.reserved[pod]
	if prep != nil {
		// The volume binder checks that both still exist while it waits.
		p.stores.change(nil, prep.trial.pod)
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
	defer context.AfterFunc(prep.over, cancel)()
	if prep.err != nil {
		return prep.err
	}
	for _, owner := range prep.after {
		select {
		case <-owner.written.Done():
		case <-owner.over.Done():
		case <-ctx.Done():
		}
		if owner.written.Err() == nil {
			return errSharedClaim
		}
	}
	pod := *prep.trial.pod
	pod.Spec.NodeName = prep.nodeName
	for _, step := range prep.steps {
		if err := step.PreBind(ctx, prep.trial.state, &pod, prep.nodeName).AsError(); err != nil {
			return fmt.Errorf("%s: %w", step.Name(), err)
		}
	}
	prep.finishWrites()
	return nil
}

// Undo gives back the claims that Write reserved for a pod that will not be bound.
func (prep *Preparation) Undo(ctx context.Context) {
	prep.trial.devices.Unreserve(ctx, prep.trial.state, prep.trial.pod, prep.nodeName)
}
