package fit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	fw "github.com/berth-scheduler/berth/framework"
)

// TakenPort returns a host port of the shape that a counted pod on the node holds, or 0.
func TakenPort(shape *fw.Shape, node *fw.Node, counts func(fw.State) bool) int32 {
	for _, want := range shape.Ports {
		clashes := func(held corev1.ContainerPort) bool {
			return held.HostPort == want.HostPort && held.Protocol == want.Protocol &&
				(held.HostIP == want.HostIP || held.HostIP == "" || want.HostIP == "")
		}
		for _, pod := range node.Pods {
			if counts(pod.State) && slices.ContainsFunc(pod.Shape.Ports, clashes) {
				return want.HostPort
			}
		}
	}
	return 0
}
