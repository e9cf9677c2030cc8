package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/backup"
	"github.com/berth-scheduler/berth/internal/humanize"
)

// Placeholder is the room that a node holds for the pods whose backup it is.
type Placeholder struct {
	Node        string `json:"node"`
	MemoryBytes int64  `json:"memoryBytes"`
	CPUMillis   int64  `json:"cpuMillis"`
	// Other has the remaining resources by name, pod slots too.
	Other  map[string]int64 `json:"other"`
	Covers []string         `json:"covers"`
}

func placeholdersOf(c *cluster.Cluster) []Placeholder {
	all := []Placeholder{}
	for _, p := range c.Placeholders() {
		row := Placeholder{Node: p.Node.Name, MemoryBytes: p.Size.Memory, CPUMillis: p.Size.CPU, Other: maps.Collect(p.Size.All)}
		delete(row.Other, fw.Memory)
		delete(row.Other, fw.CPU)
		for _, pod := range p.Pods() {
			row.Covers = append(row.Covers, pod.Key())
		}
		slices.Sort(row.Covers)
		all = append(all, row)
	}
	return all
}

func nameOf(node *fw.Node) string {
	if node == nil {
		return ""
	}
	return node.Name
}

func (p *Plan) writePlaceholders(out page, style Style) {
	if len(p.Placeholders) == 0 {
		return
	}
	memory, pods := 0.0, 0
	for _, row := range p.Placeholders {
		memory, pods = memory+float64(row.MemoryBytes), pods+len(row.Covers)
	}
	out.heading("Held for backups: %s of memory on %s, for %s", humanize.Amount(fw.Memory, memory), count(len(p.Placeholders), "node"), count(pods, "pod"))
	out.row("  NODE", "MEMORY", "CPU", "COVERS")
	shown := style.limit(len(p.Placeholders))
	for _, row := range p.Placeholders[:shown] {
		most := 3
		if style.All {
			most = len(row.Covers)
		}
		out.row("  "+row.Node, humanize.Amount(fw.Memory, float64(row.MemoryBytes)), humanize.Amount(fw.CPU, float64(row.CPUMillis)), some(row.Covers, most))
	}
	out.more(shown, len(p.Placeholders))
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
