package poweraware

import (
	"math/rand/v2"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster/power"
)

// wattsPerMove is what moves must save, on average, to be worth the disruption.
const wattsPerMove = 10

// batch is the planning problem, on arrays of its own. It is only read, so islands can share it.
type batch struct {
	*Args
	nodes []batchNode
	genes []gene
	// empty is the nodes with no gene on them.
	empty []nodeUsage
}

type batchNode struct {
	node        *fw.Node
	model       power.Model
	allocatable [3]float64
	// free is what is free now. A pod that moves away frees none, as it leaves only later.
	free usage
}

// usage is millicores, bytes, pods and whole GPUs.
type usage [4]int64

type nodeUsage struct {
	// taken counts against what the node has free. used is what the criteria are computed from.
	taken, used  usage
	workloadPods int
}

type gene struct {
	size    usage
	home    int32
	choices []int32
	running bool
}

// plan is a node for each gene.
type plan struct {
	at     []int32
	usages []nodeUsage
	moves  int

	values   row
	rank     int
	crowding float64
}

func (p *Policy) newBatch(genes []fw.Gene) *batch {
	b := &batch{Args: &p.Args}
	index := map[*fw.Node]int32{}
	indexOf := func(node *fw.Node) int32 {
		if i, known := index[node]; known {
			return i
		}
		s, n := p.stateOf(node), batchNode{node: node}
		n.model, n.allocatable = s.model, s.allocatable
		for i, name := range [...]string{fw.CPU, fw.Memory, fw.Pods, fw.GPU} {
			n.free[i] = min(node.Free(&node.Now, name), node.Free(&node.Soon, name))
		}
		used := podRequests(node)
		u := nodeUsage{used: usage{used.CPU, used.Memory, used.Pods, s.load.BusyGPUs}}
		if power.HoldsRoom(node) {
			u.workloadPods++
		}
		for _, pod := range node.Pods {
			if pod.State.Active() && !pod.Daemon {
				u.workloadPods++
			}
		}
		index[node], b.nodes, b.empty = int32(len(b.nodes)), append(b.nodes, n), append(b.empty, u)
		return index[node]
	}
	shared := map[**fw.Node][]int32{}
	for _, g := range genes {
		r := &g.Pod.Shape.Requests
		next := gene{size: usage{r.CPU, r.Memory, r.Pods, r.GPUs}, running: g.Pod.State == fw.Running}
		if len(g.Nodes) > 0 {
			if shared[&g.Nodes[0]] == nil {
				for _, node := range g.Nodes {
					shared[&g.Nodes[0]] = append(shared[&g.Nodes[0]], indexOf(node))
				}
			}
			next.choices = shared[&g.Nodes[0]]
		}
		next.home = indexOf(g.Home)
		if next.running {
			b.empty[next.home].addPod(&next, next.home, -1)
		}
		b.genes = append(b.genes, next)
	}
	return b
}

func (u *nodeUsage) addPod(g *gene, at int32, sign int64) {
	for i, amount := range g.size {
		u.used[i] += sign * amount
		if !g.running || at != g.home {
			u.taken[i] += sign * amount
		}
	}
	u.workloadPods += int(sign)
}

func (u *nodeUsage) load() power.Load {
	return power.Load{Millicores: u.used[0], BusyGPUs: u.used[3], Awake: u.workloadPods > 0}
}

const unassigned = -1

// start returns a plan with each running pod on its own node. The others are on their home nodes if placed is set, else unassigned.
func (b *batch) start(placed bool) *plan {
	p := &plan{at: slices.Repeat([]int32{unassigned}, len(b.genes)), usages: slices.Clone(b.empty)}
	for i, g := range b.genes {
		if placed || g.running {
			b.assign(p, i, g.home)
		}
	}
	return p
}

func (p *plan) clone() *plan {
	return &plan{at: slices.Clone(p.at), usages: slices.Clone(p.usages), moves: p.moves}
}

func (b *batch) assign(p *plan, i int, to int32) {
	g := &b.genes[i]
	count := func(at int32, sign int64) {
		if at == unassigned {
			return
		}
		p.usages[at].addPod(g, at, sign)
		if g.running && at != g.home {
			p.moves += int(sign)
		}
	}
	count(p.at[i], -1)
	count(to, +1)
	p.at[i] = to
}

