package cluster

import fw "github.com/berth-scheduler/berth/framework"

// Mark is a savepoint in the transaction.
type Mark int

// undo is one entry of the log: a pod's earlier position, or a function to call.
type undo struct {
	pod  *fw.Pod
	from fw.Position
	// The versions that the pod's old and new node had before the move.
	fromVersion, toVersion uint64
	call                   func()
}

// Mark returns a savepoint.
func (c *Cluster) Mark() Mark { return Mark(len(c.log)) }

// Move changes a pod's position inside the transaction. Placing, evicting and
// their opposites are all moves.
func (c *Cluster) Move(pod *fw.Pod, to fw.Position) {
	entry := undo{pod: pod, from: pod.Position}
	if pod.Node != nil {
		entry.fromVersion = pod.Node.Version
	}
	if to.Node != nil {
		entry.toVersion = to.Node.Version
	}
	c.log = append(c.log, entry)
	c.move(pod, to)
	c.announce(pod, entry.from)
}

// OnRollBack has a function called if the transaction is rolled back past this point.
func (c *Cluster) OnRollBack(call func()) { c.log = append(c.log, undo{call: call}) }

// RollBack undoes everything since the savepoint.
func (c *Cluster) RollBack(mark Mark) {
	if len(c.log) <= int(mark) {
		return
	}
	c.undoing = true
	defer func() { c.undoing = false }()
	for len(c.log) > int(mark) {
		last := len(c.log) - 1
		entry := c.log[last]
		c.log[last], c.log = undo{}, c.log[:last]
		if entry.call != nil {
			entry.call()
			continue
		}
		at := entry.pod.Position
		c.move(entry.pod, entry.from)
		if at.Node != nil {
			at.Node.Version = entry.toVersion
		}
		if entry.from.Node != nil {
			entry.from.Node.Version = entry.fromVersion
		}
		c.announce(entry.pod, at)
	}
}

// Undoing reports whether the move that observers are being told of is the undoing of another.
func (c *Cluster) Undoing() bool { return c.undoing }

// Commit makes everything in the transaction final, and voids its savepoints.
func (c *Cluster) Commit() {
	if len(c.log) > 0 {
		c.commits++
	}
	clear(c.log)
	c.log = c.log[:0]
}

// Commits counts the transactions that have been made final.
func (c *Cluster) Commits() uint64 { return c.commits }

func (c *Cluster) move(pod *fw.Pod, to fw.Position) {
	from, asked := pod.Node, asks(pod)
	c.count(pod, -1)
	// Only a stand-in comes and goes inside a transaction.
	if gang := pod.Gang; gang != nil && pod.State == fw.Gone {
		gang.Pods = append(gang.Pods, pod)
	} else if gang != nil && to.State == fw.Gone {
		gang.Pods = remove(gang.Pods, pod)
	}
	pod.Position = to
	c.count(pod, +1)
	if asked && !asks(pod) {
		c.countDemand(pod, -1)
	} else if !asked && asks(pod) {
		c.countDemand(pod, +1)
	}
	if from != nil && from != to.Node {
		c.touch(from)
	}
	if to.Node != nil {
		c.touch(to.Node)
	}
}
