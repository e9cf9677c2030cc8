package cluster

import (
	"iter"

	fw "github.com/berth-scheduler/berth/framework"
)

// changeList keeps the nodes in order of their last change. Any number of
// caches can catch up from it, each in time proportional to the nodes it missed,
// and it never grows beyond the number of nodes.
type changeList struct {
	links  []link // by NodeID
	newest fw.NodeID
	clock  fw.Cursor
}

type link struct {
	at           fw.Cursor
	older, newer fw.NodeID
}

const noNode fw.NodeID = -1

func (l *changeList) touch(id fw.NodeID) {
	l.clock++
	switch {
	case len(l.links) == 0:
		l.links = append(l.links, link{at: l.clock, older: noNode, newer: noNode})
		return
	case int(id) == len(l.links):
		l.links = append(l.links, link{})
	case id == l.newest:
		l.links[id].at = l.clock
		return
	default:
		old := l.links[id]
		l.links[old.newer].older = old.older
		if old.older != noNode {
			l.links[old.older].newer = old.newer
		}
	}
	l.links[id] = link{at: l.clock, older: l.newest, newer: noNode}
	l.links[l.newest].newer = id
	l.newest = id
}

// touch gives a node a version that it has never had.
func (c *Cluster) touch(node *fw.Node) {
	c.changes.touch(node.ID)
	node.Version = uint64(c.changes.clock)
}

// Outdate implements framework.Cluster.
func (c *Cluster) Outdate(node *fw.Node) {
	c.touch(node)
	c.events.Alter(node)
}

// Changed implements framework.Cluster.
func (c *Cluster) Changed(cursor *fw.Cursor) iter.Seq[*fw.Node] {
	return func(yield func(*fw.Node) bool) {
		for id := range c.ChangedIDs(cursor) {
			if !yield(c.nodes[id]) {
				return
			}
		}
	}
}

// ChangedIDs is Changed for a caller that need not look at most of the nodes.
func (c *Cluster) ChangedIDs(cursor *fw.Cursor) iter.Seq[fw.NodeID] {
	return func(yield func(fw.NodeID) bool) {
		since, l := *cursor, &c.changes
		if since == l.clock {
			return
		}
		*cursor = l.clock
		for id := l.newest; id != noNode && l.links[id].at > since; id = l.links[id].older {
			if !yield(id) {
				return
			}
		}
	}
}

// Cursor returns the present place in the history of changes.
func (c *Cluster) Cursor() fw.Cursor { return c.changes.clock }
