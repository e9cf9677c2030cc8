package ingest

import (
	"iter"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload"
)

// catalog has every object but pods and nodes. It is the workload.Catalog that projects read.
type catalog struct {
	byRef map[objects.Ref]metav1.Object
	// kinds has those of which an object has been seen.
	kinds map[schema.GroupKind]bool
	warn  func(object, message string)
}

// Catalog returns the store as a project sees it.
func (s *Store) Catalog() workload.Catalog { return s.catalog }

// Get returns an object other than a pod or a node, or nil.
func (c *catalog) Get(ref objects.Ref) metav1.Object { return c.byRef[ref] }

// List implements workload.Catalog.
func (c *catalog) List(kind *objects.Kind) []metav1.Object {
	if !c.kinds[kind.GroupKind] {
		return nil
	}
	return slices.SortedFunc(all[metav1.Object](c, kind), func(a, b metav1.Object) int {
		return strings.Compare(a.GetName()+" "+a.GetNamespace(), b.GetName()+" "+b.GetNamespace())
	})
}

// Warn implements workload.Catalog.
func (c *catalog) Warn(object, message string) { c.warn(object, message) }

// put takes an object's new version, or nil if it is deleted.
func (c *catalog) put(ref objects.Ref, o metav1.Object) {
	if o == nil {
		delete(c.byRef, ref)
		return
	}
	c.byRef[ref], c.kinds[ref.GroupKind] = o, true
}

// all yields the objects of one kind, in no fixed order.
func all[T metav1.Object](c *catalog, kind *objects.Kind) iter.Seq[T] {
	return func(yield func(T) bool) {
		for ref, o := range c.byRef {
			if t, ok := o.(T); ok && ref.GroupKind == kind.GroupKind && !yield(t) {
				return
			}
		}
	}
}

func (c *catalog) first(kinds []*objects.Kind, namespace, name string) objects.Object {
	for _, kind := range kinds {
		if o := c.Get(kind.Ref(namespace, name)); o != nil {
			return objects.Object{Kind: kind, Object: o}
		}
	}
	return objects.Object{}
}

// queueKinds are in order of precedence, should several declare one name.
var queueKinds = []*objects.Kind{objects.Queue, objects.KAIQueue, objects.VolcanoQueue}

// QueueObject returns the object that declares a queue. Its Kind is nil if there is none.
func (c *catalog) QueueObject(name string) objects.Object { return c.first(queueKinds, "", name) }

// podGroup returns the object that declares a gang, if that is no owner. Its Kind is nil if there is none.
func (c *catalog) podGroup(key workload.Key) objects.Object {
	switch kind := objects.Lookup(key.GroupKind); {
	case kind == nil || kind.Kind != "PodGroup" && kind != objects.NativeWorkload && kind != objects.PodGang:
		return objects.Object{}
	case kind == objects.PodGroup:
		return c.first([]*objects.Kind{kind, objects.KAIPodGroup}, key.Namespace, key.Name)
	default:
		return c.first([]*objects.Kind{kind}, key.Namespace, key.Name)
	}
}

// notingCatalog notes what is found beyond a pod's owners.
type notingCatalog struct {
	*catalog
	owners, found []objects.Ref
}

func (c *notingCatalog) Get(ref objects.Ref) metav1.Object {
	if !c.kinds[ref.GroupKind] {
		return nil
	}
	o := c.byRef[ref]
	if o != nil && !slices.Contains(c.owners, ref) && !slices.Contains(c.found, ref) {
		c.found = append(c.found, ref)
	}
	return o
}
