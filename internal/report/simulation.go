package report

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/berth-scheduler/berth/internal/sim"
)

// Simulation is the output of `berth simulate`.
type Simulation struct {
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

// rows returns the summary, with its header first.
func (s *Simulation) rows() [][]string {
	rows := [][]string{{"Profile", "Placed", "Unplaced", "Allocated", "Stranded GPUs", "Mean power", "Energy", "Mean wait", "99th percentile", "Evictions", "Work lost", "Fairness"}}
	if s.Fill {
		rows[0] = append(rows[0][:6], "Refused early")
	}
	for _, o := range s.Profiles {
		row := []string{o.Profile, number(o.Placed), number(o.Unplaced), english.Sprintf("%.2f %%", o.AllocationPercent),
			english.Sprintf("%.1f", o.StrandedGPUs), english.Sprintf("%.1f kW", o.MeanWatts/1000)}
		if s.Fill {
			row = append(row, english.Sprintf("%.1f %%", o.RefusedEarlyPercent))
		} else {
			row = append(row, english.Sprintf("%.0f kWh", o.EnergyKWh), seconds(o.MeanWaitSeconds), seconds(o.P99WaitSeconds), number(o.Evictions),
				english.Sprintf("%.2f %%", o.LostPercent), english.Sprintf("%.3f", o.Fairness))
		}
		rows = append(rows, row)
	}
	return rows
}

func seconds(value float64) string { return (time.Duration(value) * time.Second).String() }

const byQueueTitle = "By queue"

// queueRows returns what waiting and evictions cost each queue, with the header first. It is nil for a fill.
func (s *Simulation) queueRows() [][]string {
	if s.Fill {
		return nil
	}
	rows := [][]string{{"Profile", "Queue", "Pods", "Mean delay", "Evictions", "GPU-hours lost", "Work lost"}}
	for _, o := range s.Profiles {
		for _, q := range o.Queues {
			rows = append(rows, []string{o.Profile, q.Name, number(q.Pods), seconds(q.MeanDelaySeconds), number(q.Evictions),
				english.Sprintf("%.1f", q.LostGPUHours), english.Sprintf("%.2f %%", q.LostPercent)})
		}
	}
	return rows
}

// WriteTable writes the summary for a person.
func (s *Simulation) WriteTable(w io.Writer, _ Style) error {
	if err := writeSummary(w, s.title(), s.rows()); err != nil || s.Fill {
		return err
	}
	if _, err := io.WriteString(w, "\n"); err != nil {
		return err
	}
	return writeSummary(w, byQueueTitle, s.queueRows())
}

func writeSummary(w io.Writer, title string, rows [][]string) error {
	out := newPage(w)
	out.line("%s", title)
	for i, row := range rows {
		if i == 0 {
			row = strings.Split(strings.ToUpper(strings.Join(row, "\n")), "\n")
		}
		row[0] = "  " + row[0]
		out.row(row...)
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
		rows = append(rows, []string{cellText(r.Pod), cellText(r.Node), strconv.FormatFloat(r.Start, 'f', -1, 64), strconv.FormatFloat(r.End, 'f', -1, 64)})
	}
	return csv.NewWriter(w).WriteAll(rows)
}

// cellText guards a name that starts like a formula, which a spreadsheet would run.
func cellText(name string) string {
	if name != "" && strings.ContainsRune("=+-@", rune(name[0])) {
		return "'" + name
	}
	return name
}

func writeDecisions(w io.Writer, decisions []sim.Decision) error {
	rows := [][]string{{"pod", "node", "gpus"}}
	for _, d := range decisions {
		rows = append(rows, []string{cellText(d.Pod), cellText(d.Node), strings.ReplaceAll(indexes(d.GPUs), ",", "|")})
	}
	return csv.NewWriter(w).WriteAll(rows)
}
