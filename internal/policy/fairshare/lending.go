package fairshare

import (
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/humanize"
)

// lending keeps free the idle quota that queues do not lend.
type lending struct {
	// keepers are the queues that keep something, and those above them.
	keepers []*fw.Queue
	// unusable is the capacity that no queue's pods could use, by dimension.
	unusable []float64
}

func keeps(q *fw.Queue) bool {
	return slices.ContainsFunc(q.Accounts, func(account fw.Account) bool { return account.Kept > 0 })
}

func (l *lending) startCycle(queues []*fw.Queue, unusable []float64) {
	l.keepers, l.unusable = nil, unusable
	for _, q := range queues {
		if q.Problem != "" || !keeps(q) {
			continue
		}
		for ; q != nil && !slices.Contains(l.keepers, q); q = q.Parent {
			l.keepers = append(l.keepers, q)
		}
	}
}

// idleKept returns what a queue and those below it keep and do not use.
func idleKept(q *fw.Queue, dim int) (below float64) {
	for _, child := range q.Children {
		below += idleKept(child, dim)
	}
	return max(below, q.Accounts[dim].Kept-q.Accounts[dim].Allocated.Float())
}

// Admit keeps a step that borrows out of the idle quota that its siblings, or those of a queue above it, do not lend.
func (p *Policy) Admit(step *fw.Step) *fw.Wait {
	if len(p.lending.keepers) == 0 || step.Gang.Closed != nil {
		return nil
	}
	for dim, more := range step.Charge {
		if more == 0 {
			continue
		}
		kept, lender := p.keptFrom(step, dim)
		if kept == 0 {
			continue
		}
		d, free := &step.Gang.Queue.Accounts[dim].Dimension, -p.lending.unusable[dim]
		for _, pool := range p.cluster.Pools() {
			free += max(0, pool.Capacity[dim].Float()-pool.Used[dim].Float())
		}
		if d.Above(more+kept, free) {
			return &fw.Wait{Reason: fw.OverLimit, RelievedBy: d.HeldBy, Detail: fw.Sayf("it would borrow, and the lendingLimit of queue %s keeps %s free",
				lender.Name, humanize.WithNoun(*d, kept))}
		}
	}
	return nil
}

// keptFrom returns what must stay free beside a step, and one of the queues that keep it.
func (p *Policy) keptFrom(step *fw.Step, dim int) (kept float64, lender *fw.Queue) {
	for q := step.Gang.Queue; q != nil; q = q.Parent {
		if !passes(q, p.quota, dim, step.Charge) && !q.Accounts[dim].QuotaOmitted {
			continue
		}
		for _, other := range p.lending.keepers {
			if other == q || other.Parent != q.Parent {
				continue
			}
			if idle := idleKept(other, dim); idle > 0 {
				kept, lender = kept+idle, other
			}
		}
	}
	return kept, lender
}
