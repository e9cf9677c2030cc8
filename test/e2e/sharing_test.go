package e2e

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/sandbox"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

const reserving = "--gpu-reservation-image=berth"

func (c *cluster) reservationPods() []corev1.Pod {
	c.t.Helper()
	list, err := c.Client.CoreV1().Pods(ownNamespace).List(c.t.Context(), metav1.ListOptions{LabelSelector: v1alpha1.LabelGPUReservation})
	c.must(err)
	return list.Items
}

// givenDevices returns the GPUs that the kubelet has given to some pods.
func givenDevices(pods ...corev1.Pod) (devices []string) {
	for _, pod := range pods {
		for _, container := range pod.Status.ContainerStatuses {
			for _, resource := range container.AllocatedResourcesStatus {
				for _, device := range resource.Resources {
					devices = append(devices, string(device.ResourceID))
				}
			}
		}
	}
	slices.Sort(devices)
	return devices
}

func (c *cluster) visibleDevices(name string) string {
	c.t.Helper()
	return c.pods(name)[0].Annotations[v1alpha1.AnnotationVisibleDevices]
}

func (c *cluster) awaitRunning(prefix string, count int) {
	c.t.Helper()
	c.eventually(prefix+"* run", func() bool {
		return c.count(prefix, func(pod corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning }) == count
	})
}

func TestSharersAreGivenAReservedDevice(t *testing.T) {
	c := newCluster(t, Node("n1", "gpu=3", ""), Pod("whole", "gpu=1", On("n1")))
	c.awaitRunning("whole", 1)
	c.install()
	_, err := c.Client.CoreV1().Namespaces().Patch(t.Context(), ownNamespace, types.MergePatchType,
		[]byte(`{"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}`), metav1.PatchOptions{})
	c.must(err)
	berth := c.run(reserving, "--gpu-reservation-priority-class=berth-placeholder", "--gpu-reservation-service-account=berth-reservation")
	c.create(Pods("third", 2, "", Notes("gpu-fraction=0.3"), Gang("thirds", 2)))
	c.awaitBound("third", 2)
	first := sandbox.DeviceUUID("n1", 1)
	if held := givenDevices(c.reservationPods()...); c.visibleDevices("third-0") != first || c.visibleDevices("third-1") != first || !slices.Equal(held, []string{first}) {
		t.Fatalf("the sharers see %s and %s, and %v is reserved", c.visibleDevices("third-0"), c.visibleDevices("third-1"), held)
	}

	// A new process finds the reservation, and adds only the one that is missing.
	berth.end(syscall.SIGKILL)
	berth = c.run(reserving)
	c.create(Pod("pair", "", Notes("gpu-fraction=0.4 gpu-fraction-num-devices=2")))
	c.awaitBound("pair", 1)
	if seen := c.visibleDevices("pair"); seen != first+","+sandbox.DeviceUUID("n1", 2) || len(c.reservationPods()) != 2 {
		t.Fatalf("the pod sees %s, with %d reservations", seen, len(c.reservationPods()))
	}

	// Reservations that were left behind, and are slow to go, keep a whole pod waiting and not failing.
	berth.end(syscall.SIGKILL)
	pods := c.Client.CoreV1().Pods(ownNamespace)
	patchAll := func(patch string) {
		for _, pod := range c.reservationPods() {
			_, err := pods.Patch(t.Context(), pod.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
			c.must(err)
		}
	}
	patchAll(`{"metadata": {"finalizers": ["example.com/slow"], "annotations": {"` + sandbox.AnnotationShutdown + `": "2s"}}}`)
	c.delete("third-0")
	c.delete("third-1")
	c.delete("pair")
	c.create(Pod("big", "gpu=2"))
	berth = c.run(reserving)
	c.eventually("the kubelet has stopped both", func() bool {
		return !slices.ContainsFunc(c.reservationPods(), func(pod corev1.Pod) bool { return pod.Status.Phase != corev1.PodFailed })
	})
	if c.count("big", bound) != 0 {
		t.Fatal("a pod was bound while reservations held its devices")
	}
	patchAll(`{"metadata": {"finalizers": null}}`)
	c.awaitRunning("big", 1)

	// One whose device nobody needs goes too.
	c.delete("big")
	c.create(Pod("brief", "", Notes("gpu-fraction=0.5 "+sandbox.AnnotationRuntime+"=1ms")))
	c.awaitBound("brief", 1)

	// Meanwhile on another node, a sharer joins one that KAI Scheduler started.
	kai := func(pod *corev1.Pod) {
		pod.Namespace, pod.Annotations["run.ai/reserve_for_gpu_index"] = "kai-resource-reservation", sandbox.DeviceUUID("kai", 0)
	}
	theirs := []Option{On("kai"), Labels("runai-gpu-group=g1"), Spec("schedulerName: kai-scheduler")}
	c.create(Pod("holder", "gpu=1", append(theirs, kai)...), Pod("theirs", "", append(theirs, Notes("gpu-fraction=0.5"))...))
	c.create(Node("kai", "gpu=1", "was=kai"), Pods("joiner", 2, "", Notes("gpu-fraction=0.5"), Spec("nodeSelector: {was: kai}")))
	c.awaitBound("joiner", 1)
	c.awaitReason("joiner", 1, "Unschedulable/NoFit")
	if c.count("joiner", func(pod corev1.Pod) bool {
		return pod.Annotations[v1alpha1.AnnotationVisibleDevices] == sandbox.DeviceUUID("kai", 0) && pod.Labels["runai-gpu-group"] == "g1"
	}) != 1 {
		t.Errorf("no pod has joined KAI's device: %v", c.pods("joiner"))
	}
	c.eventually("no reservation is left", func() bool { return len(c.reservationPods()) == 0 })

	// A reservation that cannot be made is the pod's reason to wait.
	berth.end(syscall.SIGTERM)
	c.run(reserving, "--gpu-reservation-runtime-class=absent")
	c.create(Pod("unlucky", "", Notes("gpu-fraction=0.5")))
	c.awaitReason("unlucky", 1, "SchedulerError/")
	if why := condition(c.pods("unlucky")[0]).Message; !strings.Contains(why, `RuntimeClass "absent" not found`) {
		t.Errorf("the pod is told %q", why)
	}
}

func TestAnIdleReservationGoesThoughAProfileHasABatchWindow(t *testing.T) {
	c := newCluster(t, Node("n1", "gpu=1", ""), Pod("sharer", "", Notes("gpu-fraction=0.5")))
	c.run(reserving, "--profile=default", "--config", configFile(t, "profiles: [{name: unused, policies: [{name: PowerAware, args: {optimizer: Nsga2}}]}]"))
	c.awaitBound("sharer", 1)
	c.delete("sharer")
	c.eventually("no reservation is left", func() bool { return len(c.reservationPods()) == 0 })
}
