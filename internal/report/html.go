package report

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"image/color"
	"io"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/version"
)

//go:embed simulation.html
var simulationPage string

// palette is Okabe and Ito's, which readers with colour blindness can tell apart.
var palette = []color.RGBA{{0, 114, 178, 255}, {213, 94, 0, 255}, {0, 158, 115, 255}, {204, 121, 167, 255}, {230, 159, 0, 255}, {86, 180, 233, 255}, {60, 60, 60, 255}}

type chart struct {
	Title string
	// SVG holds only numbers and berth's own words. The profiles are named outside it.
	SVG template.HTML
}

type profileView struct {
	Name, Color string
	Cells       []cell
	// Map has groups of cells, each with the percentage that is filled.
	Map [][]int64
}

// chartPage is what the template shows.
type chartPage struct {
	Origin
	Title, Method, Version string
	MapTitle, MapNote      string
	LargeCells             bool
	Profiles               []profileView
	Charts                 []chart
	// ByQueue may be nil.
	Summary, ByQueue *comparison
}

func newChartPage(title string, origin Origin, summary *comparison) *chartPage {
	page := &chartPage{Title: title, Origin: origin, Summary: summary, Version: version.String()}
	for i, row := range summary.Rows {
		c := palette[i%len(palette)]
		page.Profiles = append(page.Profiles, profileView{Name: row.Names[0], Color: fmt.Sprintf("#%02x%02x%02x", c.R, c.G, c.B), Cells: row.Cells})
	}
	return page
}

// Terms returns the columns that need explaining.
func (p *chartPage) Terms() []term {
	terms := slices.Concat(p.Summary.Columns, cmp.Or(p.ByQueue, &comparison{}).Columns)
	return slices.DeleteFunc(terms, func(t term) bool { return t.Meaning == "" })
}

// curve is what one chart shows of a sample.
type curve[S any] struct {
	title string
	value func(S) float64
}

// writeCharts gives each chart a line for each profile's run, and writes the page.
func writeCharts[S any](w io.Writer, page *chartPage, axis string, runs [][]S, at func(S) float64, curves []curve[S]) error {
	for _, m := range curves {
		lines := make([]plotter.XYs, len(runs))
		for i, run := range runs {
			for _, sample := range run {
				lines[i] = append(lines[i], plotter.XY{X: at(sample), Y: m.value(sample)})
			}
		}
		svg, err := lineChart(axis, lines)
		if err != nil {
			return err
		}
		page.Charts = append(page.Charts, chart{m.title, svg})
	}
	return template.Must(template.New("page").Funcs(template.FuncMap{"text": Printable}).Parse(simulationPage)).Execute(w, page)
}

// WriteHTML writes one page that needs no script and no other file.
func (s *Simulation) WriteHTML(w io.Writer) error {
	page, axis, waiting := newChartPage(s.title(), s.Origin, s.summary()), "hours", "Pods waiting"
	page.Method = "Pods arrive at the trace's times and run for its durations, and berth's own engine places and evicts them."
	page.MapTitle = "Every GPU, half-way through the arrivals"
	page.MapNote = "A group is a node, a cell is a GPU, and its colour rises with the part that is held."
	if s.Fill {
		axis, waiting, page.MapTitle = "GPUs asked for, % of the cluster", "Pods dropped", "Every GPU, at the end"
		page.Method = "Pods arrive one at a time and never leave. One that does not fit is dropped."
	}
	page.ByQueue = s.byQueue()
	every := 1 + (s.GPUs-1)/maxCells
	if every > 1 {
		page.MapNote += fmt.Sprintf(" One node in %d is shown.", every)
	}
	var runs [][]sim.Sample
	for i, o := range s.Profiles {
		runs = append(runs, o.Samples)
		page.Profiles[i].Map = mapOf(o.GPUMap, every)
	}
	return writeCharts(w, page, axis, runs, func(s sim.Sample) float64 { return s.At }, []curve[sim.Sample]{
		{"GPUs allocated, %", func(s sim.Sample) float64 { return s.AllocationPercent }},
		{"Power, kW", func(s sim.Sample) float64 { return s.Kilowatts }},
		{waiting, func(s sim.Sample) float64 { return s.Waiting }},
	})
}

// maxCells is about how many GPUs a map shows, so that the page stays quick to open.
const maxCells = 8000

// mapOf returns the percent that is held of each GPU, on one in so many of the nodes that have any.
func mapOf(thousandths [][]int64, every int) (groups [][]int64) {
	nodes := slices.DeleteFunc(slices.Clone(thousandths), func(node []int64) bool { return len(node) == 0 })
	for i := 0; i < len(nodes); i += every {
		var percents []int64
		for _, held := range nodes[i] {
			percents = append(percents, (held+9)/10)
		}
		groups = append(groups, percents)
	}
	return groups
}

func lineChart(axis string, lines []plotter.XYs) (template.HTML, error) {
	p, grid := plot.New(), plotter.NewGrid()
	p.X.Label.Text, p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = axis, 0, 1, 0, 1
	grid.Vertical.Color, grid.Horizontal.Color = nil, color.Gray{Y: 225}
	p.Add(grid)
	// The first profile is drawn last, on top.
	for i, points := range slices.Backward(lines) {
		line, err := plotter.NewLine(points)
		if err != nil {
			return "", err
		}
		// A figure keeps its value until the next event.
		line.StepStyle = plotter.PostStep
		if line.Color, line.Width = palette[i%len(palette)], vg.Points(1.2); len(points) > 0 {
			p.Add(line)
		}
	}
	canvas := vgsvg.New(300, 210)
	p.Draw(draw.Crop(draw.New(canvas), 0, -8, 0, -6))
	var svg bytes.Buffer
	_, err := canvas.WriteTo(&svg)
	_, element, _ := bytes.Cut(svg.Bytes(), []byte("<svg"))
	return template.HTML("<svg" + string(element)), err
}
