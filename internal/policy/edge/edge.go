// Package edge keeps a pod within a round trip of its origins, and sends pods
// with no such bound to the cloud. It says where a pod's host and backup may be;
// the engine holds the room.
package edge

import (
	"fmt"
	"strings"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/humanize"
)

// cloudPreference outweighs every preferred term that a pod can have.
const cloudPreference = 1 << 30

// Policy is an Examiner, a Wisher and a VictimFilter, and the engine's source of radii.
type Policy struct {
	roundTrips
	// byOrigin has the bounded pods under the origins that they name. byName has
	// every pod under its own names, and is built when a bound first names a pod.
	byOrigin, byName *index
}

// New returns the policy.
func New(cluster fw.Cluster) *Policy {
	return &Policy{roundTrips: newRoundTrips(cluster), byOrigin: newIndex()}
}

// Name implements framework.Policy.
func (*Policy) Name() string { return "Edge" }

// Wish implements framework.Wisher.
func (*Policy) Wish(shape *fw.Shape, node *fw.Node) float64 {
	if node.Cloud && !shape.Bounded {
		return cloudPreference
	}
	return 0
}

// RoundTrips returns, for each of the pod's bounds, the time between its origin
// and a node: infinite if it is not measured. A Wait says that an origin is unknown or not placed.
func (p *Policy) RoundTrips(pod *fw.Pod) (func(bound int, node *fw.Node) float64, *fw.Wait) {
	views := make([][]*originView, len(pod.Bounds.Each))
	for i, bound := range pod.Bounds.Each {
		locations, wait := p.locations(pod, bound.Origin)
		if wait != nil {
			return nil, wait
		}
		for _, location := range locations {
			views[i] = append(views[i], p.viewFrom(location))
		}
	}
	return func(bound int, node *fw.Node) float64 {
		nearest := missing
		for _, v := range views[bound] {
			nearest = min(nearest, v.trips[node.ID])
		}
		return nearest
	}, nil
}

// Radius returns the nodes within every bound of the pod, by name. Callers share the slice.
func (p *Policy) Radius(pod *fw.Pod) ([]*fw.Node, *fw.Wait) {
	if bounds := pod.Bounds.Each; len(bounds) == 1 {
		if locations, _ := p.locations(pod, bounds[0].Origin); len(locations) == 1 {
			return p.nodesWithin(locations[0], bounds[0].Milliseconds), nil
		}
	}
	trip, wait := p.RoundTrips(pod)
	if wait != nil {
		return nil, wait
	}
	return p.nodesWhere(func(node *fw.Node) bool { return pod.Bounds.Broken(trip, node) < 0 }), nil
}

// Touches implements framework.Examiner.
func (*Policy) Touches(pod *fw.Pod) bool { return pod.Bounds != nil }

// Examine implements framework.Examiner.
func (p *Policy) Examine(pod *fw.Pod) (fw.Examination, *fw.Wait) {
	trip, wait := p.RoundTrips(pod)
	if wait != nil {
		return nil, wait
	}
	return &examination{policy: p, pod: pod, trip: trip}, nil
}

type examination struct {
	policy *Policy
	pod    *fw.Pod
	trip   func(bound int, node *fw.Node) float64
	wait   *fw.Wait
}

func (x *examination) Judge(node *fw.Node) (now bool, refusal *fw.Refusal) {
	bounds := x.pod.Bounds
	i := bounds.Broken(x.trip, node)
	if i < 0 {
		return true, nil
	}
	if x.wait == nil {
		x.wait = x.outsideRadius()
	}
	bound, ms := bounds.Each[i], x.trip(i, node)
	cause := "no round trip to " + bound.Origin + " is measured"
	if ms != missing {
		cause = fmt.Sprintf("%s ms from %s, past its bound of %s", humanize.Number(ms), bound.Origin, humanize.Number(bound.Milliseconds))
	}
	return false, &fw.Refusal{Cause: cause, Lasting: true, Wait: x.wait}
}

func (x *examination) outsideRadius() *fw.Wait {
	radius, _ := x.policy.Radius(x.pod)
	wait := &fw.Wait{Reason: fw.Latency, MoreNodesHelp: true}
	var bounds []string
	for _, bound := range x.pod.Bounds.Each {
		bounds = append(bounds, humanize.Number(bound.Milliseconds)+" ms of "+bound.Origin)
		// If the origin is a pod, another pod of that name may be placed nearer.
		wait.ArrivalsHelp = wait.ArrivalsHelp || !x.policy.knows(bound.Origin)
	}
	wait.Detail = fw.Sayf("only nodes outside its radius could host it; within %s there is no room on %s", strings.Join(bounds, " and "), humanize.Count(len(radius), "node"))
	if len(radius) == 0 {
		wait.Detail = fw.Sayf("no ready node is measured within %s", strings.Join(bounds, " and "))
	}
	return wait
}

// SinglesOut implements policyset.Symmetric.
func (*Policy) SinglesOut(*fw.Node) bool { return false }
