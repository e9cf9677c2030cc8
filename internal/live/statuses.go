package live

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	json "github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/input/ingest"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// statuses keeps the status and the annotations of Queues and PodGroups, and
// writes each only when it has changed.
type statuses struct {
	*runner
	usage usageHistory
	// groups are the PodGroups of gangs, remembered so that one whose last pod has gone can be told.
	groups map[*fw.Gang]objects.Ref
	dirty  map[*fw.Gang]bool
	// written is the last patch of each sort, by object. Another controller that
	// writes the same status therefore starts no fight.
	written map[objects.Ref]map[string]string
}

func newStatuses(r *runner, batch v1alpha1.Batch) statuses {
	return statuses{
		runner: r, usage: usageHistory{halfLife: batch.UsageHalfLife.Duration},
		groups: map[*fw.Gang]objects.Ref{}, dirty: map[*fw.Gang]bool{}, written: map[objects.Ref]map[string]string{},
	}
}

// rehome lets go of an old model's gangs. The first cycle on the new one marks them all again.
func (s *statuses) rehome(batch v1alpha1.Batch) {
	clear(s.groups)
	clear(s.dirty)
	s.usage.halfLife = batch.UsageHalfLife.Duration
}

func (s *statuses) forget(o objects.Object) { delete(s.written, o.Ref()) }

// note stamps gangs with what has just happened to them, and marks their status for the next flush.
func (s *statuses) note(now time.Time, result *engine.Result) {
	stamp := new(now.UTC().Format(time.RFC3339))
	for _, d := range result.Decisions {
		if group := s.mark(d.Gang); group.Kind != nil && len(d.Pods) == d.Gang.Root.Active && len(d.Pods) > 0 && d.Pods[0].State == fw.Placed {
			s.annotate(group, map[string]*string{v1alpha1.AnnotationLastStart: stamp})
		}
		for _, ev := range d.Evictions {
			if group := s.mark(ev.Pod.Gang); group.Kind != nil {
				s.annotate(group, map[string]*string{v1alpha1.AnnotationLastEviction: stamp})
			}
		}
	}
	for _, pod := range result.Pending {
		s.mark(pod.Gang)
	}
	// A gang is short for a moment whenever a member is replaced, which is not worth two writes.
	for gang, since := range result.Stale {
		if gang.StaleSince.IsZero() && now.Sub(since) >= tick {
			s.annotateGang(gang, new(since.UTC().Format(time.RFC3339)))
		}
	}
	for _, gang := range result.Touched {
		if s.mark(gang); !gang.StaleSince.IsZero() && result.Stale[gang].IsZero() {
			s.annotateGang(gang, nil)
		}
	}
}

// mark returns the gang's PodGroup, whose Kind is nil if it has none.
func (s *statuses) mark(gang *fw.Gang) objects.Object {
	if gang.Kind != "PodGroup" {
		return objects.Object{}
	}
	s.dirty[gang] = true
	anchor := s.Store.Anchor(gang)
	if anchor.Kind == nil || anchor.Kind == objects.Pod {
		return objects.Object{}
	}
	s.groups[gang] = anchor.Ref()
	return anchor
}

func (s *statuses) annotateGang(gang *fw.Gang, staleSince *string) {
	if anchor := s.Store.Anchor(gang); anchor.Kind != nil {
		s.annotate(anchor, map[string]*string{v1alpha1.AnnotationStaleSince: staleSince, "kai.scheduler/stale-podgroup-timestamp": nil})
	}
}

type annotationPatch struct {
	Metadata struct {
		UID         types.UID          `json:"uid"`
		Annotations map[string]*string `json:"annotations"`
	} `json:"metadata"`
}

// annotate sets annotations, or with nil removes them.
func (s *statuses) annotate(o objects.Object, annotations map[string]*string) {
	var body annotationPatch
	body.Metadata.UID, body.Metadata.Annotations = o.GetUID(), annotations
	data, _ := json.Marshal(body, json.Deterministic(true))
	first := ""
	for key := range annotations {
		first = cmp.Or(min(first, key), key)
	}
	s.patch(o, first, string(data), data)
}

