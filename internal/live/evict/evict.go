// Package evict carries out evictions through the Eviction API. It never deletes a pod.
package evict

import (
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/scheme"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	"github.com/berth-scheduler/berth/internal/input/stored"
	"github.com/berth-scheduler/berth/internal/live/apiclient"
	"github.com/berth-scheduler/berth/internal/live/taskqueue"
)

const (
	// workers is how many requests are carried out at once.
	workers = 16
	// exemptFor is how long a pod that could not be evicted is left alone.
	exemptFor = 30 * time.Second
)

// Request is victims that serve their purpose only if all of them go.
type Request struct {
	Victims []Victim
	// Nominations record, before the first eviction, which pods the room is for, so that a restart
	// keeps it for them. Each returns a NotFound error if its pod no longer waits.
	Nominations []func(context.Context) error
}

// Victim is a pod to evict.
type Victim struct {
	Pod   apiclient.PodRef
	Node  string
	Cause Cause
	// GPUModel is the node's, for the accounts.
	GPUModel string
	// Record is what will be remembered of the eviction, but for its time.
	Record stored.Eviction
}

// Failure is a request that was not carried out in full.
type Failure struct {
	// Remaining are the victims that still run.
	Remaining []Victim
	// Exempt, if set, is not to be chosen as a victim again before ExemptUntil, so that the next plan differs.
	Exempt      *Victim
	ExemptUntil time.Time
}

// NotStarted returns the failure of a request that could not be started.
func (r Request) NotStarted() *Failure { return newFailure(r.Victims, &r.Victims[0]) }

func newFailure(remaining []Victim, exempt *Victim) *Failure {
	return &Failure{Remaining: remaining, Exempt: exempt, ExemptUntil: time.Now().Add(exemptFor)}
}

// Options are what an Evictor needs.
type Options struct {
	Client coreclient.CoreV1Interface
	Tasks  *taskqueue.Queue
	// OnEvicted is called off the loop for each pod that the API server has evicted.
	OnEvicted func(Victim)
	// Evictions counts pods by reason and result.
	Evictions *prometheus.CounterVec
	Log       *slog.Logger
}

// Evictor is for the loop only.
type Evictor struct {
	Options
	ctx     context.Context
	slots   chan struct{}
	running int
}

// New returns an Evictor whose calls end with the context.
func New(ctx context.Context, options Options) *Evictor {
	return &Evictor{Options: options, ctx: ctx, slots: make(chan struct{}, workers)}
}

// Start carries out a request in the background. If that fails, it calls failed on the loop.
func (e *Evictor) Start(request Request, failed func(*Failure)) {
	e.running++
	var failure *Failure
	e.Tasks.Go(func() {
		e.slots <- struct{}{}
		failure = e.carryOut(request)
		<-e.slots
	}, func() {
		e.running--
		if failure != nil {
			failed(failure)
		}
	})
}

// Busy reports whether requests wait for a worker.
func (e *Evictor) Busy() bool { return e.running > workers }

// Idle reports whether every request has ended.
func (e *Evictor) Idle() bool { return e.running == 0 }

func (e *Evictor) carryOut(request Request) *Failure {
	victims := request.Victims
	// If one victim cannot go, the others would go for nothing.
	for i, victim := range victims {
		if err := e.evict(victim.Pod, []string{metav1.DryRunAll}); err != nil {
			e.reportRefusal(victim, err)
			return newFailure(victims, &victims[i])
		}
	}
	for _, nominate := range request.Nominations {
		err := e.withRetries(nominate)
		if apierrors.IsNotFound(err) {
			return newFailure(victims, nil)
		}
		if err != nil {
			e.Log.Warn("room could not be held, so nothing is evicted", "error", err)
			return request.NotStarted()
		}
	}
	for i, victim := range victims {
		if err := e.evict(victim.Pod, nil); err != nil {
			e.reportRefusal(victim, err)
			return newFailure(victims[i:], &victims[i])
		}
		e.Log.Info("evicted", "pod", victim.Pod.String(), "node", victim.Node, "why", victim.Cause.String())
		e.Evictions.WithLabelValues(string(victim.Cause.Action), "evicted").Inc()
		e.OnEvicted(victim)
	}
	return nil
}

func (e *Evictor) reportRefusal(victim Victim, err error) {
	e.Log.Warn("an eviction was refused", "pod", victim.Pod.String(), "error", err)
	e.Evictions.WithLabelValues(string(victim.Cause.Action), "refused").Inc()
}

// evict counts a pod that is gone, or has been replaced under its name, as evicted.
func (e *Evictor) evict(pod apiclient.PodRef, dryRun []string) error {
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}, DryRun: dryRun},
	}
	return e.withRetries(func(ctx context.Context) error {
		// Admission webhooks learn of a dry run only from the query.
		// The client does not retry, as a budget's 429 can ask for waits that would leave the room in doubt for minutes.
		err := e.Client.RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
			VersionedParams(&metav1.CreateOptions{DryRun: dryRun}, scheme.ParameterCodec).Body(eviction).MaxRetries(0).Do(ctx).Error()
		if apierrors.IsNotFound(err) || apierrors.IsConflict(err) && e.isGone(ctx, pod) {
			return nil
		}
		return err
	})
}

func (e *Evictor) isGone(ctx context.Context, pod apiclient.PodRef) bool {
	current, err := e.Client.Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
	return apierrors.IsNotFound(err) || err == nil && current.UID != pod.UID
}

// withRetries repeats a call through transient faults, as a set of victims that is half evicted serves nobody.
// A budget's refusal is an answer, and is not repeated.
func (e *Evictor) withRetries(call func(context.Context) error) error {
	retriable := func(err error) bool {
		return e.ctx.Err() == nil && (apiclient.Transient(err) || apierrors.IsConflict(err)) && !apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause)
	}
	return retry.OnError(wait.Backoff{Steps: 5, Duration: 20 * time.Millisecond, Factor: 3}, retriable, func() error {
		err := apiclient.Call(e.ctx, call)
		if seconds, asked := apierrors.SuggestsClientDelay(err); asked && retriable(err) {
			select {
			case <-e.ctx.Done():
			case <-time.After(min(time.Duration(seconds)*time.Second, apiclient.CallTimeout)):
			}
		}
		return err
	})
}
