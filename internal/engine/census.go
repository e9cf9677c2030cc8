package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	fw "github.com/berth-scheduler/berth/framework"
)

// tally is the nodes that refuse a pod for one cause.
type tally struct {
	nodes int
	// cause is empty for a shortfall, whose free is then the most that any of the nodes has.
	cause string
	shortfall
}

// census is the nodes that refuse one pod, counted by cause.
type census struct {
	wait    *fw.Wait
	tallies []tally
	byCause map[string]int
}

func (c *census) countShortfall(s shortfall) {
	for i := range c.tallies {
		if t := &c.tallies[i]; t.resource == s.resource {
			t.nodes, t.want, t.free = t.nodes+1, min(t.want, s.want), max(t.free, s.free)
			return
		}
	}
	c.tallies = append(c.tallies, tally{nodes: 1, shortfall: s})
}

func (c *census) countRefusal(refusal *fw.Refusal) {
	if refusal.Wait != nil && refusal.Wait != c.wait && comesFirst(refusal.Wait, c.wait) {
		c.wait = refusal.Wait
	}
	c.wait.ArrivalsHelp = c.wait.ArrivalsHelp || refusal.ArrivalsHelp
	i, known := c.byCause[refusal.Cause]
	if !known {
		i, c.byCause[refusal.Cause] = len(c.tallies), len(c.tallies)
		c.tallies = append(c.tallies, tally{cause: refusal.Cause})
	}
	c.tallies[i].nodes++
}

// countRoom counts what a room lacks, as shortfalls would for its node.
func (c *census) countRoom(free, want *room) {
	if free.gpus < want.gpus {
		c.countShortfall(shortfall{fw.GPU, int64(want.gpus), int64(free.gpus)})
	}
	if free.cpu < want.cpu {
		c.countShortfall(shortfall{fw.CPU, want.cpu, free.cpu})
	}
	if free.memory < want.memory {
		c.countShortfall(shortfall{fw.Memory, want.memory, free.memory})
	}
	if free.pods < want.pods {
		c.countShortfall(shortfall{fw.Pods, 1, 0})
	}
	if free.share < want.share {
		c.countShortfall(shortfall{sharedGPU, int64(want.share), int64(free.share)})
	}
}

// census asks every node why it refuses a pod.
func (a *attempt) census(pod *fw.Pod) *fw.Wait {
	e, shape := a.e, pod.Shape
	exams, wait := e.examine(pod)
	if wait != nil {
		return wait
	}
	c := &census{wait: &fw.Wait{Reason: fw.NoFit, MoreNodesHelp: true}, byCause: map[string]int{}}
	roster, demand, total := e.roster(), e.demand(shape), 0
	// Once one node of a sort has passed the filters, the roster tells what the full ones of that sort lack.
	byRoom := e.seesSorts(shape, a.profile) && shape.Slice.MiB == 0 && shape.Slice.Devices <= 1 && int64(demand.gpus) == shape.Requests.GPUs
	passed := make([]bool, len(roster.sorts.numbers)+1)
	for i, node := range e.c.Nodes() {
		room := &roster.rooms[i]
		if passed[room.sort] && !room.covers(&demand) {
			total++
			c.countRoom(room, &demand)
		} else if node.Object != nil {
			total++
			if refusal := a.refusal(pod, node, exams, c.countShortfall); refusal != nil {
				c.countRefusal(refusal)
			} else if byRoom && room.sort != 0 {
				passed[room.sort] = true
			}
		}
	}
	if c.wait.Reason == fw.NoFit {
		c.wait.Detail = fw.Words(func() string { return describeCensus(shape, total, c.tallies) })
	}
	return c.wait
}

// telling are the reasons that a single node can give a pod, the most telling first.
var telling = []fw.Reason{fw.OverLimit, fw.OverQuota, fw.NoBackup, fw.NUMA, fw.OverloadRisk, fw.Latency, fw.NoFit}

func comesFirst(a, b *fw.Wait) bool {
	if c := slices.Index(telling, a.Reason) - slices.Index(telling, b.Reason); c != 0 || b.Detail == nil {
		return c <= 0
	}
	return a.Detail.String() < b.Detail.String()
}

// refusal returns why a node refuses a pod, unless it is for shortfalls, which it reports.
func (a *attempt) refusal(pod *fw.Pod, node *fw.Node, exams examinations, report func(shortfall)) *fw.Refusal {
	refusal := a.profile.refusal(pod.Shape, node)
	if refusal != nil && refusal.Lasting && refusal.Wait == nil {
		return refusal
	}
	short := false
	for s := range a.e.shortfalls(pod.Shape, node) {
		short = true
		report(s)
	}
	if short {
		return nil
	}
	if port := takenPort(pod.Shape, node, fw.State.InSoon); port != 0 {
		return &fw.Refusal{Cause: fmt.Sprintf("host port %d is taken", port)}
	}
	if refusal != nil && refusal.Wait == nil {
		return refusal
	}
	examined := exams.judge(&candidate{node: node})
	if refusal != nil && examined != nil && (examined.Wait == nil || examined.Wait.Reason != refusal.Wait.Reason) {
		// No one rule alone keeps the pod off, so none gives it its reason.
		return &fw.Refusal{Cause: refusal.Cause}
	}
	return cmp.Or(refusal, examined)
}

// maxCauses keeps a message short on a cluster of many different taints.
const maxCauses = 5

func describeCensus(shape *fw.Shape, total int, tallies []tally) string {
	if total == 0 {
		return "the cluster has no nodes"
	}
	tallies = slices.SortedFunc(slices.Values(tallies), func(a, b tally) int {
		return cmp.Or(b.nodes-a.nodes, strings.Compare(a.cause, b.cause), strings.Compare(a.resource, b.resource))
	})
	var causes []string
	for _, t := range tallies[:min(maxCauses, len(tallies))] {
		if t.cause == "" {
			t.cause = t.describe(shape, "at most ")
		}
		causes = append(causes, fmt.Sprintf("%s on %d", t.cause, t.nodes))
	}
	if more := len(tallies) - maxCauses; more > 0 {
		causes = append(causes, fw.Count(more, "more cause"))
	}
	return fmt.Sprintf("0 of %s fit: %s", fw.Count(total, "node"), strings.Join(causes, "; "))
}

func (s shortfall) describe(shape *fw.Shape, bound string) string {
	switch s.resource {
	case fw.Pods:
		return "no free pod slot"
	case sharedGPU:
		want := fw.FormatDim(fw.DimGPU, float64(s.want))
		if shape.Slice.MiB > 0 {
			want = fmt.Sprintf("%d MiB", shape.Slice.MiB)
		}
		return fmt.Sprintf("too little GPU (needs %s of %s, %s%s free)", want, fw.Count(shape.Slice.Devices, "device"), bound, fw.FormatDim(fw.DimGPU, float64(s.free)))
	}
	return fmt.Sprintf("too little %s (needs %s, %s%s free)", s.resource,
		fw.FormatAmount(s.resource, float64(s.want)), bound, fw.FormatAmount(s.resource, float64(s.free)))
}
