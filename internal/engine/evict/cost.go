package evict

import (
	"cmp"
	"math"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/plan"
)

// cost is what evictions do to their victims. Its first fields compare in order, least first.
type cost struct {
	verdict  fw.Verdict
	priority int32
	// disruptive says that something would not come back, or has asked not to be disturbed.
	disruptive bool
	weight     int64
	// gangs counts those that are stopped whole, and pods the running pods that go.
	gangs, pods int

	// lost is in GPU-seconds, and rises by growth each second.
	lost, growth float64
}

var noCost = cost{priority: math.MinInt32}

func (c cost) plus(o cost) cost {
	return cost{
		verdict: max(c.verdict, o.verdict), priority: max(c.priority, o.priority), disruptive: c.disruptive || o.disruptive,
		weight: fw.AddCapped(c.weight, o.weight), gangs: c.gangs + o.gangs, pods: c.pods + o.pods, lost: c.lost + o.lost, growth: c.growth + o.growth,
	}
}

// compareRank compares what rules and priorities say, which no saving of work outweighs.
func (c cost) compareRank(o cost) int {
	return cmp.Or(cmp.Compare(c.verdict, o.verdict), cmp.Compare(c.priority, o.priority), fw.TrueFirst(!c.disruptive, !o.disruptive))
}

func (c cost) compare(o cost) int {
	return cmp.Or(c.compareRank(o), cmp.Compare(c.weight, o.weight), min(c.gangs, 1)-min(o.gangs, 1), c.pods-o.pods)
}

// costOf leaves out the verdict.
func costOf(eviction *plan.Measured) cost {
	loss := &eviction.Loss
	c := cost{priority: eviction.Priority(), disruptive: loss.Disruptive, weight: loss.Weight, lost: loss.GPUSeconds, growth: loss.Growth}
	for _, pod := range eviction.Pods {
		if pod.State == fw.Running {
			c.pods++
		}
	}
	if eviction.Whole && c.pods > 0 {
		c.gangs = 1
	}
	return c
}
