package evict

import (
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/plan"
)

// A live cycle starts no search after pauseAfter, and repeats none after pauseRetriesAfter,
// so that pods that simply fit are not kept waiting. abortAfter caps a single search.
const (
	pauseAfter        = 200 * time.Millisecond
	pauseRetriesAfter = 20 * time.Millisecond
	abortAfter        = 10 * time.Second
)

// pacer spreads searches over live cycles. Offline it allows them all.
type pacer struct {
	elapsed func() time.Duration
	// searched says that this cycle has run a search, and paused that it has put one off.
	searched, paused bool
	// failed has the claims that have had their search since a cycle last got through them all.
	failed map[plan.ClaimKey]bool
	// highest is the highest priority, in each queue, of a claimant whose first search was put off.
	highest map[*fw.Queue]int32
}

func newPacer(elapsed func() time.Duration) pacer {
	return pacer{elapsed: elapsed, failed: map[plan.ClaimKey]bool{}, highest: map[*fw.Queue]int32{}}
}

func (p *pacer) startCycle() {
	if !p.paused {
		clear(p.failed)
	}
	clear(p.highest)
	p.searched, p.paused = false, false
}

func (p *pacer) allows(key plan.ClaimKey, gang *fw.Gang, retry bool) bool {
	if p.elapsed == nil {
		return true
	}
	if p.failed[key] {
		return false
	}
	limit := pauseAfter
	if retry {
		limit = pauseRetriesAfter
	}
	if !p.searched || p.elapsed() <= limit {
		p.searched = true
		return true
	}
	p.paused = true
	if highest, some := p.highest[gang.Queue]; !retry && (!some || gang.Priority > highest) {
		p.highest[gang.Queue] = gang.Priority
	}
	return false
}

func (p *pacer) noteFailure(key plan.ClaimKey) {
	if p.elapsed != nil {
		p.failed[key] = true
	}
}

func (p *pacer) mustYield(gang *fw.Gang) bool {
	if !p.paused || gang.Preemptible {
		return false
	}
	highest, some := p.highest[gang.Queue]
	return some && gang.Priority < highest
}

func (p *pacer) budget() budget {
	if p.elapsed == nil {
		return budget{}
	}
	return budget{elapsed: p.elapsed, deadline: p.elapsed() + abortAfter}
}
