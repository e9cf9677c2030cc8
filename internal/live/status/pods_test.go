package status

import (
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/input/ingest"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/live/apiclient"
	"github.com/berth-scheduler/berth/internal/live/taskqueue"
	"github.com/berth-scheduler/berth/internal/live/writequeue"
	"github.com/berth-scheduler/berth/internal/testkit"
)

// fixture is a PodWriter and one waiting pod.
type fixture struct {
	*PodWriter
	t      *testing.T
	client *fake.Clientset
	pod    apiclient.PodRef
	latest Waiting
	events int
}

func newFixture(t *testing.T) *fixture {
	pod := testkit.NewPod("p", "")
	f := &fixture{t: t, client: fake.NewClientset(pod), pod: apiclient.PodRef{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}}
	f.PodWriter = NewPodWriter(PodOptions{
		Client: f.client.CoreV1(), Writes: writequeue.New(func() bool { return false }, slog.New(slog.DiscardHandler)), Tasks: taskqueue.New(),
		Store: ingest.New(cluster.New(), ingest.Options{}), Waiting: func(*fw.Pod) (Waiting, bool) { return f.latest, true },
		OnNewReason: func(apiclient.PodRef, string) { f.events++ },
	})
	go f.Writes.Run(t.Context(), 8)
	f.observe()
	return f
}

// observe does what the watch would once the writes have landed, and returns the pod's status as text.
func (f *fixture) observe() string {
	synctest.Wait()
	f.Tasks.RunPending()
	pod, err := f.client.CoreV1().Pods(f.pod.Namespace).Get(f.t.Context(), f.pod.Name, metav1.GetOptions{})
	if err != nil {
		f.t.Fatal(err)
	}
	text := pod.Status.NominatedNodeName
	for _, c := range pod.Status.Conditions {
		text += fmt.Sprintf("[%s] %s", c.Reason, c.Message)
	}
	f.Store.Set(objects.Object{Kind: objects.Pod, Object: pod})
	f.Store.Sync()
	f.Forget(pod.UID)
	return text
}

func noFit(detail string) Waiting {
	return Waiting{Wait: &fw.Wait{Reason: fw.NoFit, Detail: fw.Sayf("%s", detail), MoreNodesHelp: true}}
}

func TestANewReasonIsWrittenAtOnceAndNewNumbersSeldom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		for _, c := range []struct {
			after   time.Duration
			waiting Waiting
			status  string
			events  int
		}{
			{0, Waiting{Wait: fw.Waitf(fw.Gated, "gated")}, "", 0},
			{0, noFit("0 of 1"), "[Unschedulable] NoFit: 0 of 1", 1},
			{time.Minute, noFit("0 of 2"), "[Unschedulable] NoFit: 0 of 1", 1},
			{minRewriteInterval, noFit("0 of 3"), "[Unschedulable] NoFit: 0 of 3", 1},
			{0, Waiting{Nominated: "n1"}, "n1[Unschedulable] AfterEvictions: it goes to n1 once pods that are leaving have gone", 1},
			{0, Waiting{Wait: fw.Waitf(fw.OverLimit, "8 of 8")}, "[OverLimit] OverLimit: 8 of 8", 2},
		} {
			time.Sleep(c.after)
			f.Set(time.Now(), f.pod, c.waiting)
			if status := f.observe(); status != c.status || f.events != c.events {
				t.Errorf("the status is %q after %d events, not %q after %d", status, f.events, c.status, c.events)
			}
		}
	})
}

func TestAWriteThatConflictedIsMadeAgainWithoutACycle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, conflict := newFixture(t), true
		f.client.PrependReactor("patch", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
			return conflict, nil, apierrors.NewConflict(corev1.Resource("pods"), "p", nil)
		})
		f.latest = noFit("0 of 1")
		f.Set(time.Now(), f.pod, f.latest)
		first := f.observe()
		conflict = false
		f.RetryDropped(time.Now())
		if second := f.observe(); first != "" || second != "[Unschedulable] NoFit: 0 of 1" {
			t.Errorf("the status is %q, and then %q", first, second)
		}
	})
}
