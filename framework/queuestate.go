package framework

// QueueState says whether a queue, and those below it, start pods and keep them.
type QueueState uint8

// The states, from the mildest.
const (
	QueueIsOpen QueueState = iota
	// QueueIsHeld starts nothing.
	QueueIsHeld
	// QueueIsDraining also loses what runs.
	QueueIsDraining
)

// String returns the state as a Queue gives it.
func (s QueueState) String() string { return [...]string{"Open", "Held", "Draining"}[s] }

// ClosedBy returns the queue, q or one above it, whose state is the strictest. It is nil if they are all open.
func (q *Queue) ClosedBy() (by *Queue) {
	for ; q != nil; q = q.Parent {
		if q.State != QueueIsOpen && (by == nil || q.State > by.State) {
			by = q
		}
	}
	return by
}
