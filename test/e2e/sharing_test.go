package e2e

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/sandbox"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

const reserving = "--gpu-reservation-image=berth"

// sharing adds annotations that ask for part of a GPU, and the variable through which the pod gets it.
func sharing(annotations string) Option {
	return func(pod *corev1.Pod) {
		Notes(annotations)(pod)
		Container(`env: [{name: NVIDIA_VISIBLE_DEVICES, valueFrom: {fieldRef: {fieldPath: "metadata.annotations['berth.scheduler/visible-devices']"}}}]`)(pod)
	}
}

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
	c.create(Pods("third", 2, "", sharing("gpu-fraction=0.3"), Gang("thirds", 2)))
	c.awaitBound("third", 2)
	first := sandbox.DeviceUUID("n1", 1)
	if held := givenDevices(c.reservationPods()...); c.visibleDevices("third-0") != first || c.visibleDevices("third-1") != first || !slices.Equal(held, []string{first}) {
		t.Fatalf("the sharers see %s and %s, and %v is reserved", c.visibleDevices("third-0"), c.visibleDevices("third-1"), held)
	}

	// A new process finds the reservation, and adds only the one that is missing.
	berth.end(syscall.SIGKILL)
	berth = c.run(reserving)
	c.create(Pod("pair", "", sharing("gpu-fraction=0.4 gpu-fraction-num-devices=2")))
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
	c.create(Pod("brief", "", sharing("gpu-fraction=0.5 "+sandbox.AnnotationRuntime+"=1ms")))
	c.awaitBound("brief", 1)

	// Meanwhile on another node, a sharer joins one that KAI Scheduler started.
	kai := func(pod *corev1.Pod) {
		pod.Namespace, pod.Annotations["run.ai/reserve_for_gpu_index"] = "kai-resource-reservation", sandbox.DeviceUUID("kai", 0)
	}
	theirs := []Option{On("kai"), Labels("runai-gpu-group=g1"), Spec("schedulerName: kai-scheduler")}
	c.create(Pod("holder", "gpu=1", append(theirs, kai)...), Pod("theirs", "", append(theirs, sharing("gpu-fraction=0.5"))...))
	c.create(Node("kai", "gpu=1", "was=kai"), Pods("joiner", 2, "", sharing("gpu-fraction=0.5"), Spec("nodeSelector: {was: kai}")))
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
	c.create(Pod("unlucky", "", sharing("gpu-fraction=0.5")))
	c.awaitReason("unlucky", 1, "SchedulerError/")
	if why := condition(c.pods("unlucky")[0]).Message; !strings.Contains(why, `RuntimeClass "absent" not found`) {
		t.Errorf("the pod is told %q", why)
	}
}

func TestAnIdleReservationGoesThoughAProfileHasABatchWindow(t *testing.T) {
	c := newCluster(t, Node("n1", "gpu=1", ""), Pod("sharer", "", sharing("gpu-fraction=0.5")))
	c.run(reserving, "--profile=default", "--config", configFile(t, "profiles: [{name: unused, policies: [{name: PowerAware, args: {optimizer: Nsga2}}]}]"))
	c.awaitBound("sharer", 1)
	c.delete("sharer")
	c.eventually("no reservation is left", func() bool { return len(c.reservationPods()) == 0 })
}

// failReservations does to them what a kubelet does after a reboot, if its device plugin is late.
func (c *cluster) failReservations() {
	for _, pod := range c.reservationPods() {
		_, err := c.Client.CoreV1().Pods(ownNamespace).Patch(c.t.Context(), pod.Name, types.MergePatchType,
			[]byte(`{"status": {"phase": "Failed", "reason": "UnexpectedAdmissionError"}}`), metav1.PatchOptions{}, "status")
		c.must(err)
	}
}

func (c *cluster) awaitReserved(devices ...string) {
	c.t.Helper()
	slices.Sort(devices)
	c.eventually(fmt.Sprint("only these are reserved: ", devices), func() bool {
		pods := c.reservationPods()
		return slices.Equal(givenDevices(pods...), devices) && !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.Status.Phase != corev1.PodRunning })
	})
}

func TestALostReservationIsFoundAgainOrItsSharersAreEvicted(t *testing.T) {
	c := newCluster(t, Node("n1", "gpu=4", ""), Pod("early", "gpu=2", On("n1")))
	c.awaitRunning("early", 1)
	berth := c.run(reserving)
	c.create(Pod("sharer", "", sharing("gpu-fraction=0.5")))
	c.awaitRunning("sharer", 1)
	device := c.visibleDevices("sharer")
	c.delete("early")

	// The kubelet would now give the sharer's device to a pod that asks for three.
	berth.end(syscall.SIGKILL)
	c.failReservations()
	c.create(Pod("whole", "gpu=3"), Pod("second", "", sharing("gpu-fraction=0.5")))
	berth = c.run(reserving)
	c.awaitRunning("whole", 1)
	c.awaitRunning("second", 1)
	c.awaitReserved(device)
	if slices.Contains(givenDevices(c.pods("whole")...), device) || c.visibleDevices("second") != device {
		t.Errorf("the sharers have %s and %s, and the whole pod %v", device, c.visibleDevices("second"), givenDevices(c.pods("whole")...))
	}

	// While berth is away, another scheduler's pod gets the device.
	berth.end(syscall.SIGKILL)
	c.failReservations()
	c.create(Pod("theirs", "gpu=1", On("n1"), Spec("schedulerName: other")))
	c.awaitRunning("theirs", 1)
	c.run(reserving)
	c.eventually("the sharers are evicted, and told why", func() bool {
		told := c.events("Preempted", "s")
		return len(c.pods("s")) == 0 && len(told) == 2 && strings.Contains(told[0].Note, "lost its reservation")
	})
}

