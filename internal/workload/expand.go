package workload

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/internal/input/objects"
)

// Made is what a controller makes of one object.
type Made struct {
	// Objects are made first, in the object's namespace and under its control. Those that own pods are expanded in turn.
	Objects []objects.Object
	Pods    []Replicas
}

// Replicas are pods made from one template.
type Replicas struct {
	Template *corev1.PodTemplateSpec
	// They are numbered from First.
	Count, First int
	// Infix goes between the workload's name and the pod's number. Name, if set, takes the place of all three.
	Infix, Name string
	// Labels, if set, returns those that the controller adds to a pod.
	Labels func(i int) labels.Set
	// Claims are the templates of each pod's volume claims.
	Claims []corev1.PersistentVolumeClaim
}

// Pods returns what is made of an object that makes only pods.
func Pods(sets ...Replicas) Made { return Made{Pods: sets} }

// Child returns the workload that another makes from a template, which may be nil.
func Child(kind *objects.Kind, name string, template *objects.Template) Made {
	if template == nil {
		return Made{}
	}
	child := &objects.Workload{ObjectMeta: *template.DeepCopy(), Spec: template.Spec}
	child.Name = name
	return Made{Objects: []objects.Object{{Kind: kind, Object: child}}}
}

// Same returns Replicas' Labels for pods that all get the same.
func Same(set labels.Set) func(int) labels.Set { return func(int) labels.Set { return set } }

// Indexed is Same, with each pod's number under one more label.
func Indexed(set labels.Set, label string) func(int) labels.Set {
	return func(i int) labels.Set { return labels.Merge(set, labels.Set{label: strconv.Itoa(i)}) }
}

// Expanding returns the Expand of a kind whose objects are *objects.Workload.
func Expanding(expand func(w *objects.Workload) Made) func(objects.Object, Catalog) (Made, error) {
	return func(o objects.Object, _ Catalog) (Made, error) { return expand(o.Object.(*objects.Workload)), nil }
}

// Reading returns the Read of a kind whose objects are of one type. It passes over one that is Broken.
func Reading[T metav1.Object](read func(g *Gang, owner T)) func(*Gang, metav1.Object) {
	return func(g *Gang, owner metav1.Object) {
		if typed, readable := owner.(T); readable {
			read(g, typed)
		}
	}
}
