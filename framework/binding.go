package framework

import "net/http"

// ZonePicker predicts the NUMA zones that a pod would get on a node that fits.
// The engine keeps the answer in the pod's Position.
type ZonePicker interface {
	PickZones(shape *Shape, node *Node) []ZoneDraw
}

// ZoneDraw is what a pod takes from one NUMA zone, which may be nothing.
type ZoneDraw struct {
	Zone   int
	Amount Resources
}

// BindingAnnotator adds annotations to a pod as it is bound. A later policy's value wins.
type BindingAnnotator interface {
	AnnotateBinding(pod *Pod) map[string]string
}

// RejectionObserver is told, once, of each pod that has failed on a node with a
// status.reason, as one does that its kubelet will not admit.
type RejectionObserver interface {
	PodRejected(pod *PodInfo, node, reason string)
}

// Endpoint is a policy that `berth run` serves at /policies/NAME. It is called
// between cycles, so it may read the cluster, and must be quick.
type Endpoint interface {
	Policy
	http.Handler
}
