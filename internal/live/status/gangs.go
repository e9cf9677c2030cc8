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

const (
	annotationKAIStaleSince = "kai.scheduler/stale-podgroup-timestamp"
	// minStaleTime is how long a gang is short of members before that is recorded. It is so for a moment whenever a member is replaced.
	minStaleTime = time.Second
)

// GangWriter keeps the status of PodGroups, and the timestamps of gangs that must outlive the process. It is for the loop only.
type GangWriter struct {
	patcher *patcher
	waiting WaitingFunc
	// podGroups remembers each gang's object, so that it can still be written once the gang's last pod has gone.
	podGroups map[*fw.Gang]objects.Ref
	dirty     map[*fw.Gang]struct{}
}

// NewGangWriter returns a writer that has written nothing.
func NewGangWriter(options Options, waiting WaitingFunc) *GangWriter {
	g := &GangWriter{patcher: newPatcher(options), waiting: waiting, podGroups: map[*fw.Gang]objects.Ref{}, dirty: map[*fw.Gang]struct{}{}}
	g.patcher.onDropped = func(dropped objects.Ref) {
		for gang, ref := range g.podGroups {
			if ref == dropped {
				g.dirty[gang] = struct{}{}
			}
		}
	}
	return g
}

// Forget lets go of what was written on an object that has been deleted.
func (g *GangWriter) Forget(ref objects.Ref) { g.patcher.forget(ref) }

// podGroup returns a gang's PodGroup, and false if it has none.
func (g *GangWriter) podGroup(gang *fw.Gang) (objects.Object, bool) {
	if gang.Kind != "PodGroup" {
		return objects.Object{}, false
	}
	anchor := g.patcher.Store.Anchor(gang)
	return anchor, anchor.Kind != nil && anchor.Kind != objects.Pod
}

// Changed has the next Flush look at a gang's status.
func (g *GangWriter) Changed(gang *fw.Gang) {
	if group, has := g.podGroup(gang); has {
		g.podGroups[gang] = group.Ref()
	}
	if _, known := g.podGroups[gang]; known {
		g.dirty[gang] = struct{}{}
	}
}

// Started records that a gang with no running pod has been placed.
func (g *GangWriter) Started(now time.Time, gang *fw.Gang) {
	g.stamp(gang, v1alpha1.AnnotationLastStart, now)
}

// Evicted records that a gang has lost pods.
func (g *GangWriter) Evicted(now time.Time, gang *fw.Gang) {
	g.stamp(gang, v1alpha1.AnnotationLastEviction, now)
}

func (g *GangWriter) stamp(gang *fw.Gang, key string, at time.Time) {
	if group, has := g.podGroup(gang); has {
		g.patcher.annotate(group, map[string]string{key: timestamp(at)})
	}
}

func timestamp(at time.Time) string { return at.UTC().Format(time.RFC3339) }

// SetStale records since when a gang has run below its minimum.
func (g *GangWriter) SetStale(now time.Time, gang *fw.Gang, since time.Time) {
	if gang.StaleSince.IsZero() && now.Sub(since) >= minStaleTime {
		g.writeStale(gang, timestamp(since))
	}
}

// ClearStale removes that record. It stays while the members that complete a running
// gang are only assumed, or each bind that is refused would start the grace period again.
func (g *GangWriter) ClearStale(gang *fw.Gang) {
	has := func(state fw.State) bool {
		return slices.ContainsFunc(gang.Pods, func(pod *fw.Pod) bool { return pod.State == state })
	}
	if gang.StaleSince.IsZero() || has(fw.Running) && has(fw.Binding) {
		return
	}
	g.writeStale(gang, "")
}

func (g *GangWriter) writeStale(gang *fw.Gang, since string) {
	if anchor := g.patcher.Store.Anchor(gang); anchor.Kind != nil {
		g.patcher.annotate(anchor, map[string]string{v1alpha1.AnnotationStaleSince: since, annotationKAIStaleSince: ""})
	}
}

