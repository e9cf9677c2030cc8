// Package status writes what berth has decided on the objects that users and other controllers
// read: why pods wait, and the status and annotations of PodGroups and Queues. It writes only on change.
package status

import (
	"context"
	"strings"
	"time"

	json "github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/ingest"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/live/apiclient"
	"github.com/berth-scheduler/berth/internal/live/taskqueue"
	"github.com/berth-scheduler/berth/internal/live/writequeue"
)

// minRewriteInterval is how long a pod's message stays when only its numbers
// have changed. Otherwise each placement would rewrite every waiting pod.
const minRewriteInterval = 5 * time.Minute

// AfterEvictions is the reason of a pod for which room is held until other pods have left.
const AfterEvictions = "AfterEvictions"

// Waiting is why a pod is not bound. One of the fields is set.
type Waiting struct {
	// Nominated is the node where room is held for the pod.
	Nominated string
	// Wait is why the pod got no room.
	Wait *fw.Wait
}

// Reason returns berth's own reason, which starts the pod's message.
func (w Waiting) Reason() string {
	if w.Nominated != "" {
		return AfterEvictions
	}
	return string(w.Wait.Reason)
}

func (w Waiting) message(namespace string) string {
	if w.Nominated != "" {
		return w.Reason() + ": it goes to " + w.Nominated + " once pods that are leaving have gone"
	}
	return w.Reason() + ": " + w.Wait.DetailIn(namespace)
}

// WaitingFunc returns why a pod of the model waits. It returns false for a pod that does not wait, or has had no turn yet.
type WaitingFunc func(*fw.Pod) (Waiting, bool)

// summary is the part of a pod's status that is written at once when it changes.
type summary struct{ conditionReason, reason, remark, nominated string }

// summary gives autoscalers the reason Unschedulable only where they should act, or where a nominated node tells them not to.
func (w Waiting) summary() summary {
	s := summary{conditionReason: w.Reason(), reason: w.Reason(), nominated: w.Nominated}
	if w.Nominated != "" || w.Wait.MoreNodesHelp {
		s.conditionReason = corev1.PodReasonUnschedulable
	}
	if w.Wait != nil {
		s.remark = w.Wait.Remark
	}
	return s
}

// PodOptions are what a PodWriter needs.
type PodOptions struct {
	Client  coreclient.PodsGetter
	Writes  *writequeue.Queue
	Tasks   *taskqueue.Queue
	Store   *ingest.Store
	Waiting WaitingFunc
	// OnNewReason is called off the loop once a pod without room has been given a new reason.
	OnNewReason func(pod apiclient.PodRef, message string)
}

// PodWriter keeps the PodScheduled condition and the nominated node of waiting pods. It is for the loop only.
type PodWriter struct {
	PodOptions
	// pending has the pods with a write that the watch has not shown yet.
	pending map[types.UID]summary
	// dropped are the pods whose write was given up.
	dropped []apiclient.PodRef
}

// NewPodWriter returns a writer that has written nothing.
func NewPodWriter(options PodOptions) *PodWriter {
	return &PodWriter{PodOptions: options, pending: map[types.UID]summary{}}
}

func writeKey(pod apiclient.PodRef) string { return "status of pod " + pod.String() }

// Set writes why a pod waits, unless the pod says so already. A gated pod keeps the API server's condition.
func (p *PodWriter) Set(now time.Time, pod apiclient.PodRef, waiting Waiting) {
	wanted := waiting.summary()
	queued, isQueued := p.pending[pod.UID]
	if wanted.reason == string(fw.Gated) || queued == wanted {
		return
	}
	object, _ := p.Store.Pod(pod.Namespace, pod.Name)
	old := object.Unscheduled
	sameReason := old != nil && old.Reason == wanted.conditionReason && strings.HasPrefix(old.Message, wanted.reason+": ") && strings.Contains(old.Message, wanted.remark)
	if !isQueued && sameReason && object.Nominated == wanted.nominated &&
		(now.Sub(old.LastProbeTime.Time) < minRewriteInterval || old.Message == waiting.message(object.Namespace)) {
		return
	}
	patch := newPodPatch(now, object, waiting)
	p.pending[pod.UID] = wanted
	p.Writes.Add(writeKey(pod), writequeue.Write{
		Send: func(ctx context.Context) error {
			err := patch.send(ctx, p.Client)
			if err == nil && !sameReason && wanted.nominated == "" {
				p.OnNewReason(pod, patch.Status.Conditions[0].Message)
			}
			return err
		},
		Dropped: func() {
			p.Tasks.Post(func() {
				p.Forget(pod.UID)
				p.dropped = append(p.dropped, pod)
			})
		},
	})
}

