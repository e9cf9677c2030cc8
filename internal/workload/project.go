// Package workload is the terms in which an outside project's objects become berth's gangs and queues.
// Each project is a folder below it, and package projects lists them.
package workload

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// Project is what berth knows of one project. Any field may be nil.
type Project struct {
	// Owners are its kinds that own pods.
	Owners map[*objects.Kind]Owner
	// OwnerOf returns an owner that a pod names by label, where references are no sure way to it.
	OwnerOf func(pod metav1.Object) (objects.Ref, bool)
	// RoleOf reads a pod's labels.
	RoleOf func(labels map[string]string) (Role, bool)

	// Names returns the gang that a pod names outright. Implies is asked next, unless the pod has opted out of grouping.
	Names, Implies func(pod Pod) (Key, bool)
	// Adopts returns a PodGroup that the project's controller has made for the pod's owner, and names on each pod only after the pod is made.
	Adopts func(pod Pod) (Key, bool)
	// Declare sets the minimum of a gang that is the project's, and reports whether it is. Owners are read after it.
	Declare func(g *Gang) bool
	// Amend is asked about every gang, last.
	Amend func(g *Gang)
	// Enqueue may name the queue of a gang that names none in berth's way. ApplyQueue follows, once the queue is settled.
	Enqueue, ApplyQueue func(g *Gang)
	// AmendQueue adds to what has been read of a Queue object.
	AmendQueue func(spec *fw.QueueSpec, object metav1.Object)

	// Load reads the cluster-wide objects of the kinds in Settings. It is called again when one of them changes.
	Settings []*objects.Kind
	Load     func(objects Catalog) Site
}

// Owner is one kind of controller.
type Owner struct {
	Grouping Grouping
	// Part, if set, names the gang of a pod among the several that one object has.
	Part func(pod metav1.Object) string
	// Read adds to a gang what an owner of its pods says.
	Read func(g *Gang, owner metav1.Object)
	// Intent fills in what the controller does about its own pods. The object is nil if it is not known.
	Intent func(intent *Intent, object metav1.Object)
	// Replaces reports whether it would make a pod again after its eviction. The object may be nil.
	Replaces func(object, pod metav1.Object) bool
	// Expand returns what the controller would make of an object that has no pods yet.
	Expand func(o objects.Object, catalog Catalog) (Made, error)
}

// Grouping is how an owner's pods belong together.
type Grouping uint8

// The groupings.
const (
	// Together makes the pods one gang.
	Together Grouping = iota
	// Apart leaves each pod by itself.
	Apart
	// Below leaves it to the owners below.
	Below
)

// Intent is what a controller's object says of all its pods.
type Intent struct {
	fw.OwnerSpec
	// Finished counts the pods that have succeeded or failed for good, deleted ones too.
	Finished int
}

// Key is the object that a gang comes from, and which part of it if it makes several.
type Key struct {
	objects.Ref
	Part string
}

// Alone returns the key of a pod that is a gang by itself.
func Alone(pod metav1.Object) Key {
	return Key{Ref: objects.Pod.Ref(pod.GetNamespace(), pod.GetName())}
}

// Named returns the key of a gang that only labels make, and false if the name is empty.
func Named(kind string, pod metav1.Object, name string) (Key, bool) {
	return Key{Ref: objects.Ref{GroupKind: schema.GroupKind{Kind: kind}, Namespace: pod.GetNamespace(), Name: name}}, name != ""
}

// Of returns the key of a gang that an object declares, and false if the name is empty.
func Of(kind *objects.Kind, pod metav1.Object, name string) (Key, bool) {
	return Key{Ref: kind.Ref(pod.GetNamespace(), name)}, name != ""
}

// Pod is a pod whose gang is looked for.
type Pod struct {
	metav1.Object
	// Owners are its controllers, nearest first.
	Owners []objects.Ref
	Native *corev1.PodSchedulingGroup
	// Catalog notes what Get finds, so that the pod is looked at again when that changes.
	Catalog Catalog
	// Own is the gang that the pod's owners make. It is set for Adopts only.
	Own Key
}

// Catalog is the objects that are known, other than pods and nodes.
type Catalog interface {
	// Get returns nil if there is no such object.
	Get(ref objects.Ref) metav1.Object
	// List is sorted by name. It is slow, and so is for Load only.
	List(kind *objects.Kind) []metav1.Object
	Warn(object, message string)
}

// Site is what a project's cluster-wide objects declare.
type Site struct {
	// Queues yield to any Queue object of the same name.
	Queues []fw.QueueSpec
	// Topologies are looked for by name, in the order of the projects.
	Topologies []*v1alpha1.Topology
	// Hierarchy, if set, says how near nodes are to each other where there is no Topology.
	Hierarchy *fw.Constraint
}

// Role is what a pod is to its workload.
type Role struct {
	// Name is that of the pod's template among its owner's.
	Name string
	// Leader marks a master, launcher, head or driver.
	Leader bool
	// Irreplaceable marks a pod with which its workload ends.
	Irreplaceable bool
	// Replica and Index are as labels give them. They count the pod among those of its role, and may be empty.
	Replica, Index string
}

// Rank returns framework.PodInfo's Rank. Each role counts from 0, so its name keeps it apart from the others.
func (r Role) Rank() int64 {
	const bits = 24
	index, err := strconv.ParseUint(cmp.Or(r.Index, "0"), 10, bits-1)
	if err != nil || r.Index == "" && !r.Leader {
		return 0
	}
	var set, replica uint64
	if !r.Leader {
		set = 1 + uint64(crc32.ChecksumIEEE([]byte(r.Name)))%(1<<14)
	}
	if r.Replica != "" {
		replica, _ = strconv.ParseUint(r.Replica, 10, bits)
	}
	return int64(set<<(2*bits) | replica<<bits | (index + 1))
}

// Setting returns the value of a key under berth's prefix, or else under KAI Scheduler's.
func Setting(values map[string]string, key string) string {
	if len(values) == 0 {
		return ""
	}
	if value := values[v1alpha1.Group+"/"+key]; value != "" {
		return value
	}
	return values["kai.scheduler/"+key]
}

// ParseCount reads a number of pods.
func ParseCount(text string) (int, error) {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 32)
	if err != nil || n < 0 {
		return 0, fmt.Errorf("%.40q is not a whole number of pods", text)
	}
	return int(n), nil
}
