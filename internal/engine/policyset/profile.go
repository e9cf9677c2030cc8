package policyset

import (
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
)

// ProfileConfig is a way to order the nodes that fit.
type ProfileConfig struct {
	Name     string
	Policies []Weighted[fw.Policy]
	// Lead, if set, is a Scorer that outranks the sum of the others.
	Lead fw.Policy
}

func (c *ProfileConfig) own() (policies []fw.Policy) {
	for _, w := range c.Policies {
		policies = append(policies, w.Policy)
	}
	return policies
}

// Weighted is a policy in a profile.
type Weighted[T any] struct {
	Policy T
	Name   string
	Weight float64
}

// ServesProfile reports whether a policy has anything to do in a profile.
func ServesProfile(policy fw.Policy) bool {
	switch policy.(type) {
	case fw.Filter, fw.Scorer, fw.FieldScorer, fw.GPUScorer, fw.TieBreaker, fw.Planner:
		return true
	}
	return false
}

// Profile is the policies that judge nodes for some gangs.
type Profile struct {
	Name string
	// Filters are the cluster-wide ones and the profile's own.
	Filters []fw.Filter
	// Lead and Planner have a nil Policy if the profile has none.
	Lead         Weighted[fw.Scorer]
	Planner      Weighted[fw.Planner]
	Scorers      []Weighted[fw.Scorer]
	FieldScorers []Weighted[fw.FieldScorer]
	GPUScorers   []Weighted[fw.GPUScorer]
	TieBreakers  []fw.TieBreaker
	// Symmetric says that every policy with a part in a node's rating is Symmetric.
	Symmetric bool
	// Epoch changes, in the Base, when all cached ratings are out of date.
	Epoch uint64

	// Base is the profile itself, or the one that it is a variant of.
	Base     *Profile
	Limiters []fw.Limiter
	// Closures bar a variant's pods, and closing are those that they end in time for.
	Closures, closing []*fw.Closure
	unlimited         *Profile

	tuners     []fw.Tuner
	annotators []fw.BindingAnnotator
}

func newProfile(config ProfileConfig, clusterWide []fw.Policy) *Profile {
	own := config.own()
	all := slices.Concat(clusterWide, own)
	p := &Profile{
		Name:         config.Name,
		Filters:      Implementing[fw.Filter](all),
		Scorers:      weighted[fw.Scorer](config.Policies),
		FieldScorers: weighted[fw.FieldScorer](config.Policies),
		GPUScorers:   weighted[fw.GPUScorer](config.Policies),
		TieBreakers:  Implementing[fw.TieBreaker](own),
		Symmetric:    !slices.ContainsFunc(all, tellsNodesApart) && !tellsNodesApart(config.Lead),
		tuners:       Implementing[fw.Tuner](own),
		annotators:   Implementing[fw.BindingAnnotator](all),
	}
	p.Base = p
	if lead, ok := config.Lead.(fw.Scorer); ok {
		p.Lead = Weighted[fw.Scorer]{lead, config.Lead.Name(), 1}
	}
	for _, planner := range weighted[fw.Planner](config.Policies) {
		if planner.Policy.Window() > 0 || planner.Policy.MaxMoves() > 0 {
			p.Planner = planner
		}
	}
	return p
}

func weighted[T any](all []Weighted[fw.Policy]) (some []Weighted[T]) {
	for _, w := range all {
		if t, ok := w.Policy.(T); ok {
			some = append(some, Weighted[T]{t, w.Policy.Name(), w.Weight})
		}
	}
	return some
}

func tellsNodesApart(policy fw.Policy) bool {
	switch policy.(type) {
	case Symmetric:
	case fw.Filter, fw.Wisher, fw.Scorer, fw.GPUScorer, fw.TieBreaker:
		return true
	}
	return false
}

// Tune lets the profile's policies learn from the cluster. It is never called
// inside a trial, so a trial cannot outdate the caches.
func (p *Profile) Tune() {
	for _, tuner := range p.tuners {
		if tuner.Tune() {
			p.Epoch++
		}
	}
}

// Filter asks every filter. waits says that one of them lets the shape on only once leaving pods are gone.
func (p *Profile) Filter(shape *fw.Shape, node *fw.Node) (refusal *fw.Refusal, waits bool) {
	for _, filter := range p.Filters {
		switch next := filter.Filter(shape, node); {
		case next == nil:
		case next.Passing:
			waits = true
		case next.Lasting && next.Wait == nil:
			return next, false
		case refusal == nil:
			refusal = next
		default:
			// No one filter alone keeps the pod off, so none gives it its reason.
			refusal = &fw.Refusal{Cause: refusal.Cause, ArrivalsHelp: refusal.ArrivalsHelp, Lasting: refusal.Lasting || next.Lasting}
		}
	}
	return refusal, waits
}

// Refusal is the first result of Filter.
func (p *Profile) Refusal(shape *fw.Shape, node *fw.Node) *fw.Refusal {
	refusal, _ := p.Filter(shape, node)
	return refusal
}
