package overload

import (
	"fmt"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/usage"
)

// SafeOverload keeps pods off nodes that would be too likely to overload, and prefers the safest.
type SafeOverload struct {
	*Gauge
	// refusals are by the resource with the greater risk.
	refusals [usage.Resources]*fw.Refusal
	// last spares Score the work that Filter has just done.
	last struct {
		question
		risk  float64
		worst int
	}
}

type question struct {
	shape   *fw.Shape
	node    *fw.Node
	version uint64
}

// NewSafeOverload returns the policy, or says which argument is unusable.
func NewSafeOverload(cluster fw.Cluster, args Args, getenv func(string) string) (*SafeOverload, error) {
	g, err := newGauge(cluster, args, getenv)
	p := &SafeOverload{Gauge: g}
	wait := &fw.Wait{Reason: fw.OverloadRisk, MoreNodesHelp: true,
		Detail: fw.Sayf("on each node with room, the risk of using over %.0f %% of its CPU or memory would be above %.0f %%", 100*g.threshold, 100*g.tolerance)}
	for r, name := range usage.Names {
		p.refusals[r] = &fw.Refusal{Wait: wait, Cause: fmt.Sprintf("the risk of %s use over %.0f %% would be above %.0f %%", name, 100*g.threshold, 100*g.tolerance)}
	}
	return p, err
}

// Name implements framework.Policy.
func (*SafeOverload) Name() string { return "SafeOverload" }

// risk is that of the worse resource. With berth's own statistics it is that of
// either, so that the tolerance bounds how often the node is overloaded at all.
func (p *SafeOverload) risk(h *host, shape *fw.Shape, node *fw.Node) (risk float64, worst int) {
	if q := (question{shape, node, node.Version}); p.last.question != q {
		var risks usage.Amounts
		for r, known := range h.known {
			if known {
				risks[r] = p.load(h, r, shape, node).risk(p.threshold)
			}
		}
		if risks[usage.Memory] > risks[usage.CPU] {
			worst = usage.Memory
		}
		if risk = risks[worst]; p.expected != nil {
			risk += (1 - risk) * risks[1-worst]
		}
		p.last.question, p.last.risk, p.last.worst = q, risk, worst
	}
	return p.last.risk, p.last.worst
}

// Filter implements framework.Filter.
func (p *SafeOverload) Filter(shape *fw.Shape, node *fw.Node) *fw.Refusal {
	if h := p.host(node); h.usable {
		if risk, worst := p.risk(h, shape, node); risk > p.tolerance {
			return p.refusals[worst]
		}
	}
	return nil
}

// Describe gives the figures behind a refusal.
func (p *SafeOverload) Describe(shape *fw.Shape, node *fw.Node) string {
	h := p.host(node)
	risk, worst := p.risk(h, shape, node)
	l := p.load(h, worst, shape, node)
	return fmt.Sprintf("it is %.1f %%, at a mean of %.1f %% and a deviation of %.1f %%", 100*risk, 100*l.mean, 100*l.deviation)
}

// Score implements framework.Scorer.
func (p *SafeOverload) Score(shape *fw.Shape, node *fw.Node, _ []int) float64 {
	h := p.host(node)
	if !h.usable {
		return 0
	}
	risk, _ := p.risk(h, shape, node)
	return safety(risk, p.tolerance)
}

// SafeBalance prefers nodes whose use is low and steady.
type SafeBalance struct{ *Gauge }

// NewSafeBalance returns the policy, or says which argument is unusable.
func NewSafeBalance(cluster fw.Cluster, args Args, getenv func(string) string) (SafeBalance, error) {
	g, err := newGauge(cluster, args, getenv)
	return SafeBalance{g}, err
}

// Name implements framework.Policy.
func (SafeBalance) Name() string { return "SafeBalance" }

// Score implements framework.Scorer.
func (p SafeBalance) Score(shape *fw.Shape, node *fw.Node, _ []int) float64 {
	h := p.host(node)
	if !h.usable {
		return 0
	}
	score := 100.0
	for r, known := range h.known {
		if known {
			score = min(score, p.load(h, r, shape, node).balance())
		}
	}
	return score
}

// Gauges returns those of the policies that have one.
func Gauges(policies []fw.Policy) (gauges []*Gauge) {
	for _, policy := range policies {
		switch p := policy.(type) {
		case *SafeOverload:
			gauges = append(gauges, p.Gauge)
		case SafeBalance:
			gauges = append(gauges, p.Gauge)
		}
	}
	return gauges
}
