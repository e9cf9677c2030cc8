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
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/input/ingest"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/live/taskqueue"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

func TestAPausePodHoldsTheLargestLoadOfOneHost(t *testing.T) {
	model, client, tasks := cluster.New(), fake.NewClientset(), taskqueue.New()
	store := ingest.New(model, ingest.Options{})
	c := New(t.Context(), Options{Namespace: "own", Scheduler: "berth", Client: client.CoreV1(), Tasks: tasks, Cluster: model, Store: store,
		Zones: func(*fw.Node, ...fw.Resources) []map[string]string { return nil }, Log: slog.New(slog.DiscardHandler)})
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

func TestRoomThatStaysHeldIsNotLetGo(t *testing.T) {
	for name, c := range map[string]struct {
		has          []string
		wants        amounts
		maxPods      int
		room         int64
		keeps, added int
		makesFirst   bool
	}{
		"it grows":                  {has: []string{"memory=2"}, wants: amounts{fw.Memory: 3}, maxPods: 4, room: 3, keeps: 1, added: 1},
		"it gives back what it won": {has: []string{"memory=2", "memory=1"}, wants: amounts{fw.Memory: 2}, maxPods: 4, room: 3, keeps: 1, makesFirst: true},
		"it shrinks":                {has: []string{"memory=3"}, wants: amounts{fw.Memory: 2}, maxPods: 4, room: 5, added: 1, makesFirst: true},
		"it shrinks on a full node": {has: []string{"memory=3"}, wants: amounts{fw.Memory: 2}, maxPods: 4, room: 4, added: 1},
		"it has no slot to grow in": {has: []string{"memory=2"}, wants: amounts{fw.Memory: 3}, maxPods: 1, room: 3, added: 1},
		"each GPU has a pod":        {wants: amounts{fw.Memory: 2, fw.GPU: 3}, maxPods: 4, room: 3, added: 3},
		"few slots hold many GPUs":  {wants: amounts{fw.GPU: 8}, maxPods: 2, added: 2},
	} {
		var pods []*corev1.Pod
		for _, requests := range c.has {
			pods = append(pods, NewPod("p", requests))
		}
		desired := desiredPods{size: c.wants, maxPods: c.maxPods, room: amounts{fw.Memory: c.room, fw.Pods: 9}, covers: make([]cluster.Cover, 1)}
		kept, surplus, added := desired.divide(pods)
		rest := c.wants.less(sizeOf(kept...))
		for _, size := range added {
			rest = rest.less(size)
		}
		if makesFirst := len(surplus) > 0 && desired.hasRoomFor(pods, added); len(kept) != c.keeps || len(added) != c.added || len(rest) > 0 || makesFirst != c.makesFirst {
			t.Errorf("%s: it keeps %d pods, adds %v, lacks %v, and adds first: %t", name, len(kept), added, rest, makesFirst)
		}
	}
}
