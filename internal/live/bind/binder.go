// Package bind binds the pods of a plan, step by step, so that a gang starts whole.
//
// The API server has no call that binds several pods. A step is therefore prepared and checked
// as a whole before its first bind, and once one of its binds has failed no other is sent.
// Members that are bound by then stay: the gang is placed again after a backoff,
// and is evicted as a stale gang if it cannot be completed within its grace period.
package bind

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/client-go/util/workqueue"

	"github.com/berth-scheduler/berth/internal/live/apiclient"
	"github.com/berth-scheduler/berth/internal/live/taskqueue"
)

const (
	workers = 32
	// window is how many binds are handed to the workers at once. The rest wait
	// where they can still be checked against what has happened since the plan.
	window = 256
	// maxBlockingTries is for how many tries an unanswered bind holds up the binds that must follow it.
	maxBlockingTries = 5
	// dryRunAfterRefusal is for how long after a refusal steps get a dry run even at the cost of throughput.
	dryRunAfterRefusal = time.Hour

	firstRetry, longestRetry             = 100 * time.Millisecond, 30 * time.Second
	firstGangBackoff, longestGangBackoff = time.Second, 5 * time.Minute
)

// Model is the scheduler's view of the cluster, which assumes that each placed pod is on its node. It is called on the loop.
type Model interface {
	// StillFits reports whether a pod is still assumed, on a node that exists and has room for it.
	StillFits(pod apiclient.PodRef) bool
	// IsBound reports whether the watch has shown a pod bound.
	IsBound(pod apiclient.PodRef) bool
	// BindFailed frees the room of pods of one gang. If cause is not nil, the gang is not to be placed before retryAt.
	BindFailed(pods []apiclient.PodRef, cause error, retryAt time.Time)
}

// Options are what a Binder needs.
type Options struct {
	Client coreclient.PodsGetter
	Tasks  *taskqueue.Queue
	// HasNode is called off the loop, just before each bind.
	HasNode func(name string) bool
	// OnBound is called on the loop for each pod that the API server has bound.
	OnBound func(*Placement)
	// Attempts counts binds by Result.
	Attempts *prometheus.CounterVec
	Log      *slog.Logger
}

// Binder keeps nothing of the model but names, so binds go on when the model is replaced.
// Its methods are for the loop only, but for Run and Busy.
type Binder struct {
	Options
	ctx   context.Context
	model Model
	queue workqueue.TypedRateLimitingInterface[request]

	// ready steps are prepared. resumed steps have been at the head of the line before, and go first.
	ready, resumed []*step
	// required has each gang's latest Required step, until that is finished.
	required map[string]*step
	order    nodeOrder

	preparations       context.Context
	cancelPreparations context.CancelFunc
	gangBackoff        *flowcontrol.Backoff
	lastRefusal        time.Time
	stopped            bool

	// unfinished counts steps, and releasing the groups of pods whose preparations are being undone.
	unfinished, releasing int
	// inFlight counts the first tries that the workers have, and retrying the binds that are past their first.
	inFlight, retrying int
	busy               atomic.Bool
}

// New returns a Binder whose calls end with the context. It needs a model before its first step.
func New(ctx context.Context, options Options) *Binder {
	b := &Binder{
		Options: options, ctx: ctx, required: map[string]*step{}, order: nodeOrder{},
		queue:       workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[request](firstRetry, longestRetry)),
		gangBackoff: flowcontrol.NewBackOff(firstGangBackoff, longestGangBackoff),
	}
	b.preparations, b.cancelPreparations = context.WithCancel(ctx)
	// A series that first appears at 1 shows no increase.
	for _, result := range []Result{Bound, Superseded, Unknown, Refused} {
		b.Attempts.WithLabelValues(string(result))
	}
	return b
}

// SetModel sets or replaces the model. A new one must assume the pods that the old one did.
func (b *Binder) SetModel(model Model) { b.model = model }

