package hold

import (
	"maps"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
)

// matchLostMembers keeps the room of the members that running gangs have lost, for their successors.
func (k *Keeper) matchLostMembers(matched map[*fw.Pod]bool) {
	lost := k.cluster.Holds(cluster.LostMember)
	for _, gang := range gangsOf(lost) {
		holds := k.openLosses(gang)
		for i := range holds {
			hold := &holds[i]
			if successor := k.waitingSuccessor(hold, matched); successor != nil {
				matched[successor] = true
				k.giveTo(successor, *hold)
			} else {
				k.enterAnywhere(hold, gang, groupNamed(gang.Root, hold.Group))
			}
			k.lapsesAt(hold.Until)
		}
		lost.Set(cluster.HoldOwner{Gang: gang}, holds)
	}
}

// Observe takes the place of StartCycle on a standby: it only ends the holds of lost members that are no longer needed.
func (k *Keeper) Observe() {
	lost := k.cluster.Holds(cluster.LostMember)
	for _, gang := range gangsOf(lost) {
		lost.Set(cluster.HoldOwner{Gang: gang}, k.openLosses(gang))
	}
}

func gangsOf(holds *cluster.Holds) (gangs []*fw.Gang) {
	if holds.Len() == 0 {
		return nil
	}
	for owner := range maps.Collect(holds.All()) {
		gangs = append(gangs, owner.Gang)
	}
	slices.SortFunc(gangs, policyset.CompareGangNames)
	return gangs
}

func runs(gang *fw.Gang) bool {
	return len(gang.Pods) > 0 && fw.CountBinding(gang.Root) > 0 && gang.Barred == nil
}

// openLosses returns the holds that a gang still needs for its minimum, and that an owner may yet make a pod for.
func (k *Keeper) openLosses(gang *fw.Gang) (open []cluster.Hold) {
	if !runs(gang) || gang.Root.Satisfied() {
		return nil
	}
	held := map[*fw.Group]int{}
	needs := func(g *fw.Group) bool { return g.Active+g.Succeeded+held[g] < g.MinPods }
	for _, hold := range k.cluster.Holds(cluster.LostMember).Of(cluster.HoldOwner{Gang: gang}) {
		if hold.Since.IsZero() {
			hold.Since = k.draft.Now
		}
		var path []*fw.Group
		for g := groupNamed(gang.Root, hold.Group); g != nil; g = g.Parent {
			path = append(path, g)
		}
		if !k.renew(&hold) || !slices.ContainsFunc(path, needs) || k.waitingSuccessor(&hold, nil) == nil && !mayReplace(hold.Predecessor.Owner) {
			continue
		}
		for _, g := range path {
			held[g]++
		}
		open = append(open, hold)
	}
	return open
}

func mayReplace(owner *fw.Owner) bool { return owner == nil || owner.Wants < 0 || owner.Owes() }

func groupNamed(group *fw.Group, name string) *fw.Group {
	if group.Name == name && len(group.Children) == 0 {
		return group
	}
	for _, child := range group.Children {
		if found := groupNamed(child, name); found != nil {
			return found
		}
	}
	return nil
}

// waitingSuccessor returns the first waiting pod that could take a lost member's place, or nil.
func (k *Keeper) waitingSuccessor(hold *cluster.Hold, matched map[*fw.Pod]bool) (best *fw.Pod) {
	old := hold.Predecessor
	for _, pod := range hold.Gang.Pods {
		if matched[pod] || !pod.Eligible() || pod.Controller != old.Controller || pod.Group.Name != hold.Group || pod.Leader != old.Leader {
			continue
		}
		if best == nil || pod.Name == old.Name || best.Name != old.Name && k.policies.ComparePods(pod, best) < 0 {
			best = pod
		}
	}
	return best
}
