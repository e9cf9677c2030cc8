package live

import (
	"context"
	"errors"
	"fmt"
	"time"

	json "github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/live/web"
)

const (
	// evictionWorkers is how many victim sets are evicted at once.
	evictionWorkers = 16
	// sparedFor is how long a pod that could not be evicted is left alone.
	sparedFor = 30 * time.Second
)

// evictor carries out evictions through the Eviction API, and never deletes a pod.
type evictor struct {
	*runner
	slots   chan struct{}
	running int
}

// evictionJob is one decision's evictions.
type evictionJob struct {
	// nominations hold the room for the claimant's pods, across restarts too.
	nominations []*statusPatch
	victims     []victim
}

// victim is a pod to evict. Workers do not read pod.
type victim struct {
	pod    *fw.Pod
	meta   metav1.ObjectMeta
	note   string
	record web.Eviction
}

func victimOf(now time.Time, d engine.Decision, ev engine.Eviction) victim {
	pod := ev.Pod
	v := victim{pod, metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}, evictionNote(d, ev),
		web.Eviction{At: now, Pod: pod.Key(), Node: pod.Node.Name, Reason: ev.Action, For: d.Claimant()}}
	if to := ev.Destination(); to != nil {
		v.record.To = to.Name
	}
	return v
}

func newEvictor(r *runner) evictor {
	return evictor{runner: r, slots: make(chan struct{}, evictionWorkers)}
}

func (e *evictor) start(now time.Time, d engine.Decision) {
	job := &evictionJob{}
	for _, pod := range d.Pods {
		e.teller.hush(pod)
		job.nominations = append(job.nominations, e.teller.statusPatch(now, pod))
	}
	// A condition, unlike an annotation, cannot be forged by the pod's author.
	if moves := d.Moves(now); len(moves) > 0 && len(d.Pods) > 0 {
		text, _ := json.Marshal(moves)
		first := job.nominations[0]
		first.conditions = append(first.conditions, corev1.PodCondition{
			Type: objects.ConditionMoves, Status: corev1.ConditionTrue, Reason: "RoomHeld", Message: string(text), LastTransitionTime: metav1.NewTime(now),
		})
	}
	for _, ev := range d.Evictions {
		job.victims = append(job.victims, victimOf(now, d, ev))
	}
	e.running++
	e.workers.Go(func() {
		e.slots <- struct{}{}
		evicted, refused, err := e.carryOut(job)
		<-e.slots
		e.inbox.post(func() { e.settle(job, evicted, refused, err) })
	})
}

func evictionNote(d engine.Decision, ev engine.Eviction) string {
	switch ev.Action {
	case fw.StaleGang:
		return fmt.Sprintf("StaleGang: gang %s ran below its minimum of %d for longer than its grace period", d.Gang.Key(), d.Gang.Root.Minimum())
	case fw.Failover:
		why := "its node is outside its latency bound"
		if cluster.Lost(ev.Pod) {
			why = "its node has failed"
		}
		if to := ev.Destination(); to != nil {
			return fmt.Sprintf("Failover: %s, and room is held on %s for its successor", why, to.Name)
		}
		return "Failover: " + why
	case fw.Reoptimize:
		gain := "save power"
		if ev.Pod.Bounds != nil {
			gain = "hold less room for backups"
		}
		return fmt.Sprintf("Reoptimize: moved to %s, where room is held for its successor, to %s", ev.StandIn.Node.Name, gain)
	case fw.Consolidate:
		return fmt.Sprintf("Consolidate: moved to %s, where room is held for its successor, so that %s fits", ev.StandIn.Node.Name, d.Claimant())
	case fw.Reclaim:
		return fmt.Sprintf("Reclaim: evicted for %s, as its queue %s is owed room that queue %s had borrowed", d.Claimant(), d.Gang.Queue.Name, ev.Pod.Gang.Queue.Name)
	}
	if d.Gang.Queue != ev.Pod.Gang.Queue || d.Gang.Priority <= ev.Pod.Gang.Priority {
		return fmt.Sprintf("Preempt: evicted for %s, as it outran its expected runtime on a node reserved for that gang", d.Claimant())
	}
	return fmt.Sprintf("Preempt: evicted for %s, whose priority %d is above its %d", d.Claimant(), d.Gang.Priority, ev.Pod.Gang.Priority)
}

