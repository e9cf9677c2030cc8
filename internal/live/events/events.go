// Package events records the scheduler's events about pods and their owners.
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
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/input/stored"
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
	r.record(aboutPod(pod), corev1.EventTypeNormal, "Scheduled", "Binding", fmt.Sprintf("Successfully assigned %s to %s", pod, node))
}

// FailedScheduling records why a pod waits.
func (r *Recorder) FailedScheduling(pod apiclient.PodRef, note string) {
	r.record(aboutPod(pod), corev1.EventTypeWarning, "FailedScheduling", "Scheduling", note)
}

// Preempted records why a pod was evicted.
func (r *Recorder) Preempted(pod apiclient.PodRef, note string) {
	r.record(aboutPod(pod), corev1.EventTypeNormal, "Preempted", "Preempting", note)
}

// Waiting records, on a pod or its owner, when a gang may start and what would start it now.
func (r *Recorder) Waiting(namespace string, o stored.Object, note string) {
	r.record(about(namespace, o), corev1.EventTypeNormal, objects.EventWaiting, "Scheduling", note)
}

// Evicted records on an owner that pods of it were evicted.
func (r *Recorder) Evicted(namespace string, o stored.Object, note string) {
	r.record(about(namespace, o), corev1.EventTypeWarning, objects.EventEvicted, "Preempting", note)
}

// Idle records, on a pod or its owner, that GPUs are held and not used.
func (r *Recorder) Idle(namespace string, o stored.Object, note string) {
	r.record(about(namespace, o), corev1.EventTypeWarning, "GPUsIdle", "Measuring", note)
}

func aboutPod(pod apiclient.PodRef) corev1.ObjectReference {
	return about(pod.Namespace, stored.PodObject(pod.Name, pod.UID))
}

func about(namespace string, o stored.Object) corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: o.APIVersion, Kind: o.Kind, Namespace: namespace, Name: o.Name, UID: o.UID}
}

// record builds the Event only as it is sent, since thousands may wait behind the binds.
func (r *Recorder) record(regarding corev1.ObjectReference, eventType, reason, action, note string) {
	at := metav1.NowMicro()
	name := recordutil.GenerateEventName(regarding.Name, at.UnixNano())
	r.Queue.Add("event "+name, writequeue.Write{Send: func(ctx context.Context) error {
		_, err := r.Client.Events(regarding.Namespace).Create(ctx, &eventsv1.Event{
			ObjectMeta: metav1.ObjectMeta{Namespace: regarding.Namespace, Name: name},
			EventTime:  at, ReportingController: v1alpha1.SchedulerName, ReportingInstance: r.Instance,
			Type: eventType, Reason: reason, Action: action, Note: strings.ToValidUTF8(note[:min(len(note), maxNote)], ""),
			Regarding: regarding,
		}, metav1.CreateOptions{})
		return err
	}})
}
