package live

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	json "github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

const (
	// retellAfter is how long a pod's message stays when only its numbers have
	// changed. Otherwise each placement would rewrite every waiting pod.
	retellAfter = 5 * time.Minute
	// retryTellingAfter leaves the watch time to show the change that a write conflicted with.
	retryTellingAfter = 2 * time.Second
	// rewarnAfter is how long a warning that was logged is not logged again.
	rewarnAfter = 10 * time.Minute
	maxNote     = 1024
	// awaitingEvictions starts the message of a pod that has been promised a node.
	awaitingEvictions = "AfterEvictions"
)

// teller tells pods, and whoever reads them, why they wait.
type teller struct {
	*runner
	// told has the pods with a write on its way that the watch has not shown yet.
	told   map[types.UID]verdict
	warned map[cluster.Warning]time.Time
	serial *atomic.Int64
}

// verdict is what, if it changes, must be written at once.
type verdict struct {
	// condition is the reason of PodScheduled, and reason berth's own, which starts the message.
	condition, reason, nominated string
}

func newTeller(r *runner) teller {
	t := teller{runner: r, told: map[types.UID]verdict{}, warned: map[cluster.Warning]time.Time{}, serial: &atomic.Int64{}}
	t.serial.Store(time.Now().UnixNano())
	return t
}

func (t *teller) changed(o objects.Object) { delete(t.told, o.GetUID()) }

// hush withdraws what was about to be said of a pod that is now being bound.
func (t *teller) hush(pod *fw.Pod) {
	if _, told := t.told[pod.UID]; told {
		delete(t.told, pod.UID)
		t.writer.cancel(statusKey(pod))
	}
}

func statusKey(pod *fw.Pod) string { return "status of pod " + pod.Key() }

// verdictOf gives autoscalers the reason Unschedulable only where they should
// act, or where a nominated node tells them not to.
func verdictOf(pod *fw.Pod) (verdict, fmt.Stringer) {
	if pod.State == fw.Promised {
		return verdict{corev1.PodReasonUnschedulable, awaitingEvictions, pod.Node.Name}, fw.Sayf("it goes to %s once pods that are leaving have gone", pod.Node.Name)
	}
	v := verdict{condition: string(pod.Wait.Reason), reason: string(pod.Wait.Reason)}
	if pod.Wait.MoreNodesHelp {
		v.condition = corev1.PodReasonUnschedulable
	}
	return v, pod.Wait.Detail
}

// tell writes the status of a pod that is Waiting or Promised, if that has changed.
func (t *teller) tell(now time.Time, pod *fw.Pod) {
	v, detail := verdictOf(pod)
	if v.reason == string(fw.Gated) || t.told[pod.UID] == v {
		return
	}
	object, _ := t.Store.Pod(pod.Namespace, pod.Name)
	old := object.Unscheduled
	_, pending := t.told[pod.UID]
	sameReason := old != nil && old.Reason == v.condition && strings.HasPrefix(old.Message, v.reason+": ")
	if !pending && sameReason && object.Nominated == v.nominated &&
		(now.Sub(old.LastProbeTime.Time) < retellAfter || old.Message == v.reason+": "+detail.String()) {
		return
	}
	patch := t.statusPatch(now, pod)
	t.writer.add(statusKey(pod), &chore{
		write: func(ctx context.Context) error {
			err := patch.send(ctx, t.runner)
			if err == nil && !sameReason && v.nominated == "" {
				t.event(patch.pod, corev1.EventTypeWarning, "FailedScheduling", "Scheduling", patch.conditions[0].Message)
			}
			return err
		},
		dropped: func() {
			delete(t.told, patch.pod.UID)
			time.AfterFunc(retryTellingAfter, func() { t.inbox.post(func() { t.tellAgain(patch.pod) }) })
		},
	})
}

// tellAgain follows a write that failed, as no cycle may look at the pod for a long time.
func (t *teller) tellAgain(meta metav1.ObjectMeta) {
	t.Store.Sync()
	if _, pod := t.Store.Pod(meta.Namespace, meta.Name); pod != nil && pod.State == fw.Waiting && pod.Wait != nil && pod.Nominated == "" {
		t.tell(time.Now(), pod)
	}
}

// statusPatch is a waiting pod's status. It applies only to the version of the
// pod that berth saw, so it can never land on one that has been bound since.
type statusPatch struct {
	pod        metav1.ObjectMeta
	conditions []corev1.PodCondition
	nominated  *string
}

func (t *teller) statusPatch(now time.Time, pod *fw.Pod) *statusPatch {
	v, detail := verdictOf(pod)
	t.told[pod.UID] = v
	object, _ := t.Store.Pod(pod.Namespace, pod.Name)
	condition := corev1.PodCondition{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: v.condition, Message: v.reason + ": " + detail.String(),
		LastProbeTime: metav1.NewTime(now), LastTransitionTime: metav1.NewTime(now),
	}
	if object.Unscheduled != nil {
		condition.LastTransitionTime = object.Unscheduled.LastTransitionTime
	}
	patch := &statusPatch{pod: identityOf(object), conditions: []corev1.PodCondition{condition}}
	if v.nominated != "" {
		patch.nominated = &v.nominated
	}
	return patch
}

func identityOf(o metav1.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: o.GetNamespace(), Name: o.GetName(), UID: o.GetUID(), ResourceVersion: o.GetResourceVersion()}
}

func (p *statusPatch) send(ctx context.Context, r *runner) error {
	var body struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Status   struct {
			Conditions []corev1.PodCondition `json:"conditions"`
			Nominated  *string               `json:"nominatedNodeName"`
		} `json:"status"`
	}
	body.Metadata, body.Status.Conditions, body.Status.Nominated = p.pod, p.conditions, p.nominated
	data, err := json.Marshal(body, objects.EncodeOptions)
	if err == nil {
		_, err = r.chores.CoreV1().Pods(p.pod.Namespace).Patch(ctx, p.pod.Name, types.StrategicMergePatchType, data, metav1.PatchOptions{}, "status")
	}
	return err
}

// event records an event about a pod. It may be called from any goroutine.
func (t *teller) event(pod metav1.ObjectMeta, kind, reason, action, note string) {
	serial, at := t.serial.Add(1), metav1.NowMicro()
	name := fmt.Sprintf("%s.%x", strings.TrimRight(fmt.Sprintf("%.230s", pod.Name), ".-"), serial)
	// Thousands may wait behind the binds, so each keeps little.
	namespace, podName, uid := pod.Namespace, pod.Name, pod.UID
	t.writer.add("event "+name, &chore{write: func(ctx context.Context) error {
		_, err := t.chores.EventsV1().Events(namespace).Create(ctx, &eventsv1.Event{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
			EventTime:  at, ReportingController: v1alpha1.SchedulerName, ReportingInstance: t.instance,
			Type: kind, Reason: reason, Action: action, Note: strings.ToValidUTF8(note[:min(len(note), maxNote)], ""),
			Regarding: corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: namespace, Name: podName, UID: uid},
		}, metav1.CreateOptions{})
		return err
	}})
}

func (t *teller) warn(now time.Time, warning cluster.Warning) {
	if now.Sub(t.warned[warning]) < rewarnAfter {
		return
	}
	if len(t.warned) >= 10_000 {
		clear(t.warned)
	}
	t.warned[warning] = now
	t.log.Warn(warning.Message, "object", warning.Object)
}
