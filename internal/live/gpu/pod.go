package gpu

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/ingest"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/live/apiclient"
	"github.com/berth-scheduler/berth/internal/live/ownpod"
)

// memoryRequest is above what a reservation uses. A kubelet that runs short of memory first evicts the pods that use more than they asked for.
const memoryRequest = 64 << 20

// PodOptions say how to run the pods that reserve shared GPUs.
type PodOptions struct {
	// Image has berth as its entrypoint. Without it, no reservation is made.
	Image                                       string
	RuntimeClass, PriorityClass, ServiceAccount string
}

// reservationName is the same for every try and every leader.
func reservationName(node string, number int) string {
	return fmt.Sprintf("gpu-%s-%.4x-%d", strings.Trim(fmt.Sprintf("%.40s", strings.ReplaceAll(node, ".", "-")), "-"), sha256.Sum256([]byte(node)), number)
}

// reservationResources names each that a ResourceQuota may insist on. On a node that is full, the pod asks for no memory, as it would be refused.
func reservationResources(roomy bool) corev1.ResourceRequirements {
	r := corev1.ResourceRequirements{
		Requests: corev1.ResourceList{fw.GPU: resource.MustParse("1"), fw.CPU: {}, fw.Memory: {}},
		Limits:   corev1.ResourceList{fw.GPU: resource.MustParse("1"), fw.CPU: {}, fw.Memory: resource.MustParse("256Mi")},
	}
	if roomy {
		r.Requests[fw.Memory] = *resource.NewQuantity(memoryRequest, resource.BinarySI)
	}
	return r
}

// reservationPod takes one GPU of a node. Its init container leaves the device's
// name as a termination message, so it needs no rights, and the kubelet hands
// the same device on to the container that holds it.
func (o PodOptions) reservationPod(namespace string, node *corev1.Node, number int, roomy bool, zones map[string]string) *corev1.Pod {
	container := func(name string, args ...string) []corev1.Container {
		return []corev1.Container{{
			Name: name, Image: o.Image, Args: args, Resources: reservationResources(roomy), TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		}}
	}
	name := reservationName(node.Name, number)
	pod := ownpod.On(node.Name, name, container("hold", "hold-gpu"), container(ingest.ReportingContainer, "hold-gpu", "--report"))
	pod.Namespace, pod.OwnerReferences = namespace, []metav1.OwnerReference{ownpod.NodeAsOwner(node)}
	pod.Labels[v1alpha1.LabelGPUReservation], pod.Labels[v1alpha1.LabelReservationName] = strconv.Itoa(number), name
	// To an autoscaler the sharers ask for no GPU, and it would move them to a node that has none.
	pod.Annotations[objects.AnnotationSafeToEvict], pod.Annotations[objects.AnnotationDoNotDisrupt] = "false", "true"
	maps.Copy(pod.Annotations, zones)
	pod.Spec.PriorityClassName, pod.Spec.ServiceAccountName = o.PriorityClass, o.ServiceAccount
	// Above 0, so that the pod is gone only once its kubelet has the device back.
	pod.Spec.TerminationGracePeriodSeconds = new(int64(5))
	if o.RuntimeClass != "" {
		pod.Spec.RuntimeClassName = &o.RuntimeClass
	}
	return pod
}

// budgetFor returns the disruption budget that lets nobody evict a reservation. It goes with the pod, and outlasts berth.
func budgetFor(pod apiclient.PodRef) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: pod.Namespace, Name: fmt.Sprintf("%s-%.4x", pod.Name, sha256.Sum256([]byte(pod.UID))),
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID}},
		},
		Spec: policyv1.PodDisruptionBudgetSpec{
			MinAvailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{v1alpha1.LabelReservationName: pod.Name}},
		},
	}
}
