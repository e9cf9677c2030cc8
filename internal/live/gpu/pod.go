package gpu

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
)

// PodOptions say how to run the pods that reserve shared GPUs.
type PodOptions struct {
	// Image has berth as its entrypoint. Without it, sharers are given no device.
	Image                                       string
	RuntimeClass, PriorityClass, ServiceAccount string
}

// reservationName is the same for every try and every leader, so that a slot never gets two pods.
func reservationName(node string, slot int) string {
	return fmt.Sprintf("gpu-%s-%.4x-%d", strings.Trim(fmt.Sprintf("%.40s", strings.ReplaceAll(node, ".", "-")), "-"), sha256.Sum256([]byte(node)), slot)
}

// reservationPod takes one GPU of a node. Its init container leaves the device's
// name as a termination message, so it needs no rights, and the kubelet hands
// the same device on to the container that holds it.
func (o PodOptions) reservationPod(namespace string, node *corev1.Node, slot int) *corev1.Pod {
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
