package live

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/ingest"
)

// GPUOptions say how to run the pods that reserve shared GPUs.
type GPUOptions struct {
	// Image has berth as its entrypoint. Without it, sharers are given no device.
	Image                                       string
	RuntimeClass, PriorityClass, ServiceAccount string
}

// annotationKAIDevice is where KAI Scheduler's reservation pods report their device.
const annotationKAIDevice = "run.ai/reserve_for_gpu_index"

// annotationProblem exists only in the cache. It says why a reservation pod is of no use.
const annotationProblem = v1alpha1.Group + "/reservation-problem"

// reservationName is the same for every try and every leader, so that a slot never gets two pods.
func reservationName(node string, slot int) string {
	return fmt.Sprintf("gpu-%s-%.4x-%d", strings.Trim(fmt.Sprintf("%.40s", strings.ReplaceAll(node, ".", "-")), "-"), sha256.Sum256([]byte(node)), slot)
}

// reservationPod takes one GPU of a node. Its init container leaves the device's
// name as a termination message, so it needs no rights, and the kubelet hands
// the same device on to the container that holds it.
func (o GPUOptions) reservationPod(namespace string, node *corev1.Node, slot int) *corev1.Pod {
	container := func(name string, args ...string) []corev1.Container {
		return []corev1.Container{{
			Name: name, Image: o.Image, Args: args,
			Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{fw.GPU: resource.MustParse("1")}},
			SecurityContext: &corev1.SecurityContext{
				AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			},
			TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		}}
	}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: reservationName(node.Name, slot), Labels: map[string]string{v1alpha1.LabelGPUReservation: strconv.Itoa(slot)},
			// Whether a node can go is for its sharers to say.
			Annotations:     map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID, Controller: new(true)}},
		},
		Spec: corev1.PodSpec{
			NodeName: node.Name, InitContainers: container("report", "hold-gpu", "--report"), Containers: container("hold", "hold-gpu"),
			Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}, PriorityClassName: o.PriorityClass,
			ServiceAccountName: o.ServiceAccount, AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
			// Above 0, so that the pod is gone only once its kubelet has the device back.
			TerminationGracePeriodSeconds: new(int64(5)),
			SecurityContext: &corev1.PodSecurityContext{
				RunAsNonRoot: new(true), RunAsUser: new(int64(65532)), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
		},
	}
	if o.RuntimeClass != "" {
		pod.Spec.RuntimeClassName = &o.RuntimeClass
	}
	return pod
}

var deviceName = regexp.MustCompile(`^([0-9]{1,3}|(GPU|MIG)-[-/0-9A-Za-z]{1,100})$`)

// noteDevice moves what a reservation pod reports into annotations that the cache keeps.
func noteDevice(pod *corev1.Pod) {
	if pod.Labels[v1alpha1.LabelGPUReservation] == "" && pod.Namespace != ingest.KAIReservations {
		return
	}
	device, problem := pod.Annotations[annotationKAIDevice], ""
	for _, status := range pod.Status.InitContainerStatuses {
		if ended := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated); ended != nil && ended.ExitCode == 0 {
			device = cmp.Or(strings.TrimSpace(ended.Message), "nothing")
		} else if ended != nil {
			problem = fmt.Sprintf("it failed: %.200s", cmp.Or(strings.TrimSpace(ended.Message), ended.Reason))
		} else if waiting := status.State.Waiting; waiting != nil && (waiting.Reason == "ImagePullBackOff" || waiting.Reason == "InvalidImageName") {
			problem = "its image cannot be pulled"
		}
	}
	if device != "" && !deviceName.MatchString(device) {
		device, problem = "", fmt.Sprintf("it reports %.60q, which is not one GPU", device)
	}
	if phase := pod.Status.Phase; phase == corev1.PodFailed || phase == corev1.PodSucceeded {
		device, problem = "", fmt.Sprintf("it has ended: %s %.200s", cmp.Or(pod.Status.Reason, string(phase)), pod.Status.Message)
	}
	pod.Annotations = map[string]string{v1alpha1.AnnotationVisibleDevices: device, annotationProblem: problem}
}
