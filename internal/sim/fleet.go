package sim

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// announcement is a Maintenance or a PowerBudget, and the second of the trace at which it is created.
type announcement struct {
	objects.Object
	at float64
}

// announcements returns the objects in order, with their times moved from 1970 to the trace's epoch.
func announcements(fleet []objects.Object) (all []announcement) {
	move := func(t *metav1.Time) {
		if !t.IsZero() {
			t.Time = t.Add(epoch.Sub(time.Unix(0, 0)))
		}
	}
	for _, o := range fleet {
		if window, is := o.Object.(*v1alpha1.Maintenance); is {
			window = window.DeepCopy()
			move(&window.Spec.Start)
			move(window.Spec.End)
			o.Object = window
		}
		all = append(all, announcement{o, float64(max(0, o.GetCreationTimestamp().Unix()))})
	}
	slices.SortStableFunc(all, func(a, b announcement) int { return cmp.Compare(a.at, b.at) })
	return all
}

// announce creates the objects that are due.
func (r *replay) announce() {
	for ; len(r.fleet) > 0 && r.fleet[0].at <= r.now; r.fleet = r.fleet[1:] {
		r.Store.Set(r.fleet[0].Object)
	}
}
