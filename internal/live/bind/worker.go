package bind

import (
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/live/apiclient"
)

// Result is what came of one try to bind a pod. It is a label of the metric of binds.
type Result string

// The results of a bind that was sent.
const (
	Bound Result = "bound"
	// Superseded is for a pod that is gone or bound elsewhere, as the watch is about to show.
	Superseded Result = "moot"
	// Unknown is for a bind that may have landed, and will be sent again.
	Unknown Result = "unknown"
	Refused Result = "refused"
)

// notSent is for a bind whose node has gone, or whose step has failed.
const notSent Result = ""

// Run sends binds until the Binder's context ends.
func (b *Binder) Run() {
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for b.processNext() {
			}
		})
	}
	<-b.ctx.Done()
	b.queue.ShutDown()
	running.Wait()
}

// request is one try of a bind.
type request struct {
	bind   *bind
	dryRun bool
}

func (b *Binder) processNext() bool {
	r, shutDown := b.queue.Get()
	if shutDown || b.ctx.Err() != nil {
		return false
	}
	defer b.queue.Done(r)
	result, err := b.try(r)
	// The step fails here and not on the loop, so that no worker sends another of its binds meanwhile.
	if result != Bound && result != Unknown {
		r.bind.step.fail(err)
	}
	b.Tasks.Post(func() { b.handleResult(r, result, err) })
	return true
}

// try returns an error with every result but Bound.
func (b *Binder) try(r request) (Result, error) {
	one := r.bind
	// A bind that may have landed is repeated whatever has become of its step.
	if err := one.step.err(); err != nil && one.unanswered == 0 {
		return notSent, err
	}
	// The API server does not check that the node exists.
	if !b.HasNode(one.Node) {
		return notSent, ErrObsolete
	}
	var options metav1.CreateOptions
	if r.dryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	err := apiclient.Call(b.ctx, func(ctx context.Context) error {
		return b.Client.Pods(one.Pod.Namespace).Bind(ctx, one.binding(), options)
	})
	if err == nil {
		return Bound, nil
	}
	return b.interpret(one, err)
}

// interpret reads the pod to learn what became of a bind that returned an error.
func (b *Binder) interpret(one *bind, bindErr error) (Result, error) {
	var pod *corev1.Pod
	readErr := apiclient.Call(b.ctx, func(ctx context.Context) (err error) {
		pod, err = b.Client.Pods(one.Pod.Namespace).Get(ctx, one.Pod.Name, metav1.GetOptions{})
		return err
	})
	switch {
	case readErr != nil && !apierrors.IsNotFound(readErr):
		return Unknown, bindErr
	case readErr == nil && pod.UID == one.Pod.UID && pod.Spec.NodeName == one.Node:
		return Bound, nil
	case readErr != nil || !one.Pod.IsWaiting(pod):
		return Superseded, fmt.Errorf("pod %s is gone, or bound elsewhere", one.Pod.Name)
	case apiclient.Transient(bindErr):
		return Unknown, bindErr
	// A conflict that the pod does not bear out may pass, and giving up would leave the gang half bound.
	case apierrors.IsConflict(bindErr) && one.unanswered+1 < maxBlockingTries:
		return Unknown, bindErr
	}
	return Refused, bindErr
}
