package report

import (
	"cmp"
	"time"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/humanize"
	"github.com/berth-scheduler/berth/internal/input/offline"
	"github.com/berth-scheduler/berth/internal/policy/maintenance"
	"github.com/berth-scheduler/berth/internal/policy/powerbudget"
)

// Fleet is the maintenance windows and the power budgets as a plan leaves them.
type Fleet struct {
	Maintenance  []maintenance.Window `json:"maintenance,omitempty"`
	PowerBudgets []powerbudget.Usage  `json:"powerBudgets,omitempty"`
	// Damage is what a what-if's drained and failed nodes stop.
	Damage []offline.Damage `json:"damage,omitempty"`
}

func (f *Fleet) write(out page, style Style) {
	f.writeDamage(out, style)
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

func (f *Fleet) writeDamage(out page, style Style) {
	if len(f.Damage) == 0 {
		return
	}
	pods, lost := 0, 0.0
	for _, d := range f.Damage {
		pods, lost = pods+len(d.Pods), lost+d.LostGPUSeconds
	}
	out.heading("Stopped with the nodes: %s, which lose %s", count(pods, "pod"), humanize.GPUHours(lost))
	shown := style.limit(len(f.Damage))
	for _, d := range f.Damage[:shown] {
		out.row("  "+d.Gang, "queue "+d.Queue, count(len(d.Pods), "pod"), number(d.Elsewhere)+" on other nodes", humanize.GPUHours(d.LostGPUSeconds))
	}
	out.more(shown, len(f.Damage))
}
