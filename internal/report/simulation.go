package report

import (
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth-scheduler/berth/internal/sim"
)

// Origin says what a simulation was made from. It is left out of JSON, which depends on what the files say and not on their names.
type Origin struct {
	Inputs   []Input  `json:"-"`
	Warnings []string `json:"-"`
}

// Input is a file or a setting.
type Input struct{ Name, Value string }

// Simulation is the output of `berth simulate`.
type Simulation struct {
	Origin
	Fill     bool           `json:"fill"`
	Nodes    int            `json:"nodes"`
	GPUs     int            `json:"gpus"`
	Pods     int            `json:"pods"`
	Profiles []*sim.Outcome `json:"profiles"`
}

func (s *Simulation) title() string {
	mode := "Replay"
	if s.Fill {
		mode = "Fill"
	}
	return mode + " of " + count(s.Pods, "pod") + " on " + count(s.Nodes, "node") + " with " + count(s.GPUs, "GPU")
}

func seconds(value float64) string {
	length := time.Duration(value) * time.Second
	if length >= time.Hour {
		return strings.TrimSuffix(length.Round(time.Minute).String(), "0s")
	}
	return length.String()
}

var (
	whole   = formatted("%.0f")
	percent = formatted("%.2f %%")
)

func (s *Simulation) figures() []figure[*sim.Outcome] {
	type run = *sim.Outcome
	allocated := figure[run]{"Allocated", "The part of all GPUs that pods hold, as a mean over time.", func(o run) float64 { return o.AllocationPercent }, percent, 0}
	stranded := figure[run]{"Stranded GPUs", "The GPUs that are free while a pod waits for one, as a mean over time.", func(o run) float64 { return o.StrandedGPUs }, formatted("%.1f"), -1}
	power := figure[run]{"Mean power", "What the nodes draw by berth's power model, as a mean over time.", func(o run) float64 { return o.MeanWatts / 1000 }, formatted("%.1f kW"), -1}
	placed := figure[run]{"Placed", "The pods that started at least once.", func(o run) float64 { return float64(o.Placed) }, whole, +1}
	unplaced := figure[run]{"Unplaced", "The pods that never started.", func(o run) float64 { return float64(o.Unplaced) }, whole, -1}
	if s.Fill {
		allocated.meaning, allocated.better = "The part of all GPUs that pods hold at the end.", +1
		stranded.meaning = "The GPUs that are free at the end, although pods that wanted one were dropped."
		power.meaning = "What the nodes draw by berth's power model, as a mean over the points where 10, 20 … 80 % of the GPUs have been asked for."
		return []figure[run]{placed, unplaced, allocated, stranded, power,
			{"Refused early", "The part of the first 90 % of the demand that was dropped.", func(o run) float64 { return o.RefusedEarlyPercent }, formatted("%.1f %%"), -1}}
	}
	return []figure[run]{
		placed, unplaced, allocated, stranded, power,
		{"Energy", "That power over the whole replay.", func(o run) float64 { return o.EnergyKWh }, formatted("%.0f kWh"), -1},
		{"Mean wait", "The time from a pod's arrival to its first start.", func(o run) float64 { return o.MeanWaitSeconds }, seconds, -1},
		{"99th percentile", "The wait that only one pod in a hundred exceeds.", func(o run) float64 { return o.P99WaitSeconds }, seconds, -1},
		{"Evictions", "The times that a running pod was stopped for another.", func(o run) float64 { return float64(o.Evictions) }, whole, -1},
		{"Work lost", "The GPU time that evictions wasted, as a part of the work that was done.", func(o run) float64 { return o.LostPercent }, percent, -1},
		{"Fairness", "How evenly the queues got their fair shares, by Jain's index. 1 is even.", func(o run) float64 { return o.Fairness }, formatted("%.3f"), +1},
	}
}

// keyOf heads the column that names the runs.
func keyOf(first sim.Setting) string {
	if first.Name() == first.Profile {
		return "Profile"
	}
	return "Run"
}

func (s *Simulation) summary() *comparison {
	c := newComparison(s.figures(), keyOf(s.Profiles[0].Setting))
	compare(c, s.figures(), s.Profiles, func(i int) []string { return []string{s.Profiles[i].Name()} })
	return c
}

// byQueue sets each queue's runs side by side. It is nil for a fill.
func (s *Simulation) byQueue() *comparison {
	if s.Fill {
		return nil
	}
	type team = sim.QueueOutcome
	figures := []figure[team]{
		{"Pods", "", func(q team) float64 { return float64(q.Pods) }, whole, 0},
		{"Mean delay", "How much later a pod finished than if it had started at once and never been evicted.", func(q team) float64 { return q.MeanDelaySeconds }, seconds, -1},
		{"Evictions", "", func(q team) float64 { return float64(q.Evictions) }, whole, -1},
		{"GPU-hours lost", "The GPU time that evictions wasted.", func(q team) float64 { return q.LostGPUHours }, formatted("%.1f"), -1},
		{"Work lost", "", func(q team) float64 { return q.LostPercent }, percent, -1},
		{"Denied its quota", "The time for which the queue's longest-waiting job would have fitted its GPU quota, and yet waited.", func(q team) float64 { return q.DeniedSeconds }, seconds, -1},
	}
	teams, runs := map[string][]team{}, map[string][]string{}
	for _, o := range s.Profiles {
		for _, q := range o.Queues {
			teams[q.Name], runs[q.Name] = append(teams[q.Name], q), append(runs[q.Name], o.Name())
		}
	}
	c := newComparison(figures, "Queue", keyOf(s.Profiles[0].Setting))
	for _, name := range slices.Sorted(maps.Keys(teams)) {
		compare(c, figures, teams[name], func(i int) []string { return []string{name, runs[name][i]} })
	}
	return c
}

// WriteTable writes the summary for a person.
func (s *Simulation) WriteTable(w io.Writer, _ Style) error {
	out := newPage(w)
	out.line("%s", s.title())
	s.summary().write(out)
	if byQueue := s.byQueue(); byQueue != nil {
		out.heading("By queue")
		byQueue.write(out)
	}
	return out.flush()
}

// WriteDecisions writes a row for each arrival of the first profile.
func (s *Simulation) WriteDecisions(w io.Writer) error {
	return writeDecisions(w, s.Profiles[0].Decisions)
}

// WriteRuns writes a row for each time that a pod held a node under the first profile.
func (s *Simulation) WriteRuns(w io.Writer) error {
	rows := [][]string{{"pod", "node", "start", "end"}}
	for _, r := range s.Profiles[0].Runs {
		rows = append(rows, []string{r.Pod, r.Node, strconv.FormatFloat(r.Start, 'f', -1, 64), strconv.FormatFloat(r.End, 'f', -1, 64)})
	}
	return WriteCSV(w, rows)
}

func writeDecisions(w io.Writer, decisions []sim.Decision) error {
	rows := [][]string{{"pod", "node", "gpus"}}
	for _, d := range decisions {
		rows = append(rows, []string{d.Pod, d.Node, strings.ReplaceAll(indexes(d.GPUs), ",", "|")})
	}
	return WriteCSV(w, rows)
}
