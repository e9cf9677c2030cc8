package report

import (
	"maps"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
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
