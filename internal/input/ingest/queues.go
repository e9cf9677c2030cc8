package ingest

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/input/stored"
)

// queueUnit converts the numbers in a Queue to the model's. They are GPUs, millicores and megabytes.
func queueUnit(d fw.Dimension) float64 {
	if d.Resource == fw.Memory {
		return 1e6
	}
	return d.Unit()
}

const defaultQueuePriority = 100

func (s *Store) readQueues() (specs []fw.QueueSpec) {
	for ref := range s.byRef {
		if ref.Kind != "Queue" {
			continue
		}
		if o := s.QueueObject(ref.Name); o.Kind.Group == ref.Group {
			specs = append(specs, s.readQueue(o))
		} else {
			s.c.Warn(ref.String(), fmt.Sprintf("the one in %s is ignored, as %s has a queue of that name", ref.Group, o.Kind.Group))
		}
	}
	return append(specs, s.projectQueues()...)
}

func (s *Store) readQueue(o objects.Object) fw.QueueSpec {
	spec := fw.QueueSpec{Name: o.GetName(), Created: o.GetCreationTimestamp().Time, Terms: cluster.BasicTerms(fw.Terms{}), Usage: s.readUsage(o)}
	switch q := o.Object.(type) {
	case *objects.Broken:
		spec.Problem = q.Problem
	case *objects.PeerQueue:
		root, _ := s.QueueObject(volcanoRoot).Object.(*objects.PeerQueue)
		readVolcanoQueue(&spec, q, root, s.accelerators.vendors)
	case *v1alpha1.Queue:
		readOwnQueue(&spec, q, o.Kind == objects.KAIQueue)
	}
	s.projects.AmendQueue(&spec, o.Object)
	return spec
}

func readOwnQueue(spec *fw.QueueSpec, q *v1alpha1.Queue, kai bool) {
	spec.ParentName, spec.Priority = q.Spec.ParentQueue, ptr.Deref(q.Spec.Priority, defaultQueuePriority)
	spec.PreemptMinRuntime, spec.ReclaimMinRuntime = durationOf(q.Spec.PreemptMinRuntime), durationOf(q.Spec.ReclaimMinRuntime)
	readQueueState(spec, &q.Spec)
	spec.KAI, spec.Default = kai, q.Spec.Default
	spec.Namespaces = readSelector(spec, "namespaceSelector", q.Spec.NamespaceSelector)
	spec.Nodes = readSelector(spec, "nodeSelector", q.Spec.NodeSelector)
	readGangTerms(spec, &q.Spec)
	terms := func(field string, d fw.Dimension, given *v1alpha1.QueueResource, t fw.Terms) fw.Terms {
		if given == nil {
			return t
		}
		bound := func(value *float64, otherwise float64) float64 {
			switch {
			case value == nil:
				return otherwise
			case *value == -1:
				return fw.Unlimited
			case *value < 0:
				spec.Problem = max(spec.Problem, fmt.Sprintf("spec.resources.%s: %v is neither -1 nor an amount", field, *value))
				return 0
			}
			return math.Round(*value * queueUnit(d))
		}
		if given.Quota != nil || !t.QuotaOmitted {
			t.Quota, t.QuotaOmitted = bound(given.Quota, 0), false
		}
		t.Limit, t.Weight = bound(given.Limit, t.Limit), min(max(0, ptr.Deref(given.OverQuotaWeight, t.Weight)), 1e100)
		if lent := bound(given.LendingLimit, fw.Unlimited); lent < t.Quota && t.Quota != fw.Unlimited {
			t.Kept = t.Quota - lent
		}
		if given.Quota == nil && t.Quota == 0 && t.Limit > 0 && t.Limit != fw.Unlimited {
			spec.Warnings = append(spec.Warnings, fmt.Sprintf("spec.resources.%s has a limit and no quota, so only preemptible pods can use it", field))
		}
		return t
	}
	r := q.Spec.Resources
	fields := map[string]*v1alpha1.QueueResource{fw.GPU: r.GPU, fw.CPU: r.CPU, fw.Memory: r.Memory}
	for _, d := range cluster.BasicDimensions() {
		field, given, defaults := d.Name(), fields[d.Resource], openTerms(d)
		if kai {
			defaults = fw.Terms{}
		}
		spec.Terms[d] = terms(field, d, given, defaults)
		if kai && d.Resource != fw.GPU && (given == nil || given.Limit == nil) {
			spec.Warnings = append(spec.Warnings, fmt.Sprintf("spec.resources.%s.limit is left out, which in KAI Scheduler's group means 0: no pod that asks for %s can start; -1 is unlimited", field, field))
		}
	}
	for _, model := range slices.Sorted(maps.Keys(r.GPUModels)) {
		d := fw.Dimension{Resource: fw.GPU, PerModel: true, Model: model}
		spec.Terms[d] = terms("gpuModels."+model, d, new(r.GPUModels[model]), openTerms(d))
	}
	for _, name := range slices.Sorted(maps.Keys(r.Extended)) {
		if _, own := fields[name]; own || name == "gpu" || name == "" {
			spec.Problem = fmt.Sprintf("spec.resources.extended: %q is no extended resource; GPUs, CPU and memory have fields of their own", name)
			continue
		}
		d := fw.Dimension{Resource: name}
		spec.Terms[d] = terms("extended."+name, d, new(r.Extended[name]), openTerms(d))
	}
}

