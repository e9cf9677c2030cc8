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
	// MaxAge is how long a measurement is believed.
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

// Roster is the pods that are on each node at one time.
type Roster struct {
	At    time.Time
	Nodes []Residents
}

// Residents are the pods of one node.
type Residents struct {
	Node string
	Pods []Resident
}

// Resident is a bound, unfinished pod.
type Resident struct {
	Key     string
	Request Amounts
	Started time.Time
}

// ResidentOf returns a pod's entry in a roster.
func ResidentOf(pod *fw.PodInfo) Resident {
	return Resident{pod.Key(), AmountsOf(&pod.Shape.Requests), pod.Started}
}

// RosterOf lists the model's nodes and pods.
func RosterOf(c fw.Cluster, now time.Time) *Roster {
	roster := &Roster{At: now}
	for _, node := range c.Nodes() {
		if node.Object == nil {
			continue
		}
		pods := make([]Resident, 0, len(node.Pods))
		for _, pod := range node.Pods {
			if !pod.State.Planned() {
				pods = append(pods, ResidentOf(&pod.PodInfo))
			}
		}
		roster.Nodes = append(roster.Nodes, Residents{node.Name, pods})
	}
	return roster
}

// Statistics are all that a policy needs of a history. They are never modified.
type Statistics struct {
	At     time.Time           `json:"at"`
	Nodes  map[string]Estimate `json:"nodes"`
	Strays Strays              `json:"strays"`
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
