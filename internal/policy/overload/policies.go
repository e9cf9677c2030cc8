package overload

import (
	"fmt"
	"math"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/usage"
)

// SafeOverload keeps pods off nodes that would be too likely to overload, and prefers the safest.
type SafeOverload struct {
	*Gauge
	refusals map[grounds]*fw.Refusal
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

// grounds are all that a refusal says.
type grounds struct {
	resource, percent int
	lasting           bool
}

// NewSafeOverload returns the policy, or says which argument is unusable.
func NewSafeOverload(cluster fw.Cluster, args Args, getenv func(string) string) (*SafeOverload, error) {
	g, err := newGauge(cluster, args, getenv)
	return &SafeOverload{Gauge: g, refusals: map[grounds]*fw.Refusal{}}, err
}

// Name implements framework.Policy.
func (*SafeOverload) Name() string { return "SafeOverload" }

// risk is that of the worse resource. With berth's own statistics it is that of
// either, so that the tolerance bounds how often the node is overloaded at all.
func (p *SafeOverload) risk(h *host, shape *fw.Shape, node *fw.Node) (risk float64, worst int) {
	if q := (question{shape, node, node.Version}); p.last.question != q {
		var risks usage.Amounts
		for r, known := range h.known {
			if !known {
				continue
			}
			l := p.load(h, r, shape, node)
			if risks[r] = l.risk(p.threshold); p.expected != nil {
				risks[r] = max(risks[r], l.unboundedRisk(p.threshold))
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
			return p.refusal(grounds{worst, int(math.Ceil(100 * risk)), !h.planned})
		}
	}
	return nil
}

// refusal words the risk so that the lowest sorts first, which makes that the pod's message.
func (p *SafeOverload) refusal(g grounds) *fw.Refusal {
	if p.refusals[g] == nil {
		cause := fmt.Sprintf("a risk of %.2f, past the limit of %.2f, that %s use is over %.0f %%", float64(g.percent)/100, p.tolerance, usage.Names[g.resource], 100*p.threshold)
		p.refusals[g] = &fw.Refusal{Cause: cause, Lasting: g.lasting,
			Wait: &fw.Wait{Reason: fw.OverloadRisk, MoreNodesHelp: true, Detail: fw.Sayf("the safest node with room would have %s", cause)}}
	}
	return p.refusals[g]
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
