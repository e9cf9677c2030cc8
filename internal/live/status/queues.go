package status

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	json "github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/humanize"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// QueueWriter keeps the status of Queues, and the record of their past use. It is for the loop only.
type QueueWriter struct {
	patcher *patcher
	usage   usageHistory
}

// NewQueueWriter returns a writer that has written nothing. With a half-life of 0 it records no past use.
func NewQueueWriter(options Options, usageHalfLife time.Duration) *QueueWriter {
	return &QueueWriter{patcher: newPatcher(options), usage: usageHistory{halfLife: usageHalfLife}}
}

// Forget lets go of what was written on an object that has been deleted.
func (w *QueueWriter) Forget(ref objects.Ref) { w.patcher.forget(ref) }

// Flush writes what has changed of every queue.
func (w *QueueWriter) Flush(now time.Time) {
	usage, usageKey := w.usage.advance(now, w.patcher.Cluster), w.patcher.Store.UsageKey()
	for _, q := range w.patcher.Cluster.Queues() {
		o := w.patcher.Store.QueueObject(q.Name)
		if queue, hasStatus := o.Object.(*v1alpha1.Queue); hasStatus {
			w.writeStatus(q, o, &queue.Status)
		}
		if text, due := usage[q.Name]; due && o.Kind != nil && text != o.GetAnnotations()[usageKey] {
			w.patcher.annotate(o, map[string]string{usageKey: text})
		}
	}
}

func (w *QueueWriter) writeStatus(q *fw.Queue, o objects.Object, observed *v1alpha1.QueueStatus) {
	var amounts totals
	for dim, d := range w.patcher.Cluster.Dimensions().Resources {
		a := &q.Accounts[dim]
		amounts = append(amounts, total{d, a.Allocated.Float(), a.NonPreemptible.Float(), a.Waiting.Float()})
	}
	children := []string{}
	for _, child := range q.Children {
		children = append(children, child.Name)
	}
	name, own := v1alpha1.SchedulerName, amounts.status()
	if served := w.patcher.Store.Schedulers; len(served) > 0 {
		name = served[0]
	}
	others := maps.Clone(observed.Schedulers)
	delete(others, name)
	ready := readyCondition(q, w.patcher.Cluster.OwnGangs(q))
	var running *int32
	if q.MaxGangs != nil {
		running = new(int32(q.Gangs))
	}
	summary, last := fmt.Sprint(amounts, children, ready.Message, q.Warnings, ptr.Deref(running, -1)), w.patcher.lastStatus(o)
	for _, other := range slices.Sorted(maps.Keys(others)) {
		summary += describe(others[other])
	}
	// KAI Scheduler's Queue has no place for each pool's part, so a pool that has none says nothing.
	inParts, idle := o.Kind == objects.Queue, amounts.areZero()
	if !inParts && idle && last == "" && w.patcher.Store.Nodes != nil {
		return
	}
	if summary == last {
		return
	}
	status := v1alpha1.QueueStatus{ResourcesStatus: sum(own, others), Conditions: slices.Clone(observed.Conditions)}
	conditionChanged := meta.SetStatusCondition(&status.Conditions, ready)
	conditionChanged = setWarning(&status.Conditions, q.Warnings) || conditionChanged
	current := !conditionChanged && ptr.Equal(running, observed.RunningGangs) && slices.Equal(children, observed.ChildQueues) && equality.Semantic.DeepEqual(status.ResourcesStatus, observed.ResourcesStatus)
	// A part that is zero is removed, so that none is left of a berth that has gone.
	parts := map[string]*amountsPatch{}
	if part, listed := observed.Schedulers[name]; inParts && idle {
		parts[name], current = nil, current && !listed
	} else if inParts {
		parts[name], current = new(patchAmounts(part, own)), current && equality.Semantic.DeepEqual(own, part)
	}
	// After a write, what is observed may be older than that write.
	if current && last == "" {
		return
	}
	patchStatus(w.patcher, o, summary, struct {
		amountsPatch `json:",inline"`

		Conditions   []metav1.Condition       `json:"conditions"`
		ChildQueues  []string                 `json:"childQueues"`
		RunningGangs *int32                   `json:"runningGangs"`
		Schedulers   map[string]*amountsPatch `json:"schedulers,omitempty"`
	}{patchAmounts(observed.ResourcesStatus, status.ResourcesStatus), status.Conditions, children, running, parts})
}

// readyCondition takes the number of gangs that run in the queue itself although it has children.
func readyCondition(q *fw.Queue, ownGangs int) metav1.Condition {
	c := metav1.Condition{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse}
	switch {
	case q.Problem != "":
		c.Reason, c.Message = string(fw.NoQueue), q.Problem
	case ownGangs > 0:
		c.Reason = "ParentHasPods"
		c.Message = "it has children, and only leaves take pods; what still runs in it (" + humanize.Count(ownGangs, "gang") + ") has no quota, and can be reclaimed"
	default:
		c.Status, c.Reason, c.Message = metav1.ConditionTrue, "Usable", "pods can use this queue or those below it"
	}
	return c
}

func setWarning(conditions *[]metav1.Condition, warnings []string) (changed bool) {
	if len(warnings) == 0 {
		return meta.RemoveStatusCondition(conditions, v1alpha1.ConditionWarning)
	}
	return meta.SetStatusCondition(conditions, metav1.Condition{
		Type: v1alpha1.ConditionWarning, Status: metav1.ConditionTrue, Reason: "BarsPods", Message: strings.Join(warnings, "; "),
	})
}

// amountsPatch is a ResourcesStatus as a merge patch. It has nil for each resource that queues no longer count.
type amountsPatch struct {
	Allocated               map[corev1.ResourceName]*resource.Quantity `json:"allocated"`
	AllocatedNonPreemptible map[corev1.ResourceName]*resource.Quantity `json:"allocatedNonPreemptible"`
	Requested               map[corev1.ResourceName]*resource.Quantity `json:"requested"`
}

func patchAmounts(before, after v1alpha1.ResourcesStatus) amountsPatch {
	var lists [3]map[corev1.ResourceName]*resource.Quantity
	for i := range lists {
		lists[i] = map[corev1.ResourceName]*resource.Quantity{}
		for name := range listsOf(&before)[i] {
			lists[i][name] = nil
		}
		for name, amount := range listsOf(&after)[i] {
			lists[i][name] = &amount
		}
	}
	return amountsPatch{lists[0], lists[1], lists[2]}
}

func (all totals) areZero() bool {
	return !slices.ContainsFunc(all, func(t total) bool { return t.allocated != 0 || t.waiting != 0 })
}

func listsOf(status *v1alpha1.ResourcesStatus) [3]corev1.ResourceList {
	return [...]corev1.ResourceList{status.Allocated, status.AllocatedNonPreemptible, status.Requested}
}

func describe(status v1alpha1.ResourcesStatus) string {
	text, _ := json.Marshal(listsOf(&status), json.Deterministic(true)) // Quantities always encode.
	return string(text)
}

// sum adds the other pools' parts to this one's. Whichever berth sees a part change writes the sum again.
func sum(own v1alpha1.ResourcesStatus, others map[string]v1alpha1.ResourcesStatus) v1alpha1.ResourcesStatus {
	total := own.DeepCopy()
	for _, other := range others {
		for i, list := range listsOf(&other) {
			for name, amount := range list {
				sum := listsOf(total)[i][name]
				sum.Add(amount)
				listsOf(total)[i][name] = sum
			}
		}
	}
	return *total
}
