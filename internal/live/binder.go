package live

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine"
)

const (
	bindWorkers = 32
	// bindWindow is how many binds are handed out at once. The rest wait where
	// the loop can still check them against what has happened since.
	bindWindow = 256
	// patience is how many tries a bind gets before its lane goes on without it, or a conflict is believed.
	patience       = 5
	firstBackoff   = time.Second
	longestBackoff = 5 * time.Minute
)

// binder binds the pods of each step together, in the order of the plan.
type binder struct {
	*runner
	// open has every bind that is neither settled nor given up.
	open  map[*bind]struct{}
	ready []bindStep
	lanes lanes
	// sent counts the binds that are with the workers, unsure those that wait
	// to be sent again, and preparing the steps that are being prepared or undone.
	sent, unsure, preparing int
	queue                   *fifo[*bind]
	// preparations ends when those under way are to be given up.
	preparations     context.Context
	stopPreparations context.CancelFunc
	// backlog tells other writers to give way.
	backlog  *atomic.Bool
	failures map[*fw.Gang]int
	stopped  bool
}

// bindStep is the binds of pods that start together.
type bindStep []*bind

// bind is one pod on its way to its node. Workers read only binding, preparations and tries.
type bind struct {
	pod          *fw.Pod
	gang         *fw.Gang
	binding      *corev1.Binding
	preparations []preparation
	tries        int
	// inLane is set while the bind has a place in its node's lane, and released once its step has begun.
	inLane, released bool
}

func newBinder(r *runner) binder {
	b := binder{
		runner: r, open: map[*bind]struct{}{}, lanes: lanes{byNode: map[string][]*bind{}},
		queue: newFIFO[*bind](), backlog: &atomic.Bool{}, failures: map[*fw.Gang]int{},
	}
	b.preparations, b.stopPreparations = context.WithCancel(r.writes)
	return b
}

func (b *binder) add(d engine.Decision) {
	step, unprepared := make(bindStep, len(d.Pods)), false
	for i, pod := range d.Pods {
		b.teller.hush(pod)
		one := &bind{pod: pod, gang: d.Gang, binding: bindingOf(pod)}
		one.annotate(b.Annotations(pod))
		for _, p := range b.duties.preparers {
			if made := p.prepare(pod); made != nil {
				one.preparations, unprepared = append(one.preparations, made), true
			}
		}
		if len(pod.Zones) > 0 {
			b.lanes.join(one)
		}
		step[i], b.open[one] = one, struct{}{}
	}
	if unprepared {
		b.prepare(step)
	} else {
		b.ready = append(b.ready, step)
	}
}

// bindingOf puts the annotations on the Binding, which writes them with the node in one call.
func bindingOf(pod *fw.Pod) *corev1.Binding {
	binding := &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
		Target:     corev1.ObjectReference{Kind: "Node", Name: pod.Node.Name},
	}
	var gpus []string
	for _, gpu := range pod.GPUs {
		gpus = append(gpus, strconv.Itoa(gpu))
	}
	if gpus != nil {
		binding.Annotations = map[string]string{v1alpha1.AnnotationGPUs: strings.Join(gpus, ",")}
	}
	return binding
}

func (one *bind) annotate(annotations map[string]string) {
	for key, value := range annotations {
		metav1.SetMetaDataAnnotation(&one.binding.ObjectMeta, key, value)
	}
}

// dispatch hands whole steps to the workers, as far as the window allows.
func (b *binder) dispatch() {
	for !b.stopped && b.sent < bindWindow {
		step := b.lanes.unpark()
		if step == nil && len(b.ready) == 0 {
			break
		} else if step == nil {
			step, b.ready[0], b.ready = b.ready[0], nil, b.ready[1:]
		}
		if slices.ContainsFunc(step, (*bind).overtaken) {
			b.giveUp(step, nil)
		} else if !b.lanes.park(step) {
			for _, one := range step {
				if one.released = true; b.lanes.leads(one) {
					b.send(one)
				}
			}
		}
	}
	b.backlog.Store(b.sent > bindWorkers)
}

func (b *binder) send(one *bind) {
	b.sent++
	b.queue.push(one)
}

// overtaken reports whether events have made the bind wrong. The API server
// checks neither that the node exists nor that it has room.
func (one *bind) overtaken() bool {
	pod, node := one.pod, one.pod.Node
	if pod.State != fw.Binding || node.Object == nil {
		return true
	}
	for name := range pod.Shape.Requests.All {
		if has := node.Allocatable.Get(name); has > 0 && node.Now.Used.Get(name) > has {
			return true
		}
	}
	if slices.ContainsFunc(pod.GPUs, func(gpu int) bool { return node.Now.Held(gpu) > fw.WholeGPU }) {
		return true
	}
	gpus := node.Allocatable.GPUs
	return pod.Shape.WantsGPU() && gpus > 0 && node.Now.Used.GPUs > gpus-node.Now.SharedGPUs
}

