package reserve

import (
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/plan"
)

// lapseFactor is how many times Options.After a reservation may go without bringing its gang nearer.
const lapseFactor = 6

// progress is how near a reservation has brought its gang.
type progress struct {
	// fewest is the least that other pods have held of the reserved nodes, and at when that was reached.
	fewest float64
	at     time.Time
}

// lapse is what is remembered of a gang whose reservation led nowhere.
type lapse struct {
	at    time.Time
	nodes map[string]bool
}

// endFruitless ends the reservations that have brought their gangs no nearer for too long. Such a gang
// waits its turn again, and then tries other nodes. One whose start is expected, and not overdue, goes on.
func (r *Reserver) endFruitless() {
	now := r.draft.Now
	for gang := range r.holders {
		holds, p := r.cluster.ReservationOf(gang), r.progress[gang]
		if inTheWay := r.inTheWay(holds); p.at.IsZero() || inTheWay < p.fewest {
			p = progress{inTheWay, now}
			r.progress[gang] = p
		}
		if now.Before(r.lapsesAt(gang)) {
			continue
		}
		l := lapse{at: now, nodes: map[string]bool{}}
		for _, hold := range holds {
			l.nodes[hold.Node] = true
		}
		r.lapsed[gang] = l
		r.drop(gang)
		r.candidates.note(gang, now, r.options.After)
	}
}

func (r *Reserver) lapsesAt(gang *fw.Gang) time.Time {
	from := plan.Earliest(r.progress[gang].at, r.draft.Now)
	if start := r.cluster.ReservationOf(gang)[0].Start; start.After(from) {
		from = start
	}
	return from.Add(lapseFactor * max(r.options.After, time.Second))
}

// inTheWay returns the size of the pods on the reserved nodes.
func (r *Reserver) inTheWay(holds []cluster.Hold) (size float64) {
	seen := map[string]bool{}
	for _, hold := range holds {
		node := r.cluster.Node(hold.Node)
		if node == nil || seen[hold.Node] {
			continue
		}
		seen[hold.Node] = true
		size += float64(node.Soon.Used.GPUs+node.Soon.SharedGPUs) + float64(node.Soon.Used.CPU)/float64(max(1, node.Allocatable.CPU))
	}
	return size
}

// drop ends a gang's reservation.
func (r *Reserver) drop(gang *fw.Gang) {
	delete(r.holders, gang)
	r.holds.Set(cluster.HoldOwner{Gang: gang}, nil)
}
