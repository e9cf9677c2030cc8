// Package queuestate empties the queues that are Draining. The model itself bars the waiting pods of any queue that is not open.
package queuestate

import fw "github.com/berth-scheduler/berth/framework"

// Policy is a Shedder.
type Policy struct{ cluster fw.Cluster }

// New returns the policy.
func New(cluster fw.Cluster) *Policy { return &Policy{cluster} }

// Name implements framework.Policy.
func (*Policy) Name() string { return "QueueState" }

// Shed implements framework.Shedder.
func (p *Policy) Shed() (all []fw.Excess) {
	index := map[*fw.Queue]int{}
	for _, q := range p.cluster.Queues() {
		if by := q.ClosedBy(); by != nil && by.State == fw.QueueIsDraining && len(q.Priorities) > 0 {
			index[q], all = len(all), append(all, fw.Excess{Action: fw.Drain, Source: "Queue/" + by.Name})
		}
	}
	if all == nil {
		return nil
	}
	for pod := range p.cluster.Pods() {
		if pod.Gang == nil {
			continue
		}
		if i, drains := index[pod.Gang.Queue]; drains {
			all[i].Pods = append(all[i].Pods, pod)
		}
	}
	return all
}
