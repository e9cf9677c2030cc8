package place

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster/fit"
	"github.com/berth-scheduler/berth/internal/engine/rank"
	"github.com/berth-scheduler/berth/internal/humanize"
)

// rejection is the nodes that reject a pod for one cause.
type rejection struct {
	nodes int
	// cause is empty for a shortfall, whose Free is then the most that any of the nodes has.
	cause     string
	shortfall fit.Shortfall
}

// rejectionCounts is the nodes that reject one pod, by cause.
type rejectionCounts struct {
	wait    *fw.Wait
	all     []rejection
	byCause map[string]int
}

func (c *rejectionCounts) addShortfall(s fit.Shortfall) {
	for i := range c.all {
		if r := &c.all[i]; r.shortfall.Resource == s.Resource {
			r.nodes++
			r.shortfall.Want, r.shortfall.Free = min(r.shortfall.Want, s.Want), max(r.shortfall.Free, s.Free)
			return
		}
	}
	c.all = append(c.all, rejection{nodes: 1, shortfall: s})
}

func (c *rejectionCounts) addRefusal(refusal *fw.Refusal) {
	if refusal.Wait != nil && refusal.Wait != c.wait && saysMore(refusal.Wait, c.wait) {
		c.wait = refusal.Wait
	}
	c.wait.ArrivalsHelp = c.wait.ArrivalsHelp || refusal.ArrivalsHelp
	i, known := c.byCause[refusal.Cause]
	if !known {
		i, c.byCause[refusal.Cause] = len(c.all), len(c.all)
		c.all = append(c.all, rejection{cause: refusal.Cause})
	}
	c.all[i].nodes++
}

// nodeReasons are the reasons that a single node can give a pod, the most informative first.
var nodeReasons = []fw.Reason{fw.OverLimit, fw.OverQuota, fw.PowerBudget, fw.Maintenance, fw.NoBackup, fw.NUMA, fw.OverloadRisk, fw.Latency, fw.NoFit}

func saysMore(a, b *fw.Wait) bool {
	if c := slices.Index(nodeReasons, a.Reason) - slices.Index(nodeReasons, b.Reason); c != 0 || b.Detail == nil {
		return c <= 0
	}
	return a.Detail.String() < b.Detail.String()
}

// countRejections asks every node why it rejects a pod.
func (a diagnosis) countRejections(pod *fw.Pod) *fw.Wait {
	rules, wait := a.placer.Examine(pod)
	if wait != nil {
		return wait
	}
	counts := &rejectionCounts{wait: &fw.Wait{Reason: fw.NoFit, MoreNodesHelp: true}, byCause: map[string]int{}}
	shape, addShortfall := pod.Shape, counts.addShortfall
	total := a.placer.Ranker.VisitRejections(shape, a.profile, func(node *fw.Node) bool {
		refusal := a.rejection(pod, node, rules, addShortfall)
		if refusal != nil {
			counts.addRefusal(refusal)
		}
		return refusal == nil
	}, addShortfall)
	if counts.wait.Reason == fw.NoFit {
		counts.wait.Detail = fw.Words(func() string { return describeRejections(shape, total, counts.all) })
	}
	return counts.wait
}

// rejection returns why a node rejects a pod, unless that is for shortfalls, which it reports.
func (a diagnosis) rejection(pod *fw.Pod, node *fw.Node, rules Rules, report func(fit.Shortfall)) *fw.Refusal {
	filtered := a.ownProfile(pod).Refusal(pod.Shape, node)
	if filtered != nil && filtered.Lasting && filtered.Wait == nil {
		return filtered
	}
	short := false
	a.placer.Ranker.Demand(pod.Shape).Shortfalls(node, &node.Soon, func(s fit.Shortfall) {
		short = true
		report(s)
	})
	if short {
		return nil
	}
	if port := fit.TakenPort(pod.Shape, node, fw.State.InSoon); port != 0 {
		return &fw.Refusal{Cause: fmt.Sprintf("host port %d is taken", port)}
	}
	if filtered != nil && filtered.Wait == nil {
		return filtered
	}
	examined := rules.judge(&choice{Candidate: rank.Candidate{Node: node}})
	if filtered != nil && examined != nil && (examined.Wait == nil || examined.Wait.Reason != filtered.Wait.Reason) {
		// No one rule alone keeps the pod off, so none gives it its reason.
		return &fw.Refusal{Cause: filtered.Cause}
	}
	if filtered == nil && examined == nil {
		return a.limitRefusal(pod, node)
	}
	return cmp.Or(filtered, examined)
}

// maxCauses keeps a message short on a cluster of many different taints.
const maxCauses = 5

func describeRejections(shape *fw.Shape, total int, all []rejection) string {
	if total == 0 {
		return "the cluster has no nodes"
	}
	all = slices.SortedFunc(slices.Values(all), func(a, b rejection) int {
		return cmp.Or(b.nodes-a.nodes, strings.Compare(a.cause, b.cause), strings.Compare(a.shortfall.Resource, b.shortfall.Resource))
	})
	var causes []string
	for _, r := range all[:min(maxCauses, len(all))] {
		if r.cause == "" {
			r.cause = r.shortfall.Describe(shape, "at most ")
		}
		causes = append(causes, fmt.Sprintf("%s on %d", r.cause, r.nodes))
	}
	if more := len(all) - maxCauses; more > 0 {
		causes = append(causes, humanize.Count(more, "more cause"))
	}
	return fmt.Sprintf("0 of %s fit: %s", humanize.Count(total, "node"), strings.Join(causes, "; "))
}
