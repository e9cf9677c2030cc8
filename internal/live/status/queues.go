package status

import (
	"fmt"
	"slices"
	"time"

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
	usage := w.usage.advance(now, w.patcher.Cluster)
	for _, q := range w.patcher.Cluster.Queues() {
		o := w.patcher.Store.QueueObject(q.Name)
		if queue, hasStatus := o.Object.(*v1alpha1.Queue); hasStatus {
			w.writeStatus(q, o, &queue.Status)
		}
		if text, due := usage[q.Name]; due && o.Kind != nil && text != o.GetAnnotations()[v1alpha1.AnnotationUsage] {
			w.patcher.annotate(o, map[string]string{v1alpha1.AnnotationUsage: text})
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
	summary, last := fmt.Sprint(amounts, children, q.Problem), w.patcher.lastStatus(o)
	if summary == last {
		return
	}
	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: "Usable", Message: "pods can use this queue or those below it"}
	if q.Problem != "" {
		ready = metav1.Condition{Type: "Ready", Status: metav1.ConditionFalse, Reason: string(fw.NoQueue), Message: q.Problem}
	}
	status := v1alpha1.QueueStatus{ResourcesStatus: amounts.status(), Conditions: slices.Clone(observed.Conditions)}
	conditionChanged := meta.SetStatusCondition(&status.Conditions, ready)
	current := !conditionChanged && slices.Equal(children, observed.ChildQueues) && equality.Semantic.DeepEqual(status.ResourcesStatus, observed.ResourcesStatus)
	// After a write, what is observed may be older than that write.
	if current && last == "" {
		return
	}
	patchStatus(w.patcher, o, summary, struct {
		v1alpha1.QueueStatus `json:",inline"`

		ChildQueues []string `json:"childQueues"`
	}{status, children})
}
