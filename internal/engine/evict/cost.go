package evict

import (
	"cmp"
	"math"

	fw "github.com/berth-scheduler/berth/framework"
)

// cost is what evictions do to their victims. Its fields compare in order, least first.
type cost struct {
	verdict  fw.Verdict
	priority int32
	// gpus is what gangs that are stopped whole lose, and pods how many running pods go.
	gpus fw.Share
	pods int
}

var noCost = cost{priority: math.MinInt32}

func (c cost) plus(o cost) cost {
	return cost{max(c.verdict, o.verdict), max(c.priority, o.priority), fw.AddCapped(c.gpus, o.gpus), c.pods + o.pods}
}

func (c cost) compare(o cost) int {
	return cmp.Or(cmp.Compare(c.verdict, o.verdict), cmp.Compare(c.priority, o.priority), cmp.Compare(c.gpus, o.gpus), c.pods-o.pods)
}

// costOf leaves out the verdict.
func (t *tools) costOf(eviction fw.Eviction) cost {
	c := cost{priority: eviction.Gang.Priority}
	for _, pod := range eviction.Pods {
		if pod.State == fw.Running {
			c.pods++
		}
	}
	if !eviction.Whole {
		return c
	}
	for _, pod := range eviction.Gang.Pods {
		// Surplus that went first is lost with the rest.
		if pod.State == fw.Running || pod.State == fw.Leaving && pod.Deleted.IsZero() {
			c.gpus = fw.AddCapped(c.gpus, t.cluster.ChargeIn(fw.DimGPU, pod, pod.Node))
		}
	}
	return c
}
