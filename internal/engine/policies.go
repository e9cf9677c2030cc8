package engine

import (
	"cmp"
	"maps"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
)

// Profile is a way to order the nodes that fit.
type Profile struct {
	Name     string
	Policies []Weighted
	// Lead, if set, is a Scorer that outranks the sum of the others.
	Lead fw.Policy
}

// ServesProfile reports whether a policy has anything to do in a profile.
func ServesProfile(policy fw.Policy) bool {
	switch policy.(type) {
	case fw.Filter, fw.Scorer, fw.FieldScorer, fw.GPUScorer, fw.TieBreaker, fw.Planner:
		return true
	}
	return false
}

// ServesCluster reports whether a policy has anything to do outside a profile.
func ServesCluster(policy fw.Policy) bool {
	switch policy.(type) {
	case fw.Filter, fw.Wisher, fw.Examiner, fw.Provider, fw.Admitter, fw.Subsetter, fw.Divider, fw.ZonePicker,
		fw.TurnStarter, fw.SearchStarter, fw.VictimOrder, fw.QueueOrder, fw.GangOrder, fw.GroupOrder, fw.PodOrder, fw.ClaimFilter, fw.VictimFilter, fw.ScenarioValidator, fw.ScenarioGenerator,
		fw.BindingAnnotator, fw.Endpoint, fw.CycleStarter, fw.PodObserver, fw.ObjectObserver, fw.RejectionObserver:
		return true
	}
	return false
}

// Weighted is a policy in a profile.
type Weighted struct {
	fw.Policy
	Weight float64
}

// Shares says what each queue is owed.
type Shares interface {
	// FairShare returns the queue's share by dimension.
	FairShare(queue *fw.Queue) []float64
	// Standing is 0 if the queue with the charge added is within its quota, 1 if
	// it is within its fair share, and else 2.
	Standing(queue *fw.Queue, charge []float64) int
}

// policies holds the cluster-wide policies by what they implement.
type policies struct {
	profiles       map[string]*profile
	starters       []fw.CycleStarter
	wishers        []fw.Wisher
	examiners      []fw.Examiner
	providers      []fw.Provider
	admitters      []fw.Admitter
	subsetters     []fw.Subsetter
	shares         Shares
	turnStarters   []fw.TurnStarter
	searchStarters []fw.SearchStarter
	victimOrders   []fw.VictimOrder
	radii          Radii
	queueOrders    []fw.QueueOrder
	gangOrders     []fw.GangOrder
	groupOrders    []fw.GroupOrder
	podOrders      []fw.PodOrder
	claimFilters   []fw.ClaimFilter
	victimJudges   []fw.VictimFilter
	validators     []fw.ScenarioValidator
	generators     []fw.ScenarioGenerator
	zonePickers    []fw.ZonePicker
	impartial      []Impartial
}

type profile struct {
	filters      []fw.Filter
	annotators   []fw.BindingAnnotator
	lead         scorer
	scorers      []scorer
	fieldScorers []fieldScorer
	planner      fw.Planner
	plannerName  string
	gpuScorers   []gpuScorer
	tieBreakers  []fw.TieBreaker
	tuners       []fw.Tuner
	impartial    bool
	// epoch changes when a Tuner outdates the cached scores.
	epoch uint64
}

type scorer struct {
	fw.Scorer
	name   string
	weight float64
}

type fieldScorer struct {
	fw.FieldScorer
	name   string
	weight float64
}

type gpuScorer struct {
	fw.GPUScorer
	weight float64
}

// Implementing returns the policies that have an interface.
func Implementing[T any](all []fw.Policy) (some []T) {
	for _, policy := range all {
		if t, ok := policy.(T); ok {
			some = append(some, t)
		}
	}
	return some
}

