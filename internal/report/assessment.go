package report

import (
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/humanize"
	"github.com/berth-scheduler/berth/internal/version"
)

// Assessment is the output of `berth assess`.
type Assessment struct {
	Inputs []string  `json:"inputs"`
	At     time.Time `json:"at"`
	Nodes  int       `json:"nodes"`
	Pods   int       `json:"pods"`
	GPUs   GPUTotals `json:"gpus"`
	// Findings leaves out those of which there is nothing.
	Findings []Finding `json:"findings"`
	// Plan is what `berth plan` would do, with the moves of the finding Repack among its evictions.
	Plan *Plan `json:"plan"`
	// Skipped counts the objects of kinds that berth does not read.
	Skipped map[string]int `json:"skipped"`
}

// GPUTotals counts the GPUs of every node, before the plan.
type GPUTotals struct {
	Total float64 `json:"total"`
	Held  float64 `json:"held"`
	Free  float64 `json:"free"`
	// Unusable is the part of Free that pods cannot use, by the ID of its finding.
	Unusable map[string]float64 `json:"unusable"`
}

// The findings of unusable GPUs.
const (
	Starved   = "TooLittleCPUOrMemory"
	Scattered = "Scattered"
	Tainted   = "Tainted"
	Cordoned  = "Cordoned"
)

// Finding is one sort of waste or mistake.
type Finding struct {
	ID     string  `json:"id"`
	Title  string  `json:"title"`
	Amount float64 `json:"amount"`
	Unit   string  `json:"unit"`
	// Objects has those with the largest part first.
	Objects []FindingObject `json:"objects"`
	Advice  string          `json:"advice"`
}

// FindingObject is an object's part in a finding.
type FindingObject struct {
	Name   string  `json:"name"`
	Amount float64 `json:"amount"`
	Detail string  `json:"detail,omitempty"`
}

// List adds an object.
func (f *Finding) List(name string, amount float64, detail string) {
	f.Objects = append(f.Objects, FindingObject{name, rounded(amount), detail})
	f.Amount = rounded(f.Amount + rounded(amount))
}

// Count adds an object, unless it has no part.
func (f *Finding) Count(name string, amount float64, detail string) {
	if rounded(amount) > 0 {
		f.List(name, amount, detail)
	}
}

func rounded(amount float64) float64 { return math.Round(amount*1000) / 1000 }

// Add takes the findings that have an object.
func (a *Assessment) Add(findings ...Finding) {
	for _, f := range findings {
		if len(f.Objects) == 0 {
			continue
		}
		f.Amount = rounded(f.Amount)
		slices.SortFunc(f.Objects, func(x, y FindingObject) int {
			return cmp.Or(cmp.Compare(y.Amount, x.Amount), strings.Compare(x.Name, y.Name), strings.Compare(x.Detail, y.Detail))
		})
		a.Findings = append(a.Findings, f)
	}
}

// AddMoves adds evictions of pods that are moved for their own sake.
func (p *Plan) AddMoves(moves []plan.Eviction) {
	for _, move := range moves {
		p.Evictions = append(p.Evictions, evictionsOf(plan.Decision{Evictions: []plan.Eviction{move}, Claimant: move.Pod.Key()})...)
	}
	slices.SortFunc(p.Evictions, func(a, b Eviction) int { return strings.Compare(a.Pod, b.Pod) })
}

// WhyDown says why a node takes no pods, or returns "".
func WhyDown(node *fw.Node) string {
	switch {
	case node.Problem != "":
		return node.Problem
	case !node.Ready:
		return "not ready"
	case node.Cordoned:
		return "cordoned"
	}
	return ""
}

// slice is one part of the cluster's GPUs.
type slice struct {
	Label, Class  string
	GPUs, Percent float64
}

