package cluster

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	fw "github.com/berth-scheduler/berth/framework"
)

// Placeholder is the room that a node holds for the pods whose backup it is.
// One host fails at a time, so its size is the largest of the hosts' loads.
type Placeholder struct {
	Node *fw.Node
	Size fw.Resources

	pods  map[*fw.Pod]struct{}
	loads map[*fw.Node]fw.Resources
	// lifted keeps the size out of the node's ledgers.
	lifted bool
}

// backups is the model's state for pods with a latency bound.
type backups struct {
	bounded      map[*fw.Pod]struct{}
	placeholders map[*fw.Node]*Placeholder
	// orphans stand for lost pods that were deleted before they were replaced.
	orphans map[*fw.Pod]struct{}
}

// Spare returns what a backup holds for a pod. Part of a GPU counts as all of it.
func Spare(shape *fw.Shape) fw.Resources {
	spare := shape.Requests
	spare.GPUs = fw.AddCapped(spare.GPUs, int64(shape.Slice.Devices))
	return spare
}

// Lost reports whether a pod waits in a placeholder because its host has failed.
func Lost(pod *fw.Pod) bool { return pod.Backup != nil && pod.Node.Failed() && !pod.State.Planned() }

// Bounded yields berth's unfinished pods that have a latency bound, and the orphans, in no fixed order.
func (b *backups) Bounded(yield func(*fw.Pod) bool) {
	for _, set := range [...]map[*fw.Pod]struct{}{b.bounded, b.orphans} {
		for pod := range set {
			if !yield(pod) {
				return
			}
		}
	}
}

// HasBounded reports whether Bounded yields anything.
func (b *backups) HasBounded() bool { return len(b.bounded)+len(b.orphans) > 0 }

// Placeholders returns those on nodes that have not failed, by node name.
func (b *backups) Placeholders() []*Placeholder {
	all := slices.DeleteFunc(slices.Collect(maps.Values(b.placeholders)), func(p *Placeholder) bool { return p.Node.Failed() })
	slices.SortFunc(all, func(x, y *Placeholder) int { return strings.Compare(x.Node.Name, y.Node.Name) })
	return all
}

// Pods returns the covered pods by name.
func (p *Placeholder) Pods() []*fw.Pod { return slices.SortedFunc(maps.Keys(p.pods), ByName) }

// Load returns what the failure of a host would ask of the placeholder.
func (p *Placeholder) Load(host *fw.Node) fw.Resources { return p.loads[host] }

// ByName orders pods by namespace and name.
func ByName(a, b *fw.Pod) int {
	return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name), cmp.Compare(a.UID, b.UID))
}

// Growth returns by how much a node's placeholder would grow to cover one more
// pod on a host. A nil host is one of which it covers no pod.
func (b *backups) Growth(backup, host *fw.Node, spare fw.Resources) fw.Resources {
	p := b.placeholders[backup]
	if p == nil {
		return spare
	}
	load := p.loads[host]
	spare.Add(&load)
	return excess(&spare, &p.Size)
}

// Lift takes a node's placeholder out of its ledgers, or puts it back, inside the transaction.
func (c *Cluster) Lift(node *fw.Node, lifted bool) {
	set := func(lifted bool) {
		p := c.placeholderOn(node)
		p.lifted = lifted
		c.hold(p)
	}
	was := c.placeholderOn(node).lifted
	set(lifted)
	c.OnRollBack(func() { set(was) })
}

func (b *backups) placeholderOn(node *fw.Node) *Placeholder {
	if b.placeholders[node] == nil {
		b.placeholders[node] = &Placeholder{Node: node, pods: map[*fw.Pod]struct{}{}, loads: map[*fw.Node]fw.Resources{}}
	}
	return b.placeholders[node]
}

// countInPlaceholder adds a pod to its backup's placeholder, or with sign -1 takes it out.
func (c *Cluster) countInPlaceholder(pod *fw.Pod, sign int) {
	p := c.placeholderOn(pod.Backup)
	if sign > 0 {
		p.add(pod)
	} else {
		p.remove(pod)
	}
	c.hold(p)
}

func (p *Placeholder) add(pod *fw.Pod) {
	load, spare := p.loads[pod.Node], Spare(pod.Shape)
	load.Add(&spare)
	p.pods[pod], p.loads[pod.Node] = struct{}{}, load
	p.growTo(load)
}

func (p *Placeholder) growTo(load fw.Resources) {
	growth := excess(&load, &p.Size)
	p.Size.Add(&growth)
}

func (p *Placeholder) remove(pod *fw.Pod) {
	delete(p.pods, pod)
	load, spare := p.loads[pod.Node], Spare(pod.Shape)
	if p.Size = (fw.Resources{}); saturated(&load) {
		clear(p.loads)
		for other := range p.pods {
			p.add(other)
		}
		return
	}
	load.Sub(&spare)
	if p.loads[pod.Node] = load; load.Pods == 0 {
		delete(p.loads, pod.Node)
	}
	for _, load := range p.loads {
		p.growTo(load)
	}
}

// hold makes the node's ledgers count the placeholder as it now is.
func (c *Cluster) hold(p *Placeholder) {
	node, size := p.Node, p.Size
	if p.lifted {
		size = fw.Resources{}
	} else if len(p.pods) == 0 {
		delete(c.placeholders, node)
		c.noteIfVacant(node)
	}
	old := node.Placeholder
	if size.Covers(&old) && old.Covers(&size) {
		return
	}
	node.Placeholder = size
	for _, l := range [...]*fw.Ledger{&node.Now, &node.Soon} {
		if saturated(&l.Used) {
			recount(node, l)
		} else {
			l.Used.Sub(&old)
			l.Used.Add(&size)
		}
	}
	c.touch(node)
}

// noteBounds keeps the set of bounded pods, and the claim of a lost one that is deleted.
func (c *Cluster) noteBounds(pod, before *fw.Pod) {
	if pod.Bounds != nil && pod.Gang != nil && pod.State != fw.Succeeded {
		c.bounded[pod] = struct{}{}
	} else if before.Bounds != nil {
		delete(c.bounded, pod)
	}
	if pod.State == fw.Gone && Lost(before) {
		c.AddOrphan(c.CoverOf(before), before.Backup)
	}
}
