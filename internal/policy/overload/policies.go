package overload

import (
	"fmt"
	"math"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/usage"
)

// SafeOverload keeps pods off nodes that would be too likely to overload, and prefers the safest.
type SafeOverload struct {
	*Estimator
	refusals map[refusalKey]*fw.Refusal
	// last caches the latest risk, as Score follows Filter for the same node.
	last struct {
		riskKey
		risk  float64
		worst int
	}
}

type riskKey struct {
	shape   *fw.Shape
	node    *fw.Node
	version uint64
}

// refusalKey is all that a refusal depends on.
type refusalKey struct {
	resource, percent int
	lasting           bool
}

// NewSafeOverload returns the policy, or says which argument is unusable.
func NewSafeOverload(cluster fw.Cluster, args Args, variables Variables) (*SafeOverload, error) {
	e, err := newEstimator(cluster, args, variables)
	return &SafeOverload{Estimator: e, refusals: map[refusalKey]*fw.Refusal{}}, err
}

// Name implements framework.Policy.
func (*SafeOverload) Name() string { return "SafeOverload" }

// risk is that of the worse resource. With berth's own statistics it is that of
// either, so that the tolerance bounds how often the node is overloaded at all.
func (p *SafeOverload) risk(n *nodeLoad, shape *fw.Shape, node *fw.Node) (risk float64, worst int) {
	if q := (riskKey{shape, node, node.Version}); p.last.riskKey != q {
		var risks usage.Amounts
		for r, known := range n.known {
			if !known {
				continue
			}
			l := p.load(n, r, shape, node)
			risks[r] = l.risk(p.threshold)
			if n.own {
				risks[r] = max(risks[r], l.unboundedRisk(p.threshold))
			}
		}
		if risks[usage.Memory] > risks[usage.CPU] {
			worst = usage.Memory
		}
		risk = risks[worst]
		if n.own {
			risk += (1 - risk) * risks[1-worst]
		}
		p.last.riskKey, p.last.risk, p.last.worst = q, risk, worst
	}
	return p.last.risk, p.last.worst
}

// Filter implements framework.Filter.
func (p *SafeOverload) Filter(shape *fw.Shape, node *fw.Node) *fw.Refusal {
	if n := p.loadOf(node); n.usable {
		if risk, worst := p.risk(n, shape, node); risk > p.tolerance {
			return p.refusal(refusalKey{worst, int(math.Ceil(100 * risk)), !n.planned})
		}
	}
	return nil
}

// refusal words the risk so that the lowest sorts first, which makes that the pod's message.
func (p *SafeOverload) refusal(key refusalKey) *fw.Refusal {
	if p.refusals[key] == nil {
		cause := fmt.Sprintf("a risk of %.2f, past the limit of %.2f, that %s use is over %.0f %%", float64(key.percent)/100, p.tolerance, usage.Names[key.resource], 100*p.threshold)
		p.refusals[key] = &fw.Refusal{Cause: cause, Lasting: key.lasting,
			Wait: &fw.Wait{Reason: fw.OverloadRisk, MoreNodesHelp: true, Detail: fw.Sayf("the safest node with room would have %s", cause)}}
	}
	return p.refusals[key]
}

// Score implements framework.Scorer.
func (p *SafeOverload) Score(shape *fw.Shape, node *fw.Node, _ []int) float64 {
	n := p.loadOf(node)
	if !n.usable {
		return 0
	}
	risk, _ := p.risk(n, shape, node)
	return safety(risk, p.tolerance)
}

// SafeBalance prefers nodes whose use is low and steady.
type SafeBalance struct{ *Estimator }

// NewSafeBalance returns the policy, or says which argument is unusable.
func NewSafeBalance(cluster fw.Cluster, args Args, variables Variables) (SafeBalance, error) {
	e, err := newEstimator(cluster, args, variables)
	return SafeBalance{e}, err
}

// Name implements framework.Policy.
func (SafeBalance) Name() string { return "SafeBalance" }

// Score implements framework.Scorer.
func (p SafeBalance) Score(shape *fw.Shape, node *fw.Node, _ []int) float64 {
	n := p.loadOf(node)
	if !n.usable {
		return 0
	}
	score := 100.0
	for r, known := range n.known {
		if known {
			score = min(score, p.load(n, r, shape, node).balance())
		}
	}
	return score
}

// Estimators returns the estimator of each policy that has one.
func Estimators(policies []fw.Policy) (estimators []*Estimator) {
	for _, policy := range policies {
		switch p := policy.(type) {
		case *SafeOverload:
			estimators = append(estimators, p.Estimator)
		case SafeBalance:
			estimators = append(estimators, p.Estimator)
		}
	}
	return estimators
}
