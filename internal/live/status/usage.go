package status

import (
	"cmp"
	"math"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/stored"
)

// usageHistory follows each queue's share of the cluster over time, with the
// past counting for half after each half-life. It starts from what the Queue
// records, so a restart loses only the time that berth was away.
type usageHistory struct {
	halfLife         time.Duration
	updated, written time.Time
	// capacity is by Dimension.Name, and allocated by queue and then by that.
	capacity  map[string]float64
	allocated map[string]map[string]float64
}

// advance brings the history up to now. When it is time to write it, it returns each queue's annotation.
func (u *usageHistory) advance(now time.Time, c fw.Cluster) (annotations map[string]string) {
	if u.halfLife <= 0 {
		return nil
	}
	table := c.Dimensions()
	if u.updated.IsZero() {
		u.updated, u.written, u.capacity = now, now, map[string]float64{}
	}
	kept := math.Exp2(-now.Sub(u.updated).Seconds() / u.halfLife.Seconds())
	for dim, d := range table.Resources {
		capacity := 0.0
		for _, pool := range c.Pools() {
			capacity += pool.Capacity[dim].Float()
		}
		u.capacity[d.Name()] = kept*cmp.Or(u.capacity[d.Name()], capacity) + (1-kept)*capacity
	}
	if now.Sub(u.written) >= min(time.Minute, u.halfLife/4) {
		annotations, u.written = map[string]string{}, now
	}
	before := u.allocated
	u.allocated, u.updated = map[string]map[string]float64{}, now
	for _, q := range c.Queues() {
		allocated, shares := map[string]float64{}, map[string]float64{}
		for dim, d := range table.Resources {
			name := d.Name()
			past, known := before[q.Name][name]
			if !known {
				past = q.Usage[name] * u.capacity[name]
			}
			allocated[name] = kept*past + (1-kept)*q.Accounts[dim].Allocated.Float()
			// Rounded, so that a steady cluster comes to rest and is not written to for ever.
			shares[name] = math.Round(1000*min(1, allocated[name]/max(u.capacity[name], 1))) / 1000
		}
		u.allocated[q.Name] = allocated
		if annotations != nil {
			annotations[q.Name] = stored.FormatUsage(table, shares)
		}
	}
	return annotations
}
