package assess

import (
	"cmp"
	"fmt"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/humanize"
	"github.com/berth-scheduler/berth/internal/report"
)

// capacity returns what the nodes that take pods have, by dimension.
func capacity(c *cluster.Cluster) []float64 {
	total := make([]float64, len(c.Dimensions()))
	for _, pool := range c.Pools() {
		for dim := range total {
			total[dim] += pool.Capacity[dim].Float()
		}
	}
	return total
}

func declared(c *cluster.Cluster) []*fw.Queue {
	return slices.DeleteFunc(slices.Clone(c.Queues()), func(q *fw.Queue) bool { return q.Implicit || q.Undeclared })
}

// promised adds up some queues' quotas. An unlimited one promises no amount.
func promised(queues []*fw.Queue, dim int) (sum float64) {
	for _, q := range queues {
		if quota := q.Accounts[dim].Quota; quota != fw.Unlimited {
			sum += quota
		} else {
			sum += promised(q.Children, dim)
		}
	}
	return sum
}

// overpromised finds the sets of sibling queues whose quotas cannot all be met at once.
func overpromised(c *cluster.Cluster) report.Finding {
	f := report.Finding{ID: "OverpromisedQuotas", Unit: "quotas"}
	queues, total := declared(c), capacity(c)
	top := slices.DeleteFunc(slices.Clone(queues), func(q *fw.Queue) bool { return q.Parent != nil || q.Problem != "" })
	for dim, d := range c.Dimensions() {
		if sum := promised(top, dim); d.Above(sum, total[dim]) {
			f.Count("Cluster", 1, fmt.Sprintf("quotas promise %s, and the nodes that take pods have %s", humanize.WithNoun(d, sum), humanize.In(d, total[dim])))
		}
		for _, q := range queues {
			account := &q.Accounts[dim]
			if sum := promised(q.Children, dim); account.Bounded && d.Above(sum, account.Quota) {
				f.Count("Queue/"+q.Name, 1, fmt.Sprintf("its children's quotas promise %s, and its own is %s", humanize.WithNoun(d, sum), humanize.In(d, account.Quota)))
			}
		}
	}
	f.Title = "Quotas promise more than exists, in " + humanize.Count(len(f.Objects), "place")
	f.Advice = "Lower the quotas, or some team will be denied what it was promised."
	return f
}

// unreachable finds the queues that could not get their quota even in an empty cluster.
func unreachable(c *cluster.Cluster) report.Finding {
	f, total := report.Finding{ID: "UnreachableQuota", Unit: "queues"}, capacity(c)
	for _, q := range declared(c) {
		if why := cmp.Or(q.Problem, whyUnreachable(q, total)); why != "" {
			f.Count("Queue/"+q.Name, 1, why)
		}
	}
	f.Title = humanize.Count(len(f.Objects), "queue") + " can never get the quota promised"
	f.Advice = "Mend the queue, or the limit above it."
	return f
}

func whyUnreachable(q *fw.Queue, total []float64) string {
	for dim := range q.Accounts {
		d, quota := q.Accounts[dim].Dimension, q.Accounts[dim].Quota
		if quota == fw.Unlimited {
			continue
		}
		if d.Above(quota, total[dim]) {
			return fmt.Sprintf("its quota is %s, and the nodes that take pods have %s", humanize.WithNoun(d, quota), humanize.In(d, total[dim]))
		}
		for above := q; above != nil; above = above.Parent {
			if limit := above.Accounts[dim].Limit; d.Above(quota, limit) {
				return fmt.Sprintf("its quota is %s, and the limit of queue %s is %s", humanize.WithNoun(d, quota), above.Name, humanize.In(d, limit))
			}
		}
	}
	for above := q; above != nil && q.Accounts[fw.DimGPU].Quota > 0; above = above.Parent {
		for _, dim := range []int{fw.DimCPU, fw.DimMemory} {
			if account := &above.Accounts[dim]; account.Limit == 0 {
				return fmt.Sprintf("queue %s has a %s limit of 0, which bars every pod that asks for any", above.Name, humanize.Noun(account.Dimension))
			}
		}
	}
	return ""
}
