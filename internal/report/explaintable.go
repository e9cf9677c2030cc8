package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/advice"
	"github.com/berth-scheduler/berth/internal/engine/backup"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/humanize"
)

// WriteTable writes the explanation for a person.
func (x *Explanation) WriteTable(w io.Writer, style Style) error {
	out := newPage(w)
	if o := x.Owner; o != nil && x.Pod == "" {
		out.line("%s has no pods.", o.Name)
	} else if o != nil {
		out.line("%s has %s running, %s waiting and %s ended.", o.Name, count(o.Running, "pod"), number(o.Waiting), number(o.Ended))
	}
	if x.Pod != "" {
		out.line("%s %s.", x.Pod, x.headline)
	}
	if len(x.GPUs) > 0 {
		out.line("It shares GPU %s.", indexes(x.GPUs))
	}
	if len(x.NUMA) > 0 {
		out.line("It is aligned on NUMA zone %s.", indexes(x.NUMA))
	}
	if x.Backup != "" {
		out.line("Its backup is on %s.", x.Backup)
	}
	if len(x.QueueTerms) > 0 {
		out.line("Its queue: %s.", strings.Join(x.QueueTerms, "; "))
	}
	if g := x.Gang; g != nil {
		out.line("Its gang %s, in queue %s, needs %d: %d running, %d placed, %d waiting.", g.Name, g.Queue, g.Minimum, g.Running, g.Placed, g.Waiting)
		if len(g.Nodes) > 0 {
			out.line("The gang goes to %s.", some(g.Nodes, 8))
		}
		if len(g.Reserved) > 0 {
			out.line("Reserved for it: %s; %s.", some(g.Reserved, 8), expected(x.ExpectedStart))
		}
	}
	x.writeAdvice(out)
	x.writePast(out, style)
	writeEvictions(out, x.Evictions, style)
	x.writeReach(out, style)
	x.writeFitting(out, style)

	refusing := slices.DeleteFunc(slices.Clone(x.Candidates), func(c place.Candidate) bool { return c.Fits })
	if len(refusing) > 0 {
		out.heading("Nodes that do not fit: %s", number(len(refusing)))
	}
	groups := groupBy(refusing, func(c place.Candidate) string { return strings.Join(c.Reasons, "; ") })
	shown := style.limit(len(groups))
	for _, group := range groups[:shown] {
		names, most := make([]string, len(group)), 2
		for i, c := range group {
			names[i] = c.Node
		}
		if style.All {
			most = len(names)
		}
		out.row("  "+some(names, most), strings.Join(group[0].Reasons, "; "))
	}
	out.more(shown, len(groups))
	out.warnings(x.Warnings, style)
	return out.flush()
}

func (x *Explanation) writeAdvice(out page) {
	if x.Advice == nil {
		if x.FromNamespace && x.Reason != "" && !x.AfterEvictions {
			out.heading("berth has written no more on it. It does so after a few seconds, for the first %d gangs of a namespace in each queue's line.", advice.GangsAdvised)
		}
		return
	}
	out.row("")
	if x.FromNamespace {
		out.line("As berth wrote at %s:", x.Advice.At.UTC().Format(time.RFC3339))
	}
	for _, section := range x.Advice.Sections() {
		out.line("%s", section.Text)
		for _, item := range section.Items {
			out.line("  - %s", item)
		}
	}
}

func (x *Explanation) writePast(out page, style Style) {
	if len(x.PastEvictions) == 0 {
		return
	}
	out.heading("Its past evictions, the latest first")
	shown := style.limit(len(x.PastEvictions))
	for _, e := range slices.Backward(x.PastEvictions[len(x.PastEvictions)-shown:]) {
		out.line("  %s", e.Message)
	}
	out.more(shown, len(x.PastEvictions))
}

func (x *Explanation) writeReach(out page, style Style) {
	reach := x.Latency
	if reach == nil {
		return
	}
	origins := slices.Sorted(maps.Keys(reach.BoundsMs))
	var bounds []string
	for _, origin := range origins {
		bounds = append(bounds, humanize.Number(reach.BoundsMs[origin])+" ms of "+origin)
	}
	out.heading("Its radius, within %s: %s", strings.Join(bounds, " and "), count(len(reach.Radius), "node"))
	if len(reach.Nodes) == 0 {
		return
	}
	// How far a node is, as a part of the bound that it comes nearest to breaking.
	stretch := func(n backup.NodeReach) (worst float64) {
		for _, origin := range origins {
			ms, measured := n.RoundTripsMs[origin]
			if !measured {
				return math.Inf(1)
			}
			worst = max(worst, ms/max(reach.BoundsMs[origin], 1e-9))
		}
		return worst
	}
	nodes := slices.SortedStableFunc(slices.Values(reach.Nodes), func(a, b backup.NodeReach) int {
		return cmp.Or(fw.TrueFirst(a.Node == x.Node, b.Node == x.Node), fw.TrueFirst(a.Node == x.Backup, b.Node == x.Backup), cmp.Compare(stretch(a), stretch(b)))
	})
	out.row("  NODE", "ROUND TRIP", "AS ITS BACKUP")
	shown := style.limit(len(nodes))
	for _, n := range nodes[:shown] {
		var trips []string
		for _, origin := range origins {
			if ms, measured := n.RoundTripsMs[origin]; measured {
				trips = append(trips, fmt.Sprintf("%s ms to %s", humanize.Number(ms), origin))
			} else {
				trips = append(trips, "none to "+origin)
			}
		}
		verdict := "yes, its placeholder grows by " + humanize.Amount(fw.Memory, float64(n.GrowthBytes))
		if n.NoBackup != "" {
			verdict = "no: " + n.NoBackup
		}
		out.row("  "+n.Node, strings.Join(trips, ", "), verdict)
	}
	out.more(shown, len(nodes))
}

func (x *Explanation) writeFitting(out page, style Style) {
	fitting := slices.DeleteFunc(slices.Clone(x.Candidates), func(c place.Candidate) bool { return !c.Fits })
	if len(fitting) == 0 {
		return
	}
	slices.SortFunc(fitting, func(a, b place.Candidate) int { return a.Rank - b.Rank })
	out.heading("Nodes that fit this pod, best first: %s", number(len(fitting)))
	policies := slices.Sorted(maps.Keys(fitting[0].Scores))
	out.row(append([]string{"  NODE", "FREE", "WISHES"}, policies...)...)
	shown := style.limit(len(fitting))
	for _, c := range fitting[:shown] {
		cells := []string{"  " + c.Node, "now", humanize.Number(c.Wishes)}
		if c.AfterEvictions {
			cells[1] = "soon"
		}
		for _, policy := range policies {
			cells = append(cells, fmt.Sprintf("%.2f", c.Scores[policy]))
		}
		out.row(cells...)
	}
	out.more(shown, len(fitting))
}