// readSelector returns nil for one that is not given, or selects everything.
func readSelector(spec *fw.QueueSpec, field string, given *metav1.LabelSelector) labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(given)
	if err != nil {
		spec.Problem = "spec." + field + ": " + err.Error()
	}
	if given == nil || err != nil || selector.Empty() {
		return nil
	}
	return selector
}

func readGangTerms(spec *fw.QueueSpec, given *v1alpha1.QueueSpec) {
	if most := given.MaxRunningGangs; most != nil {
		spec.MaxGangs = new(int(*most))
		if *most < 0 {
			spec.Problem = fmt.Sprintf("spec.maxRunningGangs: %d is negative", *most)
		}
	}
	spec.StrictFIFO = given.Order == v1alpha1.StrictFIFO
	if !spec.StrictFIFO && given.Order != "" && given.Order != v1alpha1.BestEffortFIFO {
		spec.Problem = fmt.Sprintf("spec.order: %.40q is neither BestEffortFIFO nor StrictFIFO", given.Order)
	}
}

// openTerms are those of a resource that a queue says nothing about.
func openTerms(d fw.Dimension) fw.Terms {
	if d.Resource == fw.CPU || d.Resource == fw.Memory {
		return fw.Terms{Quota: fw.Unlimited, Limit: fw.Unlimited, Weight: 1, QuotaOmitted: true}
	}
	return fw.Terms{Limit: fw.Unlimited, Weight: 1}
}

func durationOf(d *metav1.Duration) *time.Duration {
	if d == nil {
		return nil
	}
	return &d.Duration
}

// UsageKey returns the annotation that has a queue's past use. Each pool of nodes has a history of its own.
func (s *Store) UsageKey() string {
	if s.Nodes == nil || len(s.Schedulers) == 0 {
		return v1alpha1.AnnotationUsage
	}
	return strings.TrimRight(fmt.Sprintf("%s.%.57s", v1alpha1.AnnotationUsage, s.Schedulers[0]), "-.")
}

func (s *Store) readUsage(o objects.Object) map[string]float64 {
	text := cmp.Or(o.GetAnnotations()[s.UsageKey()], o.GetAnnotations()[v1alpha1.AnnotationUsage])
	usage, err := stored.ParseUsage(text)
	if err != nil {
		s.c.Warn(o.ID(), fmt.Sprintf(`annotation %s is ignored: %.60q is not like {"gpu":0.75}`, v1alpha1.AnnotationUsage, text))
	}
	return usage
}

func (s *Store) refreshUsage(name string) { s.c.SetUsage(name, s.readUsage(s.QueueObject(name))) }

// readQueueState takes a queue whose state is unknown for broken, since its owner may have meant to hold it.
func readQueueState(spec *fw.QueueSpec, given *v1alpha1.QueueSpec) {
	switch given.State {
	case "", v1alpha1.QueueOpen:
	case v1alpha1.QueueHeld:
		spec.State = fw.QueueIsHeld
	case v1alpha1.QueueDraining:
		spec.State = fw.QueueIsDraining
	default:
		spec.Problem = fmt.Sprintf("spec.state: %.40q is not Open, Held or Draining", given.State)
	}
	spec.IdleReclaimAfter = durationOf(given.IdleReclaimAfter)
}

// projectQueues returns those of the projects' queues whose names no Queue has.
func (s *Store) projectQueues() (specs []fw.QueueSpec) {
	taken := map[string]bool{}
	for _, spec := range s.site.Queues {
		if s.QueueObject(spec.Name).Kind == nil && !taken[spec.Name] {
			specs, taken[spec.Name] = append(specs, spec), true
		}
	}
	return specs
}