// patch sends a merge patch, unless the last one of its sort had the same gist.
func (s *statuses) patch(o objects.Object, sort, gist string, data []byte, subresources ...string) {
	ref := o.Ref()
	if s.written[ref] == nil {
		s.written[ref] = map[string]string{}
	}
	if s.written[ref][sort] == gist {
		return
	}
	s.written[ref][sort] = gist
	client := s.dynamic.Resource(o.Kind.At(o.Kind.Versions[0])).Namespace(ref.Namespace)
	s.writer.add(fmt.Sprintf("%s of %s in %s", sort, ref, ref.Group), &chore{
		write: func(ctx context.Context) error {
			_, err := client.Patch(ctx, ref.Name, types.MergePatchType, data, metav1.PatchOptions{}, subresources...)
			return err
		},
		dropped: func() {
			delete(s.written[ref], sort)
			for gang, group := range s.groups {
				if group == ref {
					s.dirty[gang] = true
				}
			}
		},
	})
}

// patchStatus writes a status that differs from the one observed.
func patchStatus[T any](s *statuses, o objects.Object, gist string, status T) {
	data, _ := json.Marshal(struct {
		Status T `json:"status"`
	}{status}, json.Deterministic(true), objects.EncodeOptions)
	s.patch(o, "status", gist, data, "status")
}

func (s *statuses) flush(now time.Time) {
	for gang := range s.dirty {
		if ref, known := s.groups[gang]; known {
			if group, ours := s.Store.Get(ref).(*v1alpha1.PodGroup); ours {
				s.writeGroup(now, gang, objects.Object{Kind: objects.Lookup(ref.GroupKind), Object: group}, &group.Status)
			}
		}
		if len(gang.Pods) == 0 {
			delete(s.groups, gang)
		}
	}
	clear(s.dirty)
	usage := s.usage.advance(now, s.Cluster)
	for _, q := range s.Cluster.Queues() {
		o := s.Store.QueueObject(q.Name)
		if queue, ours := o.Object.(*v1alpha1.Queue); ours {
			s.writeQueue(q, o, &queue.Status)
		}
		if text, due := usage[q.Name]; due && o.Kind != nil && text != o.GetAnnotations()[v1alpha1.AnnotationUsage] {
			s.annotate(o, map[string]*string{v1alpha1.AnnotationUsage: &text})
		}
	}
}

type totals struct{ allocated, nonPreemptible, waiting [fw.Basic]float64 }

// status always lists all three resources, so that a merge patch leaves none behind.
func (t *totals) status() v1alpha1.ResourcesStatus {
	list := func(amounts ...[fw.Basic]float64) corev1.ResourceList {
		var sum [fw.Basic]int64
		for dim, scale := range [fw.Basic]float64{fw.DimGPU: 1000 / float64(fw.WholeGPU), fw.DimCPU: 1, fw.DimMemory: 1} {
			for _, a := range amounts {
				sum[dim] += int64(math.Round(min(a[dim]*scale, 4e18)))
			}
		}
		return corev1.ResourceList{
			ingest.ResourceNames[fw.DimGPU]:    *resource.NewMilliQuantity(sum[fw.DimGPU], resource.DecimalSI),
			ingest.ResourceNames[fw.DimCPU]:    *resource.NewMilliQuantity(sum[fw.DimCPU], resource.DecimalSI),
			ingest.ResourceNames[fw.DimMemory]: *resource.NewQuantity(sum[fw.DimMemory], resource.BinarySI),
		}
	}
	return v1alpha1.ResourcesStatus{Allocated: list(t.allocated), AllocatedNonPreemptible: list(t.nonPreemptible), Requested: list(t.allocated, t.waiting)}
}

