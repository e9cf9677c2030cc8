package ingest

import (
	"cmp"
	"fmt"
	"math"
	"time"

	json "github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// queueKinds are in order of precedence, should several declare one name.
var queueKinds = []*objects.Kind{objects.Queue, objects.KAIQueue, objects.VolcanoQueue}

// queueUnits convert the numbers in a Queue to the model's.
var queueUnits = [fw.Basic]float64{fw.DimGPU: float64(fw.WholeGPU), fw.DimCPU: 1, fw.DimMemory: 1e6}

// ResourceNames are the Kubernetes names of the Basic dimensions.
var ResourceNames = [fw.Basic]corev1.ResourceName{fw.DimGPU: fw.GPU, fw.DimCPU: fw.CPU, fw.DimMemory: fw.Memory}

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
	return specs
}

func (s *Store) readQueue(o objects.Object) fw.QueueSpec {
	spec := fw.QueueSpec{Name: o.GetName(), Created: o.GetCreationTimestamp().Time, Usage: s.readUsage(o)}
	switch q := o.Object.(type) {
	case *objects.Broken:
		spec.Problem = q.Problem
	case *objects.PeerQueue:
		readVolcanoQueue(&spec, q)
	case *v1alpha1.Queue:
		s.readOwnQueue(&spec, q, o.Kind == objects.KAIQueue)
	}
	return spec
}

func (s *Store) readOwnQueue(spec *fw.QueueSpec, q *v1alpha1.Queue, kai bool) {
	spec.ParentName, spec.Priority = q.Spec.ParentQueue, ptr.Deref(q.Spec.Priority, defaultQueuePriority)
	spec.PreemptMinRuntime, spec.ReclaimMinRuntime = durationOf(q.Spec.PreemptMinRuntime), durationOf(q.Spec.ReclaimMinRuntime)
	if q.Spec.NamespaceSelector != nil {
		var err error
		if spec.Namespaces, err = metav1.LabelSelectorAsSelector(q.Spec.NamespaceSelector); err != nil {
			spec.Problem = "spec.namespaceSelector: " + err.Error()
		}
	}
	terms := func(field string, given *v1alpha1.QueueResource, unit float64, t fw.Terms) fw.Terms {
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
			return math.Round(*value * unit)
		}
		return fw.Terms{Quota: bound(given.Quota, 0), Limit: bound(given.Limit, t.Limit), Weight: min(max(0, ptr.Deref(given.OverQuotaWeight, t.Weight)), 1e100)}
	}
	r := q.Spec.Resources
	for dim, given := range [fw.Basic]*v1alpha1.QueueResource{fw.DimGPU: r.GPU, fw.DimCPU: r.CPU, fw.DimMemory: r.Memory} {
		field, defaults := [...]string{"gpu", "cpu", "memory"}[dim], openTerms(dim)
		if kai {
			defaults = fw.Terms{}
		}
		spec.Terms[dim] = terms(field, given, queueUnits[dim], defaults)
		if kai && dim != fw.DimGPU && (given == nil || given.Limit == nil) {
			s.c.Warn("Queue/"+q.Name, fmt.Sprintf("spec.resources.%s.limit is left out, which in KAI Scheduler's group means 0: no pod that asks for %s can start; -1 is unlimited", field, field))
		}
	}
	for model, given := range r.GPUModels {
		if spec.ModelTerms == nil {
			spec.ModelTerms = map[string]fw.Terms{}
		}
		spec.ModelTerms[model] = terms("gpuModels."+model, &given, queueUnits[fw.DimGPU], openTerms(fw.DimGPU))
	}
}

// openTerms are those of a resource that a queue says nothing about.
func openTerms(dim int) fw.Terms {
	if dim == fw.DimGPU {
		return fw.Terms{Limit: fw.Unlimited, Weight: 1}
	}
	return fw.Terms{Quota: fw.Unlimited, Limit: fw.Unlimited, Weight: 1}
}

func durationOf(d *metav1.Duration) *time.Duration {
	if d == nil {
		return nil
	}
	return &d.Duration
}

func readVolcanoQueue(spec *fw.QueueSpec, q *objects.PeerQueue) {
	if q.Spec.Parent != "root" {
		spec.ParentName = q.Spec.Parent
	}
	// Volcano counts from 0, where berth's and KAI's queues start at 100.
	spec.Priority = int32(min(int64(q.Spec.Priority)+defaultQueuePriority, math.MaxInt32))
	spec.Unreclaimable = !ptr.Deref(q.Spec.Reclaimable, true)
	for dim, name := range ResourceNames {
		read := func(list corev1.ResourceList, into *float64) {
			if quantity, listed := list[name]; listed && dim == fw.DimGPU {
				*into = math.Round(max(0, quantity.AsApproximateFloat64()) * queueUnits[dim])
			} else if listed {
				*into = float64(objects.Amount(name, quantity))
			}
		}
		terms := openTerms(dim)
		terms.Weight = min(max(0, ptr.Deref(q.Spec.Weight, 1)), 1e100)
		read(q.Spec.Guarantee.Resource, &terms.Quota)
		read(q.Spec.Deserved, &terms.Quota)
		read(q.Spec.Capability, &terms.Limit)
		spec.Terms[dim] = terms
	}
}

// Usage is the value of the annotation berth.scheduler/usage.
type Usage struct {
	GPU    float64 `json:"gpu"`
	CPU    float64 `json:"cpu"`
	Memory float64 `json:"memory"`
}

func parseUsage(text string) (shares [fw.Basic]float64, err error) {
	var usage Usage
	if err := json.Unmarshal([]byte(cmp.Or(text, "{}")), &usage); err != nil {
		return shares, err
	}
	for dim, share := range [fw.Basic]float64{fw.DimGPU: usage.GPU, fw.DimCPU: usage.CPU, fw.DimMemory: usage.Memory} {
		shares[dim] = min(max(share, 0), 1)
	}
	return shares, nil
}

func (s *Store) readUsage(o objects.Object) [fw.Basic]float64 {
	text := o.GetAnnotations()[v1alpha1.AnnotationUsage]
	usage, err := parseUsage(text)
	if err != nil {
		s.c.Warn(o.ID(), fmt.Sprintf(`annotation %s is ignored: %.60q is not like {"gpu":0.75}`, v1alpha1.AnnotationUsage, text))
	}
	return usage
}

func (s *Store) refreshUsage(name string) { s.c.SetUsage(name, s.readUsage(s.QueueObject(name))) }
