package web

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/input/stored"
	"github.com/berth-scheduler/berth/internal/report"
	"github.com/berth-scheduler/berth/internal/scheduler"
	"github.com/berth-scheduler/berth/internal/version"
)

// maxWaitingRows is how many waiting gangs are listed. All are counted.
const maxWaitingRows = 20_000

// amounts are GPUs, CPUs and GiB of memory. -1 is unlimited, or a share that is not known.
type amounts [fw.Basic]float64

func amountsOf(of func(dim int) float64) (a amounts) {
	for dim, unit := range (amounts{fw.DimGPU: float64(fw.WholeGPU), fw.DimCPU: 1000, fw.DimMemory: 1 << 30}) {
		if a[dim] = math.Round(of(dim)/unit*1000) / 1000; math.IsInf(a[dim], 0) {
			a[dim] = -1
		}
	}
	return a
}

// state is all that the page shows. It shares nothing that the model changes.
type state struct {
	At time.Time `json:"at"`
	// OldSince is set while the API server does not answer, to when it last did.
	OldSince time.Time `json:"oldSince,omitzero"`
	Version  string    `json:"version"`
	Standby  bool      `json:"standby"`
	// DryRun says that the evictions are only proposed.
	DryRun   bool      `json:"dryRun"`
	Concerns []concern `json:"concerns"`
	// Capacity and Used are of every node, whether it takes pods or not.
	Capacity amounts      `json:"capacity"`
	Used     amounts      `json:"used"`
	Watts    float64      `json:"watts"`
	Queues   []queueRow   `json:"queues"`
	Nodes    []nodeRow    `json:"nodes"`
	Waiting  []waitingRow `json:"waiting"`
	Fleet    []fleetRow   `json:"fleet"`
	// Evictions are newest first.
	Evictions []stored.Eviction `json:"evictions"`
	// Reasons counts the waiting pods, and Gangs their gangs, listed or not.
	Reasons map[fw.Reason]int `json:"reasons"`
	Gangs   int               `json:"gangs"`
}

