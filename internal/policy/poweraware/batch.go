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
	sites []site
	genes []gene
	// empty is the sites with no gene on them.
	empty []tally
}

type site struct {
	node  *fw.Node
	model power.Model
	has   [3]float64
	// room is what is free now. A pod that moves away frees none, as it leaves only later.
	room usage
}

// usage is millicores, bytes, pods and whole GPUs.
type usage [4]int64

type tally struct {
	// taken counts against the site's room, and used for its criteria.
	taken, used usage
	guests      int
}

type gene struct {
	size    usage
	home    int32
	choices []int32
	running bool
}

// plan is a site for each gene.
type plan struct {
	at      []int32
	tallies []tally
	moves   int

	values   row
	rank     int
	crowding float64
}

func (p *Policy) newBatch(genes []fw.Gene) *batch {
	b := &batch{Args: &p.Args}
	index := map[*fw.Node]int32{}
	siteOf := func(node *fw.Node) int32 {
		if i, known := index[node]; known {
			return i
		}
		h, s := p.host(node), site{node: node}
		s.model, s.has = h.model, h.has
		for i, name := range [...]string{fw.CPU, fw.Memory, fw.Pods, fw.GPU} {
			s.room[i] = min(node.Free(&node.Now, name), node.Free(&node.Soon, name))
		}
		used := working(node)
		t := tally{used: usage{used.CPU, used.Memory, used.Pods, h.load.BusyGPUs}}
		if power.HoldsRoom(node) {
			t.guests++
		}
		for _, pod := range node.Pods {
			if pod.State.Active() && !pod.Daemon {
				t.guests++
			}
		}
		index[node], b.sites, b.empty = int32(len(b.sites)), append(b.sites, s), append(b.empty, t)
		return index[node]
	}
	shared := map[**fw.Node][]int32{}
	for _, g := range genes {
		r := &g.Pod.Shape.Requests
		next := gene{size: usage{r.CPU, r.Memory, r.Pods, r.GPUs}, running: g.Pod.State == fw.Running}
		if len(g.Nodes) > 0 {
			if shared[&g.Nodes[0]] == nil {
				for _, node := range g.Nodes {
					shared[&g.Nodes[0]] = append(shared[&g.Nodes[0]], siteOf(node))
				}
			}
			next.choices = shared[&g.Nodes[0]]
		}
		if next.home = siteOf(g.Home); next.running {
			b.empty[next.home].count(&next, next.home, -1)
		}
		b.genes = append(b.genes, next)
	}
	return b
}

func (t *tally) count(g *gene, at int32, sign int64) {
	for i, amount := range g.size {
		if t.used[i] += sign * amount; !g.running || at != g.home {
			t.taken[i] += sign * amount
		}
	}
	t.guests += int(sign)
}

func (t *tally) load() power.Load {
	return power.Load{Millicores: t.used[0], BusyGPUs: t.used[3], Awake: t.guests > 0}
}

const nowhere = -1

// start returns a plan with the running pods at home, and the others there too or nowhere.
func (b *batch) start(placed bool) *plan {
	p := &plan{at: slices.Repeat([]int32{nowhere}, len(b.genes)), tallies: slices.Clone(b.empty)}
	for i, g := range b.genes {
		if placed || g.running {
			b.put(p, i, g.home)
		}
	}
	return p
}

func (p *plan) clone() *plan {
	return &plan{at: slices.Clone(p.at), tallies: slices.Clone(p.tallies), moves: p.moves}
}

func (b *batch) put(p *plan, i int, to int32) {
	g := &b.genes[i]
	count := func(at int32, sign int64) {
		if at == nowhere {
			return
		}
		if p.tallies[at].count(g, at, sign); g.running && at != g.home {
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
		if amount > b.sites[to].room[r]-p.tallies[to].taken[r] {
			return false
		}
	}
	return !g.running || p.at[i] != g.home || p.moves < b.Moves
}

// cheapest returns the site, of those given, that gains the least watts by the gene, or nowhere.
func (b *batch) cheapest(p *plan, i int, sites []int32, lookAhead bool) int32 {
	best, least, size := int32(nowhere), 0.0, &b.genes[i].size
	for _, at := range sites {
		if at == p.at[i] || !b.fits(p, i, at) {
			continue
		}
		before := p.tallies[at].load()
		after := power.Load{Millicores: before.Millicores + size[0], BusyGPUs: before.BusyGPUs + size[3], Awake: true}
		if gain := b.sites[at].model.Gain(before, after, b.EmptyNodesSleep, lookAhead); best == nowhere || gain < least {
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
		if at == nowhere {
			return nil
		}
		b.put(p, i, at)
	}
	return b.evaluate(p)
}

func (b *batch) watts(p *plan) (watts float64) {
	for i := range p.tallies {
		watts += b.sites[i].model.Watts(p.tallies[i].load(), b.EmptyNodesSleep)
	}
	return watts
}

// evaluate fills in a plan's criteria. Moves that do not pay are taken back first.
func (b *batch) evaluate(p *plan) *plan {
	p.values = row{colPower: b.watts(p)}
	if p.moves > 0 {
		still := p.clone()
		for i, g := range b.genes {
			if g.running && still.at[i] != g.home {
				b.put(still, i, g.home)
			}
		}
		if b.watts(still)-p.values[colPower] < wattsPerMove*float64(p.moves) {
			return b.evaluate(still)
		}
	}
	var spread [3]moments
	n := float64(len(b.sites))
	for at, t := range p.tallies {
		for i := range spread {
			spread[i].add(float64(t.used[i]))
		}
		for i := range 2 {
			p.values[colCPUFragmentation+i] += unused(float64(t.used[i]), b.sites[at].has[i]) / n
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
			b.put(child, i, at)
		}
	}
	return child
}

// sampled is how many sites are priced for each pod of a node that is emptied.
const sampled = 64

// mutate moves one pod, or empties its node.
func (b *batch) mutate(random *rand.Rand, p *plan) *plan {
	i := random.IntN(len(b.genes))
	if choices := b.genes[i].choices; len(choices) > 0 && random.IntN(2) == 0 {
		if to := choices[random.IntN(len(choices))]; b.fits(p, i, to) {
			b.put(p, i, to)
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
		if to := b.cheapest(p, j, choices, false); to != nowhere {
			b.put(p, j, to)
		}
	}
	return p
}