// RetryDropped writes again for the pods whose write was given up, as no cycle may look at them for long. The model must be up to date.
func (p *PodWriter) RetryDropped(now time.Time) {
	dropped := p.dropped
	p.dropped = nil
	for _, ref := range dropped {
		_, pod := p.Store.Pod(ref.Namespace, ref.Name)
		if pod == nil || pod.UID != ref.UID {
			continue
		}
		if waiting, waits := p.Waiting(pod); waits {
			p.Set(now, ref, waiting)
		}
	}
}

// Forget stops counting on a pod's last write, because the watch has shown a new version of the pod or the write has failed.
func (p *PodWriter) Forget(pod types.UID) { delete(p.pending, pod) }

// CancelPending withdraws what was about to be written of a pod that has now been placed.
func (p *PodWriter) CancelPending(pod apiclient.PodRef) {
	if _, queued := p.pending[pod.UID]; queued {
		p.Forget(pod.UID)
		p.Writes.Cancel(writeKey(pod))
	}
}

// Nominate returns a call that nominates a pod to a node, for a caller that must know that this has been written.
// moves, if not empty, is the JSON of the moves that were made for the pod.
//
// The call may be repeated after a conflict. It returns a NotFound error if the pod no longer waits.
func (p *PodWriter) Nominate(now time.Time, pod apiclient.PodRef, node, moves string) func(context.Context) error {
	p.CancelPending(pod)
	object, _ := p.Store.Pod(pod.Namespace, pod.Name)
	waiting := Waiting{Nominated: node}
	patch := newPodPatch(now, object, waiting)
	p.pending[pod.UID] = waiting.summary()
	// A condition, unlike an annotation, cannot be forged by the pod's author.
	if moves != "" {
		patch.Status.Conditions = append(patch.Status.Conditions, corev1.PodCondition{
			Type: objects.ConditionMoves, Status: corev1.ConditionTrue, Reason: "RoomHeld", Message: moves, LastTransitionTime: metav1.NewTime(now),
		})
	}
	return func(ctx context.Context) error {
		err := patch.send(ctx, p.Client)
		if !apierrors.IsConflict(err) {
			return err
		}
		current, readErr := p.Client.Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
		if readErr != nil {
			return readErr
		}
		if !pod.IsWaiting(current) {
			return apierrors.NewNotFound(corev1.Resource("pods"), pod.Name)
		}
		patch.Metadata.ResourceVersion = current.ResourceVersion
		return err
	}
}

// podPatch applies only to the version of the pod that berth saw, so it can never land on one that has been bound since.
type podPatch struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Status   struct {
		Conditions []corev1.PodCondition `json:"conditions"`
		// Nominated is nil to clear the field.
		Nominated *string `json:"nominatedNodeName"`
	} `json:"status"`
}

func newPodPatch(now time.Time, pod *ingest.Pod, waiting Waiting) *podPatch {
	condition := corev1.PodCondition{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: waiting.summary().conditionReason, Message: waiting.message(pod.Namespace),
		LastProbeTime: metav1.NewTime(now), LastTransitionTime: metav1.NewTime(now),
	}
	if pod.Unscheduled != nil {
		condition.LastTransitionTime = pod.Unscheduled.LastTransitionTime
	}
	patch := &podPatch{Metadata: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion}}
	patch.Status.Conditions = []corev1.PodCondition{condition}
	if waiting.Nominated != "" {
		patch.Status.Nominated = new(waiting.Nominated)
	}
	return patch
}

func (p *podPatch) send(ctx context.Context, client coreclient.PodsGetter) error {
	data, err := json.Marshal(p, objects.EncodeOptions)
	if err != nil {
		return err
	}
	_, err = client.Pods(p.Metadata.Namespace).Patch(ctx, p.Metadata.Name, types.StrategicMergePatchType, data, metav1.PatchOptions{}, "status")
	return err
}
