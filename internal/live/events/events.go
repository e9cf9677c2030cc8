// Package events records the scheduler's events about pods.
//
// It does not use client-go's EventBroadcaster, which keeps every event for six to twelve
// minutes, and a goroutine for each that waits for binds. BenchmarkBurst compares the two.
package events

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	eventsclient "k8s.io/client-go/kubernetes/typed/events/v1"
	recordutil "k8s.io/client-go/tools/record/util"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/live/apiclient"
	"github.com/berth-scheduler/berth/internal/live/writequeue"
)

// maxNote is the API server's limit, in bytes.
const maxNote = 1024

// Recorder records events with the reasons and actions that kube-scheduler uses. It is safe for concurrent use, and never blocks.
type Recorder struct {
	Client eventsclient.EventsGetter
	Queue  *writequeue.Queue
	// Instance is this replica's identity.
	Instance string
}

// Scheduled records that a pod was bound.
func (r *Recorder) Scheduled(pod apiclient.PodRef, node string) {
	r.record(pod, corev1.EventTypeNormal, "Scheduled", "Binding", fmt.Sprintf("Successfully assigned %s to %s", pod, node))
}

// FailedScheduling records why a pod waits.
func (r *Recorder) FailedScheduling(pod apiclient.PodRef, note string) {
	r.record(pod, corev1.EventTypeWarning, "FailedScheduling", "Scheduling", note)
}

// Preempted records why a pod was evicted.
func (r *Recorder) Preempted(pod apiclient.PodRef, note string) {
	r.record(pod, corev1.EventTypeNormal, "Preempted", "Preempting", note)
}

// record builds the Event only as it is sent, since thousands may wait behind the binds.
func (r *Recorder) record(pod apiclient.PodRef, eventType, reason, action, note string) {
	at := metav1.NowMicro()
	name := recordutil.GenerateEventName(pod.Name, at.UnixNano())
	r.Queue.Add("event "+name, writequeue.Write{Send: func(ctx context.Context) error {
		_, err := r.Client.Events(pod.Namespace).Create(ctx, &eventsv1.Event{
			ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: name},
			EventTime:  at, ReportingController: v1alpha1.SchedulerName, ReportingInstance: r.Instance,
			Type: eventType, Reason: reason, Action: action, Note: strings.ToValidUTF8(note[:min(len(note), maxNote)], ""),
			Regarding: corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
		}, metav1.CreateOptions{})
		return err
	}})
}
