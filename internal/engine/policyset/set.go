// Package policyset sorts the configured policies by what they implement, and
// combines the answers of several.
package policyset

import (
	"cmp"
	"maps"
	"slices"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
)

// Config is the policies that an engine runs.
type Config struct {
	// Policies hold for every pod. Their order is the order in which they are asked.
	Policies []fw.Policy
	Profiles []ProfileConfig
	// DefaultProfile is for gangs that name none.
	DefaultProfile string
	// InspectGangs says that a policy may tell apart gangs that ask for the same.
	InspectGangs bool
}

// Set is the cluster-wide policies by interface, and the profiles.
type Set struct {
	Orders
	variants
	Shares  Shares
	Latency Latency

	Wishers      []fw.Wisher
	Examiners    []fw.Examiner
	Subsetters   []fw.Subsetter
	ZonePickers  []fw.ZonePicker
	TurnStarters []fw.TurnStarter
	Symmetric    []Symmetric
	Dependencies []Dependency
	Classifiers  []Classifier
	Remarkers    []Remarker

	ClaimFilters   []fw.ClaimFilter
	SearchStarters []fw.SearchStarter
	VictimFilters  []fw.VictimFilter
	Validators     []fw.ScenarioValidator
	Generators     []fw.ScenarioGenerator
	Shedders       []fw.Shedder

	// All has every policy, those of the profiles too.
	All []fw.Policy
	// Profiles are sorted by name.
	Profiles       []*Profile
	DefaultProfile *Profile
	InspectGangs   bool
	// Provided are the resources that a Provider hands out in the present cycle.
	Provided []string
	// Forfeits are those of the present cycle.
	Forfeits map[*fw.Gang]time.Duration

	profilesByName map[string]*Profile
	admitters      []fw.Admitter
	providers      []fw.Provider
	cycleStarters  []fw.CycleStarter
	timers         []fw.Timer
	forfeiters     []fw.Forfeiter
}

