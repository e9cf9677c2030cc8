package cluster

import (
	"iter"

	"k8s.io/apimachinery/pkg/types"

	fw "github.com/berth-scheduler/berth/framework"
)

// Membership is a pod's place in a gang. It is zero for another scheduler's pod.
type Membership struct {
	Gang  *fw.Gang
	Group *fw.Group
}

// SetPod adds a pod, whose State is then Gone, or updates one in place. With a
// zero position it removes the pod.
func (c *Cluster) SetPod(pod *fw.Pod, info fw.PodInfo, in Membership, at fw.Position) {
	before := *pod
	c.count(pod, -1)
	if asks(pod) {
		c.countDemand(pod, -1)
	}
	info.Shape = c.swapShape(&before, info.Shape, at.State)
	pod.PodInfo, pod.Position = info, at
	pod.Gang, pod.Group = in.Gang, in.Group
	if at.State == fw.Gone {
		pod.Gang, pod.Group = nil, nil
	}
	c.count(pod, +1)
	if asks(pod) {
		c.countDemand(pod, +1)
	}
	c.relist(pod, &before)

	for _, node := range [...]*fw.Node{before.Node, pod.Node} {
		if node != nil {
			c.touch(node)
		}
	}
	c.announce(pod, before.Position)
	c.noteBounds(pod, &before)
	c.noteIfVacant(before.Node)
	c.events.notePod(pod, &before)
	if pod.State != fw.Waiting && pod.State != fw.Binding {
		c.Nominate(pod, "")
	}
}

// SetPosition moves a pod outside any transaction, as when its bind has failed.
func (c *Cluster) SetPosition(pod *fw.Pod, at fw.Position) {
	c.SetPod(pod, pod.PodInfo, Membership{pod.Gang, pod.Group}, at)
}

// relist keeps the lists of pods by gang and by controller.
func (c *Cluster) relist(pod, before *fw.Pod) {
	if pod.Gang != before.Gang {
		if old := before.Gang; old != nil {
			if old.Pods = remove(old.Pods, pod); len(old.Pods) == 0 {
				delete(c.gangs, old)
				delete(c.staged, old)
				delete(c.raised, old)
			}
		}
		if pod.Gang != nil {
			pod.Gang.Pods = append(pod.Gang.Pods, pod)
			c.gangs[pod.Gang] = struct{}{}
		}
	}
	controller := func(p *fw.Pod) types.UID {
		if p.Gang == nil || p.StandIn {
			return ""
		}
		return p.Controller
	}
	if was, is := controller(before), controller(pod); c.byController != nil && was != is {
		if c.byController[was] = remove(c.byController[was], pod); len(c.byController[was]) == 0 {
			delete(c.byController, was)
		}
		if is != "" {
			c.byController[is] = append(c.byController[is], pod)
		}
	}
}

// PodsOf returns berth's pods that have the given controller, in no fixed order.
func (c *Cluster) PodsOf(controller types.UID) []*fw.Pod {
	if c.byController == nil {
		c.byController = map[types.UID][]*fw.Pod{}
		for gang := range c.gangs {
			for _, pod := range gang.Pods {
				if pod.Controller != "" && !pod.StandIn {
					c.byController[pod.Controller] = append(c.byController[pod.Controller], pod)
				}
			}
		}
	}
	return c.byController[controller]
}

// count enters a pod in every total, or with sign -1 takes it out.
func (c *Cluster) count(pod *fw.Pod, sign int) {
	if pod.Node != nil {
		c.countOnNode(pod, sign)
	}
	if pod.Backup != nil {
		c.countInPlaceholder(pod, sign)
	}
	if pod.State.Planned() || pod.State == fw.Binding {
		c.starting += sign
	}
	if pod.State == fw.Leaving {
		if sign > 0 {
			c.leaving[pod] = struct{}{}
		} else {
			delete(c.leaving, pod)
		}
	}
	if pod.Gang != nil {
		countInGroups(pod, sign)
		countInOwner(pod, sign)
		c.countInAccounts(pod, sign)
	}
}

func countInGroups(pod *fw.Pod, sign int) {
	for g := pod.Group; g != nil && !pod.Later; g = g.Parent {
		switch {
		case pod.State == fw.Promised:
			g.Active += sign
			g.Promised += sign
		case pod.State == fw.Placed:
			g.Active += sign
			g.Placed += sign
		case pod.State.Active():
			g.Active += sign
		case pod.Eligible():
			g.Waiting += sign
		case pod.State == fw.Succeeded:
			g.Succeeded += sign
		}
	}
}

// SetGang gives a gang a new spec, whose groups must be new ones. groupOf finds
// each member's leaf among them.
func (c *Cluster) SetGang(gang *fw.Gang, spec fw.GangSpec, groupOf func(*fw.Pod) *fw.Group) {
	for _, pod := range gang.Pods {
		c.countInQueue(pod, -1)
	}
	c.events.noteGang(gang, &spec)
	queue, preemptible := gang.Queue, gang.Preemptible
	gang.GangSpec = spec
	if len(spec.Later) > 0 {
		c.shareShapes(spec.Later)
		c.staged[gang] = struct{}{}
	} else if len(c.staged) > 0 {
		delete(c.staged, gang)
	}
	c.assignQueue(gang)
	for _, pod := range gang.Pods {
		pod.Group = groupOf(pod)
		countInGroups(pod, +1)
		c.countInQueue(pod, +1)
	}
	if gang.Queue != queue || gang.Preemptible != preemptible {
		c.announceTerms(gang)
	}
}

// announceTerms tells of a gang's pods on nodes that they are now charged differently.
func (c *Cluster) announceTerms(gang *fw.Gang) {
	for _, pod := range gang.Pods {
		if pod.Node != nil {
			c.touch(pod.Node)
			c.announce(pod, pod.Position)
		}
	}
}

// Pods implements framework.Cluster.
func (c *Cluster) Pods() iter.Seq[*fw.Pod] {
	return func(yield func(*fw.Pod) bool) {
		for _, node := range c.nodes {
			for _, pod := range node.Pods {
				if !yield(pod) {
					return
				}
			}
		}
		for gang := range c.gangs {
			for _, pod := range gang.Pods {
				if pod.Node == nil && pod.State != fw.Succeeded && !yield(pod) {
					return
				}
			}
		}
	}
}
