// Package usage turns samples of CPU and memory use into what each node can be
// expected to use, and how sure that is. It does no I/O.
package usage

import (
	"time"

	fw "github.com/berth-scheduler/berth/framework"
)

// The indexes of Amounts.
const (
	CPU = iota
	Memory
	Resources
)

// Names are those of the resources, by index.
var Names = [Resources]string{fw.CPU, fw.Memory}

// Amounts are millicores and bytes.
type Amounts = [Resources]float64

// AmountsOf picks the two from all of a pod's or a node's resources.
func AmountsOf(r *fw.Resources) Amounts { return Amounts{float64(r.CPU), float64(r.Memory)} }

// Nominal is what a pod with no request is taken to ask for, as in kube-scheduler.
var Nominal = Amounts{100, 200 << 20}

const (
	// MaxAge is how long a measurement is used.
	MaxAge = 15 * time.Minute
	// WarmUp is how long after its start a pod is still judged by its request.
	WarmUp = 2 * time.Minute
)

// Sample is the cluster's use at one time.
type Sample struct {
	At time.Time
	// Span is how much time it stands for.
	Span  time.Duration
	Nodes map[string]Amounts
	// Pods are keyed by namespace/name.
	Pods map[string]PodUse
}

// PodUse is one pod's part of a sample. Node is empty if the source does not say.
type PodUse struct {
	Node string
	Use  Amounts
}

// Assignments are the pods that are on each node at one time.
type Assignments struct {
	At    time.Time
	Nodes []NodePods
}

// NodePods are the pods of one node.
type NodePods struct {
	Node string
	Pods []BoundPod
}

// BoundPod is a bound, unfinished pod.
type BoundPod struct {
	Key     string
	Request Amounts
	Started time.Time
}

// BoundPodOf returns a pod's entry in Assignments.
func BoundPodOf(pod *fw.PodInfo) BoundPod {
	return BoundPod{pod.Key(), AmountsOf(&pod.Shape.Requests), pod.Started}
}

// AssignmentsOf lists the model's nodes and pods.
func AssignmentsOf(c fw.Cluster, now time.Time) *Assignments {
	assignments := &Assignments{At: now}
	for _, node := range c.Nodes() {
		if node.Object == nil {
			continue
		}
		pods := make([]BoundPod, 0, len(node.Pods))
		for _, pod := range node.Pods {
			if !pod.State.Planned() {
				pods = append(pods, BoundPodOf(&pod.PodInfo))
			}
		}
		assignments.Nodes = append(assignments.Nodes, NodePods{node.Name, pods})
	}
	return assignments
}

// Statistics are all that a policy needs of a history. They are never modified.
type Statistics struct {
	At     time.Time           `json:"at"`
	Nodes  map[string]Estimate `json:"nodes"`
	Errors PredictionErrors    `json:"strays"` // The key is part of the checkpoint's format.
}

// Estimate is what a node can be expected to use, without the pods that it has not Seen.
type Estimate struct {
	At time.Time `json:"at"`
	// Seconds is how much of the window has been measured.
	Seconds   float64 `json:"seconds"`
	Mean      Amounts `json:"mean"`
	Deviation Amounts `json:"deviation"`
}

// Cutoff returns the latest start of a pod that the estimate includes.
func (e *Estimate) Cutoff() time.Time { return e.At.Add(-WarmUp) }

// Seen reports whether statistics with that cutoff include a pod that started then.
func Seen(started, cutoff time.Time) bool { return !started.IsZero() && !started.After(cutoff) }
