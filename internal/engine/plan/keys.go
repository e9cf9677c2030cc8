package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
)

// FitKey is all that decides whether a step finds room, reservations aside.
type FitKey struct {
	// Shape is that of the first pod. Mix lists the shapes if they are not all the same.
	Shape      *fw.Shape
	Mix        string
	Count      int
	Profile    *policyset.Profile
	Constraint *fw.Constraint
	// Examined is the fingerprint of the rules that span nodes.
	Examined string
}

// FitKeyOf reports false for a step whose fit depends on more than a key can hold.
func FitKeyOf(policies *policyset.Set, step *fw.Step) (FitKey, bool) {
	root := step.Gang.Root
	examined, known := policies.Fingerprint(step.Pods)
	if !known || policies.Uneven(step.Pods) || len(step.Gang.Later) > 0 {
		return FitKey{}, false
	}
	if policies.Constrained(step) && (root.Active > 0 || len(root.Children) > 0 || len(policies.Subsetters) > 1) {
		return FitKey{}, false
	}
	key := FitKey{Shape: step.Pods[0].Shape, Count: len(step.Pods), Profile: policies.ProfileFor(step.Pods...), Constraint: root.Topology, Examined: examined}
	if !Uniform(step.Pods) {
		var mix strings.Builder
		for _, set := range PodSets(step.Pods) {
			fmt.Fprintf(&mix, "%d×%q", set.Count, set.Shape.Key)
		}
		key.Mix = mix.String()
	}
	return key, true
}

// PodSet is the pods of one shape.
type PodSet struct {
	Shape *fw.Shape
	Count int
}

// PodSets counts pods by shape, in the order in which the shapes first appear.
func PodSets(pods []*fw.Pod) (sets []PodSet) {
	if len(pods) > 0 && Uniform(pods) {
		return []PodSet{{pods[0].Shape, len(pods)}}
	}
	index := map[*fw.Shape]int{}
	for _, pod := range pods {
		i, known := index[pod.Shape]
		if !known {
			i, index[pod.Shape] = len(sets), len(sets)
			sets = append(sets, PodSet{Shape: pod.Shape})
		}
		sets[i].Count++
	}
	return sets
}

// Uniform reports whether the pods all have one shape.
func Uniform(pods []*fw.Pod) bool {
	return !slices.ContainsFunc(pods, func(pod *fw.Pod) bool { return pod.Shape != pods[0].Shape })
}

// ClaimKey is all that decides whether a step is admitted, finds room or can claim it.
type ClaimKey struct {
	FitKey
	Queue                    *fw.Queue
	Priority                 int32
	Preemptible, NeverEvicts bool
	// Estimate and Deadline decide what may backfill.
	Estimate, Deadline time.Duration
	// Class is what the Classifiers say of the pods.
	Class string
	// Namespace and PodPriority are set where they bear on who outranks whom.
	Namespace   string
	PodPriority int32
	// Only is set, and the rest is not, for a step that is like no other. It is the step's first pod.
	Only *fw.Pod
}

// WaitingSince returns when a step began to wait. That is its gang's creation if the pods came soon
// after it, so that of gangs with one key the first in line has also waited longest.
func WaitingSince(step *fw.Step) time.Time {
	since := step.Pods[0].Created
	for _, pod := range step.Pods {
		since = Earliest(since, pod.Created)
	}
	if since.Sub(step.Gang.Created) < time.Minute && step.Gang.Root.Active == 0 {
		return step.Gang.Created
	}
	return since
}

// ClaimKeyOf returns a key that is equal for steps that are sure to share a fate, unless a later one has waited longer.
func (d *Draft) ClaimKeyOf(step *fw.Step) ClaimKey {
	gang, first := step.Gang, step.Pods[0]
	unique := d.policies.InspectGangs || gang.Root.Active > 0 || gang.PreemptionDelay > 0 || d.cluster.ReservationOf(gang) != nil ||
		!WaitingSince(step).Equal(gang.Created) || !d.PausedUntil(step).IsZero() || gang.Closed != nil || first.Daemon || first.Owner.Older() > 0 ||
		slices.ContainsFunc(step.Pods, func(pod *fw.Pod) bool { return pod.Estimate != first.Estimate || pod.Deadline != first.Deadline })
	if unique {
		return ClaimKey{Only: first}
	}
	fit, ok := FitKeyOf(d.policies, step)
	if !ok {
		return ClaimKey{Only: first}
	}
	// The key must not change with time. Its Estimate says which closures bar the step.
	fit.Profile = d.policies.ProfileOf(gang)
	key := ClaimKey{FitKey: fit, Queue: gang.Queue, Priority: gang.Priority, Preemptible: gang.Preemptible, NeverEvicts: gang.NeverEvicts, Estimate: first.Estimate, Deadline: first.Deadline}
	for _, classifier := range d.policies.Classifiers {
		class := classifier.Class(first)
		if slices.ContainsFunc(step.Pods[1:], func(pod *fw.Pod) bool { return classifier.Class(pod) != class }) {
			return ClaimKey{Only: first}
		}
		key.Class += class
	}
	if gang.Queue.NamedPriorities {
		key.Namespace, key.PodPriority = gang.Namespace, gang.PodPriority
	}
	return key
}
