package cluster

import fw "github.com/berth-scheduler/berth/framework"

// sharers follows the GPUs that the sharers of one leaf have to themselves. It catches up only when it is asked.
type sharers struct {
	pods    int
	cursor  fw.Cursor
	byNode  map[*fw.Node][]soleUse
	byQueue map[*fw.Queue]fw.Stranded
}

type soleUse struct {
	queue *fw.Queue
	fw.Stranded
}

// Stranded implements framework.Cluster.
func (c *Cluster) Stranded(queue *fw.Queue) fw.Stranded {
	s := &c.sharers
	if s.pods == 0 {
		return fw.Stranded{}
	}
	if s.byNode == nil {
		s.byNode, s.byQueue = map[*fw.Node][]soleUse{}, map[*fw.Queue]fw.Stranded{}
	}
	for id := range c.ChangedIDs(&s.cursor) {
		node := c.nodes[id]
		s.post(s.byNode[node], -1)
		s.byNode[node] = appendSoleUses(s.byNode[node][:0], node)
		s.post(s.byNode[node], +1)
	}
	return s.byQueue[queue]
}

func (s *sharers) post(uses []soleUse, sign fw.Share) {
	for _, use := range uses {
		for q := use.queue; q != nil; q = q.Parent {
			total := s.byQueue[q]
			s.byQueue[q] = fw.Stranded{All: total.All + sign*use.All, NonPreemptible: total.NonPreemptible + sign*use.NonPreemptible}
		}
	}
}

func appendSoleUses(uses []soleUse, node *fw.Node) []soleUse {
	for gpu, held := range node.Soon.Shares {
		if held == 0 {
			continue
		}
		if queue, pinned := node.SoleUser(gpu); queue != nil {
			use := soleUse{queue, fw.Stranded{All: node.Worth.Scale(max(0, fw.WholeGPU-held))}}
			if pinned > 0 {
				use.NonPreemptible = node.Worth.Scale(max(0, fw.WholeGPU-pinned))
			}
			uses = append(uses, use)
		}
	}
	return uses
}