// carryOut returns how many victims it evicted, and the one that the API server refused, if any.
func (e *evictor) carryOut(job *evictionJob) (evicted int, refused *victim, err error) {
	// If one victim cannot go, the others would go for nothing.
	for i := range job.victims {
		if err := e.evict(job.victims[i].meta, []string{metav1.DryRunAll}); err != nil {
			return 0, &job.victims[i], err
		}
	}
	for _, patch := range job.nominations {
		if err := e.nominate(patch); err != nil {
			return 0, nil, err
		}
	}
	for i, v := range job.victims {
		if err := e.evict(v.meta, nil); err != nil {
			return i, &job.victims[i], err
		}
		e.teller.event(v.meta, corev1.EventTypeNormal, "Preempted", "Preempting", v.note)
		e.log.Info("evicted", "pod", v.record.Pod, "node", v.record.Node, "why", v.note)
		e.recent.Evicted(v.record)
		e.metrics.evictions.WithLabelValues(string(v.record.Reason), "evicted").Inc()
	}
	return len(job.victims), nil, nil
}

var errClaimantGone = errors.New("the claimant no longer waits")

func (e *evictor) nominate(patch *statusPatch) error {
	return e.persist(func(ctx context.Context) error {
		err := patch.send(ctx, e.runner)
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return err
		}
		pod, readError := e.chores.CoreV1().Pods(patch.pod.Namespace).Get(ctx, patch.pod.Name, metav1.GetOptions{})
		if readError != nil && !apierrors.IsNotFound(readError) {
			return readError
		}
		if readError != nil || pod.UID != patch.pod.UID || pod.Spec.NodeName != "" || pod.DeletionTimestamp != nil {
			return errClaimantGone
		}
		patch.pod.ResourceVersion = pod.ResourceVersion
		return err
	})
}

// persist repeats a call through passing faults, as a set of victims that is half evicted serves nobody.
// A budget's refusal is an answer, and is not repeated.
func (e *evictor) persist(call func(context.Context) error) error {
	passing := func(err error) bool {
		return e.writes.Err() == nil && !errors.Is(err, errClaimantGone) && (transient(err) || apierrors.IsConflict(err)) &&
			!apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause)
	}
	return retry.OnError(wait.Backoff{Steps: 5, Duration: 20 * time.Millisecond, Factor: 3}, passing, func() error {
		err := e.call(call)
		if seconds, asked := apierrors.SuggestsClientDelay(err); asked && passing(err) {
			sleep(e.writes, min(time.Duration(seconds)*time.Second, callTimeout))
		}
		return err
	})
}

// evict counts a pod that is gone, or has been replaced under its name, as evicted.
func (e *evictor) evict(pod metav1.ObjectMeta, dryRun []string) error {
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}, DryRun: dryRun},
	}
	return e.persist(func(ctx context.Context) error {
		// No retries by the client: a budget's 429 can ask for a wait that would hold the room in doubt for minutes.
		err := e.binds.PolicyV1().RESTClient().Post().AbsPath("/api/v1").Namespace(pod.Namespace).
			Resource("pods").Name(pod.Name).SubResource("eviction").Body(eviction).MaxRetries(0).Do(ctx).Error()
		if apierrors.IsConflict(err) {
			now, readError := e.binds.CoreV1().Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
			if apierrors.IsNotFound(readError) || readError == nil && now.UID != pod.UID {
				return nil
			}
		}
		if apierrors.IsNotFound(err) {
			return nil
		}
		return err
	})
}

// settle gives back their room to the victims that stay. The claimant's hold
// then lapses, and the next cycle looks for others.
func (e *evictor) settle(job *evictionJob, evicted int, refused *victim, err error) {
	if e.running--; err == nil {
		return
	}
	if refused == nil && !errors.Is(err, errClaimantGone) {
		e.log.Warn("room could not be held, so nothing is evicted", "error", err)
		e.Engine.Spare(job.victims[0].pod, time.Now().Add(sparedFor))
	} else if refused != nil {
		e.log.Warn("an eviction was refused", "pod", refused.pod.Key(), "error", err)
		e.metrics.evictions.WithLabelValues(string(refused.record.Reason), "refused").Inc()
		e.Engine.Spare(refused.pod, time.Now().Add(sparedFor))
	}
	for _, v := range job.victims[evicted:] {
		e.Cluster.SetMoves(v.meta.UID, nil)
		if v.pod.State == fw.Leaving && v.pod.Deleted.IsZero() {
			e.Cluster.SetPosition(v.pod, v.pod.In(fw.Running))
		}
	}
	for _, patch := range job.nominations {
		delete(e.teller.told, patch.pod.UID)
		if evicted == 0 {
			e.Cluster.SetMoves(patch.pod.UID, nil)
		}
	}
}
