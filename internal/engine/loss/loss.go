// Package loss works out how much work an eviction destroys.
package loss

import (
	"math"
	"slices"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
)

const (
	// dearer is the factor by which each earlier eviction raises a victim's weight.
	dearer = 1.2
	// bulkDiscount makes one large victim a little cheaper than many small ones with as much work, as each of them waits anew.
	bulkDiscount = 0.2
)

// Meter measures evictions in one cluster.
type Meter struct {
	Cluster *cluster.Cluster
	// RestartCost is added to every victim's unsaved time.
	RestartCost time.Duration
	// Timeless has Weight go by size alone, so that an outside VictimOrder has ties to break.
	Timeless bool
}

// Loss is what an eviction destroys.
type Loss struct {
	fw.Harm
	// GPUSeconds is the work that is lost, and Growth how much more that would be a second later.
	GPUSeconds, Growth float64
	// Weight is what victims are ranked by. It rises with the work lost, and with the victim's earlier evictions.
	Weight int64
}

// Of measures the eviction of some pods of one gang, in the cluster as it is.
func (m *Meter) Of(pods []*fw.Pod, now time.Time) (loss Loss) {
	var weight, total float64
	m.visit(pods, &loss.Harm, func(_, ends *fw.Pod) {
		size, unsaved := m.SizeOf(ends), ends.Unsaved(now)
		loss.Unsaved = max(loss.Unsaved, unsaved)
		loss.GPUSeconds += size * (unsaved + m.RestartCost).Seconds()
		if unsaved > 0 && ends.SaveInterval == 0 {
			loss.Growth += size
		}
		if m.Timeless {
			weight += size
		} else {
			total += size
			weight += size * (unsaved + m.RestartCost).Seconds() * m.surcharge(ends)
		}
	})
	if total > 0 && total != 1 {
		weight /= math.Pow(total, bulkDiscount)
	}
	loss.Weight = int64(min(1000*weight, 1e17))
	return loss
}

// Alone returns the GPUSeconds and Growth of a running pod's own work, which no eviction of it undercuts.
func (m *Meter) Alone(pod *fw.Pod, now time.Time) (gpuSeconds, growth float64) {
	size, unsaved := m.SizeOf(pod), pod.Unsaved(now)
	if unsaved > 0 && pod.SaveInterval == 0 {
		growth = size
	}
	return size * (unsaved + m.RestartCost).Seconds(), growth
}

// ByPod returns the GPU-seconds that each of the pods loses. One that ends others bears their loss too.
func (m *Meter) ByPod(pods []*fw.Pod, now time.Time) []float64 {
	lost := make([]float64, len(pods))
	i := 0
	m.visit(pods, &fw.Harm{}, func(evicted, ends *fw.Pod) {
		for pods[i] != evicted {
			i++
		}
		own, _ := m.Alone(ends, now)
		lost[i] += own
	})
	return lost
}

// visit goes through the running pods that an eviction ends, each with the evicted pod that is the cause.
func (m *Meter) visit(pods []*fw.Pod, harm *fw.Harm, visit func(evicted, ends *fw.Pod)) {
	var taken ownerCounts
	for _, pod := range pods {
		if pod.State != fw.Running {
			continue
		}
		visit(pod, pod)
		harm.Disruptive = harm.Disruptive || pod.Controller == "" || pod.Irreplaceable || pod.DoNotDisrupt
		owner := pod.Owner
		if owner == nil {
			continue
		}
		count := taken.add(pod)
		lastReplica := owner.Service && count.ready > 0 && count.ready >= owner.Ready
		fails := owner.Failing+count.all > owner.Retries
		harm.Disruptive = harm.Disruptive || lastReplica || fails
		if !fails && !owner.RestartsAll || count.ended {
			continue
		}
		count.ended, harm.EndsOwner = true, true
		for _, sibling := range m.Cluster.PodsOf(pod.Controller) {
			if sibling.State == fw.Running && !slices.Contains(pods, sibling) {
				visit(pod, sibling)
			}
		}
	}
}

// ownerCounts are an eviction's pods by owner. There is nearly always one.
type ownerCounts struct {
	first  ownerCount
	others map[*fw.Owner]*ownerCount
}

type ownerCount struct {
	owner      *fw.Owner
	all, ready int
	ended      bool
}

func (cs *ownerCounts) add(pod *fw.Pod) *ownerCount {
	c := &cs.first
	if c.owner != nil && c.owner != pod.Owner {
		if cs.others == nil {
			cs.others = map[*fw.Owner]*ownerCount{}
		}
		if cs.others[pod.Owner] == nil {
			cs.others[pod.Owner] = &ownerCount{}
		}
		c = cs.others[pod.Owner]
	}
	c.owner = pod.Owner
	c.all++
	if pod.Readiness == fw.Ready {
		c.ready++
	}
	return c
}

// maxRepeats keeps weights finite, and a much evicted job within reach.
const maxRepeats = 20

// surcharge grows with how often each pod of this one's controller has been evicted, on average, and ever faster.
func (m *Meter) surcharge(pod *fw.Pod) float64 {
	evicted := m.Cluster.History.Of(pod.Controller)
	if evicted == 0 {
		return 1
	}
	pods := 1
	if pod.Owner != nil {
		pods = max(1, pod.Owner.Live+pod.Owner.Failing, pod.Owner.Wants)
	}
	repeats := min(maxRepeats, float64(evicted)/float64(pods))
	return math.Pow(dearer, repeats*(1+repeats/8))
}

// leastSize is that of a pod that asks for nothing.
const leastSize = 0.001

// SizeOf returns a pod's GPUs, or for a pod with none its share of its node, or of an average one.
func (m *Meter) SizeOf(pod *fw.Pod) float64 {
	if gpus := m.Cluster.GPUsOf(pod, pod.Node); gpus > 0 {
		return gpus
	}
	return min(1, max(leastSize, m.Cluster.ShareOfNode(pod.Shape, pod.Node)))
}
