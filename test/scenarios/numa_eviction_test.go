package scenarios

import (
	"fmt"
	"math"
	"math/bits"
	"testing"

	engineplan "github.com/berth-scheduler/berth/internal/engine/plan"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

// TestVictimsFreeLittleMoreOfAZoneThanIsNeeded has more nodes than a search prices exactly, and more victims than it can try every set of.
func TestVictimsFreeLittleMoreOfAZoneThanIsNeeded(t *testing.T) {
	const size = 16
	forSeeds(t, 30, func(t *testing.T, d dice) {
		var all cluster
		want, fewest := 10+d.IntN(7), math.MaxInt
		cpusOf := map[string]int{}
		for n := range 40 {
			node, zones := fmt.Sprint("n", n), make([]string, 2)
			for zone := range zones {
				free, evictable := size, []int{}
				for leave := d.IntN(4); free > leave; {
					cpus, priority := min(free, pick(d, 1, 1, 1, 1, 2, 2, 3, 4)), 0
					if free -= cpus; d.chance(10) {
						priority = 99
					} else {
						evictable = append(evictable, cpus)
					}
					name := fmt.Sprintf("r%x", d.Uint64())
					cpusOf["ml/"+name] = cpus
					all = append(all, Pod(name, fmt.Sprint("cpu=", cpus), Guaranteed, On(node), InZone(zone), Priority(priority)))
				}
				zones[zone] = fmt.Sprintf("cpu=%d/%d", free, size)
				// Bit n of sums says that some victims free n CPUs.
				sums := uint(1)
				for _, cpus := range evictable {
					sums |= sums << cpus
				}
				if enough := sums >> (want - free); enough != 0 {
					fewest = min(fewest, want-free+bits.TrailingZeros(enough))
				}
			}
			all = append(all, Node(node, fmt.Sprint("cpu=", size*len(zones)), ""), Zones(node, singleZone, zones...))
		}
		p := plan(t, Join(append(all, Pod("p", fmt.Sprint("cpu=", want), Guaranteed, Priority(9)))...))
		freed := 0
		for _, e := range p.Evictions {
			freed += cpusOf[e.Pod]
		}
		if freed > fewest+3 || len(p.Placements) != 1 {
			t.Errorf("victims with %d CPUs free %d in one zone, but the plan's have %d", fewest, want, freed)
		}
	})
}

func TestEvictionForZones(t *testing.T) {
	holders := func(zone, count, priority int) Manifest {
		return Pods(fmt.Sprint("z", zone), count, "cpu=1", Guaranteed, On("n1"), InZone(zone), Priority(priority))
	}
	runAll(t, []scenario{
		{name: "a gang frees a zone for each pod", cluster: cluster{zoned(singleZone, "cpu=4/16", "cpu=1/16", "cpu=5/16"), holders(0, 12, 0), holders(1, 15, 0), holders(2, 11, 0),
			Pods("g", 2, "cpu=8", Guaranteed, Gang("g", 2), Priority(9))}, want: `placed() == 2; evicted("z0-*") == 4; evicted("z2-*") == 3; evicted() == 7`},
		{name: "a wide pod frees the cheapest pair", cluster: cluster{zoned(restricted, "cpu=2/8", "cpu=0/8", "cpu=3/8"), holders(0, 6, 0), holders(1, 8, 0), holders(2, 5, 0),
			Pod("p", "cpu=12", Guaranteed, Priority(9))}, want: `numa("p") == [0, 2]; evicted() == 7`},
		{name: "each container gets its zone", cluster: cluster{zoned(singleZone, "cpu=3/8", "cpu=2/8"), holders(0, 5, 0), holders(1, 6, 0),
			Pod("p", "cpu=6", Beside("app", "cpu=6"), Guaranteed, Priority(9))}, want: `numa("p") == [0, 1]; evicted() == 7`},
		{name: "a larger pod may be easier than one that failed", cluster: cluster{zoned(singleZone, "cpu=4/8", "cpu=4/8"), holders(0, 4, 99), holders(1, 4, 99), Pod("low", "cpu=56", On("n1")),
			Pod("aligned", "cpu=6", Guaranteed, Priority(9)), Pod("shared", "cpu=7 memory=1Gi", Priority(8))}, want: `victims() == ["low"]; node("shared") == "n1"`},
		{name: "NUMA is the reason only when it alone refuses", cluster: cluster{zoned(singleZone, "cpu=4/8", "cpu=4/8"), Pod("web", "cpu=1", On("n1"), Labels("app=web")),
			Pod("p", "cpu=6", Guaranteed, Repels("web", hostname))}, want: `reason("p") == "NoFit"`},
	})
}

// In name order the small pod would take the only zone that holds the large one.
func TestAGangIsBoundInTheOrderThatItsZonesWerePicked(t *testing.T) {
	w := newWorld(t, Join(zoned(singleZone, "cpu=8", "cpu=4"), Pod("a", "cpu=2", Guaranteed, Gang("g", 2)), Pod("b", "cpu=8", Guaranteed, Gang("g", 2))))
	w.Cycle(Now, func(r *engineplan.Plan) {
		if len(r.Decisions) != 1 || r.Decisions[0].Placements[0].Pod.Name != "b" {
			t.Errorf("%+v", r.Decisions)
		}
	})
}
