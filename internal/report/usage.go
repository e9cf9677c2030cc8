package report

import (
	"io"
	"math"

	"github.com/berth-scheduler/berth/internal/sim"
)

// UsageReplay is the output of `berth simulate --usage`.
type UsageReplay struct {
	Origin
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

func (u *UsageReplay) summary() *comparison {
	type run = *sim.UsageOutcome
	share := func(share float64) string { return english.Sprintf("%.1f %%", 100*share) }
	figures := []figure[run]{
		{"Hosted", "The pods that got a node.", func(o run) float64 { return float64(o.Hosted) }, whole, +1},
		{"Dropped", "The pods that got none.", func(o run) float64 { return float64(o.Dropped) }, whole, -1},
		{"Overloaded", "The part of the time for which a node is overloaded, as a mean over the nodes after the last arrival.", func(o run) float64 { return o.OverloadShare }, share, -1},
		{"CPU used", "The part of the nodes' CPU that the pods really use then.", func(o run) float64 { return o.CPUShare }, share, 0},
		{"Memory used", "The same for memory.", func(o run) float64 { return o.MemoryShare }, share, 0},
	}
	c := newComparison(figures, keyOf(u.Profiles[0].Setting))
	compare(c, figures, u.Profiles, func(i int) []string { return []string{u.Profiles[i].Name()} })
	return c
}

// WriteTable writes the summary for a person.
func (u *UsageReplay) WriteTable(w io.Writer, _ Style) error {
	out := newPage(w)
	out.line("%s", u.title())
	u.summary().write(out)
	return out.flush()
}

// WriteDecisions writes a row for each series, as the first profile placed it.
func (u *UsageReplay) WriteDecisions(w io.Writer) error {
	return writeDecisions(w, u.Profiles[0].Decisions)
}

// WriteHTML writes one page that needs no script and no other file.
func (u *UsageReplay) WriteHTML(w io.Writer) error {
	page := newChartPage(u.title(), u.Origin, u.summary())
	page.Method = "Pods arrive one after another and stay. Each uses what its row of the file says, whatever it asked for."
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
