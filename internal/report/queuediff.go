package report

import (
	"cmp"
	"io"
	"maps"
	"slices"
	"strings"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/humanize"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

// QueueDiff is the output of `berth queues --diff`: the plan under proposed Queues against that under those in force.
type QueueDiff struct {
	// Queues has every queue of either side.
	Queues []QueueChange `json:"queues"`
	// Started are the pods that start only under the proposal, and Stopped those that start only without it.
	Started []PodChange `json:"started"`
	Stopped []PodChange `json:"stopped"`
	// Evicted are the pods that are evicted only under the proposal, and Spared those that are only without it.
	Evicted []PodChange `json:"evicted"`
	Spared  []PodChange `json:"spared"`
	// Barred are the pods, running or waiting, whose queue the proposal removes, breaks or closes to them.
	Barred []PodChange `json:"barred"`
	// Warnings are those of the proposal.
	Warnings []cluster.Warning `json:"warnings"`

	dimension fw.Dimension
	total     float64
}

// QueueChange is one queue after each of the two plans. A side is missing where the queue is.
type QueueChange struct {
	Name   string       `json:"name"`
	Before *QueueDetail `json:"before,omitempty"`
	After  *QueueDetail `json:"after,omitempty"`
}

// PodChange is a pod that fares differently.
type PodChange struct {
	Pod     string  `json:"pod"`
	Queue   string  `json:"queue"`
	GPU     float64 `json:"gpu"`
	Message string  `json:"message"`
	// LostGPUSeconds is the work that ends with a pod that is evicted.
	LostGPUSeconds float64 `json:"lostGPUSeconds,omitzero"`
}

// QueueSide is what one set of Queues leads to. The maps are by pod.
type QueueSide struct {
	queues                           *Queues
	placed, waiting, evicted, barred map[string]PodChange
}

// NewQueueSide must be called inside the cycle.
func NewQueueSide(s *scheduler.Scheduler, result *plan.Plan) *QueueSide {
	side := &QueueSide{NewQueues(s, result), map[string]PodChange{}, map[string]PodChange{}, map[string]PodChange{}, map[string]PodChange{}}
	row := func(pod *fw.Pod, message string) PodChange {
		return PodChange{Pod: pod.Key(), Queue: pod.Gang.ShownQueue(), GPU: gpus(s.Cluster.GPUsOf(pod, pod.Node) * float64(fw.WholeGPU)), Message: message}
	}
	for _, d := range result.Decisions {
		for _, at := range d.Placements {
			side.placed[at.Pod.Key()] = row(at.Pod, "on "+at.Node.Name)
		}
		for _, e := range d.Evictions {
			victim := row(e.Pod, string(e.Action)+" for "+d.Claimant)
			victim.LostGPUSeconds = e.LostGPUSeconds
			side.evicted[victim.Pod] = victim
		}
	}
	for _, pending := range result.Pending {
		side.waiting[pending.Pod.Key()] = row(pending.Pod, string(pending.Wait.Reason)+": "+pending.Wait.Detail.String())
	}
	for gang := range s.Cluster.Gangs() {
		if gang.Barred == nil || gang.Barred.Reason != fw.NoQueue {
			continue
		}
		for _, pod := range gang.Pods {
			side.barred[pod.Key()] = row(pod, gang.Barred.Detail.String())
		}
	}
	return side
}

// onlyIn returns the rows of the pods that the other side lacks, sorted.
func onlyIn(these, others map[string]PodChange) []PodChange {
	rows := []PodChange{}
	for _, pod := range slices.Sorted(maps.Keys(these)) {
		if _, both := others[pod]; !both {
			rows = append(rows, these[pod])
		}
	}
	return rows
}

// NewQueueDiff compares two sides of one cluster.
func NewQueueDiff(before, after *QueueSide) *QueueDiff {
	d := &QueueDiff{
		Started: onlyIn(after.placed, before.placed), Stopped: onlyIn(before.placed, after.placed),
		Evicted: onlyIn(after.evicted, before.evicted), Spared: onlyIn(before.evicted, after.evicted), Barred: onlyIn(after.barred, before.barred),
		Queues: []QueueChange{}, Warnings: after.queues.Warnings, dimension: after.queues.dimension, total: after.queues.total,
	}
	for i, row := range d.Stopped {
		d.Stopped[i].Message = after.waiting[row.Pod].Message
	}
	earlier := map[string]*QueueDetail{}
	for i, q := range before.queues.Queues {
		earlier[q.Name] = &before.queues.Queues[i]
	}
	for i, q := range after.queues.Queues {
		d.Queues = append(d.Queues, QueueChange{q.Name, earlier[q.Name], &after.queues.Queues[i]})
		delete(earlier, q.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(earlier)) {
		d.Queues = append(d.Queues, QueueChange{Name: name, Before: earlier[name]})
	}
	return d
}

// WriteTable writes the difference for a person.
func (d *QueueDiff) WriteTable(w io.Writer, style Style) error {
	out := newPage(w)
	out.line("Queues after the plan, in force → proposed, of the cluster's %s", humanize.WithNoun(d.dimension, d.total))
	out.row("  QUEUE", "QUOTA", "SHARE", "USE", "LIMIT", "WAITING", "EFFECT")
	for _, q := range d.Queues {
		out.row(d.row(q)...)
	}
	sections := []struct {
		title string
		rows  []PodChange
	}{{"Evicted", d.Evicted}, {"Left without a usable queue", d.Barred}, {"No longer started", d.Stopped}, {"Started", d.Started}, {"No longer evicted", d.Spared}}
	changed := false
	for _, section := range sections {
		changed = changed || len(section.rows) > 0
		writePodChanges(out, section.title, section.rows, style)
	}
	if !changed {
		out.heading("No pod would fare differently now.")
	}
	out.warnings(d.Warnings, style)
	return out.flush()
}

func (d *QueueDiff) row(q QueueChange) []string {
	before, after := cmp.Or(q.Before, &QueueDetail{}).shown, cmp.Or(q.After, &QueueDetail{}).shown
	change := func(was, is float64) string {
		amounts := []string{humanize.In(d.dimension, was), humanize.In(d.dimension, is)}
		if q.Before == nil {
			amounts = amounts[1:]
		}
		return strings.ReplaceAll(strings.Join(slices.Compact(amounts), " → "), "unlimited", "-")
	}
	return []string{
		"  " + strings.Repeat("  ", cmp.Or(q.After, q.Before).depth) + q.Name, change(before.quota, after.quota), change(before.share, after.share),
		change(before.held, after.held), change(before.limit, after.limit), change(before.waiting, after.waiting), d.effect(q, after.held-before.held),
	}
}

func (d *QueueDiff) effect(q QueueChange, gain float64) string {
	var effects []string
	switch {
	case q.After == nil:
		return "removed"
	case q.After.Problem != "":
		return q.After.Problem
	case q.Before == nil:
		effects = append(effects, "new")
	}
	if gain > 0 {
		effects = append(effects, "gains "+humanize.In(d.dimension, gain))
	} else if gain < 0 {
		effects = append(effects, "loses "+humanize.In(d.dimension, -gain))
	}
	// What a queue holds above its quota may be reclaimed later, even if nothing is evicted now.
	if exposed := q.After.shown.borrowed(); q.Before != nil && exposed > q.Before.shown.borrowed() {
		effects = append(effects, "holds "+humanize.In(d.dimension, exposed)+" above its quota")
	}
	return strings.Join(effects, ", ")
}

func (a account) borrowed() float64 { return max(0, a.held-a.quota) }

func writePodChanges(out page, title string, rows []PodChange, style Style) {
	if len(rows) == 0 {
		return
	}
	lost, losing := 0.0, ""
	for _, row := range rows {
		lost += row.LostGPUSeconds
	}
	if lost > 0 {
		losing = ", with " + humanize.GPUHours(lost) + " of unsaved work"
	}
	out.heading("%s: %s%s", title, count(len(rows), "pod"), losing)
	shown := style.limit(len(rows))
	for _, row := range rows[:shown] {
		out.row("  "+row.Pod, row.Queue, row.Message)
	}
	out.more(shown, len(rows))
}
