package joint

import (
	"cmp"
	"encoding/binary"
	"slices"
)

// A constraint is a condition on the placeholders' sizes alone that every full solution meets.
//
// Take the pods whose hosts lie within H and whose backups lie within B, and count each request in whole
// units. A placeholder holds ⌊size/unit⌋ of them for each host other than itself. So the placeholders
// of B together need as many units as the pods have, divided by the number of such hosts.
type constraint struct {
	*class
	unit, units int64
}

// class is the pods with the same hosts and backups.
type class struct {
	hosts, backups nodeSet
	members        []int // the positions in backups
	hostsServed    int64 // the most hosts that one placeholder serves
	requests       []int64
	constraints    []constraint
}

// nodeSet has a bit for each position in the region.
type nodeSet []uint64

func (s *search) setOf(indexes []int) nodeSet {
	set := make(nodeSet, (len(s.region)+63)/64)
	for _, i := range indexes {
		position := s.nodes[i].position
		set[position/64] |= 1 << (position % 64)
	}
	return set
}

func (a nodeSet) inside(b nodeSet) bool {
	for i, word := range a {
		if word&^b[i] != 0 {
			return false
		}
	}
	return true
}

func (s *search) classify(pods []*pod) []*class {
	var classes []*class
	var key []byte
	known := map[string]*class{}
	for _, p := range pods {
		backups := p.Backups
		if len(p.hosts) == 1 {
			backups = slices.DeleteFunc(slices.Clone(backups), func(b int) bool { return b == p.hosts[0] })
		}
		if len(backups) == 0 || p.Spare[s.primary] <= 0 {
			continue
		}
		c := &class{hosts: s.setOf(p.hosts), backups: s.setOf(backups), hostsServed: int64(len(p.hosts))}
		key = key[:0]
		for i := range c.hosts {
			key = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(key, c.hosts[i]), c.backups[i])
		}
		if same := known[string(key)]; same != nil {
			same.requests = append(same.requests, p.Spare[s.primary])
			continue
		}
		c.requests = []int64{p.Spare[s.primary]}
		for _, b := range backups {
			c.members = append(c.members, s.nodes[b].position)
		}
		if c.backups.inside(c.hosts) {
			c.hostsServed--
		}
		known[string(key)], classes = c, append(classes, c)
	}
	slices.SortStableFunc(classes, func(a, b *class) int { return cmp.Compare(len(a.members), len(b.members)) })
	return classes
}

// constraintsOf returns the constraints of the classes that no other implies.
func (s *search) constraintsOf(classes []*class) (all []constraint) {
	var requests []int64
	var implying []constraint
	for _, c := range classes {
		requests, implying = requests[:0], implying[:0]
		for _, other := range classes {
			if len(other.members) > len(c.members) {
				break
			}
			if other.backups.inside(c.backups) {
				implying = append(implying, other.constraints...)
				if other.hosts.inside(c.hosts) {
					requests = append(requests, other.requests...)
				}
			}
		}
		s.work += int64(len(classes)/2 + 20*len(requests))
		for _, unit := range unitsOf(requests) {
			var total int64
			for _, request := range requests {
				total += request / unit
			}
			d := constraint{c, unit, (total + c.hostsServed - 1) / c.hostsServed}
			if !slices.ContainsFunc(implying, func(o constraint) bool { return o.units*(o.unit/unit) >= d.units }) {
				c.constraints, implying = append(c.constraints, d), append(implying, d)
			}
		}
		all = append(all, c.constraints...)
	}
	return all
}

// unitsOf picks the units to count requests in, the largest first: each request that is well below the
// one before, and a fine unit that counts volume if they do not divide evenly.
func unitsOf(requests []int64) (units []int64) {
	slices.Sort(requests)
	uneven := false
	for _, request := range slices.Backward(requests) {
		if len(units) == 0 || request < units[len(units)-1]-units[len(units)-1]/8 && request > units[0]/64 {
			units = append(units, request)
		}
		uneven = uneven || request%requests[0] != 0
	}
	if uneven {
		units = append(units, max(1, units[0]/32))
	}
	return units
}
