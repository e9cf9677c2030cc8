package numa

import (
	"math"
	"math/bits"
	"slices"
)

// zoneMask is a set with a bit for each of some zones. As numbers, sets are in the kubelet's order of preference.
type zoneMask uint64

func (s zoneMask) size() int { return bits.OnesCount64(uint64(s)) }

// all yields the zones, lowest first.
func (s zoneMask) all(yield func(zone int) bool) {
	for ; s != 0 && yield(bits.TrailingZeros64(uint64(s))); s &= s - 1 {
	}
}

func (s zoneMask) sum(row []int64) (sum int64) {
	for zone := range s.all {
		sum += row[zone]
	}
	return sum
}

// next returns the next higher set of the same size.
func (s zoneMask) next() zoneMask {
	carried := s + s&-s
	return carried | (s^carried)>>(bits.TrailingZeros64(uint64(s))+2)
}

// maxSets is the most sets of one size that 16 zones have. Above it the search is greedy.
const maxSets = 12870

// countSets returns how many sets have k zones, or any number above maxSets.
func (t *topology) countSets(k int) int {
	count, n := 1, len(t.ids)
	if k > n {
		return 0
	}
	for i := 0; i < min(k, n-k) && count <= maxSets; i++ {
		count = count * (n - i) / (i + 1)
	}
	return count
}

// sets yields the sets of k zones, lowest first.
func (t *topology) sets(k int) func(yield func(zoneMask) bool) {
	return func(yield func(zoneMask) bool) {
		for s, left := zoneMask(1)<<k-1, t.countSets(k); left > 0 && yield(s); left-- {
			s = s.next()
		}
	}
}

// request is what a pod or container wants of each resource, and what the zones have available.
type request struct {
	*topology
	want      []int64
	available table
	// required are zones that the chosen set must include.
	required zoneMask
	// groups are sets that the chosen set must either equal or not overlap.
	groups []zoneMask
}

func (req *request) allows(s zoneMask) bool {
	return s&req.required == req.required && !slices.ContainsFunc(req.groups, func(group zoneMask) bool { return s != group && s&group != 0 })
}

func (req *request) coveredBy(s zoneMask) bool {
	for r, want := range req.want {
		if want > 0 && s.sum(req.row(req.available, r)) < want {
			return false
		}
	}
	return req.allows(s)
}

// fewestFor returns how many zones it takes to add up to an amount, or one more than there are.
func fewestFor(want int64, row []int64) int {
	if want <= slices.Max(row) {
		return 1
	}
	var buffer [maxZones]int64
	sorted := buffer[:copy(buffer[:], row)]
	slices.Sort(sorted)
	for i, amount := range slices.Backward(sorted) {
		want -= amount
		if want <= 0 {
			return len(row) - i
		}
	}
	return len(row) + 1
}

// atLeast returns a size below which no set covers the request.
func (req *request) atLeast() int {
	k := max(1, req.required.size())
	for r, want := range req.want {
		k = max(k, fewestFor(want, req.row(req.available, r)))
	}
	return k
}

// lowest returns the lowest covering set of k zones, or 0.
func (req *request) lowest(k int) zoneMask {
	if k > 1 && k < req.atLeast() {
		return 0
	}
	if req.countSets(k) > maxSets {
		return req.greedy(k)
	}
	for s := range req.sets(k) {
		if req.coveredBy(s) {
			return s
		}
	}
	return 0
}

// narrowest returns the covering set of fewest zones, then least distance, then lowest, or 0.
func (req *request) narrowest() (best zoneMask) {
	for k := req.atLeast(); k <= len(req.ids) && best == 0; k++ {
		if req.countSets(k) > maxSets {
			best = req.greedy(k)
			continue
		}
		least := int64(math.MaxInt64)
		for s := range req.sets(k) {
			if !req.coveredBy(s) {
				continue
			}
			if distance := req.distance(s); distance <= req.leastDistance(k) {
				return s
			} else if distance < least {
				best, least = s, distance
			}
		}
	}
	return best
}

// greedy returns a covering set of k zones, or 0 if it finds none.
func (req *request) greedy(k int) zoneMask {
	if s := req.grow(req.required, k); req.coveredBy(s) {
		return s
	}
	return 0
}

// grow adds, until there are k, the zone that brings most of what is missing, and of those the nearest.
func (req *request) grow(s zoneMask, k int) zoneMask {
	for s.size() < k {
		best, most, nearest := 0, -1.0, int64(0)
		for zone := range (^s & (zoneMask(1)<<len(req.ids) - 1)).all {
			gain, distance := 0.0, req.cost(zone, zone)
			for r, want := range req.want {
				if row := req.row(req.available, r); want > 0 {
					gain += float64(min(row[zone], max(0, want-s.sum(row)))) / float64(want)
				}
			}
			for other := range s.all {
				distance += req.cost(zone, other) + req.cost(other, zone)
			}
			if gain > most || gain == most && distance < nearest {
				best, most, nearest = zone, gain, distance
			}
		}
		s |= 1 << best
	}
	return s
}

func (t *topology) cost(from, to int) int64 { return t.costs[from*len(t.ids)+to] }

// distance adds up the costs of all ordered pairs. Among sets of one size that orders as the mean does.
func (t *topology) distance(s zoneMask) (sum int64) {
	for from := range s.all {
		sum += s.sum(t.row(t.costs, from))
	}
	return sum
}

// leastDistance returns the distance of the closest set of k zones, covering or not.
func (t *topology) leastDistance(k int) int64 {
	if t.closest[k] < 0 {
		least := int64(math.MaxInt64)
		if t.countSets(k) <= maxSets {
			for s := range t.sets(k) {
				least = min(least, t.distance(s))
			}
		} else {
			for zone := range t.ids {
				least = min(least, t.distance((&request{topology: t}).grow(1<<zone, k)))
			}
		}
		t.closest[k] = least
	}
	return t.closest[k]
}
