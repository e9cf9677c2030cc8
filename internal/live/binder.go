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
	"sync"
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
	// prepareTimeout is how long volumes and devices may take to be ready.
	prepareTimeout = 10 * time.Minute
	firstBackoff   = time.Second
	longestBackoff = 5 * time.Minute
)

// binder binds the pods of each step together, in the order of the plan.
type binder struct {
	*runner
	ready []*bindStep
	// sent counts the binds that are with the workers, and unsure those that wait to be sent again.
	sent, unsure int
	queue        *fifo[*bind]
	// backlog tells other writers to give way.
	backlog  *atomic.Bool
	failures map[*fw.Gang]int
	stopped  bool
}

type bindStep struct {
	gang  *fw.Gang
	binds []*bind
}

// bind is one pod on its way to its node. Workers read only binding and preparations.
type bind struct {
	pod          *fw.Pod
	gang         *fw.Gang
	binding      *corev1.Binding
	preparations []preparation
	tries        int
}

func newBinder(r *runner) binder {
	return binder{runner: r, queue: newFIFO[*bind](), backlog: &atomic.Bool{}, failures: map[*fw.Gang]int{}}
}

func (b *binder) add(d engine.Decision) {
	step := &bindStep{gang: d.Gang}
	for _, pod := range d.Pods {
		b.teller.hush(pod)
		one := &bind{pod: pod, gang: d.Gang, binding: bindingOf(pod)}
		for _, p := range b.duties.preparers {
			if made := p.prepare(pod); made != nil {
				one.preparations = append(one.preparations, made)
			}
		}
		step.binds = append(step.binds, one)
	}
	if slices.ContainsFunc(step.binds, func(one *bind) bool { return one.preparations != nil }) {
		b.workers.Go(func() { b.prepare(step) })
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

// prepare readies the volumes and claims of all of a step's pods before any is bound.
func (b *binder) prepare(step *bindStep) {
	ctx, fail := context.WithCancelCause(b.writes)
	defer fail(nil)
	limited, cancel := context.WithTimeout(ctx, prepareTimeout)
	defer cancel()
	var all sync.WaitGroup
	for _, one := range step.binds {
		for _, p := range one.preparations {
			all.Go(func() {
				if err := p.Write(limited); err != nil {
					fail(fmt.Errorf("preparing %s: %w", one.binding.Name, err))
				}
			})
		}
	}
	all.Wait()
	err := context.Cause(ctx)
	b.inbox.post(func() {
		if err != nil {
			b.giveUp(step.gang, step.binds, err)
			return
		}
		for _, one := range step.binds {
			one.annotate()
		}
		b.ready = append(b.ready, step)
	})
}

func (one *bind) annotate() {
	for _, p := range one.preparations {
		if a, is := p.(annotator); is {
			for key, value := range a.Annotations() {
				metav1.SetMetaDataAnnotation(&one.binding.ObjectMeta, key, value)
			}
		}
	}
}

// dispatch hands whole steps to the workers, as far as the window allows.
func (b *binder) dispatch() {
	for len(b.ready) > 0 && b.sent < bindWindow {
		step := b.ready[0]
		b.ready[0], b.ready = nil, b.ready[1:]
		if slices.ContainsFunc(step.binds, (*bind).overtaken) {
			b.giveUp(step.gang, step.binds, nil)
			continue
		}
		for _, one := range step.binds {
			b.send(one)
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
	gpus := node.Allocatable.GPUs
	return pod.Shape.WantsGPU() && gpus > 0 && node.Now.Used.GPUs > gpus-node.Now.SharedGPUs
}

func (b *binder) work() {
	for one := range b.queue.all(b.writes) {
		outcome, err := b.try(one.binding)
		if outcome == bound {
			meta := one.binding.ObjectMeta
			b.teller.event(meta, corev1.EventTypeNormal, "Scheduled", "Binding",
				fmt.Sprintf("Successfully assigned %s/%s to %s", meta.Namespace, meta.Name, one.binding.Target.Name))
		}
		b.inbox.post(func() { b.settle(one, outcome, err) })
	}
}

type outcome int

const (
	bound outcome = iota
	// moot is a pod that is gone or bound elsewhere, as the watch is about to show.
	moot
	// unknown may have landed.
	unknown
	refused
)

func (b *binder) try(binding *corev1.Binding) (outcome, error) {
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
	case mayHaveLanded(err):
		return unknown, err
	}
	return refused, err
}

func mayHaveLanded(err error) bool {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered {
		return true
	}
	code := status.Status().Code
	return code >= http.StatusInternalServerError || code == http.StatusTooManyRequests || code == http.StatusRequestTimeout
}

func (b *binder) settle(one *bind, outcome outcome, err error) {
	b.sent--
	if outcome == bound {
		for _, follower := range b.duties.bindFollowers {
			follower.bound(one.pod)
		}
	}
	switch outcome {
	case bound, moot:
		if one.gang.Root.Waiting == 0 {
			delete(b.failures, one.gang)
		}
	case refused:
		b.giveUp(one.gang, []*bind{one}, err)
	case unknown:
		b.log.Warn("a bind went unanswered; its room is kept, and it will be sent again", "pod", one.pod.Key(), "error", err)
		b.unsure++
		one.tries++
		time.AfterFunc(min(backoff(one.tries)/10, 30*time.Second), func() {
			b.inbox.post(func() {
				if b.unsure--; one.pod.State == fw.Binding {
					b.send(one)
				}
			})
		})
	}
}

func backoff(failures int) time.Duration {
	return min(firstBackoff<<min(failures-1, 16), longestBackoff)
}

// giveUp frees the room of pods that will not be bound. With a cause, their gang must wait its turn out.
func (b *binder) giveUp(gang *fw.Gang, binds []*bind, cause error) {
	var undo []preparation
	for _, one := range binds {
		if one.pod.State != fw.Running {
			undo = append(undo, one.preparations...)
		}
	}
	free := func() {
		for _, one := range binds {
			if one.pod.State == fw.Binding {
				b.Cluster.SetPosition(one.pod, fw.Position{State: fw.Waiting})
			}
		}
		if cause != nil {
			b.failures[gang]++
			b.Engine.Postpone(gang, time.Now().Add(backoff(b.failures[gang])), fw.Waitf(fw.SchedulerError, "binding failed: %s", cause))
			b.log.Warn("binding failed", "gang", gang.Key(), "error", cause)
		}
	}
	// The claims must be given back before the pods can be placed again.
	b.workers.Go(func() {
		for _, preparation := range undo {
			_ = b.call(func(ctx context.Context) error { preparation.Undo(ctx); return nil })
		}
		b.inbox.post(free)
	})
}

func (b *binder) forgetGoneGangs() {
	maps.DeleteFunc(b.failures, func(gang *fw.Gang, _ int) bool { return len(gang.Pods) == 0 })
}

// stop drops the steps that have not begun, for the next leader to place.
func (b *binder) stop() {
	b.ready, b.stopped = nil, true
	b.backlog.Store(false)
}

func (b *binder) idle() bool { return b.sent+b.unsure == 0 }
