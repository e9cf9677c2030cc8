package report

import (
	"io"
	"math"

	"github.com/berth-scheduler/berth/internal/sim"
)

// UsageReplay is the output of `berth simulate --usage`.
type UsageReplay struct {
	Nodes int `json:"nodes"`
	Pods  int `json:"pods"`
	// Hosted and OverloadShare are the first profile's.
	Hosted        int                 `json:"hosted"`
	OverloadShare float64             `json:"overloadShare"`
	Profiles      []*sim.UsageOutcome `json:"profiles"`
}

func (u *UsageReplay) title() string {
	return "Measured use of " + count(u.Pods, "pod") + " on " + count(u.Nodes, "node")
}

func (u *UsageReplay) rows() [][]string {
	rows := [][]string{{"Profile", "Hosted", "Dropped", "Overloaded", "CPU used", "Memory used"}}
	percent := func(share float64) string { return english.Sprintf("%.1f %%", 100*share) }
	for _, o := range u.Profiles {
		rows = append(rows, []string{o.Profile, number(o.Hosted), number(o.Dropped), percent(o.OverloadShare), percent(o.CPUShare), percent(o.MemoryShare)})
	}
	return rows
}

// WriteTable writes the summary for a person.
func (u *UsageReplay) WriteTable(w io.Writer, _ Style) error {
	return writeSummary(w, u.title(), u.rows())
}

// WriteDecisions writes a row for each series, as the first profile placed it.
func (u *UsageReplay) WriteDecisions(w io.Writer) error {
	return writeDecisions(w, u.Profiles[0].Decisions)
}

// WriteHTML writes one page that needs no script and no other file.
func (u *UsageReplay) WriteHTML(w io.Writer) error {
	page := newChartPage(u.title(), u.rows())
	page.MapTitle = "Every node, after the last arrival"
	page.MapNote = "A cell is a node, and its colour rises with the part of the time that it is overloaded."
	page.LargeCells = true
	var runs [][]sim.UsageSample
	for i, o := range u.Profiles {
		runs = append(runs, o.Samples)
		for _, share := range o.NodeShares {
			page.Profiles[i].Map = append(page.Profiles[i].Map, []int64{int64(math.Ceil(100*share - 1e-6))})
		}
	}
	return writeCharts(w, page, "hours", runs, func(s sim.UsageSample) float64 { return s.Hours }, []curve[sim.UsageSample]{
		{"Pods hosted", func(s sim.UsageSample) float64 { return s.Hosted }},
		{"Nodes overloaded, %", func(s sim.UsageSample) float64 { return s.OverloadedPercent }},
		{"CPU used, %", func(s sim.UsageSample) float64 { return s.CPUPercent }},
		{"Memory used, %", func(s sim.UsageSample) float64 { return s.MemoryPercent }},
	})
}
