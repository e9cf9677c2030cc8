// Package idleness keeps the pod condition Idle, from the measured activity of GPUs.
package idleness

import (
	"context"
	"fmt"
	"maps"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/duration"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/ingest"
	"github.com/berth-scheduler/berth/internal/input/stored"
	"github.com/berth-scheduler/berth/internal/live/apiclient"
	"github.com/berth-scheduler/berth/internal/live/collect"
	"github.com/berth-scheduler/berth/internal/live/events"
	"github.com/berth-scheduler/berth/internal/live/writequeue"
	"github.com/berth-scheduler/berth/internal/policy/idle"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

const (
	// idlePercent is the activity below which a GPU does nothing.
	idlePercent = 1
	// refreshAfter keeps a condition well within the age at which it is no longer believed.
	refreshAfter = idle.MaxAge / 3
	// tellEvery is the least time between two Events on one object.
	tellEvery = time.Hour
)

// Tracker is for the loop only. A standby has one too, so that it knows at a takeover which conditions still hold.
type Tracker struct {
	Client coreclient.PodsGetter
	Writes *writequeue.Queue
	Events *events.Recorder
	// Writing reports whether this replica carries out its plans.
	Writing func() bool
	Window  time.Duration

	pods map[types.UID]record
	told map[types.UID]time.Time
}

type record struct {
	// known is when the pod was last measured, or else first seen.
	known time.Time
	// interrupted is when it was last busy, or had gone unmeasured for a whole window.
	interrupted time.Time
}

// Measured takes one measurement. One that has failed is empty.
func (t *Tracker) Measured(s *scheduler.Scheduler, now time.Time, activity collect.Activity) {
	maps.DeleteFunc(t.told, func(_ types.UID, at time.Time) bool { return now.Sub(at) >= tellEvery })
	records, confirmed := make(map[types.UID]record, len(t.pods)), map[types.UID]bool{}
	for object, pod := range s.Store.Pods {
		if pod.State != fw.Running || pod.Gang == nil || s.Cluster.GPUsOf(pod, pod.Node) == 0 {
			continue
		}
		r, seen := t.pods[pod.UID]
		status, marked := t.judge(pod, s.Cluster.GPUsOf(pod, pod.Node), now, activity), !pod.Idle.Since.IsZero()
		if !seen || status != corev1.ConditionUnknown {
			r.known = now
		}
		switch {
		case status == corev1.ConditionFalse || now.Sub(r.known) > t.Window:
			if r.interrupted = now; marked {
				t.write(pod, status, now, now)
			}
		case status == corev1.ConditionUnknown:
		case marked && now.Sub(pod.Idle.Seen) <= idle.MaxAge && !r.interrupted.Truncate(time.Second).After(pod.Idle.Since):
			if confirmed[pod.UID] = true; now.Sub(pod.Idle.Seen) > refreshAfter {
				t.write(pod, status, pod.Idle.Since, now)
			}
		default:
			// A condition from before an interruption must not count while its successor is on its way.
			confirmed[pod.UID] = !marked
			t.write(pod, status, now, now)
			t.tell(s.Store, object, pod, now)
		}
		records[pod.UID] = r
	}
	t.pods = records
	s.Idle.Confirm(confirmed, now.Add(t.Window))
}

// judge returns whether a pod is idle. That takes a figure for each of its GPUs, from a window in which it has run throughout.
func (t *Tracker) judge(pod *fw.Pod, gpus float64, now time.Time, activity collect.Activity) corev1.ConditionStatus {
	devices, need := activity.ByPod[pod.Key()], int(math.Ceil(gpus))
	if len(pod.GPUs) > 0 {
		devices, need = map[string]float64{}, len(pod.GPUs)
		for _, uuid := range pod.Devices() {
			if percent, measured := activity.ByUUID[uuid]; measured {
				devices[uuid] = percent
			}
		}
	}
	for _, percent := range devices {
		if percent >= idlePercent {
			return corev1.ConditionFalse
		}
	}
	if len(devices) < need || pod.Started.IsZero() || now.Sub(pod.Started) < t.Window {
		return corev1.ConditionUnknown
	}
	return corev1.ConditionTrue
}

var reasons = map[corev1.ConditionStatus]string{corev1.ConditionTrue: "NoActivity", corev1.ConditionFalse: "Active", corev1.ConditionUnknown: "NotMeasured"}

func (t *Tracker) write(pod *fw.Pod, status corev1.ConditionStatus, since, now time.Time) {
	if !t.Writing() {
		return
	}
	ref := apiclient.RefTo(pod)
	condition := corev1.PodCondition{
		Type: v1alpha1.ConditionIdle, Status: status, Reason: reasons[status], LastTransitionTime: metav1.NewTime(since), LastProbeTime: metav1.NewTime(now),
	}
	t.Writes.Add("idleness of pod "+ref.String(), writequeue.Write{Send: func(ctx context.Context) error {
		return apiclient.SetCondition(ctx, t.Client, ref, condition)
	}})
}

// tell writes an Event on the pod and on its top owner.
func (t *Tracker) tell(store *ingest.Store, object *ingest.Pod, pod *fw.Pod, now time.Time) {
	if !t.Writing() {
		return
	}
	note := fmt.Sprintf("The GPUs of pod %s have done nothing for %s.", pod.Name, duration.HumanDuration(t.Window))
	if after := idle.ReclaimAfter(pod.Gang.Queue); after > 0 {
		note += fmt.Sprintf(" If all the GPUs of its gang stay idle for %s more, it is evicted as soon as other work waits for its room.", duration.HumanDuration(after))
	}
	owners := store.OwnersOf(object)
	for _, o := range append(owners[max(0, len(owners)-1):], stored.PodObject(pod.Name, pod.UID)) {
		if t.told == nil {
			t.told = map[types.UID]time.Time{}
		}
		if t.told[o.UID].IsZero() {
			t.told[o.UID] = now
			t.Events.Idle(pod.Namespace, o, note)
		}
	}
}