func (b *batch) fits(p *plan, i int, to int32) bool {
	g := &b.genes[i]
	if to == p.at[i] || g.running && to == g.home {
		return true
	}
	for r, amount := range g.size {
		if amount > b.nodes[to].free[r]-p.usages[to].taken[r] {
			return false
		}
	}
	return !g.running || p.at[i] != g.home || p.moves < b.Moves
}

// cheapest returns the node, of those given, that gains the least watts by the gene, or unassigned.
func (b *batch) cheapest(p *plan, i int, nodes []int32, lookAhead bool) int32 {
	best, least, size := int32(unassigned), 0.0, &b.genes[i].size
	for _, at := range nodes {
		if at == p.at[i] || !b.fits(p, i, at) {
			continue
		}
		before := p.usages[at].load()
		after := power.Load{Millicores: before.Millicores + size[0], BusyGPUs: before.BusyGPUs + size[3], Awake: true}
		if gain := b.nodes[at].model.Gain(before, after, b.EmptyNodesSleep, lookAhead); best == unassigned || gain < least {
			best, least = at, gain
		}
	}
	return best
}

// leastGain places the waiting pods one by one where they add the least, or returns nil if one does not fit.
func (b *batch) leastGain(lookAhead bool) *plan {
	p := b.start(false)
	for i, g := range b.genes {
		if g.running {
			continue
		}
		at := b.cheapest(p, i, g.choices, lookAhead)
		if at == unassigned {
			return nil
		}
		b.assign(p, i, at)
	}
	return b.evaluate(p)
}

func (b *batch) watts(p *plan) (watts float64) {
	for i := range p.usages {
		watts += b.nodes[i].model.Watts(p.usages[i].load(), b.EmptyNodesSleep)
	}
	return watts
}

// evaluate fills in a plan's criteria. If its moves save less than wattsPerMove each, they are undone first.
func (b *batch) evaluate(p *plan) *plan {
	p.values = row{colPower: b.watts(p)}
	if p.moves > 0 {
		unmoved := p.clone()
		for i, g := range b.genes {
			if g.running && unmoved.at[i] != g.home {
				b.assign(unmoved, i, g.home)
			}
		}
		if b.watts(unmoved)-p.values[colPower] < wattsPerMove*float64(p.moves) {
			return b.evaluate(unmoved)
		}
	}
	var spread [3]moments
	n := float64(len(b.nodes))
	for at, u := range p.usages {
		for i := range spread {
			spread[i].add(float64(u.used[i]))
		}
		for i := range 2 {
			p.values[colCPUFragmentation+i] += unused(float64(u.used[i]), b.nodes[at].allocatable[i]) / n
		}
	}
	for i, m := range spread {
		p.values[colCPUBalance+i] = m.variation(n, 0, 0)
	}
	return p
}

// cross takes each gene from either parent, as far as there is room.
func (b *batch) cross(random *rand.Rand, mother, father *plan) *plan {
	child := mother.clone()
	for i, at := range father.at {
		if at != child.at[i] && random.IntN(2) == 0 && b.fits(child, i, at) {
			b.assign(child, i, at)
		}
	}
	return child
}

// sampled is how many nodes are priced for each pod of a node that is emptied.
const sampled = 64

// mutate moves one pod, or empties its node.
func (b *batch) mutate(random *rand.Rand, p *plan) *plan {
	i := random.IntN(len(b.genes))
	if choices := b.genes[i].choices; len(choices) > 0 && random.IntN(2) == 0 {
		if to := choices[random.IntN(len(choices))]; b.fits(p, i, to) {
			b.assign(p, i, to)
		}
		return p
	}
	emptied := p.at[i]
	for j, at := range p.at {
		if at != emptied {
			continue
		}
		choices := b.genes[j].choices
		if len(choices) > sampled {
			choices = choices[random.IntN(len(choices)-sampled+1):][:sampled]
		}
		if to := b.cheapest(p, j, choices, false); to != unassigned {
			b.assign(p, j, to)
		}
	}
	return p
}