func TestADrainTakesAReservationOnlyAfterItsSharers(t *testing.T) {
	c := newCluster(t, Node("n1", "gpu=1", ""), Pod("sharer", "", sharing("gpu-fraction=0.5")))
	berth := c.run(reserving)
	c.awaitRunning("sharer", 1)
	held := c.reservationPods()[0]
	c.eventually("the reservation cannot be evicted", func() bool {
		return apierrors.IsTooManyRequests(c.Client.CoreV1().RESTClient().Post().Namespace(ownNamespace).Resource("pods").Name(held.Name).SubResource("eviction").
			Param("dryRun", "All").Body(&policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: held.Name}}).MaxRetries(0).Do(t.Context()).Error())
	})
	_, err := c.Client.CoreV1().Nodes().Patch(t.Context(), "n1", types.MergePatchType, []byte(`{"spec": {"unschedulable": true}}`), metav1.PatchOptions{})
	c.must(err)
	c.delete("sharer")
	c.eventually("the reservation and its budget go", func() bool {
		budgets, err := c.Client.PolicyV1().PodDisruptionBudgets(ownNamespace).List(t.Context(), metav1.ListOptions{})
		return err == nil && len(budgets.Items)+len(c.reservationPods()) == 0
	})
	if strings.Contains(berth.logged(), "WARN") {
		t.Error("berth has warned")
	}
}

func TestASharerThatItsGPUWouldNotReachWaits(t *testing.T) {
	half, nvidia := sharing("gpu-fraction=0.1"), Spec("runtimeClassName: nvidia")
	c := newCluster(t, foreignCRD(objects.GPUOperator), Node("n1", "gpu=2", ""), "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: nvidia}, handler: nvidia}",
		Objectf(objects.GPUOperator, "cluster-policy, labels: {app.kubernetes.io/version: v25.10.0}", "spec: {cdi: {enabled: true}}"),
		Pod("pair", "", half, Notes("gpu-fraction-num-devices=2"), nvidia))
	c.install()
	c.create("{apiVersion: v1, kind: ResourceQuota, metadata: {name: q, namespace: " + ownNamespace + "}, spec: {hard: {requests.cpu: 1, limits.cpu: 1, limits.memory: 1Gi}}}")
	_, err := c.Client.CoreV1().ResourceQuotas(ownNamespace).Patch(t.Context(), "q", types.MergePatchType, []byte(`{"status": {
		"hard": {"requests.cpu": "1", "limits.cpu": "1", "limits.memory": "1Gi"}, "used": {"requests.cpu": "0", "limits.cpu": "0", "limits.memory": "0"}}}`), metav1.PatchOptions{}, "status")
	c.must(err)
	berth := c.run()
	c.awaitReason("pair", 1, "InvalidRequest/InvalidRequest: berth runs without --gpu-reservation-image")
	berth.end(syscall.SIGTERM)

	c.run(reserving)
	c.create(Pod("bare", "", Notes("gpu-fraction=0.1"), nvidia), Pod("classless", "", half),
		Pod("greedy", "", Notes("gpu-fraction=0.1"), Container("env: [{name: NVIDIA_VISIBLE_DEVICES, value: all}]"), nvidia))
	c.awaitReason("bare", 1, "InvalidRequest/InvalidRequest: it would see every GPU of its node or none")
	c.awaitReason("greedy", 1, "InvalidRequest/InvalidRequest: it would see every GPU of its node, as")
	c.awaitReason("classless", 1, "InvalidRequest/InvalidRequest: it would see no GPU")
	c.awaitBound("pair", 1)
	const prefix = "k8s.device-plugin.nvidia.com/gpu="
	if got := c.visibleDevices("pair"); strings.Count(","+got, ","+prefix+"GPU-") != 2 {
		t.Errorf("under CDI the pod is given %s", got)
	}
	c.must(c.Dynamic.Resource(objects.GPUOperator.At("v1")).Delete(t.Context(), "cluster-policy", metav1.DeleteOptions{}))
	c.awaitBound("classless", 1)
	if got := c.visibleDevices("classless"); !strings.HasPrefix(got, "GPU-") || len(c.reservationPods()) != 2 {
		t.Errorf("without CDI the pod is given %s, with %d reservations", got, len(c.reservationPods()))
	}
}
