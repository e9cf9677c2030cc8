package numa

import fw "github.com/berth-scheduler/berth/framework"

// SinglesOut implements policyset.Symmetric.
func (p *Policy) SinglesOut(node *fw.Node) bool { return p.nodes[node.Name] != nil }

// SinglesOut implements policyset.Symmetric.
func (l Score) SinglesOut(node *fw.Node) bool { return l.policy.SinglesOut(node) }
