package workload

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// Gang is a gang's spec in the making, with all that it is made from.
type Gang struct {
	*fw.GangSpec
	Tree
	Ref  objects.Ref
	Part string
	// Object is the PodGroup or the owner that Ref names. It is nil if there is none.
	Object metav1.Object
	// Owners are the known controllers of the oldest member, from the top.
	Owners []objects.Object
	// Members are sorted oldest first.
	Members []Member
	// Sources are asked in turn for each label and annotation: the PodGroup, the owners from the top, the pods.
	Sources []metav1.Object

	Catalog    Catalog
	Topologies *Topologies
	Queues     Queues
	// Await notes that the gang names an object which is not known, and so may only not be seen yet.
	Await  func(ref objects.Ref)
	RoleOf func(labels map[string]string) Role

	// Declared says that something other than an owner has stated the minimum.
	Declared bool
	// Size is how many pods the owner runs at its full, fixed size. It is 0 if that is unknown.
	Size int
	Stages
	Terms
}

// Terms are set by a project's own fields, which outrank every label and annotation.
type Terms struct {
	PriorityClass  string
	FixedPriority  *int32
	Preemptibility string
	Delay          *metav1.Duration
	Topology       v1alpha1.TopologyConstraint
	// TemplatesOwnTopology says that a constraint on a pod is for its template's pods, and not for the gang.
	TemplatesOwnTopology bool
	// OnePriority says that the gang claims and yields as a whole, whatever its pods' own priorities.
	OnePriority bool
	// AnyPriority says that no priority makes the gang non-preemptible.
	AnyPriority bool
	NodeRules   NodeRules
	// Flavors are those of which the gang takes one, in order. Flavor is given, and names the one that it has taken, if any.
	Flavors []Flavor
	Flavor  string
	// IsShielded, if set, reports whether a pod is marked as never to be a victim.
	IsShielded func(pod metav1.Object) bool
}

// Member is a pod of the gang that exists.
type Member struct {
	metav1.Object
	Role      Role
	Scheduler string
	Shape     *fw.Shape
	// Bound says that it has a node.
	Bound, Succeeded, Terminating, Gated bool
}

// Arrived reports whether the pod counts as made: it can be placed, runs or has done its work.
func (m *Member) Arrived() bool { return m.Succeeded || !m.Terminating && !m.Gated }

// Arrived counts the members of which that holds, and that match.
func (g *Gang) Arrived(matches func(m *Member) bool) (count int) {
	for i := range g.Members {
		if m := &g.Members[i]; m.Arrived() && matches(m) {
			count++
		}
	}
	return count
}

// Is reports whether the gang is that of an owner, and nothing else has stated its minimum.
func (g *Gang) Is(owner metav1.Object) bool { return !g.Declared && g.Object == owner }

// Label returns the first value that a source has for a label.
func (g *Gang) Label(key string) string {
	return g.First(func(o metav1.Object) string { return o.GetLabels()[key] })
}

// Annotation is Label for annotations.
func (g *Gang) Annotation(key string) string {
	return g.First(func(o metav1.Object) string { return o.GetAnnotations()[key] })
}

// Setting is Annotation for a key under berth's prefix or KAI Scheduler's.
func (g *Gang) Setting(key string) string {
	return g.First(func(o metav1.Object) string { return Setting(o.GetAnnotations(), key) })
}

// First returns the first value that a source has.
func (g *Gang) First(get func(metav1.Object) string) string {
	for _, o := range g.Sources {
		if value := get(o); value != "" {
			return value
		}
	}
	return ""
}

// Block keeps the gang from starting. The first reason stands.
func (g *Gang) Block(reason fw.Reason, format string, args ...any) {
	if g.Blocked == nil {
		g.Blocked = fw.Waitf(reason, format, args...)
	}
}

// Warn reports something about the gang that is not honoured.
func (g *Gang) Warn(format string, args ...any) {
	g.Catalog.Warn(g.Kind+"/"+g.Key(), fmt.Sprintf(format, args...))
}

// NeverStale is for a project in which the minimum is only a condition for starting.
func (g *Gang) NeverStale() {
	if g.Setting("staleness-grace-period") == "" {
		g.StaleGrace = new(-time.Second)
	}
}

// Declaring returns the object that a gang's pods name. If that is missing or unreadable it blocks the gang, and returns false.
func Declaring[T metav1.Object](g *Gang) (T, bool) {
	object, readable := g.Object.(T)
	if broken, is := g.Object.(*objects.Broken); is {
		g.Block(fw.InvalidRequest, "its %s %s cannot be read: %s", g.Kind, g.Key(), broken.Problem)
	} else if !readable {
		g.Await(g.Ref)
		g.Block(fw.GangIncomplete, "its %s %s/%s does not exist", g.Kind, g.Namespace, g.Ref.Name)
	}
	return object, readable
}
