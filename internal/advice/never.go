package advice

import (
	"fmt"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/humanize"
)

// Never says why a step could not start even if every other pod had gone, or returns "".
func (a *Adviser) Never(step *fw.Step) string {
	if why := pastItsQueue(step); why != "" {
		return why
	}
	for _, set := range plan.PodSets(step.Pods) {
		pod := step.Pods[slices.IndexFunc(step.Pods, func(pod *fw.Pod) bool { return pod.Shape == set.Shape })]
		switch room := a.emptyRoom(pod); {
		case room.all == 0:
			return "no node could take its pod, even if it were empty"
		case room.all < set.Count:
			return fmt.Sprintf("the empty cluster would hold only %d of its %d pods", room.all, set.Count)
		case room.inOneDomain < set.Count:
			return fmt.Sprintf("no %s, even if empty, would hold more than %d of its %d pods", requiredLevel(step.Gang.Root.Topology), room.inOneDomain, set.Count)
		}
	}
	return ""
}

func pastItsQueue(step *fw.Step) string {
	for q := step.Gang.Queue; q != nil && !q.Implicit; q = q.Parent {
		for dim, needed := range step.Charge {
			account := &q.Accounts[dim]
			d := account.Dimension
			switch {
			case !account.Bounded:
			case d.Above(needed, account.Limit):
				return fmt.Sprintf("it needs %s, and the limit of queue %s is %s", humanize.WithNoun(d, needed), q.Name, humanize.In(d, account.Limit))
			case !step.Gang.Preemptible && d.Above(needed, account.Quota):
				return fmt.Sprintf("it is not preemptible and needs %s, and the quota of queue %s is %s", humanize.WithNoun(d, needed), q.Name, humanize.In(d, account.Quota))
			}
		}
	}
	return ""
}

// roomKey is all that the room for a pod on empty nodes depends on.
type roomKey struct {
	shape    *fw.Shape
	profile  string
	topology *fw.Constraint
}

// room is how many alike pods the empty nodes would hold.
type room struct{ all, inOneDomain int }

func (a *Adviser) emptyRoom(pod *fw.Pod) room {
	key := roomKey{pod.Shape, pod.Gang.Profile, pod.Gang.Root.Topology}
	if known, has := a.rooms[key]; has {
		return known
	}
	var r room
	byDomain := map[string]int{}
	for _, node := range a.scheduler.Cluster.Nodes() {
		if slots := a.trials.EmptySlots(pod, node); slots > 0 {
			domain := domainOf(node, key.topology)
			byDomain[domain] += slots
			r = room{r.all + slots, max(r.inOneDomain, byDomain[domain])}
		}
	}
	a.rooms[key] = r
	return r
}

func domainOf(node *fw.Node, c *fw.Constraint) (domain string) {
	if c == nil {
		return ""
	}
	for _, level := range c.Levels[:c.Required] {
		domain += node.Object.Labels[level] + "\n"
	}
	return domain
}

func requiredLevel(c *fw.Constraint) string { return c.Levels[c.Required-1] }
