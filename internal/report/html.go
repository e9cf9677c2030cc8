package report

import (
	"bytes"
	_ "embed"
	"fmt"
	"html/template"
	"image/color"
	"io"
	"math"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/berth-scheduler/berth/internal/sim"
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
	Cells       []string
	// Nodes are rows of GPUs, each with the percentage that is held.
	Nodes [][]int64
}

// WriteHTML writes one page that needs no script and no other file.
func (s *Simulation) WriteHTML(w io.Writer) error {
	rows := s.rows()
	page := struct {
		Title, MapTitle string
		Header          []string
		Profiles        []profileView
		Charts          []chart
	}{Title: s.title(), MapTitle: "Every GPU, half-way through the arrivals", Header: rows[0]}
	axis, waiting := "hours", "Pods waiting"
	if s.Fill {
		axis, waiting, page.MapTitle = "GPUs asked for, % of the cluster", "Pods dropped", "Every GPU, at the end"
	}
	for i, o := range s.Profiles {
		c := palette[i%len(palette)]
		view := profileView{Name: o.Profile, Color: fmt.Sprintf("#%02x%02x%02x", c.R, c.G, c.B), Cells: rows[i+1][1:]}
		for _, node := range o.GPUMap {
			percents := make([]int64, len(node))
			for gpu, held := range node {
				percents[gpu] = int64(math.Ceil(float64(held) / 10))
			}
			if len(node) > 0 {
				view.Nodes = append(view.Nodes, percents)
			}
		}
		page.Profiles = append(page.Profiles, view)
	}
	for _, c := range []struct {
		title string
		value func(sim.Sample) float64
	}{
		{"GPUs allocated, %", func(s sim.Sample) float64 { return s.AllocationPercent }},
		{"Power, kW", func(s sim.Sample) float64 { return s.Kilowatts }},
		{waiting, func(s sim.Sample) float64 { return s.Waiting }},
	} {
		svg, err := s.lineChart(axis, c.value)
		if err != nil {
			return err
		}
		page.Charts = append(page.Charts, chart{c.title, svg})
	}
	return template.Must(template.New("page").Parse(simulationPage)).Execute(w, page)
}

func (s *Simulation) lineChart(axis string, value func(sim.Sample) float64) (template.HTML, error) {
	p, grid := plot.New(), plotter.NewGrid()
	p.X.Label.Text, p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = axis, 0, 1, 0, 1
	grid.Vertical.Color, grid.Horizontal.Color = nil, color.Gray{Y: 225}
	p.Add(grid)
	// The first profile is drawn last, on top.
	for i := len(s.Profiles) - 1; i >= 0; i-- {
		var points plotter.XYs
		for _, sample := range s.Profiles[i].Samples {
			points = append(points, plotter.XY{X: sample.At, Y: value(sample)})
		}
		line, err := plotter.NewLine(points)
		if err != nil {
			return "", err
		}
		if line.Color, line.Width = palette[i%len(palette)], vg.Points(1.5); len(points) > 0 {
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