func (b *binder) work() {
	for one := range b.queue.all(b.writes) {
		outcome, err := b.try(one.binding, one.tries)
		b.inbox.post(func() { b.settle(one, outcome, err) })
	}
}

type outcome string

const (
	bound outcome = "bound"
	// moot is a pod that is gone or bound elsewhere, as the watch is about to show.
	moot outcome = "moot"
	// unknown may have landed.
	unknown outcome = "unknown"
	refused outcome = "refused"
	// unsent is for a node that has gone while the bind waited.
	unsent outcome = "unsent"
)

func (b *binder) try(binding *corev1.Binding, tries int) (outcome, error) {
	if !b.watches.hasNode(binding.Target.Name) {
		return unsent, nil
	}
	pods := b.binds.CoreV1().Pods(binding.Namespace)
	err := b.call(func(ctx context.Context) error { return pods.Bind(ctx, binding, metav1.CreateOptions{}) })
	if err == nil {
		return bound, nil
	}
	var pod *corev1.Pod
	readError := b.call(func(ctx context.Context) (err error) {
		pod, err = pods.Get(ctx, binding.Name, metav1.GetOptions{})
		return err
	})
	switch {
	case apierrors.IsNotFound(readError):
		return moot, nil
	case readError != nil:
		return unknown, err
	case pod.UID == binding.UID && pod.Spec.NodeName == binding.Target.Name:
		return bound, nil
	case pod.UID != binding.UID || pod.Spec.NodeName != "" || pod.DeletionTimestamp != nil:
		return moot, nil
	// A conflict that the pod does not bear out may pass, and giving up would leave the gang half bound.
	case transient(err), apierrors.IsConflict(err) && tries < patience:
		return unknown, err
	}
	return refused, err
}

// transient reports whether a call that failed is worth repeating. It may also have landed.
func transient(err error) bool {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered {
		return true
	}
	code := status.Status().Code
	return code >= http.StatusInternalServerError || code == http.StatusTooManyRequests || code == http.StatusRequestTimeout || code == http.StatusUnauthorized
}

func (b *binder) settle(one *bind, outcome outcome, err error) {
	if b.sent--; outcome != unsent {
		b.metrics.binds.WithLabelValues(string(outcome)).Inc()
	}
	switch outcome {
	case bound:
		b.announce(one)
		fallthrough
	case moot:
		if b.close(one); one.gang.Root.Waiting == 0 {
			delete(b.failures, one.gang)
		}
	case refused, unsent:
		b.giveUp(bindStep{one}, err)
	case unknown:
		b.sendAgain(one, err)
	}
}

func (b *binder) announce(one *bind) {
	meta, node := one.binding.ObjectMeta, one.binding.Target.Name
	b.teller.event(meta, corev1.EventTypeNormal, "Scheduled", "Binding", fmt.Sprintf("Successfully assigned %s/%s to %s", meta.Namespace, meta.Name, node))
	b.log.Debug("bound", "pod", one.pod.Key(), "node", node)
	b.metrics.waits.Observe(max(0, time.Since(one.pod.Created).Seconds()))
	for _, follower := range b.duties.bindFollowers {
		follower.bound(one.pod)
	}
}

func (b *binder) sendAgain(one *bind, err error) {
	b.log.Warn("a bind went unanswered; its room is kept, and it will be sent again", "pod", one.pod.Key(), "error", err)
	b.unsure++
	if one.tries++; one.tries == patience {
		b.leaveLane(one)
	}
	time.AfterFunc(min(backoff(one.tries)/10, 30*time.Second), func() {
		b.inbox.post(func() {
			if b.unsure--; one.pod.State == fw.Binding {
				b.send(one)
				return
			}
			if one.pod.Node != nil && one.pod.Node.Name == one.binding.Target.Name {
				b.announce(one)
			}
			b.close(one)
		})
	})
}

func (b *binder) close(one *bind) {
	delete(b.open, one)
	b.leaveLane(one)
}

func (b *binder) leaveLane(one *bind) {
	if next := b.lanes.leave(one); next != nil {
		b.send(next)
	}
}

func backoff(failures int) time.Duration {
	return min(firstBackoff<<min(failures-1, 16), longestBackoff)
}

func (b *binder) forgetGoneGangs() {
	maps.DeleteFunc(b.failures, func(gang *fw.Gang, _ int) bool { return len(gang.Pods) == 0 })
}

// rehome points the open binds at a new model.
func (b *binder) rehome() {
	for one := range b.open {
		if _, pod := b.Store.Pod(one.binding.Namespace, one.binding.Name); one.pod.State == fw.Binding {
			if pod != nil && pod.State == fw.Binding {
				one.pod, one.gang = pod, pod.Gang
			} else {
				one.pod = &fw.Pod{PodInfo: one.pod.PodInfo}
			}
		}
	}
	clear(b.failures)
	b.preparations, b.stopPreparations = context.WithCancel(b.writes)
}

// stop leaves the steps that have not begun for the next leader to place.
func (b *binder) stop() { b.stopped = true }

func (b *binder) idle() bool { return b.sent+b.unsure == 0 }