func (a *Assessment) slices() []slice {
	g := a.GPUs
	usable := g.Free - g.Unusable[Starved] - g.Unusable[Scattered] - g.Unusable[Tainted] - g.Unusable[Cordoned]
	all := []slice{
		{Label: "held", Class: "held", GPUs: g.Held}, {Label: "free and usable", Class: "usable", GPUs: usable},
		{Label: "free, too little CPU or memory", Class: "starved", GPUs: g.Unusable[Starved]}, {Label: "free, scattered", Class: "scattered", GPUs: g.Unusable[Scattered]},
		{Label: "free, tainted", Class: "tainted", GPUs: g.Unusable[Tainted]}, {Label: "free, cordoned or not ready", Class: "cordoned", GPUs: g.Unusable[Cordoned]},
	}
	for i := range all {
		all[i].GPUs, all[i].Percent = rounded(all[i].GPUs), math.Round(1000*all[i].GPUs/g.Total)/10
	}
	return slices.DeleteFunc(all, func(s slice) bool { return s.GPUs <= 0 })
}

func (a *Assessment) title() string {
	return fmt.Sprintf("%s, %s and %s", count(a.Nodes, "node"), count(a.Pods, "pod"), count(int(math.Round(a.GPUs.Total)), "GPU"))
}

// doubts returns the warnings about the input itself, which bear on every figure.
func (a *Assessment) doubts() (all []string) {
	for _, w := range a.Plan.Warnings {
		if file, is := strings.CutPrefix(w.Object, "File/"); is {
			all = append(all, file+": "+w.Message)
		}
	}
	return all
}

// describe names an object with its part, unless that is only a count of itself.
func (f *Finding) describe(o FindingObject) string {
	var parts []string
	if f.Unit == "GPUs" || f.Unit == "pods" && o.Amount > 1 {
		parts = append(parts, humanize.Number(o.Amount))
	}
	if o.Detail != "" {
		parts = append(parts, o.Detail)
	}
	if parts == nil {
		return o.Name
	}
	return o.Name + " (" + strings.Join(parts, ": ") + ")"
}

// screenWidth is the width up to which a finding's objects are listed, without --all.
const screenWidth = 110

// WriteTable writes about one screen.
func (a *Assessment) WriteTable(w io.Writer, style Style) error {
	out := newPage(w)
	out.line("%s, at %s.", a.title(), a.At.UTC().Format(time.RFC3339))
	for _, s := range a.slices() {
		out.row("  "+s.Label, bar(s.GPUs, a.GPUs.Total), fmt.Sprintf("%5.1f %%", s.Percent), humanize.Number(math.Round(10*s.GPUs)/10))
	}
	if len(a.Findings) == 0 {
		out.heading("berth finds nothing wasted, and would change nothing.")
	}
	for i := range a.Findings {
		a.Findings[i].write(out, style)
	}
	if kinds := countedKinds(a.Skipped); len(kinds) > 0 && style.All {
		out.heading("Not read: %s.", strings.Join(kinds, ", "))
	} else if len(kinds) > 0 {
		out.heading("Not read: %s.", some(kinds, 4))
	}
	for _, doubt := range a.doubts() {
		out.line("Warning: %s.", doubt)
	}
	return out.flush()
}

func (f *Finding) write(out page, style Style) {
	out.heading("%s.", f.Title)
	var names []string
	shown, width := 0, 0
	for _, o := range f.Objects {
		name := f.describe(o)
		names, width = append(names, name), width+len(name)+len(", ")
		if style.All {
			out.line("    %s", name)
		} else if shown == 0 || width < screenWidth {
			shown++
		}
	}
	if !style.All {
		out.line("    %s", some(names, shown))
	}
	out.line("  → %s", f.Advice)
}

//go:embed assessment.html
var assessmentPage string

// listedObjects is how many of a finding's objects the page lists.
const listedObjects = 200

// WriteHTML writes one page that needs no script and no other file.
func (a *Assessment) WriteHTML(w io.Writer) error {
	functions := template.FuncMap{
		"text": Printable, "number": humanize.Number, "count": number,
		"listed":   func(objects []FindingObject) []FindingObject { return objects[:min(len(objects), listedObjects)] },
		"unlisted": func(objects []FindingObject) int { return max(0, len(objects)-listedObjects) },
		"plain":    func(advice string) string { return strings.ReplaceAll(advice, "`", "") },
	}
	return template.Must(template.New("page").Funcs(functions).Parse(assessmentPage)).Execute(w, struct {
		*Assessment
		Title, Version  string
		Slices          []slice
		Doubts, NotRead []string
	}{a, a.title(), version.String(), a.slices(), a.doubts(), countedKinds(a.Skipped)})
}
