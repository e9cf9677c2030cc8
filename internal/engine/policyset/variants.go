package policyset

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
)

// closingWish is below any wish of a pod's own.
const closingWish = 0.5

// variants are the profiles as closures and limits modify them. Every cache is by profile, so
// pods that the same closures bar share their answers, and those of other pods stay untouched.
type variants struct {
	closers  []fw.Closer
	limiters []fw.Limiter
	now      time.Time

	// Closures and Limiters are those of the present cycle.
	Closures []*fw.Closure
	Limiters []fw.Limiter

	byKey map[variantKey]*Profile
	// byEstimate lasts for one cycle.
	byEstimate map[estimateKey]*Profile
}

type variantKey struct {
	base *Profile
	// stances has one byte for each closure.
	stances string
}

type estimateKey struct {
	base     *Profile
	estimate time.Duration
}

// A pod's stance towards a closure, from the mildest.
const (
	unconcerned byte = iota
	// preferred is for a pod that ends in time. If it runs on the closing nodes, the others are left to pods that do not.
	preferred
	barred
)

// startCycle reports whether the closures or the limiters have changed.
func (v *variants) startCycle(now time.Time, profiles []*Profile) (changed bool) {
	var closures []*fw.Closure
	for _, closer := range v.closers {
		closures = append(closures, closer.Closures()...)
	}
	var limiters []fw.Limiter
	for _, limiter := range v.limiters {
		if limiter.Limited() {
			limiters = append(limiters, limiter)
		}
	}
	v.now, v.byEstimate = now, nil
	if slices.Equal(closures, v.Closures) && slices.Equal(limiters, v.Limiters) {
		return false
	}
	v.Closures, v.Limiters, v.byKey = closures, limiters, map[variantKey]*Profile{}
	for _, profile := range profiles {
		profile.Limiters, profile.unlimited = limiters, nil
		profile.Epoch++
	}
	return true
}

// ProfileFor returns the profile of some pods of one gang, with the closures that bar them all if they start now.
func (s *Set) ProfileFor(pods ...*fw.Pod) *Profile { return s.ProfileAt(time.Time{}, pods...) }

// ProfileAt is ProfileFor for a later start. The zero time is now.
func (s *Set) ProfileAt(start time.Time, pods ...*fw.Pod) *Profile {
	base := s.ProfileOf(pods[0].Gang)
	if len(s.Closures) == 0 || base == nil {
		return base
	}
	if !start.IsZero() || !sameEstimate(pods) {
		return s.variant(base, cmp.Or(start, s.now), pods)
	}
	key := estimateKey{base, pods[0].Estimate}
	if s.byEstimate == nil {
		s.byEstimate = map[estimateKey]*Profile{}
	}
	if s.byEstimate[key] == nil {
		s.byEstimate[key] = s.variant(base, s.now, pods[:1])
	}
	return s.byEstimate[key]
}

// Uneven reports whether closures may bar some of the pods and not others.
func (s *Set) Uneven(pods []*fw.Pod) bool { return len(s.Closures) > 0 && !sameEstimate(pods) }

func sameEstimate(pods []*fw.Pod) bool {
	return !slices.ContainsFunc(pods, func(pod *fw.Pod) bool { return pod.Estimate != pods[0].Estimate })
}

func stanceOf(closure *fw.Closure, estimate time.Duration, start time.Time) byte {
	switch {
	case closure.Bars(estimate, start):
		return barred
	case closure.Bars(0, start):
		return preferred
	}
	return unconcerned
}

func (v *variants) variant(base *Profile, start time.Time, pods []*fw.Pod) *Profile {
	stances := bytes.Repeat([]byte{barred}, len(v.Closures))
	for i, closure := range v.Closures {
		for _, pod := range pods {
			stances[i] = min(stances[i], stanceOf(closure, pod.Estimate, start))
		}
	}
	if slices.Max(stances) == unconcerned {
		return base
	}
	key := variantKey{base, string(stances)}
	if known := v.byKey[key]; known != nil {
		return known
	}
	p := new(*base)
	p.unlimited = nil
	for i, closure := range v.Closures {
		switch stances[i] {
		case barred:
			p.Closures = append(p.Closures, closure)
		case preferred:
			p.closing = append(p.closing, closure)
		}
	}
	p.Filters = append(slices.Clip(p.Filters), closureFilter{p})
	v.byKey[key] = p
	return p
}

type closureFilter struct{ profile *Profile }

func (f closureFilter) Filter(_ *fw.Shape, node *fw.Node) *fw.Refusal { return f.profile.Closed(node) }

// LastReopening returns when the last closure that has an end does so, or zero.
func (s *Set) LastReopening() (last time.Time) {
	for _, closure := range s.Closures {
		if closure.Until.After(last) {
			last = closure.Until
		}
	}
	return last
}

// Closed returns why a closure bars the profile's pods from a node, or nil.
func (p *Profile) Closed(node *fw.Node) *fw.Refusal {
	for _, closure := range p.Closures {
		if closure.Covers(node) {
			return closure.Refusal
		}
	}
	return nil
}

// ClosingWish draws a pod to the nodes that are about to close, if it ends in time.
func (p *Profile) ClosingWish(node *fw.Node) float64 {
	for _, closure := range p.closing {
		if closure.Covers(node) {
			return closingWish
		}
	}
	return 0
}

// IsVariant reports whether closures bear on the profile.
func (p *Profile) IsVariant() bool { return len(p.Closures)+len(p.closing) > 0 }

// Unlimited returns the profile without its Limiters.
func (p *Profile) Unlimited() *Profile {
	if len(p.Limiters) == 0 {
		return p
	}
	if p.unlimited == nil {
		unlimited := *p
		unlimited.Limiters = nil
		p.unlimited = &unlimited
	}
	return p.unlimited
}
