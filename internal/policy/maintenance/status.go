package maintenance

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/humanize"
)

// maxListed keeps a status small.
const maxListed = 20

// Window is a Maintenance as it stands. Its conditions have no times.
type Window struct {
	Name  string    `json:"name"`
	Start time.Time `json:"start,omitzero"`
	End   time.Time `json:"end,omitzero"`
	Drain bool      `json:"drain,omitempty"`

	v1alpha1.MaintenanceStatus `json:",inline"`
}

// Windows returns them all by name, at the time of the last cycle.
func (p *Policy) Windows() (all []Window) {
	for _, name := range slices.Sorted(maps.Keys(p.byName)) {
		w := p.byName[name]
		all = append(all, Window{name, w.From.UTC(), w.Until.UTC(), w.Empties, p.statusOf(w, p.now)})
	}
	return all
}

// InvalidStatus is that of a window that is ignored.
func InvalidStatus(problem string) v1alpha1.MaintenanceStatus {
	return v1alpha1.MaintenanceStatus{Phase: v1alpha1.MaintenanceInvalid, Conditions: []metav1.Condition{
		{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, Reason: "Invalid", Message: problem},
	}}
}

func (p *Policy) statusOf(w *window, now time.Time) v1alpha1.MaintenanceStatus {
	if w.problem != "" {
		return InvalidStatus(w.problem)
	}
	status := v1alpha1.MaintenanceStatus{Phase: v1alpha1.MaintenanceScheduled, Conditions: []metav1.Condition{
		{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue, Reason: "Valid"},
	}}
	nodes := slices.DeleteFunc(slices.Clone(p.cluster.Nodes()), func(node *fw.Node) bool { return !w.covers(node) })
	status.Nodes = len(nodes)
	if w.Ended(now) {
		status.Phase = v1alpha1.MaintenanceEnded
		return status
	}
	if w.InForce(now) {
		status.Phase = v1alpha1.MaintenanceActive
	}
	all := p.obstructions(w, nodes, now)
	for _, o := range all {
		status.PodsInTheWay += o.Pods
	}
	status.InTheWay = all[:min(len(all), maxListed)]
	condition := metav1.Condition{Type: v1alpha1.ConditionClear, Status: metav1.ConditionTrue, Reason: "NothingInTheWay"}
	if len(all) > 0 {
		condition.Status, condition.Reason = metav1.ConditionFalse, "PodsInTheWay"
		condition.Message = humanize.Count(status.PodsInTheWay, "pod") + " in the way"
	}
	status.Conditions = append(status.Conditions, condition)
	return status
}

// obstructions returns them, the largest first.
func (p *Policy) obstructions(w *window, nodes []*fw.Node, now time.Time) (all []v1alpha1.Obstruction) {
	byObject := map[string][]*fw.Pod{}
	for _, node := range nodes {
		for _, pod := range node.Pods {
			if w.reasonOf(pod, now) == "" {
				continue
			}
			object := "Pod/" + pod.Key()
			if pod.Gang != nil {
				object = pod.Gang.Kind + "/" + pod.Gang.Key()
			}
			byObject[object] = append(byObject[object], pod)
		}
	}
	for object, pods := range byObject {
		o := v1alpha1.Obstruction{Object: object, Pods: len(pods), ExpectedEnd: lastEnd(pods, now)}
		for _, pod := range pods {
			o.GPUs += p.cluster.GPUsOf(pod, pod.Node)
			o.Reason = min(cmp.Or(o.Reason, w.reasonOf(pod, now)), w.reasonOf(pod, now))
		}
		o.GPUs = math.Round(o.GPUs*1000) / 1000
		all = append(all, o)
	}
	slices.SortFunc(all, func(a, b v1alpha1.Obstruction) int {
		return cmp.Or(cmp.Compare(b.GPUs, a.GPUs), b.Pods-a.Pods, strings.Compare(a.Object, b.Object))
	})
	return all
}

// reasonOf returns why a pod is in the way, or "".
func (w *window) reasonOf(pod *fw.Pod, now time.Time) string {
	end, known := pod.End(now)
	leaves := pod.State == fw.Leaving || pod.State == fw.Stuck
	switch {
	case pod.Daemon || pod.StandIn || !pod.State.InNow() || pod.Gang == nil && pod.Labels[v1alpha1.LabelGPUReservation] != "":
		return ""
	case !w.InForce(now) && (pod.State == fw.Leaving || known && !end.After(w.From)):
		return ""
	case leaves:
		return "Terminating"
	case pod.Gang == nil:
		return "OtherScheduler"
	case w.InForce(now) && w.Empties:
		return "EvictionRefused"
	case known:
		return "EndsTooLate"
	case pod.Estimate > 0:
		return "Overdue"
	}
	return "NoEstimate"
}

func lastEnd(pods []*fw.Pod, now time.Time) *metav1.Time {
	var last time.Time
	for _, pod := range pods {
		end, known := pod.End(now)
		if !known || pod.Started.IsZero() {
			return nil
		}
		if end.After(last) {
			last = end
		}
	}
	return new(metav1.NewTime(last.Truncate(time.Second).UTC()))
}