type queueRow struct {
	Name    string  `json:"name"`
	Depth   int     `json:"depth"`
	Quota   amounts `json:"quota"`
	Share   amounts `json:"share"`
	Limit   amounts `json:"limit"`
	Used    amounts `json:"used"`
	Waiting amounts `json:"waiting"`
	Problem string  `json:"problem,omitempty"`
	// Terms are those that the amounts do not show.
	Terms    []string `json:"terms,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

type waitingRow struct {
	Gang string `json:"gang"`
	// Pod is the member whose reason is given.
	Pod           string    `json:"pod"`
	Queue         string    `json:"queue"`
	Priority      int32     `json:"priority"`
	Pods          int       `json:"pods"`
	GPUs          float64   `json:"gpus"`
	Since         time.Time `json:"since"`
	Reason        fw.Reason `json:"reason"`
	Message       string    `json:"message"`
	Reserved      int       `json:"reserved,omitzero"`
	ExpectedStart time.Time `json:"expectedStart,omitzero"`

	// forRoom says that only a lack of room holds the gang back.
	forRoom bool
}

// readState runs on the scheduler's loop.
func readState(s *scheduler.Scheduler, recent *Recent, now time.Time) *state {
	last := recent.last
	st := &state{
		At: now, OldSince: recent.Contact.LostSince(), Version: version.String(), Standby: !last.ran, DryRun: recent.DryRun,
		Evictions: recent.Evictions.All(), Reasons: map[fw.Reason]int{},
	}
	slices.Reverse(st.Evictions)
	for _, q := range s.Cluster.Queues() {
		if q.Undeclared && len(q.Priorities) == 0 {
			continue
		}
		if q.Parent == nil || q.Undeclared {
			st.addQueue(s, last, q)
		}
	}
	st.addNodes(s, last)
	st.addWaiting(s, last)
	st.addConcerns(s.Cluster)
	st.addFleet(s, recent.GPUWatts)
	return st
}

func (st *state) addQueue(s *scheduler.Scheduler, last lastCycle, q *fw.Queue) {
	row := queueRow{
		Name: q.Name, Depth: q.Depth, Problem: q.Problem, Terms: report.OtherTerms(q), Warnings: q.Warnings, Share: amounts{-1, -1, -1},
		Quota:   amountsOf(func(dim int) float64 { return q.Accounts[dim].Quota }),
		Limit:   amountsOf(func(dim int) float64 { return q.Accounts[dim].Limit }),
		Used:    amountsOf(func(dim int) float64 { return q.Accounts[dim].Allocated.Float() }),
		Waiting: amountsOf(func(dim int) float64 { return q.Accounts[dim].Waiting.Float() }),
	}
	if q.Implicit && row.Used == (amounts{}) && row.Waiting == (amounts{}) {
		return
	}
	if q.Index < len(last.queues) && last.queues[q.Index] == q {
		row.Share = amountsOf(func(dim int) float64 { return s.Engine.FairShare(q)[dim] })
	}
	st.Queues = append(st.Queues, row)
	for _, child := range q.Children {
		st.addQueue(s, last, child)
	}
}

// The page's own reasons, for pods that the engine has not refused.
const (
	reasonNominated fw.Reason = "Nominated"
	reasonUndecided fw.Reason = "Undecided"
)

var undecided = fw.Waitf(reasonUndecided, "this replica has not tried it yet")

func waitOf(c *cluster.Cluster, pod *fw.Pod) *fw.Wait {
	if node := c.Nominated(pod); node != "" {
		return fw.Waitf(reasonNominated, "it goes to %s once pods that are leaving have gone", node)
	}
	return cmp.Or(pod.Blocked, pod.Wait, pod.Gang.Barred, pod.Gang.Blocked, undecided)
}

// addWaiting lists gangs by priority and then by age.
func (st *state) addWaiting(s *scheduler.Scheduler, last lastCycle) {
	var firsts []*fw.Pod
	for gang := range s.Cluster.Gangs() {
		var first *fw.Pod
		for _, pod := range gang.Pods {
			if pod.State != fw.Waiting {
				continue
			}
			st.Reasons[waitOf(s.Cluster, pod).Reason]++
			if first == nil || cmp.Or(fw.TrueFirst(pod.Eligible(), first.Eligible()), olderFirst(pod, first)) < 0 {
				first = pod
			}
		}
		if first != nil {
			firsts = append(firsts, first)
		}
	}
	slices.SortFunc(firsts, func(a, b *fw.Pod) int { return cmp.Or(cmp.Compare(b.Gang.Priority, a.Gang.Priority), olderFirst(a, b)) })
	st.Gangs, st.Waiting = len(firsts), make([]waitingRow, min(len(firsts), maxWaitingRows))
	messages := map[*fw.Wait]string{}
	for i := range st.Waiting {
		wait := waitOf(s.Cluster, firsts[i])
		if _, known := messages[wait]; !known {
			messages[wait] = wait.Detail.String()
		}
		st.Waiting[i] = describeWaiting(s, last, firsts[i])
		row := &st.Waiting[i]
		row.Reason, row.Message, row.forRoom = wait.Reason, messages[wait], wait.MoreNodesHelp
		// A pod keeps its first words for as long as its reason is the same. The advice has the present ones.
		if answer := last.adviceFor(firsts[i].Gang); answer != nil && answer.Reason == wait.Reason {
			row.Message = cmp.Or(answer.Cause, row.Message)
		}
	}
}

func olderFirst(a, b *fw.Pod) int {
	return cmp.Or(a.Created.Compare(b.Created), strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
}

func describeWaiting(s *scheduler.Scheduler, last lastCycle, first *fw.Pod) waitingRow {
	gang := first.Gang
	row := waitingRow{Gang: gang.Key(), Pod: first.Key(), Queue: gang.ShownQueue(), Priority: gang.Priority, Since: first.Created}
	for _, pod := range gang.Pods {
		if pod.State == fw.Waiting {
			row.Pods++
			row.GPUs += s.Cluster.GPUsOf(pod, nil)
		}
	}
	for _, r := range last.reservations {
		if r.Gang == gang {
			row.Reserved, row.ExpectedStart = len(r.Nodes), r.Start
		}
	}
	return row
}