// New sorts the policies.
func New(config Config) *Set {
	all := config.Policies
	s := &Set{
		Orders:  newOrders(all),
		Shares:  Implementing[Shares](all)[0],
		Latency: Implementing[Latency](all)[0],

		Wishers:      Implementing[fw.Wisher](all),
		Examiners:    Implementing[fw.Examiner](all),
		Subsetters:   Implementing[fw.Subsetter](all),
		ZonePickers:  Implementing[fw.ZonePicker](all),
		TurnStarters: Implementing[fw.TurnStarter](all),
		Dependencies: Implementing[Dependency](all),
		Classifiers:  Implementing[Classifier](all),
		Remarkers:    Implementing[Remarker](all),

		ClaimFilters:   Implementing[fw.ClaimFilter](all),
		SearchStarters: Implementing[fw.SearchStarter](all),
		VictimFilters:  Implementing[fw.VictimFilter](all),
		Validators:     Implementing[fw.ScenarioValidator](all),
		Generators:     Implementing[fw.ScenarioGenerator](all),
		Shedders:       Implementing[fw.Shedder](all),

		All:          slices.Clone(all),
		InspectGangs: config.InspectGangs,

		profilesByName: map[string]*Profile{},
		admitters:      Implementing[fw.Admitter](all),
		providers:      Implementing[fw.Provider](all),
	}
	for _, spec := range config.Profiles {
		profile := newProfile(spec, all)
		s.Profiles = append(s.Profiles, profile)
		s.profilesByName[spec.Name] = profile
		s.All = append(s.All, spec.own()...)
	}
	slices.SortFunc(s.Profiles, func(a, b *Profile) int { return cmp.Compare(a.Name, b.Name) })
	s.DefaultProfile = s.profilesByName[config.DefaultProfile]
	s.Symmetric = Implementing[Symmetric](s.All)
	s.cycleStarters = Implementing[fw.CycleStarter](s.All)
	s.timers, s.forfeiters = Implementing[fw.Timer](s.All), Implementing[fw.Forfeiter](all)
	s.variants = variants{closers: Implementing[fw.Closer](all), limiters: Implementing[fw.Limiter](all)}
	return s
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

// ServesCluster reports whether a policy has anything to do outside a profile.
func ServesCluster(policy fw.Policy) bool {
	switch policy.(type) {
	case fw.Filter, fw.Wisher, fw.Examiner, fw.Provider, fw.Admitter, fw.Subsetter, fw.Divider, fw.ZonePicker,
		fw.QueueOrder, fw.GangOrder, fw.GroupOrder, fw.PodOrder, fw.VictimOrder,
		fw.ClaimFilter, fw.SearchStarter, fw.VictimFilter, fw.ScenarioValidator, fw.ScenarioGenerator, fw.Shedder,
		fw.Closer, fw.Limiter, fw.Forfeiter, fw.Withholder,
		fw.CycleStarter, fw.TurnStarter, fw.BindingAnnotator, fw.Endpoint, fw.PodObserver, fw.ObjectObserver, fw.RejectionObserver, fw.BystanderObserver:
		return true
	}
	return false
}

// StartCycle reports whether a policy has changed in a way that could help any waiting pod.
func (s *Set) StartCycle(now time.Time) (helps bool) {
	for _, starter := range s.cycleStarters {
		if starter.StartCycle(now) {
			helps = true
		}
	}
	helps = s.startCycle(now, s.Profiles) || helps
	s.collectForfeits()
	var provided []string
	for _, provider := range s.providers {
		provided = append(provided, provider.Provided()...)
	}
	if !slices.Equal(provided, s.Provided) {
		s.Provided, helps = provided, true
		for _, profile := range s.Profiles {
			profile.Epoch++
		}
	}
	return helps
}

// NextCycle returns when the first Timer is due, or zero for never.
func (s *Set) NextCycle() (first time.Time) {
	for _, timer := range s.timers {
		if due := timer.NextCycle(); !due.IsZero() && (first.IsZero() || due.Before(first)) {
			first = due
		}
	}
	return first
}

// Tune lets every profile learn from the cluster.
func (s *Set) Tune() {
	for _, profile := range s.Profiles {
		profile.Tune()
	}
}

// ProfileOf returns nil if the gang names an unknown profile. It knows of no closure, so it may allow more than ProfileFor.
func (s *Set) ProfileOf(gang *fw.Gang) *Profile {
	if gang.Profile == "" {
		return s.DefaultProfile
	}
	return s.profilesByName[gang.Profile]
}

// Admit returns the first refusal of a step, or nil.
func (s *Set) Admit(step *fw.Step) *fw.Wait {
	for _, admitter := range s.admitters {
		if wait := admitter.Admit(step); wait != nil {
			return wait
		}
	}
	return nil
}

// Examined reports whether a rule that spans nodes, and so cannot be cached, touches any of the pods.
func (s *Set) Examined(pods ...*fw.Pod) bool {
	for _, examiner := range s.Examiners {
		if slices.ContainsFunc(pods, examiner.Touches) {
			return true
		}
	}
	return false
}

// Fingerprint is equal for steps that the Examiners judge alike, and empty if they touch none of the pods. It may report false instead.
func (s *Set) Fingerprint(pods []*fw.Pod) (all string, known bool) {
	for _, examiner := range s.Examiners {
		if !slices.ContainsFunc(pods, examiner.Touches) {
			continue
		}
		f, can := examiner.(Fingerprinter)
		if !can || len(pods) > 1 {
			return "", false
		}
		own, known := f.Fingerprint(pods[0])
		if !known {
			return "", false
		}
		all += own
	}
	return all, true
}

// DependsOnPods reports whether a pod may fit only beside certain others.
func (s *Set) DependsOnPods(pod *fw.Pod) bool {
	return slices.ContainsFunc(s.Dependencies, func(d Dependency) bool { return d.DependsOnPods(pod) })
}

// Needs returns pods whose staying is enough to keep a placed pod's place valid.
func (s *Set) Needs(pod *fw.Pod) (needed []*fw.Pod) {
	for _, d := range s.Dependencies {
		if d.DependsOnPods(pod) {
			needed = append(needed, d.Needs(pod)...)
		}
	}
	return needed
}

// Constrained reports whether a Subsetter keeps any pod of the step to some nodes.
func (s *Set) Constrained(step *fw.Step) bool {
	return slices.ContainsFunc(step.Pods, func(pod *fw.Pod) bool { return s.InnermostConstrained(step.Gang, pod.Group) != nil })
}

// InnermostConstrained returns the group, or the nearest one above it, for which a Subsetter has sets. It may be nil.
func (s *Set) InnermostConstrained(gang *fw.Gang, group *fw.Group) *fw.Group {
	for ; group != nil; group = group.Parent {
		for _, subsetter := range s.Subsetters {
			if subsetter.Constrains(gang, group) {
				return group
			}
		}
	}
	return nil
}

// Annotations returns what the policies write on a placed pod as it is bound, or nil.
func (s *Set) Annotations(pod *fw.Pod) (all map[string]string) {
	for _, annotator := range s.ProfileOf(pod.Gang).annotators {
		some := annotator.AnnotateBinding(pod)
		if all == nil && len(some) > 0 {
			all = map[string]string{}
		}
		maps.Copy(all, some)
	}
	return all
}
