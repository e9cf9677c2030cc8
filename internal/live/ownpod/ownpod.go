// Package ownpod has what is common to the pods that berth starts to hold room: reservations and placeholders.
package ownpod

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fw "github.com/berth-scheduler/berth/framework"
)

// ZoneRecords returns the annotations that record the NUMA zones of a node's next pods, which ask for these devices.
type ZoneRecords func(node *fw.Node, devices ...fw.Resources) []map[string]string

// On returns a pod that is bound from birth, has no rights, and meets the Pod Security Standard "restricted".
// It names no user, as some platforms assign one. Service meshes are asked to leave it alone.
func On(node, name string, containers, initContainers []corev1.Container) *corev1.Pod {
	for _, list := range [][]corev1.Container{containers, initContainers} {
		for i := range list {
			list[i].SecurityContext = &corev1.SecurityContext{
				AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			}
		}
	}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Labels: map[string]string{"sidecar.istio.io/inject": "false"}, Annotations: map[string]string{"linkerd.io/inject": "disabled"},
		},
		Spec: corev1.PodSpec{
			NodeName: node, Containers: containers, InitContainers: initContainers,
			Tolerations:                  []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
			SecurityContext: &corev1.PodSecurityContext{RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}},
		},
	}
}

// NodeAsOwner makes a pod go with its node. kubectl drain refuses a pod that has no controller.
func NodeAsOwner(node *corev1.Node) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID, Controller: new(true)}
}
