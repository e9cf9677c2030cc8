package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/berth-scheduler/berth/internal/humanize"
)

// WriteTable writes the plan for a person.
func (p *Plan) WriteTable(w io.Writer, style Style) error {
	out := newPage(w)
	out.line("%s placed, %s evicted, %s waiting. Decided in %s.", count(len(p.Placements), "pod"), number(len(p.Evictions)), number(len(p.Pending)),
		time.Duration(p.Stats.DecideSeconds*float64(time.Second)).Round(100*time.Microsecond))
	p.writePlacements(out, style)
	writeEvictions(out, p.Evictions, style)
	p.writePending(out, style)
	p.writePlaceholders(out, style)
	if len(p.Reservations) > 0 {
		out.heading("Reserved")
	}
	for _, r := range p.Reservations {
		out.line("  %s for %s, %s", some(r.Nodes, 4), r.For, expected(r.ExpectedStart))
	}
	p.writeFullness(out)
	p.write(out, style)
	out.warnings(p.Warnings, style)
	if len(p.Stats.Skipped) > 0 {
		out.heading("Skipped, as berth does not read these kinds: %s.", some(countedKinds(p.Stats.Skipped), 8))
	}
	return out.flush()
}

func expected(start time.Time) string {
	if start.IsZero() {
		return "start unknown"
	}
	return "expected to start at " + start.UTC().Format(time.RFC3339)
}

// groupBy returns the groups of rows, the largest first.
func groupBy[T any](rows []T, key func(T) string) [][]T {
	byKey := map[string][]T{}
	for _, row := range rows {
		byKey[key(row)] = append(byKey[key(row)], row)
	}
	return slices.SortedFunc(maps.Values(byKey), func(a, b []T) int { return cmp.Or(len(b)-len(a), strings.Compare(key(a[0]), key(b[0]))) })
}

func namespaceOf(p Placement) string {
	namespace, _, _ := strings.Cut(p.Pod, "/")
	return namespace
}

func (p *Plan) writePlacements(out page, style Style) {
	if len(p.Placements) == 0 {
		return
	}
	if style.limit(len(p.Placements)) == len(p.Placements) {
		out.heading("Placed")
		p.writeEachPlacement(out)
		return
	}
	out.heading("Placed (--all lists each pod)")
	out.row("  NAMESPACE", "PODS", "NODES", "SHARING GPUS", "ONCE PODS HAVE LEFT")
	groups := groupBy(p.Placements, namespaceOf)
	shown := style.limit(len(groups))
	for _, group := range groups[:shown] {
		nodes, sharing, later := map[string]bool{}, 0, 0
		for _, placement := range group {
			nodes[placement.Node] = true
			if sharing += min(1, len(placement.GPUs)); placement.AfterEvictions {
				later++
			}
		}
		out.row("  "+namespaceOf(group[0]), number(len(group)), number(len(nodes)), number(sharing), number(later))
	}
	out.more(shown, len(groups))
}

// writeEachPlacement leaves out the columns that no pod has anything in.
func (p *Plan) writeEachPlacement(out page) {
	rows := [][]string{{"  POD", "NODE", "SHARED GPUS", "NUMA ZONES", "BACKUP", "STARTS"}}
	used := make([]bool, len(rows[0]))
	for _, placement := range p.Placements {
		starts := "now"
		if placement.AfterEvictions {
			starts = "once pods have left"
		}
		row := []string{"  " + placement.Pod, placement.Node, indexes(placement.GPUs), indexes(placement.NUMA), placement.Backup, starts}
		for i, cell := range row {
			used[i] = used[i] || cell != ""
		}
		rows = append(rows, row)
	}
	for _, row := range rows {
		var cells []string
		for i, cell := range row {
			if used[i] {
				cells = append(cells, cmp.Or(cell, "-"))
			}
		}
		out.row(cells...)
	}
}

func writeEvictions(out page, evictions []Eviction, style Style) {
	if len(evictions) == 0 {
		return
	}
	out.heading("Evicted")
	out.row("  POD", "REASON", "FOR", "RESTARTS ON", "GPU-HOURS LOST")
	shown := style.limit(len(evictions))
	for _, e := range evictions[:shown] {
		out.row("  "+e.Pod, string(e.Reason), e.For, cmp.Or(e.To, "-"), english.Sprintf("%.2f", e.LostGPUSeconds/3600))
	}
	out.more(shown, len(evictions))
}

// messagesPerReason is how many different messages are shown under one reason.
const messagesPerReason = 5

func (p *Plan) writePending(out page, style Style) {
	for _, byReason := range groupBy(p.Pending, func(p Pending) string { return string(p.Reason) }) {
		helped := 0
		for _, pending := range byReason {
			if pending.MoreNodesHelp {
				helped++
			}
		}
		out.heading("Waiting, %s: %s (more nodes would help %s)", byReason[0].Reason, count(len(byReason), "pod"), number(helped))
		groups, shown := groupBy(byReason, func(p Pending) string { return p.Message }), 0
		for i, group := range groups {
			if i == messagesPerReason && !style.All {
				break
			}
			names, most := make([]string, len(group)), 3
			for j, pending := range group {
				names[j] = pending.Pod
			}
			if style.All {
				most = len(names)
			}
			out.line("  %s", some(names, most))
			out.line("      %s", group[0].Message)
			shown += len(group)
		}
		out.more(shown, len(byReason))
	}
}

func (p *Plan) writeFullness(out page) {
	f := &p.fullness
	down := ""
	if f.down > 0 {
		down = fmt.Sprintf(", %s cordoned or not ready", number(f.down))
	}
	out.heading("After the plan: %s of %s in use%s, about %s W", number(f.busy), count(f.nodes, "node"), down, watts(p.Power.Watts))
	for dim, d := range f.dimensions.Resources {
		if f.capacity[dim] > 0 {
			out.row("  "+humanize.Noun(d), bar(f.used[dim], f.capacity[dim]), fmt.Sprintf("%5.1f %%", 100*f.used[dim]/f.capacity[dim]),
				humanize.In(d, f.used[dim])+" of "+humanize.In(d, f.capacity[dim]))
		}
	}
}
