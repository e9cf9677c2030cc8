package report

import (
	"fmt"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/humanize"
)

// OtherTerms words what a queue has beyond its quotas and limits of GPUs, CPU and memory.
func OtherTerms(q *fw.Queue) (terms []string) {
	for dim := range q.Accounts {
		a := &q.Accounts[dim]
		d := a.Dimension
		if dim >= fw.Basic && (a.Bounded || !d.PerModel && a.Allocated.Float() > 0) {
			terms = append(terms, fmt.Sprintf("%s: use %s, quota %s, limit %s",
				humanize.Noun(d), humanize.In(d, a.Allocated.Float()), humanize.In(d, a.Quota), humanize.In(d, a.Limit)))
		}
		if a.Kept > 0 {
			terms = append(terms, "lends at most "+humanize.WithNoun(d, a.LendingLimit()))
		}
	}
	if q.MaxGangs != nil {
		terms = append(terms, fmt.Sprintf("runs %d of at most %s", q.Gangs, humanize.Count(*q.MaxGangs, "gang")))
	}
	if q.Nodes != nil {
		terms = append(terms, "only on nodes with "+q.Nodes.String())
	}
	if q.StrictFIFO {
		terms = append(terms, "in StrictFIFO order")
	}
	if q.Default {
		terms = append(terms, "takes the pods that name no queue")
	}
	return terms
}

func (r *Queues) writeOtherTerms(out page) {
	if !slices.ContainsFunc(r.Queues, func(q QueueDetail) bool { return q.terms != nil }) {
		return
	}
	out.heading("Other terms")
	for _, q := range r.Queues {
		name := q.Name
		for _, term := range q.terms {
			out.row("  "+name, term)
			name = ""
		}
	}
}
