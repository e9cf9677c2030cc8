package gpu

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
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

func TestAReservationOutlastsItsSharersOnlyWhileItsGPUIsNotNeeded(t *testing.T) {
	sharer := NewPod("sharer", "", On("n1"), Notes("gpu-fraction=0.5 "+v1alpha1.AnnotationGPUs+"=0"))
	for _, c := range []struct {
		name  string
		pod   *corev1.Pod
		after time.Duration
		stays bool
	}{
		{name: "it has a sharer", pod: sharer, after: time.Hour, stays: true},
		{name: "it has just become idle", pod: NewPod("plain", "", On("n1")), after: idleTimeout / 2, stays: true},
		{name: "it has been idle for long", pod: NewPod("plain", "", On("n1")), after: idleTimeout},
		{name: "a pod needs the whole GPU", pod: NewPod("whole", "gpu=1", On("n1"))},
	} {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n1"}, Status: corev1.NodeStatus{
			Allocatable: corev1.ResourceList{fw.GPU: resource.MustParse("1"), fw.Pods: resource.MustParse("9")}, Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		}}
		held := PodOptions{}.reservationPod("own", node, 0, true, nil)
		held.UID = "held"
		model, client, tasks := cluster.New(), fake.NewClientset(held), taskqueue.New()
		store := ingest.New(model, ingest.Options{Namespace: "own"})
		store.Set(objects.Object{Kind: objects.Node, Object: node})
		store.Set(objects.Object{Kind: objects.Pod, Object: c.pod})
		store.Sync()

		controller := New(t.Context(), Options{Namespace: "own", Client: client, Tasks: tasks, Cluster: model, Store: store})
		controller.PodChanged(new(ingest.PodReader).Read(held), false)
		controller.Reconcile(Now)
		controller.Resync(Now)
		controller.Reconcile(Now.Add(c.after))
		tasks.Wait()
		if _, err := client.CoreV1().Pods("own").Get(t.Context(), held.Name, metav1.GetOptions{}); (err == nil) != c.stays {
			t.Errorf("%s: reading the reservation gives %v", c.name, err)
		}
	}
}
