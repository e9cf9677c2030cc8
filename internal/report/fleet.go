package report

import (
	"cmp"
	"time"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/humanize"
	"github.com/berth-scheduler/berth/internal/policy/maintenance"
	"github.com/berth-scheduler/berth/internal/policy/powerbudget"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

// Fleet is the maintenance windows and the power budgets as a plan leaves them.
type Fleet struct {
	Maintenance  []maintenance.Window `json:"maintenance,omitempty"`
	PowerBudgets []powerbudget.Usage  `json:"powerBudgets,omitempty"`
}

// NewFleet takes the measured watts of each node's GPUs, which may be nil.
func NewFleet(s *scheduler.Scheduler, measured map[string]float64) Fleet {
	return Fleet{s.Maintenance.Windows(), s.PowerBudgets.Usages(measured)}
}

func (f *Fleet) write(out page, style Style) {
	for _, w := range f.Maintenance {
		if w.Phase == v1alpha1.MaintenanceInvalid || w.Phase == v1alpha1.MaintenanceEnded {
			continue
		}
		out.heading("Maintenance %s, from %s on %s: %s in the way", w.Name, w.Start.Format(time.RFC3339), count(w.Nodes, "node"), count(w.PodsInTheWay, "pod"))
		for _, o := range w.InTheWay {
			out.row("  "+o.Object, count(o.Pods, "pod"), humanize.Number(o.GPUs)+" GPUs", o.Reason)
		}
	}
	for _, u := range f.PowerBudgets {
		if len(u.All) == 0 {
			continue
		}
		out.heading("Power budget %s: %s W", u.Name, watts(u.Watts))
		shown := style.limit(len(u.All))
		for _, g := range u.All[:shown] {
			out.row("  "+cmp.Or(g.Name, count(g.Nodes, "node")), bar(min(g.ModelledWatts, u.Watts), u.Watts), watts(g.ModelledWatts)+" W")
		}
		out.more(shown, len(u.All))
	}
}

func watts(amount float64) string { return number(int(min(amount, 1e15))) }
