package numa

import (
	"math"
	"math/bits"
	"slices"
)

// set has a bit for each of some zones. As numbers, sets are in the kubelet's order of preference.
type set uint64

func (s set) size() int { return bits.OnesCount64(uint64(s)) }

// all yields the zones, lowest first.
func (s set) all(yield func(zone int) bool) {
	for ; s != 0 && yield(bits.TrailingZeros64(uint64(s))); s &= s - 1 {
	}
}

func (s set) sum(row []int64) (sum int64) {
	for zone := range s.all {
		sum += row[zone]
	}
	return sum
}

// next returns the next higher set of the same size.
func (s set) next() set {
	carried := s + s&-s
	return carried | (s^carried)>>(bits.TrailingZeros64(uint64(s))+2)
}

// maxSets is the most sets of one size that 16 zones have. Past it a greedy search stands in.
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

// sets returns those of k zones, lowest first.
func (t *topology) sets(k int) func(yield func(set) bool) {
	return func(yield func(set) bool) {
		for s, left := set(1)<<k-1, t.countSets(k); left > 0 && yield(s); left-- {
			s = s.next()
		}
	}
}

// demand is what a unit wants of each resource, and where it may look for that.
type demand struct {
	*topology
	want []int64
	room table
	// pinned are zones that the set must hold.
	pinned set
	// groups are sets that it must either be or stay out of.
	groups []set
}

func (d *demand) allows(s set) bool {
	return s&d.pinned == d.pinned && !slices.ContainsFunc(d.groups, func(group set) bool { return s != group && s&group != 0 })
}

func (d *demand) coveredBy(s set) bool {
	for r, want := range d.want {
		if want > 0 && s.sum(d.row(d.room, r)) < want {
			return false
		}
	}
	return d.allows(s)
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
		if want -= amount; want <= 0 {
			return len(row) - i
		}
	}
	return len(row) + 1
}

// atLeast returns a size below which no set covers the demand.
func (d *demand) atLeast() int {
	k := max(1, d.pinned.size())
	for r, want := range d.want {
		k = max(k, fewestFor(want, d.row(d.room, r)))
	}
	return k
}

// lowest returns the lowest covering set of k zones, or 0.
func (d *demand) lowest(k int) set {
	if k > 1 && k < d.atLeast() {
		return 0
	}
	if d.countSets(k) > maxSets {
		return d.greedy(k)
	}
	for s := range d.sets(k) {
		if d.coveredBy(s) {
			return s
		}
	}
	return 0
}

// narrowest returns the covering set of fewest zones, then least distance, then lowest, or 0.
func (d *demand) narrowest() (best set) {
	for k := d.atLeast(); k <= len(d.ids) && best == 0; k++ {
		if d.countSets(k) > maxSets {
			best = d.greedy(k)
			continue
		}
		least := int64(math.MaxInt64)
		for s := range d.sets(k) {
			if !d.coveredBy(s) {
				continue
			}
			if distance := d.distance(s); distance <= d.leastDistance(k) {
				return s
			} else if distance < least {
				best, least = s, distance
			}
		}
	}
	return best
}

// greedy returns a covering set of k zones, or 0 if it finds none.
func (d *demand) greedy(k int) set {
	if s := d.grow(d.pinned, k); d.coveredBy(s) {
		return s
	}
	return 0
}

// grow adds, until there are k, the zone that brings most of what is missing, and of those the nearest.
func (d *demand) grow(s set, k int) set {
	for s.size() < k {
		best, most, nearest := 0, -1.0, int64(0)
		for zone := range (^s & (set(1)<<len(d.ids) - 1)).all {
			gain, distance := 0.0, d.cost(zone, zone)
			for r, want := range d.want {
				if row := d.row(d.room, r); want > 0 {
					gain += float64(min(row[zone], max(0, want-s.sum(row)))) / float64(want)
				}
			}
			for other := range s.all {
				distance += d.cost(zone, other) + d.cost(other, zone)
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
func (t *topology) distance(s set) (sum int64) {
	for from := range s.all {
		sum += s.sum(t.row(t.costs, from))
	}
	return sum
}

// leastDistance returns that of the closest set of k zones, covering or not.
func (t *topology) leastDistance(k int) int64 {
	if t.closest[k] < 0 {
		least := int64(math.MaxInt64)
		if t.countSets(k) <= maxSets {
			for s := range t.sets(k) {
				least = min(least, t.distance(s))
			}
		} else {
			for zone := range t.ids {
				least = min(least, t.distance((&demand{topology: t}).grow(1<<zone, k)))
			}
		}
		t.closest[k] = least
	}
	return t.closest[k]
}
