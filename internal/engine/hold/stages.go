package hold

import (
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/types"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
)

// matchLaterStages keeps room for the pods that a controller makes only once their gang has started.
func (k *Keeper) matchLaterStages(matched map[*fw.Pod]bool) {
	gangs := append(gangsOf(k.cluster.Holds(cluster.LaterStage)), k.cluster.StagedGangs()...)
	slices.SortFunc(gangs, policyset.CompareGangNames)
	for _, gang := range slices.Compact(gangs) {
		k.enterLaterStage(gang, matched)
	}
}

// EnterLaterStage holds the room of a gang's later stage, in the cycle in which its first is placed.
func (k *Keeper) EnterLaterStage(gang *fw.Gang) {
	if gang.Later.Count > 0 && k.cluster.Holds(cluster.LaterStage).Of(cluster.HoldOwner{Gang: gang}) == nil {
		k.enterLaterStage(gang, nil)
	}
}

func (k *Keeper) enterLaterStage(gang *fw.Gang, matched map[*fw.Pod]bool) {
	stages, owner := k.cluster.Holds(cluster.LaterStage), cluster.HoldOwner{Gang: gang}
	if !runs(gang) {
		stages.Set(owner, nil)
		return
	}
	earlier, later := stages.Of(owner), gang.Later
	var open []cluster.Hold
	for _, pod := range slices.SortedFunc(slices.Values(gang.Pods), k.policies.ComparePods) {
		if len(open) < len(earlier) && pod.Eligible() && !matched[pod] && pod.Leader == earlier[0].Predecessor.Leader {
			hold := earlier[len(open)]
			k.giveTo(pod, hold)
			open = append(open, hold)
		}
	}
	for i := range later.Count {
		hold := cluster.Hold{Gang: gang, Queue: gang.Queue.Name, Predecessor: new(*later.Pod)}
		hold.Predecessor.UID = types.UID(gang.Kind + "/" + gang.Key() + "/" + strconv.Itoa(i))
		if len(open) < len(earlier) {
			hold.Node, hold.GPUs = earlier[len(open)].Node, earlier[len(open)].GPUs
		}
		entered := k.enterAnywhere(&hold, gang, gang.Root)
		open = append(open, hold)
		if !entered {
			break // The others are alike.
		}
	}
	stages.Set(owner, open)
}
