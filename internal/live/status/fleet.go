package status

import (
	"fmt"
	"slices"
	"time"

	json "github.com/go-json-experiment/json"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/policy/maintenance"
	"github.com/berth-scheduler/berth/internal/policy/powerbudget"
)

// amountsInterval is how long a status stays when only its numbers have changed.
const amountsInterval = 10 * time.Second

// FleetWriter keeps the status of Maintenances and PowerBudgets. It is for the loop only.
type FleetWriter struct {
	patcher *patcher
	objects map[objects.Ref]*fleetObject
}

type fleetObject struct {
	objects.Object
	// headline is the part of the last status that is written at once when it changes.
	headline string
	written  time.Time
}

// NewFleetWriter returns a writer that has written nothing.
func NewFleetWriter(options Options) *FleetWriter {
	return &FleetWriter{patcher: newPatcher(options), objects: map[objects.Ref]*fleetObject{}}
}

// ObjectChanged takes an event of the watch.
func (w *FleetWriter) ObjectChanged(o objects.Object, deleted bool) {
	if o.Kind != objects.Maintenance && o.Kind != objects.PowerBudget {
		return
	}
	known := w.objects[o.Ref()]
	if known != nil && !deleted && known.GetUID() == o.GetUID() {
		known.Object = o
		return
	}
	w.patcher.forget(o.Ref())
	if delete(w.objects, o.Ref()); !deleted {
		w.objects[o.Ref()] = &fleetObject{Object: o}
	}
}

// Flush writes what has changed.
func (w *FleetWriter) Flush(now time.Time, windows []maintenance.Window, budgets []powerbudget.Usage) {
	for _, window := range windows {
		w.writeWindow(now, w.objects[objects.Maintenance.Ref("", window.Name)], window.MaintenanceStatus)
	}
	for _, budget := range budgets {
		w.writeBudget(now, w.objects[objects.PowerBudget.Ref("", budget.Name)], budget.PowerBudgetStatus)
	}
	for _, o := range w.objects {
		switch broken, is := o.Object.Object.(*objects.Broken); {
		case !is:
		case o.Kind == objects.Maintenance:
			w.writeWindow(now, o, maintenance.InvalidStatus(broken.Problem))
		default:
			w.writeBudget(now, o, powerbudget.InvalidStatus(broken.Problem))
		}
	}
}

func (w *FleetWriter) writeWindow(now time.Time, o *fleetObject, status v1alpha1.MaintenanceStatus) {
	if summary, due := due(now, o, string(status.Phase), status.Conditions, status); due {
		status.Conditions = dated(o, status.Conditions)
		patchStatus(w.patcher, o.Object, summary, struct {
			v1alpha1.MaintenanceStatus `json:",inline"`

			InTheWay []v1alpha1.Obstruction `json:"inTheWay"`
		}{status, status.InTheWay})
	}
}

func (w *FleetWriter) writeBudget(now time.Time, o *fleetObject, status v1alpha1.PowerBudgetStatus) {
	if summary, due := due(now, o, "", status.Conditions, status); due {
		status.Conditions = dated(o, status.Conditions)
		patchStatus(w.patcher, o.Object, summary, struct {
			v1alpha1.PowerBudgetStatus `json:",inline"`

			Groups []v1alpha1.PowerGroup `json:"groups"`
		}{status, status.Groups})
	}
}

// due reports whether a status is to be compared with the last one now, and returns what to compare.
func due[T any](now time.Time, o *fleetObject, phase string, conditions []metav1.Condition, status T) (summary string, _ bool) {
	if o == nil {
		return "", false
	}
	headline := fmt.Sprint(o.GetGeneration(), phase)
	for _, c := range conditions {
		headline += c.Reason
	}
	if headline == o.headline && now.Sub(o.written) < amountsInterval {
		return "", false
	}
	o.headline, o.written = headline, now
	text, _ := json.Marshal(status, objects.EncodeOptions) // These types always encode.
	return headline + string(text), true
}

// dated gives conditions their generation, and the time at which each last changed.
func dated(o *fleetObject, wanted []metav1.Condition) []metav1.Condition {
	var observed []metav1.Condition
	switch object := o.Object.Object.(type) {
	case *v1alpha1.Maintenance:
		observed = object.Status.Conditions
	case *v1alpha1.PowerBudget:
		observed = object.Status.Conditions
	}
	all := slices.DeleteFunc(slices.Clone(observed), func(c metav1.Condition) bool { return meta.FindStatusCondition(wanted, c.Type) == nil })
	for _, c := range wanted {
		c.ObservedGeneration = o.GetGeneration()
		meta.SetStatusCondition(&all, c)
	}
	return all
}
