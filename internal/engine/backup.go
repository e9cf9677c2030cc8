package engine

import (
	"cmp"
	"math"
	"slices"
	"strings"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
)

// Radii says where pods with a latency bound may run and have their backups.
type Radii interface {
	// Radius returns the nodes within all the pod's bounds, by name, or why there is no telling.
	Radius(pod *fw.Pod) ([]*fw.Node, *fw.Wait)
	// RoundTrips returns the time from each bound's origin to a node, infinite if it is not measured.
	RoundTrips(pod *fw.Pod) (func(bound int, node *fw.Node) float64, *fw.Wait)
	// Followers returns the pods whose origin this one is.
	Followers(pod *fw.Pod) []*fw.Pod
}

func wantsBackup(pod *fw.Pod) bool { return pod.Bounds != nil && !pod.Bounds.NoBackup && !pod.Daemon }

// backup is a node that could hold room for a pod, and what that would cost.
type backup struct {
	// node is nil for a pod that goes without.
	node *fw.Node
	fit  fitness
	// memory and cpu are the placeholder's growth.
	memory, cpu int64
}

// proposed is the growth of the pair that the joint plan proposes, so that it
// comes before any that is cheaper for the one pod alone.
const proposed = -1

func (b *backup) compare(o *backup) int {
	return cmp.Or(int(o.fit)-int(b.fit), cmp.Compare(b.memory, o.memory), cmp.Compare(b.cpu, o.cpu))
}

// backupRule is the Examiner that lets a bounded pod only onto a host with which some backup goes.
type backupRule struct{ e *Engine }

func (backupRule) Touches(pod *fw.Pod) bool { return pod.Bounds != nil }

func (r backupRule) Examine(pod *fw.Pod) (fw.Examination, *fw.Wait) { return r.e.pairing(pod), nil }

// pairing finds the cheapest backup for each host of one pod.
type pairing struct {
	e     *Engine
	pod   *fw.Pod
	spare fw.Resources
	// options, cheapest first, are priced for a host of which they cover no pod yet.
	// For any other host they cost at least as much.
	options []backup
	listed  bool
	// chosen goes with the host that was judged last.
	chosen  *backup
	refusal *fw.Refusal
}

func (e *Engine) pairing(pod *fw.Pod) *pairing {
	return &pairing{e: e, pod: pod, spare: cluster.Spare(pod.Shape)}
}

func (p *pairing) Judge(host *fw.Node) (now bool, refusal *fw.Refusal) {
	if p.chosen = p.pick(host); p.chosen != nil {
		return p.chosen.fit == fitsNow, nil
	}
	if _, replaces := p.e.replacing[p.pod]; replaces {
		p.chosen = &backup{fit: fitsNow, memory: math.MaxInt64}
		return true, nil
	}
	if p.refusal == nil {
		radius, _ := p.e.radii.Radius(p.pod)
		detail := fw.Sayf("a node could host it, but of the %d in its radius no other can hold room for a backup", len(radius))
		if len(radius) == 1 {
			detail = fw.Sayf("its radius has only the node %s, and a backup needs a second", host.Name)
		}
		p.refusal = &fw.Refusal{Cause: "no backup goes with it", Wait: &fw.Wait{Reason: fw.NoBackup, Detail: detail, MoreNodesHelp: true}}
	}
	return false, p.refusal
}

// pick returns nil if no backup goes with the host.
func (p *pairing) pick(host *fw.Node) *backup {
	switch proposal := p.e.proposals[p.pod]; {
	case !wantsBackup(p.pod) && proposal.host == host:
		return &backup{fit: fitsNow, memory: proposed}
	case !wantsBackup(p.pod):
		return &backup{fit: fitsNow}
	case proposal.host == host && p.inRadius(proposal.backup):
		if b, _ := p.price(proposal.backup, host); b.fit != fitsNever {
			b.memory = proposed
			return &b
		}
	}
	var best backup
	for _, option := range p.list() {
		if best.fit != fitsNever && best.compare(&option) <= 0 {
			break
		}
		if b, _ := p.price(option.node, host); option.node != host && b.compare(&best) < 0 && b.fit != fitsNever {
			best = b
		}
	}
	if best.fit == fitsNever {
		return nil
	}
	return &best
}

func (p *pairing) inRadius(node *fw.Node) bool {
	trip, wait := p.e.radii.RoundTrips(p.pod)
	return node != nil && wait == nil && p.pod.Bounds.Broken(trip, node) < 0
}

func (p *pairing) list() []backup {
	if p.listed {
		return p.options
	}
	for _, node := range p.e.possibleBackups(p.pod) {
		if b, _ := p.price(node, nil); b.fit != fitsNever {
			p.options = append(p.options, b)
		}
	}
	slices.SortFunc(p.options, func(a, b backup) int {
		return cmp.Or(a.compare(&b), cmp.Compare(b.node.Free(&b.node.Soon, fw.Memory), a.node.Free(&a.node.Soon, fw.Memory)), strings.Compare(a.node.Name, b.node.Name))
	})
	p.listed = true
	return p.options
}

// price also returns the growth, in every resource.
func (p *pairing) price(node, host *fw.Node) (backup, fw.Resources) {
	growth := p.e.c.Growth(node, host, p.spare)
	b := backup{node: node, fit: fitsNow, memory: growth.Memory, cpu: growth.CPU}
	for name, amount := range growth.All {
		if amount > node.Free(&node.Soon, name) || p.keptFromIt(node) {
			return backup{node: node}, growth
		} else if amount > node.Free(&node.Now, name) {
			b.fit = fitsSoon
		}
	}
	return b, growth
}

// keptFromIt reports whether a new pod's backup would take room that is reserved for another gang.
func (p *pairing) keptFromIt(node *fw.Node) bool {
	return p.pod.State == fw.Waiting && slices.ContainsFunc(p.e.reservations.byNode[node], func(r *reservation) bool { return r.gang != p.pod.Gang })
}

// possibleBackups returns the nodes of a pod's radius that its node filters allow.
func (e *Engine) possibleBackups(pod *fw.Pod) []*fw.Node {
	radius, _ := e.radii.Radius(pod)
	return slices.DeleteFunc(slices.Clone(radius), func(node *fw.Node) bool { return e.barsBackup(pod, node) != nil })
}

// barsBackup heeds only the filters that judge a node by what it is, not by its present load.
func (e *Engine) barsBackup(pod *fw.Pod, node *fw.Node) *fw.Refusal {
	for _, filter := range cmp.Or(e.profileOf(pod.Gang), e.profiles[e.DefaultProfile]).filters {
		if refusal := filter.Filter(pod.Shape, node); refusal != nil && refusal.Lasting && refusal.Wait == nil {
			return refusal
		}
	}
	return nil
}

// narrow keeps the search for a bounded pod's host to its radius.
func (e *Engine) narrow(pod *fw.Pod, within *fw.NodeSet) *fw.NodeSet {
	if pod.Bounds == nil || within != nil {
		return within
	}
	radius, _ := e.radii.Radius(pod)
	return &fw.NodeSet{Nodes: radius}
}

func (e *Engine) setBackup(pod *fw.Pod, node *fw.Node) {
	at := pod.Position
	at.Backup = node
	e.c.Move(pod, at)
}