// Add takes a step, in the order of the plan. The step must not be changed afterwards.
func (b *Binder) Add(planned Step) {
	s := &step{gang: planned.Gang, preparations: b.preparations}
	for i := range planned.Placements {
		one := &bind{Placement: &planned.Placements[i], step: s}
		s.binds = append(s.binds, one)
		b.order.add(one)
	}
	b.unfinished++
	if earlier := b.required[s.gang]; earlier != nil {
		earlier.dependents = append(earlier.dependents, s)
	} else {
		b.prepare(s)
	}
	if planned.Required {
		b.required[s.gang] = s
	}
}

// Dispatch hands whole steps to the workers, as far as the window allows. The model must be up to date.
func (b *Binder) Dispatch() {
	for b.inFlight < window && len(b.resumed)+len(b.ready) > 0 {
		s := b.nextStep()
		switch {
		case b.stopped || !b.stillFits(s):
			b.abandon(s, ErrObsolete)
		case b.order.blocks(s):
			s.blocked = true
		case b.needsDryRun(s):
			b.startDryRun(s)
		default:
			b.start(s)
		}
	}
	b.busy.Store(b.inFlight > workers)
}

func (b *Binder) nextStep() *step {
	line := &b.ready
	if len(b.resumed) > 0 {
		line = &b.resumed
	}
	s := (*line)[0]
	(*line)[0] = nil
	*line = (*line)[1:]
	return s
}

func (b *Binder) stillFits(s *step) bool {
	return !slices.ContainsFunc(s.binds, func(one *bind) bool { return !b.model.StillFits(one.Pod) })
}

// needsDryRun reports whether to ask first if admission accepts every bind of a step. That doubles
// the calls, so it is left out while other binds wait for a worker, unless binds are known to be refused here.
func (b *Binder) needsDryRun(s *step) bool {
	if len(s.binds) == 1 || s.passedDryRun {
		return false
	}
	backlog := b.inFlight+len(b.ready) > workers
	return !backlog || time.Since(b.lastRefusal) < dryRunAfterRefusal
}

func (b *Binder) startDryRun(s *step) {
	s.outstanding = len(s.binds)
	for _, one := range s.binds {
		b.send(request{bind: one, dryRun: true})
	}
}

func (b *Binder) start(s *step) {
	s.started, s.outstanding = true, len(s.binds)
	for _, one := range s.binds {
		if b.order.maySend(one) {
			b.send(request{bind: one})
		}
	}
	b.unblockAfter(s)
}

// unblockAfter resumes the steps that may have waited only for one that has now started or ended.
func (b *Binder) unblockAfter(s *step) {
	for _, one := range s.binds {
		if next := b.order.nextToStart(one.Node); next != nil && next.blocked {
			next.blocked = false
			b.resumed = append(b.resumed, next)
		}
	}
}

func (b *Binder) send(r request) {
	b.inFlight++
	b.queue.Add(r)
}

func (b *Binder) handleResult(r request, result Result, err error) {
	if r.bind.unanswered == 0 {
		b.inFlight--
	} else {
		b.retrying--
	}
	if result == Refused {
		b.lastRefusal = time.Now()
	}
	if result == Refused || result != notSent && !r.dryRun {
		b.Attempts.WithLabelValues(string(result)).Inc()
	}
	if r.dryRun {
		b.handleDryRun(r.bind.step)
	} else {
		b.handleBind(r, result, err)
	}
}

// handleDryRun lets a step go on unless a bind is known to fail. A dry run that got no answer shows nothing.
func (b *Binder) handleDryRun(s *step) {
	s.outstanding--
	switch {
	case s.outstanding > 0:
	case s.err() != nil:
		b.abandon(s, s.err())
	default:
		s.passedDryRun = true
		b.resumed = append(b.resumed, s)
	}
}

