package joint

import (
	"math"
	"math/rand/v2"
	"slices"
)

// shortfallPrice is what a demand's shortfall costs, for each unit of placeholder that would end it.
const shortfallPrice = 1.5

// sizing is a size for each placeholder of the region, by position, and how far these meet the demands.
type sizing struct {
	demands []demand
	units   []int64 // by demand: what its placeholders hold
	places  []place
	open    []int // the positions that are above their least size
	random  *rand.Rand
	work    *int64
}

type place struct {
	size, least, most int64
	shares            []share
}

// share is the units that a placeholder gives to a demand.
type share struct {
	demand      int
	unit, units int64
}

// planSizes anneals the placeholders' sizes alone, against the demands of pods that have no seat.
func (s *search) planSizes(pods []*pod, steps int64) []int64 {
	end := s.work + steps
	sizes := make([]int64, len(s.region))
	classes := s.classify(pods)
	if n := int64(len(classes)); n == 0 || n*n > steps {
		return sizes
	}
	z := sizing{demands: s.demandsOf(classes), places: make([]place, len(s.region)), random: s.random, work: &s.work}
	z.units = make([]int64, len(z.demands))
	for i, n := range s.region {
		size := n.size[s.lead]
		z.places[i] = place{size: size, least: size, most: size + max(0, n.room[s.lead])}
	}
	var largest int64
	for i, d := range z.demands {
		largest = max(largest, d.unit)
		for _, position := range d.members {
			at := &z.places[position]
			at.shares = append(at.shares, share{i, d.unit, at.size / d.unit})
			z.units[i] += at.size / d.unit
		}
	}
	const rounds = 100
	for round := range int64(rounds) {
		heat := float64(largest) * Hot * math.Pow(Cold/Hot, float64(round)/rounds)
		for limit := s.work + (end-s.work)/(rounds-round); s.before(limit); {
			for range 16 {
				z.step(heat)
			}
		}
	}
	for i, at := range z.places {
		sizes[i] = at.size
	}
	return sizes
}

var Hot, Cold = 0.2, 0.005

// step raises one placeholder, lowers one, or does both within a demand, and takes that back if it costs too much.
func (z *sizing) step(heat float64) {
	*z.work += 20
	tolerance := z.random.ExpFloat64() * heat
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
	for i := range at.shares {
		sh := &at.shares[i]
		if units := size / sh.unit; units != sh.units {
			lack := z.demands[sh.demand].units - z.units[sh.demand]
			shortfall += (max(0, lack-units+sh.units) - max(0, lack)) * sh.unit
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
	growth := size - at.size
	at.size = size
	return float64(growth) + shortfallPrice*float64(shortfall)
}
