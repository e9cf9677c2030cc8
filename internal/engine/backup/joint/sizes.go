package joint

import (
	"math"
	"math/rand/v2"
	"slices"
)

// shortfallPrice is what a demand's shortfall costs, against the placeholder that would end it.
const shortfallPrice = 3

// sizing is a size for each placeholder of the region, by position, and how far these meet the demands.
type sizing struct {
	demands []demand
	units   []int64   // by demand: what its placeholders hold
	weights []float64 // by demand: what the search pays for its shortfall
	cost    float64   // of the sizes and, at shortfallPrice, the shortfalls
	heat    float64   // about how much a step may cost
	places  []place
	open    []int // the positions that are above their least size
	random  *rand.Rand
	work    *int64
}

type place struct {
	size, least, most int64
	price             float64 // about 1, and new for each plan so that plans differ
	shares            []share
}

// share is the units that a placeholder gives to a demand.
type share struct {
	demand      int
	unit, units int64
}

// newSizing starts a search for sizes that meet the demands of pods that have no seat.
// It returns nil if there are none, or if working them out would take more than steps.
func (s *search) newSizing(pods []*pod, steps int64) *sizing {
	classes := s.classify(pods)
	if n := int64(len(classes)); n == 0 || n*n > steps {
		return nil
	}
	z := &sizing{demands: s.demandsOf(classes), places: make([]place, len(s.region)), random: s.random, work: &s.work}
	z.units, z.weights = make([]int64, len(z.demands)), make([]float64, len(z.demands))
	for i, n := range s.region {
		size := n.size[s.lead]
		z.places[i] = place{size: size, least: size, most: size + max(0, n.room[s.lead])}
	}
	for i, d := range z.demands {
		z.weights[i], z.heat = 1, max(z.heat, float64(d.unit)/100)
		for _, position := range d.members {
			at := &z.places[position]
			at.shares = append(at.shares, share{i, d.unit, at.size / d.unit})
			z.units[i] += at.size / d.unit
		}
	}
	return z
}

// plan goes on with the search for some steps, and returns the best sizes that it met on the way.
func (z *sizing) plan(steps int64) []int64 {
	sizes, least := make([]int64, len(z.places)), math.Inf(1)
	for i := range z.places {
		z.places[i].price = 1 + z.random.Float64()/20
	}
	for end := *z.work + steps; *z.work < end; z.reweigh() {
		for range 2 * (len(z.demands) + 8) {
			if z.step(); z.cost < least {
				least = z.cost
				for i := range z.places {
					sizes[i] = z.places[i].size
				}
			}
		}
	}
	return sizes
}

// reweigh presses harder on the demands that are not met, and eases off the others.
func (z *sizing) reweigh() {
	*z.work += int64(len(z.demands))
	for i, d := range z.demands {
		if z.units[i] < d.units {
			z.weights[i] = min(z.weights[i]*1.05, 10)
		} else {
			z.weights[i] = max(z.weights[i]*0.9975, 0.02)
		}
	}
}

// step raises one placeholder, lowers one, or does both within a demand, and takes that back if it costs too much.
func (z *sizing) step() {
	*z.work += 20
	tolerance := z.random.ExpFloat64() * z.heat
	if len(z.open) == 0 || z.random.IntN(8) == 0 {
		d := &z.demands[z.random.IntN(len(z.demands))]
		to := d.members[z.random.IntN(len(d.members))]
		z.try(to, (z.places[to].size/d.unit+1)*d.unit, tolerance)
		return
	}
	from := z.open[z.random.IntN(len(z.open))]
	at := &z.places[from]
	former := at.size
	d := &z.demands[at.shares[z.random.IntN(len(at.shares))].demand]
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
	raised := z.places[to].size + former - lowered
	if z.random.IntN(2) == 0 {
		raised = (z.places[to].size/d.unit + 1) * d.unit
	}
	if !z.try(to, raised, tolerance-z.set(from, lowered)) {
		z.set(from, former)
	}
}

// try resizes a placeholder if there is room and that costs no more than tolerance.
func (z *sizing) try(position int, size int64, tolerance float64) bool {
	at := &z.places[position]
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
	at := &z.places[position]
	*z.work += int64(2 + len(at.shares))
	var shortfall int64
	var weighted float64
	for i := range at.shares {
		sh := &at.shares[i]
		if units := size / sh.unit; units != sh.units {
			lack := z.demands[sh.demand].units - z.units[sh.demand]
			more := (max(0, lack-units+sh.units) - max(0, lack)) * sh.unit
			shortfall, weighted = shortfall+more, weighted+float64(more)*z.weights[sh.demand]
			z.units[sh.demand] += units - sh.units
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