func (b *Binder) handleBind(r request, result Result, err error) {
	one, s := r.bind, r.bind.step
	wasBlocking := one.unanswered < maxBlockingTries
	switch result {
	case Bound:
		s.bound++
		b.OnBound(one.Placement)
	case Refused, notSent:
		s.unbound = append(s.unbound, one)
	case Superseded:
		// The pod stays assumed until the watch shows what became of it.
	case Unknown:
		b.Log.Warn("a bind went unanswered; its room is kept, and it will be sent again", "pod", one.Pod.String(), "error", err)
		one.unanswered++
		b.retrying++
		b.queue.AddRateLimited(r)
	}
	if result != Unknown {
		b.queue.Forget(r)
	}
	isBlocking := result == Unknown && one.unanswered < maxBlockingTries
	if wasBlocking && !isBlocking {
		s.outstanding--
		b.leaveOrder(one)
	}
	if s.outstanding == 0 {
		b.conclude(s)
	}
}

func (b *Binder) leaveOrder(one *bind) {
	if next := b.order.remove(one); next != nil {
		b.send(request{bind: next})
	}
}

// conclude follows the last bind that a started step waits for, and each that is answered later.
func (b *Binder) conclude(s *step) {
	unbound := s.unbound
	s.unbound = nil
	for _, dependent := range b.finish(s) {
		if s.err() == nil {
			b.prepare(dependent)
		} else {
			unbound = append(unbound, b.withdraw(dependent)...)
		}
	}
	if s.bound == len(s.binds) {
		b.gangBackoff.Reset(s.gang)
	}
	if len(unbound) > 0 {
		b.release(s.gang, unbound, s.err())
	}
}

// finish ends the wait for a step, and returns the steps that waited for it.
func (b *Binder) finish(s *step) (dependents []*step) {
	if s.finished {
		return nil
	}
	s.finished = true
	b.unfinished--
	if b.required[s.gang] == s {
		delete(b.required, s.gang)
	}
	return s.dependents
}

// abandon gives up a step that has not started.
func (b *Binder) abandon(s *step, cause error) { b.release(s.gang, b.withdraw(s), cause) }

// withdraw finishes a step that has not started, and those that depend on it. It returns all their binds.
func (b *Binder) withdraw(s *step) []*bind {
	binds := slices.Clone(s.binds)
	for _, one := range s.binds {
		b.leaveOrder(one)
	}
	for _, dependent := range b.finish(s) {
		binds = append(binds, b.withdraw(dependent)...)
	}
	b.unblockAfter(s)
	return binds
}

// release frees the room of pods that will not be bound. They are freed together, or a cycle
// could place some of them again and count on the others. Their claims are given back first.
func (b *Binder) release(gang string, binds []*bind, cause error) {
	var pods []apiclient.PodRef
	var undo []*bind
	for _, one := range binds {
		pods = append(pods, one.Pod)
		if !b.model.IsBound(one.Pod) {
			undo = append(undo, one)
		}
	}
	b.releasing++
	b.Tasks.Go(func() {
		for _, one := range undo {
			b.undoPreparations(one)
		}
	}, func() {
		b.releasing--
		if errors.Is(cause, ErrObsolete) {
			b.model.BindFailed(pods, nil, time.Time{})
			return
		}
		b.Log.Warn("binding failed", "gang", gang, "error", cause)
		b.gangBackoff.Next(gang, time.Now())
		b.model.BindFailed(pods, cause, time.Now().Add(b.gangBackoff.Get(gang)))
	})
}

// ForgetOldFailures lets go of the backoff of gangs that have not failed for long.
func (b *Binder) ForgetOldFailures() { b.gangBackoff.GC() }

// CancelPreparations gives up the steps that still have something to prepare, which may take minutes. They are placed again later.
func (b *Binder) CancelPreparations() {
	b.cancelPreparations()
	b.preparations, b.cancelPreparations = context.WithCancel(b.ctx)
}

// Stop gives up every step that has not started, and leaves it for the next leader to place.
func (b *Binder) Stop() {
	b.stopped = true
	b.cancelPreparations()
}

// Idle reports whether nothing is left but binds that have long gone unanswered.
func (b *Binder) Idle() bool { return b.unfinished+b.releasing == 0 }

// Retrying reports whether some bind is still unanswered.
func (b *Binder) Retrying() bool { return b.retrying > 0 }

// Busy reports whether binds wait for a worker, so that other writes should give way.
func (b *Binder) Busy() bool { return b.busy.Load() }