func sortPolicies(c *cluster.Cluster, options Options) policies {
	all := options.Policies
	p := policies{
		profiles:       map[string]*profile{},
		wishers:        Implementing[fw.Wisher](all),
		examiners:      Implementing[fw.Examiner](all),
		providers:      Implementing[fw.Provider](all),
		admitters:      Implementing[fw.Admitter](all),
		subsetters:     Implementing[fw.Subsetter](all),
		shares:         Implementing[Shares](all)[0],
		turnStarters:   Implementing[fw.TurnStarter](all),
		searchStarters: Implementing[fw.SearchStarter](all),
		victimOrders:   Implementing[fw.VictimOrder](all),
		radii:          Implementing[Radii](all)[0],
		queueOrders:    Implementing[fw.QueueOrder](all),
		gangOrders:     Implementing[fw.GangOrder](all),
		groupOrders:    Implementing[fw.GroupOrder](all),
		podOrders:      Implementing[fw.PodOrder](all),
		claimFilters:   Implementing[fw.ClaimFilter](all),
		victimJudges:   Implementing[fw.VictimFilter](all),
		validators:     Implementing[fw.ScenarioValidator](all),
		generators:     Implementing[fw.ScenarioGenerator](all),
		zonePickers:    Implementing[fw.ZonePicker](all),
	}
	everywhere := slices.Clone(all)
	for _, spec := range options.Profiles {
		var own []fw.Policy
		prof := &profile{}
		for _, w := range spec.Policies {
			own = append(own, w.Policy)
			if s, ok := w.Policy.(fw.Scorer); ok {
				prof.scorers = append(prof.scorers, scorer{s, w.Name(), w.Weight})
			}
			if s, ok := w.Policy.(fw.FieldScorer); ok {
				prof.fieldScorers = append(prof.fieldScorers, fieldScorer{s, w.Name(), w.Weight})
			}
			if planner, ok := w.Policy.(fw.Planner); ok && (planner.Window() > 0 || planner.MaxMoves() > 0) {
				prof.planner, prof.plannerName = planner, w.Name()
			}
			if s, ok := w.Policy.(fw.GPUScorer); ok {
				prof.gpuScorers = append(prof.gpuScorers, gpuScorer{s, w.Weight})
			}
		}
		prof.filters = Implementing[fw.Filter](slices.Concat(all, own))
		prof.annotators = Implementing[fw.BindingAnnotator](slices.Concat(all, own))
		if lead, ok := spec.Lead.(fw.Scorer); ok {
			prof.lead = scorer{lead, spec.Lead.Name(), 1}
		}
		prof.impartial = allImpartial(slices.Concat(all, own, []fw.Policy{spec.Lead}))
		prof.tieBreakers = Implementing[fw.TieBreaker](own)
		prof.tuners = Implementing[fw.Tuner](own)
		p.profiles[spec.Name] = prof
		everywhere = append(everywhere, own...)
	}
	p.impartial = Implementing[Impartial](everywhere)
	p.starters = Implementing[fw.CycleStarter](everywhere)
	for _, policy := range everywhere {
		c.Attach(policy)
	}
	return p
}

// profileOf returns nil if the gang names an unknown profile.
func (e *Engine) profileOf(gang *fw.Gang) *profile {
	return e.profiles[cmp.Or(gang.Profile, e.DefaultProfile)]
}

// Annotations returns what the policies write on a placed pod as it is bound, or nil.
func (e *Engine) Annotations(pod *fw.Pod) (all map[string]string) {
	for _, annotator := range e.profileOf(pod.Gang).annotators {
		if some := annotator.AnnotateBinding(pod); len(some) > 0 {
			if all == nil {
				all = map[string]string{}
			}
			maps.Copy(all, some)
		}
	}
	return all
}

// tune lets the profile's policies learn from the cluster. It is never called
// inside a trial, so a trial cannot outdate the caches.
func (p *profile) tune() {
	for _, tuner := range p.tuners {
		if tuner.Tune() {
			p.epoch++
		}
	}
}

func (p *policies) admit(step *fw.Step) *fw.Wait {
	for _, admitter := range p.admitters {
		if wait := admitter.Admit(step); wait != nil {
			return wait
		}
	}
	return nil
}

// examined reports whether a rule that cannot be cached touches any of the pods.
func (p *policies) examined(pods []*fw.Pod) bool {
	for _, examiner := range p.examiners {
		if slices.ContainsFunc(pods, examiner.Touches) {
			return true
		}
	}
	return false
}
