package framework

import "time"

// Forfeiter names the running gangs that have no right to their room, such as those that leave their GPUs idle.
// They are the first victims, as Idle, of any gang that waits for that room, and stay while none does.
type Forfeiter interface {
	// Forfeits is called after StartCycle, which must report true if a gang has been added. Each gang has the time for
	// which its successors evict nobody, so that they do not take the room straight back.
	Forfeits() map[*Gang]time.Duration
}

// Idleness is what is known of a pod whose GPUs do nothing.
type Idleness struct {
	// Seen is when that was last measured. It is zero if the condition does not say.
	Since, Seen time.Time
}
