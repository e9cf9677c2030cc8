// Package idle gives up the room of gangs that leave their GPUs idle, where their queue has opted in.
package idle

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	fw "github.com/berth-scheduler/berth/framework"
)

// MaxAge is for how long after its lastProbeTime the condition Idle is believed.
const MaxAge = 30 * time.Minute

// Policy is a Forfeiter.
type Policy struct {
	cluster fw.Cluster
	// pods are berth's that have the condition.
	pods     map[*fw.Pod]struct{}
	forfeits map[*fw.Gang]time.Duration
	next     time.Time

	// live says that a condition counts only if this process has measured the same, until confirmedUntil.
	live           bool
	confirmed      map[types.UID]bool
	confirmedUntil time.Time
}

// New returns the policy. A live one believes only what it is told to Confirm.
func New(cluster fw.Cluster, live bool) *Policy {
	return &Policy{cluster: cluster, pods: map[*fw.Pod]struct{}{}, live: live}
}

// Name implements framework.Policy.
func (*Policy) Name() string { return "IdleGPUs" }

// Confirm records the pods that the latest measurement shows to be idle, and when that is too old to act on.
func (p *Policy) Confirm(pods map[types.UID]bool, until time.Time) {
	p.confirmed, p.confirmedUntil = pods, until
}

// PodMoved implements framework.PodObserver.
func (p *Policy) PodMoved(pod *fw.Pod, _ fw.Position) {
	if !pod.Idle.Since.IsZero() && pod.State == fw.Running && pod.Gang != nil {
		p.pods[pod] = struct{}{}
	} else if len(p.pods) > 0 {
		delete(p.pods, pod)
	}
}

// Since returns since when a running pod's GPUs are known to have been idle, or zero.
func (p *Policy) Since(pod *fw.Pod, now time.Time) time.Time {
	idle := pod.Idle
	switch {
	case pod.State != fw.Running || idle.Since.IsZero() || idle.Since.After(now):
		return time.Time{}
	case !idle.Seen.IsZero() && now.Sub(idle.Seen) > MaxAge:
		return time.Time{}
	case p.live && (!p.confirmed[pod.UID] || now.After(p.confirmedUntil)):
		return time.Time{}
	}
	return slices.MaxFunc([]time.Time{idle.Since, pod.Created, pod.Started}, time.Time.Compare)
}

// ReclaimAfter returns for how long a queue's gangs may be idle. 0 is for ever.
func ReclaimAfter(q *fw.Queue) time.Duration {
	for ; q != nil; q = q.Parent {
		if q.IdleReclaimAfter != nil {
			return max(0, *q.IdleReclaimAfter)
		}
	}
	return 0
}

// StartCycle implements framework.CycleStarter.
func (p *Policy) StartCycle(now time.Time) (helps bool) {
	before := p.forfeits
	p.forfeits, p.next = nil, time.Time{}
	if len(p.pods) == 0 {
		return false
	}
	gangs := map[*fw.Gang]time.Duration{}
	for pod := range p.pods {
		if after := ReclaimAfter(pod.Gang.Queue); after > 0 {
			gangs[pod.Gang] = after
		}
	}
	for gang, after := range gangs {
		since := p.gangSince(gang, now)
		switch due := since.Add(after); {
		case since.IsZero():
			delete(gangs, gang)
		case due.After(now):
			delete(gangs, gang)
			if p.next.IsZero() || due.Before(p.next) {
				p.next = due
			}
		case before[gang] == 0:
			helps = true
		}
	}
	p.forfeits = gangs
	return helps
}

// gangSince returns since when all the GPU pods of a gang have been idle, or zero.
func (p *Policy) gangSince(gang *fw.Gang, now time.Time) (last time.Time) {
	for _, pod := range gang.Pods {
		if !pod.State.Active() || p.cluster.GPUsOf(pod, pod.Node) == 0 {
			continue
		}
		since := p.Since(pod, now)
		if since.IsZero() {
			return since
		}
		if since.After(last) {
			last = since
		}
	}
	return last
}

// Forfeits implements framework.Forfeiter.
func (p *Policy) Forfeits() map[*fw.Gang]time.Duration { return p.forfeits }

// NextCycle implements framework.Timer.
func (p *Policy) NextCycle() time.Time { return p.next }

// GPUs returns those that are known to be idle, by the queue that holds them.
func (p *Policy) GPUs(now time.Time) map[*fw.Queue]float64 {
	byQueue := map[*fw.Queue]float64{}
	for pod := range p.pods {
		if !p.Since(pod, now).IsZero() {
			byQueue[pod.Gang.Queue] += p.cluster.GPUsOf(pod, pod.Node)
		}
	}
	return byQueue
}