func (s *statuses) writeQueue(q *fw.Queue, o objects.Object, observed *v1alpha1.QueueStatus) {
	var t totals
	for dim := range fw.Basic {
		a := &q.Accounts[dim]
		t.allocated[dim], t.nonPreemptible[dim], t.waiting[dim] = a.Allocated.Float(), a.NonPreemptible.Float(), a.Waiting.Float()
	}
	children := []string{}
	for _, child := range q.Children {
		children = append(children, child.Name)
	}
	gist := fmt.Sprint(t, children, q.Problem)
	if s.written[o.Ref()]["status"] == gist {
		return
	}
	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: "Usable", Message: "pods can use this queue or those below it"}
	if q.Problem != "" {
		ready = metav1.Condition{Type: "Ready", Status: metav1.ConditionFalse, Reason: string(fw.NoQueue), Message: q.Problem}
	}
	status := v1alpha1.QueueStatus{ResourcesStatus: t.status(), Conditions: slices.Clone(observed.Conditions)}
	changed := meta.SetStatusCondition(&status.Conditions, ready)
	if changed || !slices.Equal(children, observed.ChildQueues) || !equality.Semantic.DeepEqual(status.ResourcesStatus, observed.ResourcesStatus) || s.written[o.Ref()]["status"] != "" {
		patchStatus(s, o, gist, struct {
			v1alpha1.QueueStatus `json:",inline"`

			ChildQueues []string `json:"childQueues"`
		}{status, children})
	}
}

func (s *statuses) writeGroup(now time.Time, gang *fw.Gang, o objects.Object, observed *v1alpha1.PodGroupStatus) {
	var t totals
	var waiting *fw.Pod
	for _, pod := range gang.Pods {
		charge := s.Cluster.Charge(pod, pod.Node)
		for dim, amount := range charge {
			if pod.State.Active() {
				t.allocated[dim] += float64(amount)
			} else if pod.Eligible() {
				t.waiting[dim] += float64(amount)
			}
		}
		if pod.State == fw.Waiting && pod.Wait != nil && pod.Nominated == "" && (waiting == nil || strings.Compare(pod.Name, waiting.Name) < 0) {
			waiting = pod
		}
	}
	if !gang.Preemptible {
		t.nonPreemptible = t.allocated
	}
	scheduled := metav1.Condition{Type: "Scheduled", Status: metav1.ConditionFalse, Reason: "NoPods", Message: "no pod of the gang runs or waits"}
	unschedulable := []v1alpha1.SchedulingCondition{}
	if waiting != nil {
		scheduled.Reason, scheduled.Message = string(waiting.Wait.Reason), waiting.Wait.Detail.String()
		unschedulable = append(unschedulable, v1alpha1.SchedulingCondition{Type: "UnschedulableOnNodePool", NodePool: "default",
			Status: string(metav1.ConditionTrue), Reason: scheduled.Reason, Message: scheduled.Message, LastTransitionTime: metav1.NewTime(now)})
	} else if gang.Root.Waiting > 0 && len(gang.Pods) > 0 {
		scheduled.Reason, scheduled.Message = awaitingEvictions, "the gang starts once pods that are leaving have gone"
	}
	if len(gang.Pods) > 0 && gang.Root.Active > 0 && gang.Root.Satisfied() {
		scheduled.Status, scheduled.Reason, scheduled.Message = metav1.ConditionTrue, "Running", "the gang has its minimum"
	}
	status := v1alpha1.PodGroupStatus{ResourcesStatus: t.status(), Conditions: slices.Clone(observed.Conditions)}
	old := meta.FindStatusCondition(observed.Conditions, scheduled.Type)
	meta.SetStatusCondition(&status.Conditions, scheduled)
	// A message alone is not worth a write: its numbers change with every placement.
	if old == nil || old.Reason != scheduled.Reason || len(observed.SchedulingConditions) != len(unschedulable) ||
		!equality.Semantic.DeepEqual(status.ResourcesStatus, observed.ResourcesStatus) || s.written[o.Ref()]["status"] != "" {
		patchStatus(s, o, fmt.Sprint(t, scheduled.Reason, len(unschedulable)), struct {
			v1alpha1.PodGroupStatus `json:",inline"`

			SchedulingConditions []v1alpha1.SchedulingCondition `json:"schedulingConditions"`
		}{status, unschedulable})
	}
}
