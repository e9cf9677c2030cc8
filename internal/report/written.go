package report

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/advice"
	"github.com/berth-scheduler/berth/internal/input/ingest"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// ExplainWritten describes a subject from what berth has written in its namespace, for someone who may read no more than that.
// The store has that namespace's objects, and events its Events.
func ExplainWritten(store *ingest.Store, readings []Subject, events []corev1.Event) (*Explanation, error) {
	store.Sync()
	subject, pods, err := find(store, readings, nil)
	if err != nil {
		return nil, err
	}
	x := newExplanation(subject, pods)
	x.FromNamespace = true
	concerned := map[types.UID]bool{}
	if owner := subject.owner(store); owner != nil {
		concerned[owner.GetUID()] = true
		x.addPodGroup(owner)
	}
	if len(pods) > 0 {
		object, _ := store.Pod(pods[0].Namespace, pods[0].Name)
		x.readPod(object, pods[0])
		for _, owner := range store.OwnersOf(object) {
			concerned[owner.UID] = true
		}
		if gang := pods[0].Gang; gang != nil {
			x.readAdvice(store, gang)
			x.addPodGroup(store.Anchor(gang).Object)
			concerned[store.PodGroupOf(gang).UID] = true
		}
	}
	for _, e := range events {
		if e.Reason == objects.EventEvicted && concerned[e.InvolvedObject.UID] {
			x.addPast(v1alpha1.PastEviction{Time: metav1.NewTime(e.EventTime.Time), Message: e.Message})
		}
	}
	slices.SortStableFunc(x.PastEvictions, func(a, b v1alpha1.PastEviction) int { return a.Time.Compare(b.Time.Time) })
	return x, nil
}

func (x *Explanation) readPod(object *ingest.Pod, pod *fw.Pod) {
	x.Node = cmp.Or(object.Node, object.Nominated)
	switch {
	case object.Waits() && object.Unscheduled != nil:
		x.Reason, x.Message = object.Unscheduled.Reason, object.Unscheduled.Message
		// berth starts the message with a reason of its own.
		if reason, message, found := strings.Cut(x.Message, ": "); found && !strings.Contains(reason, " ") {
			x.Reason, x.Message = reason, message
		}
		x.AfterEvictions, x.headline = object.Nominated != "", "waits, "+x.Reason+": "+x.Message
	case object.Waits():
		x.Message = "waits, and the scheduler " + object.Scheduler + " has not said why; it may not be running"
	case pod.State == fw.Running:
		x.Message = "is already on " + x.Node
	default:
		x.Message = "is finished or being deleted"
	}
	x.headline = cmp.Or(x.headline, x.Message)
	x.addGang(pod, nil)
}

// readAdvice takes the latest that any waiting pod of the gang has, unless it is for an earlier reason.
func (x *Explanation) readAdvice(store *ingest.Store, gang *fw.Gang) {
	for _, pod := range gang.Pods {
		object, _ := store.Pod(pod.Namespace, pod.Name)
		if object == nil {
			continue
		}
		written := advice.Parse(object.Advice)
		if written == nil {
			continue
		}
		x.addPast(written.Evictions...)
		if object.Waits() && string(written.Reason) == x.Reason && (x.Advice == nil || written.At.After(x.Advice.At)) {
			x.setAdvice(written)
		}
	}
}

func (x *Explanation) addPodGroup(o metav1.Object) {
	if group, is := o.(*v1alpha1.PodGroup); is {
		x.addPast(group.Status.Evictions...)
	}
}

// addPast leaves out those that it has, as an eviction is written in several places.
func (x *Explanation) addPast(evictions ...v1alpha1.PastEviction) {
	for _, e := range evictions {
		if !slices.ContainsFunc(x.PastEvictions, func(known v1alpha1.PastEviction) bool { return known.Message == e.Message }) {
			x.PastEvictions = append(x.PastEvictions, e)
		}
	}
}
