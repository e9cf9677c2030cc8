package status

import (
	"fmt"
	"maps"
	"slices"
	"time"

	json "github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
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
	summary, last := fmt.Sprint(amounts, children, q.Problem), w.patcher.lastStatus(o)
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
	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: "Usable", Message: "pods can use this queue or those below it"}
	if q.Problem != "" {
		ready = metav1.Condition{Type: "Ready", Status: metav1.ConditionFalse, Reason: string(fw.NoQueue), Message: q.Problem}
	}
	status := v1alpha1.QueueStatus{ResourcesStatus: sum(own, others), Conditions: slices.Clone(observed.Conditions)}
	conditionChanged := meta.SetStatusCondition(&status.Conditions, ready)
	current := !conditionChanged && slices.Equal(children, observed.ChildQueues) && equality.Semantic.DeepEqual(status.ResourcesStatus, observed.ResourcesStatus)
	// A part that is zero is removed, so that none is left of a berth that has gone.
	parts := map[string]*v1alpha1.ResourcesStatus{}
	if part, listed := observed.Schedulers[name]; inParts && idle {
		parts[name], current = nil, current && !listed
	} else if inParts {
		parts[name], current = &own, current && equality.Semantic.DeepEqual(own, part)
	}
	// After a write, what is observed may be older than that write.
	if current && last == "" {
		return
	}
	patchStatus(w.patcher, o, summary, struct {
		v1alpha1.QueueStatus `json:",inline"`

		ChildQueues []string                             `json:"childQueues"`
		Schedulers  map[string]*v1alpha1.ResourcesStatus `json:"schedulers,omitempty"`
	}{status, children, parts})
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
			for resource, amount := range list {
				sum := listsOf(total)[i][resource]
				sum.Add(amount)
				listsOf(total)[i][resource] = sum
			}
		}
	}
	return *total
}
