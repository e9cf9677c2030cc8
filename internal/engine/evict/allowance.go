package evict

import (
	"math"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/plan"
)

// allowance is how much work the moves for one step may lose. A move only improves on
// waiting, so it must cost less than the claimant has lost by waiting so far.
type allowance struct {
	// gpuSeconds grows by rate each second. It is infinite where there is no limit.
	gpuSeconds, rate float64
	// size is the claimant's, in GPUs.
	size float64
	now  time.Time
	// exceeded says that a set of victims was turned down for its cost. retryAt, if set, is the soonest that one could pay.
	exceeded bool
	retryAt  time.Time
}

// While turnover is brisk, most moves and reclaims for a share would prove needless. Claimants
// are then so many times as patient, and look for no move at all before briskMoveDelay.
const (
	briskShareFactor = 7
	briskMoveFactor  = 128
	briskMoveDelay   = 4 * time.Hour
)

func (t *tools) setPatience(claim *fw.Claim) {
	turnover, patience := t.draft.Turnover, t.batch.ShareReclaimPatience.Duration
	claim.WaitingSince, claim.BriskUntil = turnover.UnservedSince(claim.Step, plan.WaitingSince(claim.Step)), turnover.Until()
	if claim.Brisk() {
		patience = min(patience, math.MaxInt64/briskShareFactor) * briskShareFactor
	}
	claim.PatienceEnds = claim.WaitingSince.Add(patience)
}

func (t *tools) tooSoonToMove(claim *fw.Claim) bool {
	due := plan.Earliest(claim.BriskUntil, claim.WaitingSince.Add(briskMoveDelay))
	if claim.Action != fw.Consolidate || !claim.Brisk() || t.batch.ConsolidationPatience == 0 || !claim.Now.Before(due) {
		return false
	}
	claim.RetryAt(due)
	return true
}

func (t *tools) allowanceFor(claim *fw.Claim) allowance {
	if claim.Action != fw.Consolidate || t.batch.ConsolidationPatience == 0 {
		return allowance{gpuSeconds: math.Inf(1)}
	}
	a := allowance{now: claim.Now}
	for _, pod := range claim.Step.Pods {
		a.size += t.draft.Meter.SizeOf(pod)
	}
	a.rate = a.size / t.batch.ConsolidationPatience
	if claim.Brisk() {
		a.rate /= briskMoveFactor
	}
	a.gpuSeconds = a.rate * max(0, claim.Now.Sub(claim.WaitingSince).Seconds())
	return a
}

// maxPatienceSeconds is a year, past which no retry is planned.
const maxPatienceSeconds = 365 * 24 * 3600

func (a *allowance) covers(c cost) bool {
	if c.lost <= a.gpuSeconds {
		return true
	}
	a.exceeded = true
	if seconds := (c.lost - a.gpuSeconds) / (a.rate - c.growth); a.rate > c.growth && seconds < maxPatienceSeconds {
		a.retryAt = plan.Earliest(a.retryAt, a.now.Add(time.Duration(math.Ceil(seconds))*time.Second))
	}
	return false
}
