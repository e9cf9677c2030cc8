package powerbudget

import (
	"fmt"
	"maps"
	"math"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster/power"
	"github.com/berth-scheduler/berth/internal/humanize"
)

// microwatts add up the same in any order.
type microwatts int64

func toMicrowatts(watts float64) microwatts { return microwatts(math.Round(watts * 1e6)) }

func (w microwatts) watts() float64 { return float64(w) / 1e6 }

func (w microwatts) String() string { return humanize.Number(math.Round(w.watts())) + " W" }

// maxNodeWatts keeps the sum over the most nodes from overflowing.
const maxNodeWatts = 1e8

// moment is one of a node's two ledgers. A terminating pod draws until it has gone.
type moment int

const (
	soon moment = iota
	now
)

func (when moment) of(node *fw.Node) *fw.Ledger {
	if when == now {
		return &node.Now
	}
	return &node.Soon
}

// meter follows what each group draws, at the cost of the nodes that change.
type meter struct {
	cluster fw.Cluster
	// budgets are the valid ones, by name.
	budgets   []*budget
	nodes     []metered // by NodeID
	outdated  []*fw.Node
	nodeEpoch uint64
	// version changes with any draw, and reliefs when a group gains room for something that it has refused.
	version, reliefs uint64
}

// metered is a node under some budgets.
type metered struct {
	object *corev1.Node
	model  power.Model
	groups []*group
	draws  [2]microwatts
	// full is the most that it can draw.
	full     microwatts
	outdated bool
}

// group is the nodes that share one budget. It is a framework.Limit.
type group struct {
	budget *budget
	name   string
	nodes  []*fw.Node
	draws  [2]microwatts
	// leastRefused is the least that a pod was refused for since the group last had room for that.
	leastRefused [2]microwatts

	// refusal is the last one, for a pod that adds so much to such a draw.
	refusal    *fw.Refusal
	refusalFor [2]microwatts
}

const noneRefused = microwatts(math.MaxInt64)

func (m *meter) restart(budgets []*budget) {
	m.budgets, m.nodes, m.outdated = budgets, nil, nil
	for _, b := range budgets {
		b.groups = map[string]*group{}
	}
	m.regroup()
}

// outdate skips nil, and a node that is newer than the last update.
func (m *meter) outdate(node *fw.Node) {
	if node != nil && int(node.ID) < len(m.nodes) && !m.nodes[node.ID].outdated {
		m.nodes[node.ID].outdated, m.outdated = true, append(m.outdated, node)
	}
}

func (m *meter) update() *meter {
	if len(m.budgets) > 0 && m.nodeEpoch != m.cluster.NodeEpoch() {
		m.regroup()
	}
	if len(m.outdated) > 0 {
		m.measureOutdated()
	}
	return m
}

func (m *meter) measureOutdated() {
	for _, node := range m.outdated {
		m.nodes[node.ID].measure(node)
	}
	for _, node := range m.outdated {
		for _, g := range m.nodes[node.ID].groups {
			if g.budget.most-g.draws[soon] >= g.leastRefused[soon] || g.budget.most-g.draws[now] >= g.leastRefused[now] {
				g.leastRefused = [2]microwatts{noneRefused, noneRefused}
				m.reliefs++
			}
		}
	}
	m.outdated = m.outdated[:0]
	m.version++
}

// regroup follows changes to nodes. Only those that have changed are matched again.
func (m *meter) regroup() {
	m.nodeEpoch = m.cluster.NodeEpoch()
	m.version++
	m.reliefs++
	for _, b := range m.budgets {
		for _, g := range b.groups {
			g.nodes, g.draws = g.nodes[:0], [2]microwatts{}
		}
	}
	nodes := m.cluster.Nodes()
	m.nodes = append(m.nodes, make([]metered, len(nodes)-len(m.nodes))...)
	for _, node := range nodes {
		n := &m.nodes[node.ID]
		if n.object != node.Object {
			*n = m.match(node)
		}
		n.draws = [2]microwatts{}
		n.measure(node)
		for _, g := range n.groups {
			g.nodes = append(g.nodes, node)
		}
	}
	for _, b := range m.budgets {
		maps.DeleteFunc(b.groups, func(_ string, g *group) bool { return len(g.nodes) == 0 })
	}
}

func (m *meter) match(node *fw.Node) metered {
	n := metered{object: node.Object}
	if node.Object == nil {
		return n
	}
	for _, b := range m.budgets {
		value, labelled := node.Object.Labels[b.spec.Per]
		if b.spec.Per != "" && !labelled || !b.selector.Matches(labels.Set(node.Object.Labels)) {
			continue
		}
		if b.groups[value] == nil {
			b.groups[value] = &group{budget: b, name: value, leastRefused: [2]microwatts{noneRefused, noneRefused}}
		}
		n.groups = append(n.groups, b.groups[value])
	}
	n.model, _ = power.Of(&node.NodeInfo)
	n.full = n.drawAt(power.Full)
	return n
}

// drawAt never counts on an empty node being asleep.
func (n *metered) drawAt(load power.Load) microwatts {
	return toMicrowatts(min(n.model.Watts(load, false), maxNodeWatts))
}

func (n *metered) measure(node *fw.Node) {
	n.outdated = false
	if len(n.groups) == 0 {
		return
	}
	draws := [2]microwatts{soon: n.drawAt(power.LoadIn(node, &node.Soon))}
	draws[now] = draws[soon]
	if node.Unsettled > 0 {
		draws[now] = n.drawAt(power.LoadIn(node, &node.Now))
	}
	for _, g := range n.groups {
		g.draws[soon] += draws[soon] - n.draws[soon]
		g.draws[now] += draws[now] - n.draws[now]
	}
	n.draws = draws
}

func (n *metered) adds(shape *fw.Shape, node *fw.Node, gpus []int, when moment) microwatts {
	ledger, wakes := when.of(node), shape.Slice.Devices
	for _, gpu := range gpus {
		if ledger.Held(gpu) > 0 {
			wakes--
		}
	}
	return n.drawAt(power.LoadIn(node, ledger).With(shape, node, wakes)) - n.draws[when]
}

// sumKept works out what some pods will add to each group. The model stops at a full node, which allows for the pods that must leave first.
func (m *meter) sumKept(kept map[*group]microwatts, shapes map[*fw.Node][]*fw.Shape) {
	clear(kept)
	for node, some := range shapes {
		n, load := &m.nodes[node.ID], power.LoadIn(node, &node.Soon)
		for _, shape := range some {
			load = load.With(shape, node, shape.Slice.Devices)
		}
		for _, g := range n.groups {
			kept[g] += n.drawAt(load) - n.draws[soon]
		}
	}
}

// Nodes implements framework.Limit.
func (g *group) Nodes() []*fw.Node { return g.nodes }

// Refusal implements framework.Limit. More nodes would only add their idle watts.
func (g *group) Refusal(adds int64) *fw.Refusal {
	amounts := [2]microwatts{g.draws[soon], microwatts(adds)}
	if g.refusal != nil && g.refusalFor == amounts {
		return g.refusal
	}
	which := "power budget " + g.budget.name
	if per := g.budget.spec.Per; per != "" {
		which += " for " + per + "=" + g.name
	}
	most := g.budget.most
	detail := sync.OnceValue(func() string {
		return fmt.Sprintf("%s is %s, of which %s are drawn, and this needs %s", which, most, amounts[0], amounts[1])
	})
	g.refusal, g.refusalFor = &fw.Refusal{Cause: "past the " + which, Wait: &fw.Wait{Reason: fw.PowerBudget, Detail: fw.Words(detail)}}, amounts
	return g.refusal
}
