package cluster

import (
	"k8s.io/apimachinery/pkg/runtime"

	fw "github.com/berth-scheduler/berth/framework"
)

// observers are the policies that are told of changes to the model.
type observers struct {
	ofPods       []fw.PodObserver
	ofObjects    []fw.ObjectObserver
	ofRejections []fw.RejectionObserver
	ofBystanders []fw.BystanderObserver
}

// Attach has a policy told of changes. It must be called while the cluster is empty.
func (all *observers) Attach(policy fw.Policy) {
	if o, ok := policy.(fw.PodObserver); ok {
		all.ofPods = append(all.ofPods, o)
	}
	if o, ok := policy.(fw.ObjectObserver); ok {
		all.ofObjects = append(all.ofObjects, o)
	}
	if o, ok := policy.(fw.BystanderObserver); ok {
		all.ofBystanders = append(all.ofBystanders, o)
	}
	if o, ok := policy.(fw.RejectionObserver); ok {
		all.ofRejections = append(all.ofRejections, o)
	}
}

// Reject passes on that a pod has failed on a node.
func (all *observers) Reject(pod *fw.PodInfo, node, reason string) {
	for _, o := range all.ofRejections {
		o.PodRejected(pod, node, reason)
	}
}

// ChangeBystander passes on a pod that a kubelet lists and the model does not count.
func (all *observers) ChangeBystander(node string, pod fw.Bystander, gone bool) {
	for _, o := range all.ofBystanders {
		o.BystanderChanged(node, pod, gone)
	}
}

func (all *observers) announce(pod *fw.Pod, from fw.Position) {
	for _, o := range all.ofPods {
		o.PodMoved(pod, from)
	}
}

func (all *observers) announceObject(before, after runtime.Object) {
	for _, o := range all.ofObjects {
		o.ObjectChanged(before, after)
	}
}
