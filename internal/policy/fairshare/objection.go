package fairshare

import (
	"fmt"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/humanize"
)

// Objection implements framework.Objector.
func (p *Policy) Objection(claim *fw.Claim, eviction *fw.Eviction) fw.Objection {
	own := claim.Step.Gang.Queue
	if eviction != nil {
		if p.judge(eviction.Gang.Queue, eviction.Pods) == fw.Forbidden {
			return fw.Objection{Kind: "NotBorrowed", Message: "in room that another queue is entitled to"}
		}
		return fw.Objection{Kind: "NotWorthTheLoss", Message: "holding too much unsaved work to be evicted for a share above quota"}
	}
	for dim := range own.Accounts {
		if account := &own.Accounts[dim]; passes(own, p.share, dim, claim.Step.Charge) && judged(claim, account, dim) {
			d := account.Dimension
			return fw.Objection{Kind: "OverShare", Message: fmt.Sprintf("queue %s would pass its fair share: it holds %s of %s, and this needs %s",
				own.Name, humanize.In(d, account.Allocated.Float()), humanize.WithNoun(d, p.share(own, dim)), humanize.In(d, claim.Step.Charge[dim]))}
		}
	}
	switch forQuota := p.WithinQuota(own, claim); {
	case !forQuota && !p.batch.ShareReclaim:
		return fw.Objection{Kind: "OverQuota", Message: fmt.Sprintf("queue %s would pass its quota, and this cluster reclaims only for quotas", own.Name)}
	case !claim.NextChange.IsZero():
		return fw.Objection{Kind: "NotWorthTheLoss", Message: "room frees so often that evicting for a share above quota is not worth the loss"}
	}
	return fw.Objection{Kind: "NotBorrowed", Message: "other queues have not borrowed enough to make room for it"}
}
