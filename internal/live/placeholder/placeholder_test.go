package placeholder

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/input/ingest"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/live/taskqueue"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

func TestAPausePodHoldsTheLargestLoadOfOneHost(t *testing.T) {
	model, client, tasks := cluster.New(), fake.NewClientset(), taskqueue.New()
	store := ingest.New(model, ingest.Options{})
	c := New(t.Context(), Options{Namespace: "own", Scheduler: "berth", Client: client.CoreV1(), Tasks: tasks, Cluster: model, Log: slog.New(slog.DiscardHandler)})
	for _, name := range []string{"a", "b", "spare"} {
		ready := corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}}
		store.Set(objects.Object{Kind: objects.Node, Object: &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: ready}})
	}
	covered := func(name, memory, host string) objects.Object {
		return objects.Object{Kind: objects.Pod, Object: NewPod(name, "memory="+memory, On(host), Labels("delay_tower=10"), Notes(v1alpha1.AnnotationBackupNode+"=spare"))}
	}
	expect := func(want string) {
		t.Helper()
		store.Sync()
		c.Reconcile(time.Now())
		tasks.Wait()
		tasks.RunPending()
		list, err := client.CoreV1().Pods("own").List(t.Context(), metav1.ListOptions{})
		var sizes []string
		for _, pod := range list.Items {
			sizes = append(sizes, pod.Spec.NodeName+"="+pod.Spec.Containers[0].Resources.Requests.Memory().String())
		}
		if got := strings.Join(sizes, " "); err != nil || got != want {
			t.Errorf("the pause pods are %q, not %q, with the error %v", got, want, err)
		}
	}

	first, second, other := covered("first", "2Gi", "a"), covered("second", "2Gi", "a"), covered("other", "3Gi", "b")
	store.Set(first)
	store.Set(second)
	store.Set(other)
	expect("spare=4Gi")
	store.Delete(second)
	expect("spare=3Gi")
	store.Delete(first)
	store.Delete(other)
	expect("")
}
