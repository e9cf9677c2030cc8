package plan

import "github.com/berth-scheduler/berth/internal/cluster"

// CommitShed makes the open transaction final, with victims that an object has asked for.
func (d *Draft) CommitShed(source string, victims []*Victim) (events cluster.Events) {
	d.cluster.Commit()
	for _, victim := range victims {
		events.Add(d.record(Decision{Gang: victim.Gang, Claimant: source}, []*Victim{victim}))
	}
	return events
}
