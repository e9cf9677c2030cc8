package backup

import (
	"cmp"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/cluster/fit"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/rank"
)

// Pair implements place.Pairer: a bounded pod goes only to a host with which some backup goes.
func (k *Keeper) Pair(pod *fw.Pod) place.Pairing {
	if pod.Bounds == nil {
		return nil
	}
	return k.pairing(pod)
}

// pairing finds the cheapest backup for each host of one pod. A backup costs
// the memory, and then the CPU, by which its placeholder grows.
type pairing struct {
	*shared
	pod   *fw.Pod
	spare fw.Resources
	// options, cheapest first, are priced for a host of which they cover no pod yet.
	// For any other host they cost at least as much.
	options []place.Second
	listed  bool
	refusal *fw.Refusal
}

func (s *shared) pairing(pod *fw.Pod) *pairing {
	return &pairing{shared: s, pod: pod, spare: cluster.Spare(pod.Shape)}
}

func (p *pairing) Hosts() *fw.NodeSet {
	radius, _ := p.policies.Latency.Radius(p.pod)
	return &fw.NodeSet{Nodes: radius}
}

func (p *pairing) With(host *fw.Node) (*place.Second, *fw.Refusal) {
	if second := p.pick(host); second != nil {
		return second, nil
	}
	if p.excused[p.pod] {
		return &place.Second{Fit: rank.Now, Cost: [2]int64{math.MaxInt64}}, nil
	}
	if p.refusal == nil {
		radius := p.Hosts().Nodes
		detail := fw.Sayf("a node could host it, but of the %d in its radius no other can hold room for a backup", len(radius))
		if len(radius) == 1 {
			detail = fw.Sayf("its radius has only the node %s, and a backup needs a second", host.Name)
		}
		p.refusal = &fw.Refusal{Cause: "no backup goes with it", Wait: &fw.Wait{Reason: fw.NoBackup, Detail: detail, MoreNodesHelp: true}}
	}
	return nil, p.refusal
}

// pick returns nil if no backup goes with the host.
func (p *pairing) pick(host *fw.Node) *place.Second {
	proposal := p.proposals[p.pod]
	if !wantsBackup(p.pod) {
		return &place.Second{Fit: rank.Now, Proposed: proposal.host == host}
	}
	if proposal.host == host && p.inRadius(proposal.backup) {
		if second := p.price(proposal.backup, host); second.Fit != rank.Never {
			second.Proposed = true
			return &second
		}
	}
	var best place.Second
	for _, option := range p.list() {
		if best.Fit != rank.Never && best.Compare(&option) <= 0 {
			break
		}
		if second := p.price(option.Node, host); option.Node != host && second.Fit != rank.Never && second.Compare(&best) < 0 {
			best = second
		}
	}
	if best.Fit == rank.Never {
		return nil
	}
	return &best
}

func (p *pairing) inRadius(node *fw.Node) bool {
	trip, wait := p.policies.Latency.RoundTrips(p.pod)
	return node != nil && wait == nil && p.pod.Bounds.Broken(trip, node) < 0
}

func (p *pairing) list() []place.Second {
	if p.listed {
		return p.options
	}
	for _, node := range p.possibleBackups(p.pod) {
		if second := p.price(node, nil); second.Fit != rank.Never {
			p.options = append(p.options, second)
		}
	}
	freeMemory := func(node *fw.Node) int64 { return node.Free(&node.Soon, fw.Memory) }
	slices.SortFunc(p.options, func(a, b place.Second) int {
		return cmp.Or(a.Compare(&b), cmp.Compare(freeMemory(b.Node), freeMemory(a.Node)), strings.Compare(a.Node.Name, b.Node.Name))
	})
	p.listed = true
	return p.options
}

func (p *pairing) price(node, host *fw.Node) place.Second {
	growth := p.cluster.Growth(node, host, p.spare)
	second, demand := place.Second{Node: node, Cost: [2]int64{growth.Memory, growth.CPU}}, fit.Demand{Requests: &growth}
	switch {
	case !demand.Fits(node, &node.Soon), p.reservedFor(node) != nil && !new(fw.Resources).Covers(&growth):
	case node.Unsettled > 0 && !demand.Fits(node, &node.Now):
		second.Fit = rank.Soon
	default:
		second.Fit = rank.Now
	}
	return second
}

// reservedFor returns the gang whose reservation keeps a new pod's backup off a node, or nil.
func (p *pairing) reservedFor(node *fw.Node) *fw.Gang {
	for _, hold := range p.cluster.Holds(cluster.Reservation).On(node) {
		if p.pod.State == fw.Waiting && hold.Gang != p.pod.Gang {
			return hold.Gang
		}
	}
	return nil
}

// possibleBackups returns the nodes of a pod's radius that its rules allow.
func (s *shared) possibleBackups(pod *fw.Pod) []*fw.Node {
	radius, _ := s.policies.Latency.Radius(pod)
	bars := s.rulesOf(pod)
	return slices.DeleteFunc(slices.Clone(radius), func(node *fw.Node) bool { return bars(node) != nil })
}

var portTaken = &fw.Refusal{Cause: "a host port of the pod is taken"}

// rulesOf returns what says why a pod's successor could not start on a node that has room for it, until the cluster changes.
func (s *shared) rulesOf(pod *fw.Pod) func(*fw.Node) *fw.Refusal {
	var rules place.Rules
	if !ownsWhatItUses(pod) {
		// A rule that cannot be judged, such as a bound whose origin is away, refuses no backup.
		rules, _ = s.placer.Examine(pod)
	}
	profile := cmp.Or(s.policies.ProfileFor(pod), s.policies.DefaultProfile)
	return func(node *fw.Node) *fw.Refusal {
		for _, filter := range profile.Filters {
			// Measured load comes and goes, and takes no backup away.
			if refusal := filter.Filter(pod.Shape, node); refusal != nil && !refusal.Passing && (node != pod.Backup || !isAboutLoad(refusal)) {
				return refusal
			}
		}
		if fit.TakenPort(pod.Shape, node, fw.State.InSoon) != 0 {
			return portTaken
		}
		return cmp.Or(profile.Closed(node), rules.Refusal(node))
	}
}

func isAboutLoad(refusal *fw.Refusal) bool {
	return refusal.Wait != nil && refusal.Wait.Reason == fw.OverloadRisk
}

// ownsWhatItUses reports whether a placed pod has claims that were made for it alone. They tie it to its host, and its successor will have others.
func ownsWhatItUses(pod *fw.Pod) bool {
	return pod.Node != nil && pod.Object != nil && (pod.Object.Status.ExtendedResourceClaimStatus != nil ||
		slices.ContainsFunc(pod.Object.Spec.ResourceClaims, func(c corev1.PodResourceClaim) bool { return c.ResourceClaimTemplateName != nil }) ||
		slices.ContainsFunc(pod.Object.Spec.Volumes, func(v corev1.Volume) bool { return v.Ephemeral != nil }))
}

// overfull returns a resource in which a placeholder of the given size would not fit beside its node's pods.
func overfull(node *fw.Node, size fw.Resources) (resource string) {
	pods := node.Soon
	pods.Used.Sub(&node.Placeholder)
	fit.Demand{Requests: &size}.Shortfalls(node, &pods, func(s fit.Shortfall) { resource = cmp.Or(resource, s.Resource) })
	return resource
}
