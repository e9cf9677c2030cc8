// Package scenario holds the built-in ways to look for victims.
package scenario

import (
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
)

// Generators returns them in the order in which they run.
func Generators() []fw.Policy {
	return []fw.Policy{NodeLocalGreedy{}, MultiNodeGang{}, VictimOrder{}, Exhaustive{}}
}

// maxDomains is how many topology domains that work are compared.
const maxDomains = 4

// NodeLocalGreedy clears room for a single pod on one node, the cheapest first.
type NodeLocalGreedy struct{}

// Name implements framework.Policy.
func (NodeLocalGreedy) Name() string { return "NodeLocalGreedy" }

// Generate implements framework.ScenarioGenerator.
func (NodeLocalGreedy) Generate(s fw.Search) {
	if len(s.Claim().Step.Pods) > 1 {
		return
	}
	inEachDomain(s, func(domain *fw.NodeSet) bool {
		for !s.Spent() {
			node, ok := s.MakeRoom(domain)
			if ok && s.Try() {
				return true
			}
			if node == nil {
				break
			}
			s.Avoid(node)
		}
		return false
	})
}

// MultiNodeGang clears room for a gang's pods one after another, each on the
// node where it costs least beside the earlier ones.
type MultiNodeGang struct{}

// Name implements framework.Policy.
func (MultiNodeGang) Name() string { return "MultiNodeGang" }

// Generate implements framework.ScenarioGenerator.
func (MultiNodeGang) Generate(s fw.Search) {
	if len(s.Claim().Step.Pods) == 1 {
		return
	}
	inEachDomain(s, func(domain *fw.NodeSet) bool {
		_, ok := s.MakeRoom(domain)
		return ok && s.Try()
	})
}

func inEachDomain(s fw.Search, try func(*fw.NodeSet) bool) {
	worked := 0
	for domain := range s.Domains() {
		if try(domain) {
			worked++
		}
		if worked == maxDomains || s.Spent() {
			return
		}
	}
}

// VictimOrder takes ever more victims, in order, wherever they run. It finds
// what no single node shows, such as a pod whose anti-affinity covers a zone.
type VictimOrder struct{}

// Name implements framework.Policy.
func (VictimOrder) Name() string { return "VictimOrder" }

// Generate implements framework.ScenarioGenerator.
func (VictimOrder) Generate(s fw.Search) {
	if s.Found() || s.Claim().Action == fw.Consolidate || s.Hopeless() {
		return
	}
	victims := slices.Collect(s.Victims())
	for n := 1; !s.Spent(); n *= 4 {
		for _, pod := range victims[:min(n, len(victims))] {
			s.Take(pod)
		}
		if s.Try() || n >= len(victims) {
			return
		}
	}
}

// Exhaustive tries every set when there are few victims, so that the result is
// the best there is.
type Exhaustive struct{}

const fewVictims = 10

// Name implements framework.Policy.
func (Exhaustive) Name() string { return "Exhaustive" }

// Generate implements framework.ScenarioGenerator.
func (Exhaustive) Generate(s fw.Search) {
	// Of these two tests, the one that VictimOrder has made already comes first.
	hopeless := func() bool { return !s.Found() && s.Hopeless() }
	if s.Claim().Action != fw.Consolidate && hopeless() || s.CountVictims(fewVictims+1) > fewVictims || hopeless() {
		return
	}
	victims := slices.Collect(s.Victims())
	var extend func(set []*fw.Pod, from int)
	extend = func(set []*fw.Pod, from int) {
		for i := from; i < len(victims) && !s.Spent(); i++ {
			larger := append(slices.Clip(set), victims[i])
			s.Reset()
			// A set that is forbidden, too costly or enough has no useful superset.
			allowed := !slices.ContainsFunc(larger, func(pod *fw.Pod) bool { return !s.Take(pod) })
			if allowed && s.Promising() && !s.Try() {
				extend(larger, i+1)
			}
		}
	}
	extend(nil, 0)
}
