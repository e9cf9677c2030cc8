package ingest

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/input/stored"
)

// queueKinds are in order of precedence, should several declare one name.
var queueKinds = []*objects.Kind{objects.Queue, objects.KAIQueue, objects.VolcanoQueue}

// queueUnit converts the numbers in a Queue to the model's. They are GPUs, millicores and megabytes.
func queueUnit(d fw.Dimension) float64 {
	if d.Resource == fw.Memory {
		return 1e6
	}
	return d.Unit()
}

const defaultQueuePriority = 100

// QueueObject returns the object that declares a queue. Its Kind is nil if there is none.
func (s *Store) QueueObject(name string) objects.Object { return s.first(queueKinds, "", name) }

func (s *Store) first(kinds []*objects.Kind, namespace, name string) objects.Object {
	for _, kind := range kinds {
		if o := s.others[kind.Ref(namespace, name)]; o != nil {
			return objects.Object{Kind: kind, Object: o}
		}
	}
	return objects.Object{}
}

func (s *Store) readQueues() (specs []fw.QueueSpec) {
	for ref := range s.others {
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
		s.readVolcanoQueue(&spec, q)
	case *v1alpha1.Queue:
		s.readOwnQueue(&spec, q, o.Kind == objects.KAIQueue)
	}
	s.projects.AmendQueue(&spec, o.Object)
	return spec
}

func (s *Store) readOwnQueue(spec *fw.QueueSpec, q *v1alpha1.Queue, kai bool) {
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

// volcanoRoot is the queue that Volcano makes above all others.
const volcanoRoot = "root"

// volcanoLimits leaves out what is no limit to Volcano: 0 of CPU or memory.
func volcanoLimits(q *objects.PeerQueue) corev1.ResourceList {
	limits := maps.Clone(q.Spec.Capability)
	maps.DeleteFunc(limits, func(name corev1.ResourceName, amount resource.Quantity) bool {
		return (name == fw.CPU || name == fw.Memory) && amount.Sign() <= 0
	})
	return limits
}

func (s *Store) readVolcanoQueue(spec *fw.QueueSpec, q *objects.PeerQueue) {
	// The root is a parent only where it limits something. It has no quota of its own to keep to.
	root, _ := s.QueueObject(volcanoRoot).Object.(*objects.PeerQueue)
	if parent := cmp.Or(q.Spec.Parent, volcanoRoot); q != root && (parent != volcanoRoot || root != nil && len(volcanoLimits(root)) > 0) {
		spec.ParentName = parent
	}
	// Volcano counts from 0, where berth's and KAI's queues start at 100.
	spec.Priority = int32(min(int64(q.Spec.Priority)+defaultQueuePriority, math.MaxInt32))
	spec.Volcano, spec.Unreclaimable = true, !ptr.Deref(q.Spec.Reclaimable, true)
	table := cluster.BasicDimensions()
	for _, list := range []corev1.ResourceList{q.Spec.Guarantee.Resource, q.Spec.Deserved, q.Spec.Capability} {
		for name := range list {
			if d := (fw.Dimension{Resource: string(name)}); !slices.Contains(table, d) {
				table = append(table, d)
			}
		}
	}
	for dim, d := range table {
		name := corev1.ResourceName(d.Resource)
		read := func(list corev1.ResourceList, into *float64) {
			if quantity, listed := list[name]; listed && name == fw.GPU {
				*into = math.Round(max(0, quantity.AsApproximateFloat64()) * d.Unit())
			} else if listed {
				*into = float64(objects.Amount(name, quantity))
			}
		}
		terms := openTerms(d)
		terms.Weight = min(max(0, ptr.Deref(q.Spec.Weight, 1)), 1e100)
		read(q.Spec.Guarantee.Resource, &terms.Quota)
		read(q.Spec.Deserved, &terms.Quota)
		read(volcanoLimits(q), &terms.Limit)
		if q == root && len(volcanoLimits(root)) > 0 {
			terms.Quota = terms.Limit
		}
		terms.QuotaOmitted = terms.QuotaOmitted && terms.Quota == fw.Unlimited
		spec.Terms[d] = terms
		// A quota of another vendor's GPUs is one of GPUs too.
		if device, is := s.accelerators.vendors.Device(d.Resource); is && dim >= fw.Basic {
			gpus := spec.Terms[table[fw.DimGPU]]
			gpus.Quota += terms.Quota * float64(device.Nominal)
			spec.Terms[table[fw.DimGPU]] = gpus
		}
	}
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
