package joint

import (
	"math"
	"math/rand/v2"
	"slices"
)

// shortfallPrice is what a constraint's shortfall costs, against the placeholder that would end it.
const shortfallPrice = 3

// sizing is a size for each placeholder of the region, by position, and how far these meet the constraints.
type sizing struct {
	constraints []constraint
	units       []int64   // by constraint: what its placeholders hold
	weights     []float64 // by constraint: what the search pays for its shortfall
	cost        float64   // of the sizes and, at shortfallPrice, the shortfalls
	temperature float64   // about how much a step may cost
	sizes       []placeholderSize
	open        []int // the positions that are above their least size
	random      *rand.Rand
	work        *int64
}

type placeholderSize struct {
	size, least, most int64
	price             float64 // about 1, and new for each plan so that plans differ
	shares            []share
}

// share is the units that a placeholder gives to a constraint.
type share struct {
	constraint  int
	unit, units int64
}

// newSizing starts a search for sizes that meet the constraints of pods that have no placement.
// It returns nil if there are none, or if working them out would take more than steps.
func (s *search) newSizing(pods []*pod, steps int64) *sizing {
	classes := s.classify(pods)
	if n := int64(len(classes)); n == 0 || n*n > steps {
		return nil
	}
	z := &sizing{constraints: s.constraintsOf(classes), sizes: make([]placeholderSize, len(s.region)), random: s.random, work: &s.work}
	z.units, z.weights = make([]int64, len(z.constraints)), make([]float64, len(z.constraints))
	for i, n := range s.region {
		size := n.size[s.primary]
		z.sizes[i] = placeholderSize{size: size, least: size, most: size + max(0, n.free[s.primary])}
	}
	for i, d := range z.constraints {
		z.weights[i], z.temperature = 1, max(z.temperature, float64(d.unit)/100)
		for _, position := range d.members {
			at := &z.sizes[position]
			at.shares = append(at.shares, share{i, d.unit, at.size / d.unit})
			z.units[i] += at.size / d.unit
		}
	}
	return z
}

// plan goes on with the search for some steps, and returns the best sizes that it met on the way.
func (z *sizing) plan(steps int64) []int64 {
	sizes, least := make([]int64, len(z.sizes)), math.Inf(1)
	for i := range z.sizes {
		z.sizes[i].price = 1 + z.random.Float64()/20
	}
	for end := *z.work + steps; *z.work < end; z.reweigh() {
		for range 2 * (len(z.constraints) + 8) {
			z.step()
			if z.cost < least {
				least = z.cost
				for i := range z.sizes {
					sizes[i] = z.sizes[i].size
				}
			}
		}
	}
	return sizes
}

// reweigh raises the weights of the constraints that are not met, and lowers the others.
func (z *sizing) reweigh() {
	*z.work += int64(len(z.constraints))
	for i, d := range z.constraints {
		if z.units[i] < d.units {
			z.weights[i] = min(z.weights[i]*1.05, 10)
		} else {
			z.weights[i] = max(z.weights[i]*0.9975, 0.02)
		}
	}
}

// step raises one placeholder, lowers one, or does both within a constraint, and takes that back if it costs too much.
func (z *sizing) step() {
	*z.work += 20
	tolerance := z.random.ExpFloat64() * z.temperature
	if len(z.open) == 0 || z.random.IntN(8) == 0 {
		d := &z.constraints[z.random.IntN(len(z.constraints))]
		to := d.members[z.random.IntN(len(d.members))]
		z.try(to, (z.sizes[to].size/d.unit+1)*d.unit, tolerance)
		return
	}
	from := z.open[z.random.IntN(len(z.open))]
	at := &z.sizes[from]
	former := at.size
	d := &z.constraints[at.shares[z.random.IntN(len(at.shares))].constraint]
	lowered := max(at.least, (former-1)/d.unit*d.unit)
	switch z.random.IntN(4) {
	case 0:
		lowered = at.least
	case 1:
		lowered = max(at.least, former-d.unit)
	}
	to := d.members[z.random.IntN(len(d.members))]
	if to == from || z.random.IntN(6) == 0 {
		z.try(from, lowered, tolerance)
		return
	}
	raised := z.sizes[to].size + former - lowered
	if z.random.IntN(2) == 0 {
		raised = (z.sizes[to].size/d.unit + 1) * d.unit
	}
	if !z.try(to, raised, tolerance-z.set(from, lowered)) {
		z.set(from, former)
	}
}

// try resizes a placeholder if there is room and that costs no more than tolerance.
func (z *sizing) try(position int, size int64, tolerance float64) bool {
	at := &z.sizes[position]
	if size > at.most {
		return false
	}
	former := at.size
	if z.set(position, size) > tolerance {
		z.set(position, former)
		return false
	}
	return true
}

// set resizes a placeholder and returns what that costs.
func (z *sizing) set(position int, size int64) float64 {
	at := &z.sizes[position]
	*z.work += int64(2 + len(at.shares))
	var shortfall int64
	var weighted float64
	for i := range at.shares {
		sh := &at.shares[i]
		if units := size / sh.unit; units != sh.units {
			lack := z.constraints[sh.constraint].units - z.units[sh.constraint]
			more := (max(0, lack-units+sh.units) - max(0, lack)) * sh.unit
			shortfall, weighted = shortfall+more, weighted+float64(more)*z.weights[sh.constraint]
			z.units[sh.constraint] += units - sh.units
			sh.units = units
		}
	}
	if was, is := at.size > at.least, size > at.least; is && !was {
		z.open = append(z.open, position)
	} else if was && !is {
		i := slices.Index(z.open, position)
		z.open[i] = z.open[len(z.open)-1]
		z.open = z.open[:len(z.open)-1]
	}
	growth := float64(size-at.size) * at.price
	at.size = size
	z.cost += growth + shortfallPrice*float64(shortfall)
	return growth + weighted
}
