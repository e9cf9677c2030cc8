package poweraware

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	fw "github.com/berth-scheduler/berth/framework"
)

const (
	// maxEnumerated is the most assignments that are simply all tried.
	maxEnumerated = 4096
	islands       = 4
	// Every so many generations each island sends its best few to the next.
	migrationPeriod, migrants = 5, 2
)

// Plan implements framework.Planner with NSGA-II (Deb et al., 2002). Its seeds
// are fixed, and the number of cores changes nothing.
func (p *Policy) Plan(genes []fw.Gene) []*fw.Node {
	b := p.newBatch(genes)
	oneByOne := b.evaluate(b.start(true))
	members := b.enumerate()
	if members == nil {
		members = b.evolve(oneByOne)
	}
	members = append([]*plan{oneByOne}, members...)
	if b.Power.Weight > 0 && b.Power.Type == negative {
		members = slices.DeleteFunc(members, func(m *plan) bool { return m.values[colPower] > oneByOne.values[colPower] })
	}
	// Of plans that are as good, the one with the fewest moves.
	slices.SortStableFunc(members, func(x, y *plan) int { return x.moves - y.moves })
	front := b.front(members)
	rows := make([]row, len(front))
	for i, member := range front {
		rows[i] = member.values
	}
	closeness := b.closeness(tableOf(rows))
	nodes := make([]*fw.Node, len(genes))
	for i, at := range front[slices.Index(closeness, slices.Max(closeness))].at {
		nodes[i] = b.nodes[at].node
	}
	return nodes
}

// enumerate returns every plan, or nil if there are too many.
func (b *batch) enumerate() (all []*plan) {
	options, count := make([][]int32, len(b.genes)), 1
	for i, g := range b.genes {
		options[i] = g.choices
		if !slices.Contains(g.choices, g.home) {
			options[i] = append(slices.Clip(g.choices), g.home)
		}
		count *= len(options[i])
		if count > maxEnumerated && len(b.genes) > 1 {
			return nil
		}
	}
	p := b.start(false)
	var visit func(i int)
	visit = func(i int) {
		if i == len(b.genes) {
			// Only the criteria and the nodes are needed from here on.
			member := b.evaluate(p.clone())
			member.usages, all = nil, append(all, member)
			return
		}
		from := p.at[i]
		for _, to := range options[i] {
			if b.fits(p, i, to) {
				b.assign(p, i, to)
				visit(i + 1)
				b.assign(p, i, from)
			}
		}
	}
	visit(0)
	return all
}

type island struct {
	random  *rand.Rand
	members []*plan
}

func (b *batch) evolve(oneByOne *plan) (union []*plan) {
	seeds := slices.DeleteFunc([]*plan{oneByOne, b.leastGain(false), b.leastGain(true)}, func(p *plan) bool { return p == nil })
	population := make([]island, 1)
	if b.Optimizer == dnsga2 {
		population = make([]island, islands)
	}
	size := max(len(seeds)+1, b.PopulationSize/len(population))
	for i := range population {
		population[i].random = rand.New(rand.NewPCG(uint64(i), 0))
		for n := range size {
			member := seeds[n%len(seeds)].clone()
			if n >= len(seeds) {
				b.mutate(population[i].random, member)
			}
			population[i].members = append(population[i].members, b.evaluate(member))
		}
		population[i].members = b.fittest(population[i].members, size)
	}
	for done := 0; done < b.NumGenerations; done += migrationPeriod {
		var all sync.WaitGroup
		for i := range population {
			all.Go(func() {
				for range min(migrationPeriod, b.NumGenerations-done) {
					b.breed(&population[i], size)
				}
			})
		}
		all.Wait()
		before := slices.Clone(population)
		for i := 0; i < len(population) && len(population) > 1; i++ {
			next := &population[(i+1)%len(population)]
			next.members = slices.Clone(next.members)
			for _, migrant := range before[i].members[:min(migrants, len(before[i].members))] {
				next.members = append(next.members, b.evaluate(migrant.clone()))
			}
			next.members = b.fittest(next.members, size)
		}
	}
	for _, isle := range population {
		union = append(union, isle.members...)
	}
	return union
}

func compareFitness(a, b *plan) int {
	return cmp.Or(a.rank-b.rank, cmp.Compare(b.crowding, a.crowding))
}

// breed makes one generation: binary tournaments, uniform crossover, mutation, and the best of parents and children.
func (b *batch) breed(isle *island, size int) {
	parents, random := isle.members, isle.random
	tournament := func() *plan {
		return slices.MinFunc([]*plan{parents[random.IntN(len(parents))], parents[random.IntN(len(parents))]}, compareFitness)
	}
	for range size {
		isle.members = append(isle.members, b.evaluate(b.mutate(random, b.cross(random, tournament(), tournament()))))
	}
	isle.members = b.fittest(isle.members, size)
}

// dominates reports whether x is no worse than y in any objective, so that y adds nothing to a front.
func (b *batch) dominates(criteria *[columns]Criterion, x, y *plan) bool {
	for col := range criteria {
		c := &criteria[col]
		if worse := x.values[col] - y.values[col]; c.Weight > 0 && math.Abs(worse) > 1e-9 && (worse > 0) != (c.Type == positive) {
			return false
		}
	}
	return true
}

// front returns the members that no other dominates. Of equal ones it keeps the first.
func (b *batch) front(members []*plan) (front []*plan) {
	criteria := b.criteria()
	for _, member := range members {
		if !slices.ContainsFunc(front, func(other *plan) bool { return b.dominates(&criteria, other, member) }) {
			front = append(slices.DeleteFunc(front, func(other *plan) bool { return b.dominates(&criteria, member, other) }), member)
		}
	}
	return front
}

// fittest returns so many members, by front and then by crowding distance.
func (b *batch) fittest(members []*plan, size int) (kept []*plan) {
	for rank := 0; len(kept) < size && len(members) > 0; rank++ {
		front := b.front(members)
		members = slices.DeleteFunc(members, func(m *plan) bool { return slices.Contains(front, m) })
		for _, member := range front {
			member.rank, member.crowding = rank, 0
		}
		for col, c := range b.criteria() {
			if c.Weight == 0 {
				continue
			}
			slices.SortStableFunc(front, func(x, y *plan) int { return cmp.Compare(x.values[col], y.values[col]) })
			first, last := front[0], front[len(front)-1]
			first.crowding, last.crowding = math.Inf(1), math.Inf(1)
			for i := 1; i < len(front)-1 && last.values[col] > first.values[col]; i++ {
				front[i].crowding += (front[i+1].values[col] - front[i-1].values[col]) / (last.values[col] - first.values[col])
			}
		}
		kept = append(kept, front...)
	}
	slices.SortStableFunc(kept, compareFitness)
	return kept[:min(size, len(kept))]
}
