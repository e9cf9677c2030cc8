package report

import (
	"cmp"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/humanize"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

// Queues is the output of `berth queues`. It describes the cluster after the plan.
type Queues struct {
	// Queues has each parent before its children.
	Queues []QueueDetail `json:"queues"`
	// Waiting is in the order in which the gangs would be served.
	Waiting  []WaitingGang     `json:"waiting"`
	Warnings []cluster.Warning `json:"warnings"`

	// dim is the index of the dimension that the table shows, and total is the cluster's.
	dim       int
	dimension fw.Dimension
	total     float64
}

// QueueDetail is a queue with its terms.
type QueueDetail struct {
	Queue
	Parent    string  `json:"parent,omitempty"`
	Priority  int32   `json:"priority"`
	Quota     Amounts `json:"quota"`
	Limit     Amounts `json:"limit"`
	Requested Amounts `json:"requested"`
	// LendingLimit is given if the queue keeps some of its idle quota.
	LendingLimit *Amounts `json:"lendingLimit,omitzero"`
	// GPUModels has the models that the queue has terms for.
	GPUModels       map[string]ModelDetail `json:"gpuModels,omitempty"`
	RunningGangs    int                    `json:"runningGangs"`
	MaxRunningGangs *int                   `json:"maxRunningGangs,omitzero"`
	// NodeSelector and Order have what the queue inherits too.
	NodeSelector string              `json:"nodeSelector,omitempty"`
	Order        v1alpha1.QueueOrder `json:"order,omitempty"`
	Default      bool                `json:"default,omitzero"`
	Problem      string              `json:"problem,omitempty"`

	terms []string
	depth int
	shown account
}

// ModelDetail is a queue's terms and use for one GPU model.
type ModelDetail struct {
	Quota     float64 `json:"quota"`
	Limit     float64 `json:"limit"`
	FairShare float64 `json:"fairShare"`
	Allocated float64 `json:"allocated"`
}

type account struct{ quota, limit, share, held, waiting float64 }

// WaitingGang is a gang with pods that wait.
type WaitingGang struct {
	Gang          string    `json:"gang"`
	Queue         string    `json:"queue"`
	Priority      int32     `json:"priority"`
	Pods          int       `json:"pods"`
	GPU           float64   `json:"gpu"`
	Reason        fw.Reason `json:"reason"`
	Message       string    `json:"message"`
	Reserved      []string  `json:"reserved,omitempty"`
	ExpectedStart time.Time `json:"expectedStart,omitzero"`
}

// NewQueues describes the queues. It must be called inside the cycle.
func NewQueues(s *scheduler.Scheduler, result *plan.Plan) *Queues {
	r := &Queues{Queues: []QueueDetail{}, Waiting: []WaitingGang{}, Warnings: append([]cluster.Warning{}, s.Cluster.TakeWarnings()...)}
	capacity := measure(s.Cluster).capacity
	if capacity[fw.DimGPU] == 0 {
		r.dim = fw.DimCPU
	}
	r.dimension, r.total = s.Cluster.Dimensions()[r.dim], capacity[r.dim]
	for _, q := range shownQueues(s.Cluster) {
		if q.Parent == nil || q.Undeclared {
			r.addTree(s, q)
		}
	}
	r.addWaiting(s, result)
	return r
}

func (r *Queues) addTree(s *scheduler.Scheduler, q *fw.Queue) {
	of := func(dim int) account {
		a := &q.Accounts[dim]
		return account{a.Quota, a.Limit, s.Engine.FairShare(q)[dim], a.Allocated.Float(), a.Waiting.Float()}
	}
	table := s.Cluster.Dimensions()
	each := func(part func(account) float64) Amounts {
		return amounts(table, func(dim int) float64 { return part(of(dim)) })
	}
	d := QueueDetail{
		Queue:  Queue{q.Name, each(func(a account) float64 { return a.share }), each(func(a account) float64 { return a.held })},
		Parent: q.ParentName, Priority: q.Priority, Problem: q.Problem, depth: q.Depth, shown: of(r.dim), terms: OtherTerms(q),
		Quota: each(func(a account) float64 { return a.quota }), Limit: each(func(a account) float64 { return a.limit }),
		Requested: each(func(a account) float64 { return a.held + a.waiting }), GPUModels: map[string]ModelDetail{},
		RunningGangs: q.Gangs, MaxRunningGangs: q.MaxGangs, Default: q.Default,
	}
	if slices.ContainsFunc(q.Accounts, func(a fw.Account) bool { return a.Kept > 0 }) {
		d.LendingLimit = new(amounts(table, func(dim int) float64 { return q.Accounts[dim].LendingLimit() }))
	}
	if q.Nodes != nil {
		d.NodeSelector = q.Nodes.String()
	}
	if q.StrictFIFO {
		d.Order = v1alpha1.StrictFIFO
	}
	for dim, row := range table {
		if a := of(dim); row.PerModel && q.Accounts[dim].Bounded {
			d.GPUModels[row.Model] = ModelDetail{gpus(a.quota), gpus(a.limit), gpus(a.share), gpus(a.held)}
		}
	}
	r.Queues = append(r.Queues, d)
	for _, child := range q.Children {
		r.addTree(s, child)
	}
}

func (r *Queues) addWaiting(s *scheduler.Scheduler, result *plan.Plan) {
	var pending []*fw.Pod
	for _, p := range result.Pending {
		pending = append(pending, p.Pod)
	}
	slices.SortFunc(pending, func(a, b *fw.Pod) int {
		return cmp.Or(fw.TrueFirst(a.Eligible(), b.Eligible()), a.Created.Compare(b.Created), strings.Compare(a.Key(), b.Key()))
	})
	rows := map[*fw.Gang]*WaitingGang{}
	var gangs []*fw.Gang
	for _, pod := range pending {
		gang := pod.Gang
		if rows[gang] == nil {
			rows[gang] = &WaitingGang{Gang: gang.Key(), Queue: gang.ShownQueue(), Priority: gang.Priority,
				Reason: pod.Wait.Reason, Message: pod.Wait.Detail.String()}
			gangs = append(gangs, gang)
		}
		rows[gang].Pods++
		rows[gang].GPU += s.Cluster.GPUsOf(pod, nil) * float64(fw.WholeGPU)
	}
	for _, reservation := range result.Reservations {
		if row := rows[reservation.Gang]; row != nil {
			row.Reserved, row.ExpectedStart = reservation.Nodes, reservation.Start
		}
	}
	// Those that cannot even get in line come last.
	for _, gang := range append(s.Engine.Line(), gangs...) {
		if row := rows[gang]; row != nil {
			row.GPU = gpus(row.GPU)
			r.Waiting = append(r.Waiting, *row)
			delete(rows, gang)
		}
	}
}

// WriteTable writes the queues for a person.
func (r *Queues) WriteTable(w io.Writer, style Style) error {
	out := newPage(w)
	out.line("Queues after the plan, of the cluster's %s", humanize.WithNoun(r.dimension, r.total))
	out.row("  QUEUE", "QUOTA", "SHARE", "USE", "LIMIT", "WAITING", "█ use  ░ rest of share  | quota")
	scale := 0.0
	for _, q := range r.Queues {
		scale = max(scale, q.shown.held, q.shown.share, min(q.shown.quota, r.total))
	}
	format := func(amount float64) string {
		return strings.Replace(humanize.In(r.dimension, amount), "unlimited", "-", 1)
	}
	for _, q := range r.Queues {
		a := q.shown
		out.row("  "+strings.Repeat("  ", q.depth)+q.Name, format(a.quota), format(a.share), format(a.held), format(a.limit), format(a.waiting),
			cmp.Or(q.Problem, a.bar(scale)))
	}
	r.writeOtherTerms(out)
	if len(r.Waiting) > 0 {
		out.heading("Waiting, in order")
		out.row("  #", "GANG", "QUEUE", "PRIORITY", "PODS", "GPUS", "EXPECTED START", "WHY")
	}
	shown := style.limit(len(r.Waiting))
	for i, g := range r.Waiting[:shown] {
		start := "-"
		if !g.ExpectedStart.IsZero() {
			start = g.ExpectedStart.UTC().Format(time.RFC3339)
		} else if g.Reserved != nil {
			start = "reserved"
		}
		out.row("  "+strconv.Itoa(i+1), g.Gang, g.Queue, strconv.Itoa(int(g.Priority)), number(g.Pods), humanize.Number(g.GPU), start, string(g.Reason)+": "+g.Message)
	}
	out.more(shown, len(r.Waiting))
	out.warnings(r.Warnings, style)
	return out.flush()
}

func (a account) bar(scale float64) string {
	const width = 30
	cells := func(amount float64) int { return int(math.Ceil(width * min(1, amount/max(scale, 1)))) }
	var bar strings.Builder
	for i := range width + 1 {
		if a.quota > 0 && a.quota != fw.Unlimited && i == cells(a.quota) {
			bar.WriteString("|")
		}
		switch {
		case i < cells(a.held):
			bar.WriteString("█")
		case i < cells(a.share):
			bar.WriteString("░")
		case i < width:
			bar.WriteString("·")
		}
	}
	return bar.String()
}
