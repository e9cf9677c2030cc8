package e2e

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/objects"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

// export does what an exporter does when it next looks at the node n1.
func (c *cluster) export(saw string, zones ...string) {
	c.t.Helper()
	report := Zones("n1", "policy=single-numa-node saw="+saw, zones...)
	_, err := c.Dynamic.Resource(objects.NodeTopology.At("v1alpha2")).Patch(c.t.Context(), "n1", types.MergePatchType, []byte(report), metav1.PatchOptions{})
	c.must(err)
}

func (c *cluster) awaitRecord(name, want string) {
	c.t.Helper()
	c.awaitBound(name, 1)
	if got := c.field(objects.Pod, name, "metadata", "annotations", v1alpha1.AnnotationNUMA); got != want {
		c.t.Fatalf("%s has the record %s, want %s", name, got, want)
	}
}

func zonedCluster(t *testing.T) *cluster {
	return newCluster(t, foreignCRD(objects.NodeTopology), Node("n1", "cpu=20", ""), Zones("n1", "policy=single-numa-node saw=", "cpu=10", "cpu=10"))
}

func TestZonesOutliveARestartAndALaggingExporter(t *testing.T) {
	c := zonedCluster(t)
	berth := c.run()
	c.create(Pod("first", "cpu=6", Guaranteed))
	c.awaitRecord("first", `[{"zone":"node-0","amount":{"cpu":"6"}}]`)
	berth.end(syscall.SIGKILL)

	c.run()
	c.create(Pod("second", "cpu=6", Guaranteed))
	c.awaitRecord("second", `[{"zone":"node-1","amount":{"cpu":"6"}}]`)
	c.create(Pod("third", "cpu=6", Guaranteed))
	c.awaitReason("third", 1, "Unschedulable/NUMA")

	// Once the exporter has seen them, they are not charged twice.
	c.export("first,second", "cpu=4/10", "cpu=4/10")
	c.create(Pod("small", "cpu=2", Guaranteed))
	c.awaitRecord("small", `[{"zone":"node-0","amount":{"cpu":"2"}}]`)
	c.delete("second")
	c.export("first,small", "cpu=2/10", "cpu=10")
	c.awaitRecord("third", `[{"zone":"node-1","amount":{"cpu":"6"}}]`)
}

func TestAnOwnerBacksOffFromAKubeletThatFailedIt(t *testing.T) {
	c := zonedCluster(t)
	berth, owner := c.run(), Owner("example.com/v1", "Forwarder", "web")
	c.create(Pod("failed", "cpu=2", Guaranteed, owner))
	c.eventually("the pod runs", func() bool {
		return c.count("failed", func(pod corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning }) == 1
	})
	_, err := c.Client.CoreV1().Pods(Namespace).Patch(t.Context(), "failed", types.MergePatchType,
		[]byte(`{"status":{"phase":"Failed","reason":"TopologyAffinityError"}}`), metav1.PatchOptions{}, "status")
	c.must(err)
	heldBack := func(name string) {
		c.create(Pod(name, "cpu=2", Guaranteed, owner))
		c.awaitReason(name, 1, "Unschedulable/NUMA")
		if message := condition(c.pods(name)[0]).Message; !strings.Contains(message, "ml/failed") {
			t.Fatal(message)
		}
	}
	heldBack("again-0")
	berth.end(syscall.SIGKILL)
	c.run()
	heldBack("again-1")
	c.export("", "cpu=9/10", "cpu=10")
	c.awaitBound("again", 2)
}

func TestReservationsAndWholeGPUsReachTheKubeletInTheOrderOfTheirZones(t *testing.T) {
	t.Parallel()
	for name, together := range map[string]Option{"apart": Labels(""), "in one gang": Gang("g", 3)} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, foreignCRD(objects.NodeTopology), Node("n1", "gpu=4", ""), Zones("n1", "policy=single-numa-node saw=", "gpu=2", "gpu=2"))
			// The kubelet gives each pod, as it arrives, the lowest zone that can hold it.
			free, arrived := [2]int64{2, 2}, map[types.UID]bool{}
			c.observe(func(pod *corev1.Pod, _ map[types.UID]*corev1.Pod) {
				gpus := new(pod.Spec.Containers[0].Resources.Limits["nvidia.com/gpu"]).Value()
				if pod.Spec.NodeName == "" || gpus == 0 || arrived[pod.UID] {
					return
				}
				arrived[pod.UID] = true
				zone := slices.IndexFunc(free[:], func(has int64) bool { return has >= gpus })
				if record := pod.Annotations[v1alpha1.AnnotationNUMA]; !strings.Contains(record, fmt.Sprint("node-", zone)) {
					t.Errorf("%s gets the zone %d, and has the record %s", pod.Name, zone, record)
					return
				}
				free[zone] -= gpus
			})
			c.create(Pod("p-a", "gpu=2", together), Pod("p-b", "", together, sharing("gpu-fraction=0.5")), Pod("p-c", "gpu=1", together))
			c.run(reserving)
			c.awaitRunning("p-", 3)
		})
	}
}
