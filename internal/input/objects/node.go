package objects

import corev1 "k8s.io/api/core/v1"

// IsControlPlane reports whether a node runs the control plane, and so is needed however empty it looks.
func IsControlPlane(node *corev1.Node) bool {
	_, current := node.Labels["node-role.kubernetes.io/control-plane"]
	_, older := node.Labels["node-role.kubernetes.io/master"]
	return current || older
}
