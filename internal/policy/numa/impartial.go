package numa

import fw "github.com/berth-scheduler/berth/framework"

// SinglesOut implements engine.Impartial.
func (p *Policy) SinglesOut(node *fw.Node) bool { return p.nodes[node.Name] != nil }

// SinglesOut implements engine.Impartial.
func (l Score) SinglesOut(node *fw.Node) bool { return l.policy.SinglesOut(node) }