// Flush writes the status of the PodGroups that have changed.
func (g *GangWriter) Flush(now time.Time) {
	for gang := range g.dirty {
		delete(g.dirty, gang)
		ref := g.podGroups[gang]
		if len(gang.Pods) == 0 {
			delete(g.podGroups, gang)
		}
		if group, hasStatus := g.patcher.Store.Get(ref).(*v1alpha1.PodGroup); hasStatus {
			g.writeStatus(now, gang, objects.Object{Kind: objects.Lookup(ref.GroupKind), Object: group}, &group.Status)
		}
	}
}

func (g *GangWriter) writeStatus(now time.Time, gang *fw.Gang, o objects.Object, observed *v1alpha1.PodGroupStatus) {
	amounts, wait := g.totals(gang), g.firstWait(gang)
	scheduled := scheduledCondition(gang, wait)
	unschedulable := []v1alpha1.SchedulingCondition{}
	if wait != nil {
		unschedulable = append(unschedulable, v1alpha1.SchedulingCondition{Type: "UnschedulableOnNodePool", NodePool: "default",
			Status: string(metav1.ConditionTrue), Reason: string(wait.Reason), Message: wait.DetailIn(gang.Namespace), LastTransitionTime: metav1.NewTime(now)})
	}
	status := v1alpha1.PodGroupStatus{ResourcesStatus: amounts.status(), Conditions: slices.Clone(observed.Conditions)}
	meta.SetStatusCondition(&status.Conditions, scheduled)

	// A message alone is not worth a write: its numbers change with every placement.
	old := meta.FindStatusCondition(observed.Conditions, scheduled.Type)
	current := old != nil && old.Reason == scheduled.Reason && len(observed.SchedulingConditions) == len(unschedulable) &&
		equality.Semantic.DeepEqual(status.ResourcesStatus, observed.ResourcesStatus)
	// After a write, what is observed may be older than that write.
	if current && g.patcher.lastStatus(o) == "" {
		return
	}
	patchStatus(g.patcher, o, fmt.Sprint(amounts, scheduled.Reason, len(unschedulable)), struct {
		v1alpha1.PodGroupStatus `json:",inline"`

		SchedulingConditions []v1alpha1.SchedulingCondition `json:"schedulingConditions"`
	}{status, unschedulable})
}

func (g *GangWriter) totals(gang *fw.Gang) (all totals) {
	c := g.patcher.Cluster
	for dim, d := range c.Dimensions().Resources {
		t := total{dimension: d}
		for _, pod := range gang.Pods {
			if amount := float64(c.ChargeIn(dim, pod, pod.Node)); pod.State.Active() {
				t.allocated += amount
			} else if pod.Eligible() {
				t.waiting += amount
			}
		}
		if !gang.Preemptible {
			t.nonPreemptible = t.allocated
		}
		all = append(all, t)
	}
	return all
}

// firstWait returns why the first pod by name got no room, or nil if every pod has some.
func (g *GangWriter) firstWait(gang *fw.Gang) (wait *fw.Wait) {
	var first string
	for _, pod := range gang.Pods {
		if waiting, _ := g.waiting(pod); waiting.Wait != nil && (wait == nil || pod.Name < first) {
			first, wait = pod.Name, waiting.Wait
		}
	}
	return wait
}

func scheduledCondition(gang *fw.Gang, wait *fw.Wait) metav1.Condition {
	c := metav1.Condition{Type: "Scheduled", Status: metav1.ConditionFalse}
	switch hasPods := len(gang.Pods) > 0; {
	case hasPods && gang.Root.Active > 0 && gang.Root.Satisfied():
		c.Status, c.Reason, c.Message = metav1.ConditionTrue, "Running", "the gang has its minimum"
	case wait != nil:
		c.Reason, c.Message = string(wait.Reason), wait.DetailIn(gang.Namespace)
	case hasPods && gang.Root.Waiting > 0:
		c.Reason, c.Message = AfterEvictions, "the gang starts once pods that are leaving have gone"
	default:
		c.Reason, c.Message = "NoPods", "no pod of the gang runs or waits"
	}
	return c
}
