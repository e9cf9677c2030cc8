package status

import (
	"math"
	"time"

	json "github.com/go-json-experiment/json"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/ingest"
)

// usageHistory follows each queue's share of the cluster over time, with the
// past counting for half after each half-life. It starts from what the Queue
// records, so a restart loses only the time that berth was away.
type usageHistory struct {
	halfLife         time.Duration
	updated, written time.Time
	capacity         [fw.Basic]float64
	allocated        map[string][fw.Basic]float64
}

// advance brings the history up to now. When it is time to write it, it returns each queue's annotation.
func (u *usageHistory) advance(now time.Time, c fw.Cluster) (annotations map[string]string) {
	if u.halfLife <= 0 {
		return nil
	}
	var capacity [fw.Basic]float64
	for _, pool := range c.Pools() {
		for dim := range capacity {
			capacity[dim] += pool.Capacity[dim].Float()
		}
	}
	if u.updated.IsZero() {
		u.updated, u.written = now, now
	}
	kept := math.Exp2(-now.Sub(u.updated).Seconds() / u.halfLife.Seconds())
	for dim := range capacity {
		if u.capacity[dim] == 0 {
			u.capacity[dim] = capacity[dim]
		}
		u.capacity[dim] = kept*u.capacity[dim] + (1-kept)*capacity[dim]
	}
	if now.Sub(u.written) >= min(time.Minute, u.halfLife/4) {
		annotations, u.written = map[string]string{}, now
	}
	before := u.allocated
	u.allocated, u.updated = map[string][fw.Basic]float64{}, now
	for _, q := range c.Queues() {
		past, known := before[q.Name]
		var share [fw.Basic]float64
		for dim := range past {
			if !known {
				past[dim] = q.Usage[dim] * u.capacity[dim]
			}
			past[dim] = kept*past[dim] + (1-kept)*q.Accounts[dim].Allocated.Float()
			// Rounded, so that a steady cluster comes to rest and is not written to for ever.
			share[dim] = math.Round(1000*min(1, past[dim]/max(u.capacity[dim], 1))) / 1000
		}
		u.allocated[q.Name] = past
		if annotations != nil {
			text, _ := json.Marshal(ingest.Usage{GPU: share[fw.DimGPU], CPU: share[fw.DimCPU], Memory: share[fw.DimMemory]})
			annotations[q.Name] = string(text)
		}
	}
	return annotations
}
