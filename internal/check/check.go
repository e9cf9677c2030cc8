// Package check verifies a plan against the objects that it was made from.
//
// It shares no logic with ingest, the model or the engine: it reads the objects
// again, with arbitrary-precision quantities and plain loops.
package check

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/report"
)

// Checker collects objects, and then judges a plan for them.
type Checker struct {
	// Times are round trips, by source and target, that win over those of NodeLatency objects.
	Times map[string]map[string]float64

	schedulers []string
	objects    map[objects.Ref]metav1.Object
}

// New returns a checker for the given scheduler names, or for berth's default choice of them.
func New(schedulers []string) *Checker {
	return &Checker{schedulers: schedulers, objects: map[objects.Ref]metav1.Object{}}
}

// Add takes one defaulted object.
func (c *Checker) Add(o objects.Object) { c.objects[o.Ref()] = o.Object }

// pod is a pod with what the plan does to it.
type pod struct {
	*corev1.Pod
	key  string
	ours bool
	// before is where it is, and after where it will be once all has settled.
	before, after             seat
	placed, evicted, bindsNow bool
	// lost is a pod on a failed node that has a backup.
	lost bool
}

type seat struct {
	node string
	gpus []int
}

// audit is one judgement in the making.
type audit struct {
	*Checker
	pods  []*pod
	byKey map[string]*pod
	nodes map[string]*corev1.Node
	// held is each node's placeholder.
	held   map[string]corev1.ResourceList
	faults []string
}

func (a *audit) fault(format string, args ...any) {
	a.faults = append(a.faults, fmt.Sprintf(format, args...))
}

func (a *audit) err() error {
	if len(a.faults) == 0 {
		return nil
	}
	slices.Sort(a.faults)
	return errors.New("the check failed: " + strings.Join(slices.Compact(a.faults[:min(10, len(a.faults))]), "; "))
}

// newAudit with placeholdersApart leaves out the pods that stand for placeholders, as a plan has its own.
func (c *Checker) newAudit(placeholdersApart bool) *audit {
	a := &audit{Checker: c, byKey: map[string]*pod{}, nodes: map[string]*corev1.Node{}, held: map[string]corev1.ResourceList{}}
	named := c.schedulers
	for _, o := range c.objects {
		switch v := o.(type) {
		case *corev1.Node:
			a.nodes[v.Name] = v
		case *corev1.Pod:
			if len(c.schedulers) == 0 && v.Spec.SchedulerName == "berth" {
				named = []string{"berth"}
			}
			a.pods = append(a.pods, &pod{Pod: v, key: v.Namespace + "/" + v.Name})
		}
	}
	for _, p := range a.pods {
		p.ours = len(named) == 0 || slices.Contains(named, p.Spec.SchedulerName)
		if a.byKey[p.key] = p; p.Spec.NodeName == "" || p.finished() || placeholdersApart && p.Labels["berth.scheduler/placeholder"] == "true" && p.Namespace == "berth-system" {
			continue
		}
		p.before.node, p.lost = p.Spec.NodeName, p.Annotations["berth.scheduler/backup-node"] != "" && a.failed(p.Spec.NodeName)
		for field := range strings.SplitSeq(p.Annotations["berth.scheduler/gpus"], ",") {
			if gpu, err := strconv.Atoi(field); err == nil {
				p.before.gpus = append(p.before.gpus, gpu)
			}
		}
		if p.DeletionTimestamp == nil {
			p.after = p.before
		}
	}
	return a
}

func (p *pod) finished() bool {
	return p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed
}

func (p *pod) arrives() bool { return p.after.node != "" && (p.placed || p.evicted) }

// Plan returns what is wrong with a plan, or nil.
func (c *Checker) Plan(plan *report.Plan) error {
	a := c.newAudit(true)
	a.apply(plan)
	a.checkBackups(plan)
	a.checkNodes((*pod).arrives)
	a.checkGangs()
	a.checkLimits()
	a.checkBudgets()
	return a.err()
}

// Cluster returns what is wrong with the pods as they are bound, or nil.
func (c *Checker) Cluster() error {
	a := c.newAudit(false)
	for _, p := range a.pods {
		if p.before.node != "" {
			p.after, p.before, p.placed, p.bindsNow = p.before, seat{}, true, true
		}
	}
	a.checkNodes((*pod).arrives)
	return a.err()
}

func (a *audit) apply(plan *report.Plan) {
	byKey, listed := a.byKey, map[string]int{}
	for _, row := range plan.Pending {
		listed[row.Pod]++
	}
	for _, row := range plan.Placements {
		if listed[row.Pod]++; byKey[row.Pod] != nil {
			p := byKey[row.Pod]
			p.after, p.placed, p.bindsNow = seat{row.Node, row.GPUs}, true, !row.AfterEvictions
			if len(p.Spec.SchedulingGates) > 0 {
				a.fault("%s is placed although it is gated", p.key)
			}
		}
	}
	for _, p := range a.pods {
		want := 0
		if p.ours && p.Spec.NodeName == "" && !p.finished() && p.DeletionTimestamp == nil {
			want = 1
		}
		if listed[p.key] != want {
			a.fault("%s is listed %d times as placed or pending, not %d", p.key, listed[p.key], want)
		}
		delete(listed, p.key)
	}
	for key := range maps.Keys(listed) {
		a.fault("%s does not exist", key)
	}
	for _, row := range plan.Evictions {
		p := byKey[row.Pod]
		if p == nil || p.after.node == "" || p.placed || p.evicted || !p.ours || objects.IsDaemon(p) {
			a.fault("%s cannot be a victim", row.Pod)
			continue
		}
		if row.To != "" && metav1.GetControllerOf(p) == nil || row.To == "" && row.Reason == "Consolidate" {
			a.fault("%s is moved, but has no controller or no place to go", row.Pod)
		}
		if p.after, p.evicted = (seat{row.To, row.GPUs}), true; p.lost {
			p.after = seat{} // Its room is in its backup's placeholder.
		}
	}
}
