package framework

import "time"

// Closer keeps pods off some nodes for a time. Whether that bars a pod depends on when it would start and end,
// which a Filter cannot see. The engine keeps its caches apart for each set of closures that bar some pod.
type Closer interface {
	// Closures is called after StartCycle. It must return the same pointers for as long as they hold, and none that has ended.
	Closures() []*Closure
}

// Closure is a time in which some nodes take no pod.
type Closure struct {
	// Until is zero for a closure with no end.
	From, Until time.Time
	// Notice is for how long before From the nodes take no pod that lacks an estimate.
	Notice time.Duration
	// Empties says that what still runs there at From is evicted.
	Empties bool
	// Covers may depend only on the node's object.
	Covers func(node *Node) bool
	// Refusal is what a pod that is barred is told.
	Refusal *Refusal
}

// Ended reports whether the nodes are open again at a time.
func (c *Closure) Ended(at time.Time) bool { return !c.Until.IsZero() && !at.Before(c.Until) }

// InForce reports whether the nodes are closed at a time.
func (c *Closure) InForce(at time.Time) bool { return !at.Before(c.From) && !c.Ended(at) }

// Bars reports whether the nodes refuse a pod that would start at a time. An estimate of 0 is unknown.
func (c *Closure) Bars(estimate time.Duration, start time.Time) bool {
	if c.Ended(start) {
		return false
	}
	if estimate == 0 {
		return c.From.Sub(start) <= c.Notice
	}
	return c.From.Sub(start) < estimate
}

// Withholder keeps capacity that no pod can get at present out of the fair shares.
type Withholder interface {
	// Withhold is called after StartCycle, and lowers the cluster's total, by dimension, in place.
	Withhold(total []float64)
}
