// Package hold keeps room from one cycle to the next: for nominated pods, the successors of moved pods
// and lost members, and later stages. Each cycle enters those holds in the ledgers before any gang has its turn, and ends those that no longer fit.
package hold

import (
	"iter"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
)

// stuckAfter is how long past its deletionTimestamp a pod's room is still counted on.
const stuckAfter = 2 * time.Minute

// Keeper keeps the holds of one cluster.
type Keeper struct {
	cluster  *cluster.Cluster
	policies *policyset.Set
	draft    *plan.Draft
	placer   *place.Placer

	// Nodes has the waiting pods for which room is held in this cycle, and where.
	Nodes map[*fw.Pod]*fw.Node
	// Next is when a hold may lapse by itself, or zero.
	Next time.Time
	// successors are the pods of Nodes that take a moved pod's room.
	successors map[*fw.Pod]cluster.Hold
	// gpus are the indexes that are held for them.
	gpus map[*fw.Pod][]int
	// steps are those that have their room again and await their turn, by gang.
	steps map[*fw.Gang][]*fw.Step
	// entered are all the pods that hold room from an earlier cycle, stand-ins too.
	entered []*fw.Pod
	// standsFor has the Predecessor of each stand-in's hold.
	standsFor map[*fw.Pod]*fw.PodInfo
	// laterRoom has the holds of later stages that no pod has come for, and arrivals the pods that have come.
	laterRoom map[*fw.Gang][]cluster.Hold
	arrivals  map[*fw.Pod]bool
	// before is the room that was held when the last cycle ended.
	before map[heldRoom]*fw.Gang
	// blamed remembers Blame's answers, by the refusal that alike steps share.
	blamed map[*plan.Refusal]*plan.Refusal
}

type heldRoom struct {
	pod  types.UID
	node *fw.Node
}

// New returns a keeper.
func New(c *cluster.Cluster, policies *policyset.Set, draft *plan.Draft, placer *place.Placer) *Keeper {
	return &Keeper{cluster: c, policies: policies, draft: draft, placer: placer, Nodes: map[*fw.Pod]*fw.Node{}, gpus: map[*fw.Pod][]int{},
		standsFor:  map[*fw.Pod]*fw.PodInfo{},
		successors: map[*fw.Pod]cluster.Hold{}, steps: map[*fw.Gang][]*fw.Step{}, before: map[heldRoom]*fw.Gang{}, blamed: map[*plan.Refusal]*plan.Refusal{}}
}

// StartCycle works out Nodes, and enters the room of pods that do not exist yet.
// The caller is to Enter the steps of the pods in Nodes.
func (k *Keeper) StartCycle() {
	clear(k.Nodes)
	clear(k.successors)
	clear(k.gpus)
	clear(k.steps)
	clear(k.standsFor)
	clear(k.blamed)
	k.entered, k.Next = nil, time.Time{}
	k.giveUpOnStuckPods()
	for _, holds := range k.cluster.Holds(cluster.Nomination).All() {
		if pod := holds[0].Pod; pod.State == fw.Waiting && pod.Gang != nil {
			k.Nodes[pod] = k.cluster.Node(holds[0].Node)
		}
	}
	matched := map[*fw.Pod]bool{}
	k.matchMoves(matched)
	k.matchLostMembers(matched)
	k.matchLaterStages(matched)
}

func (k *Keeper) giveUpOnStuckPods() {
	var stuck []*fw.Pod
	for pod := range k.cluster.Leaving() {
		switch limit := pod.Deleted.Add(stuckAfter); {
		case pod.Deleted.IsZero():
		case k.draft.Now.Before(limit):
			k.Next = plan.Earliest(k.Next, limit)
		default:
			stuck = append(stuck, pod)
		}
	}
	for _, pod := range stuck {
		k.cluster.Move(pod, pod.In(fw.Stuck))
	}
	k.cluster.Commit()
}

// Successors returns the waiting pods that take a moved pod's room.
func (k *Keeper) Successors() iter.Seq[*fw.Pod] { return maps.Keys(k.successors) }

// Enter gives a step the room that is held for its pods, if that still fits.
func (k *Keeper) Enter(step *fw.Step) bool {
	if len(step.Gang.Later) > 0 {
		step = k.draft.StepOf(step.Existing().Pods...)
	}
	if !k.placeOn(step, k.Nodes, k.gpus) && !k.placeArrivals(step) {
		return false
	}
	k.draft.CommitHeld(step)
	k.steps[step.Gang], k.entered = append(k.steps[step.Gang], step), append(k.entered, step.Pods...)
	return true
}

// PlaceOn places, inside the transaction, a step that is admitted and some of whose pods have a right to a node.
func (k *Keeper) PlaceOn(step *fw.Step, nodes map[*fw.Pod]*fw.Node) bool {
	return k.placeOn(step, nodes, nil)
}

func (k *Keeper) placeOn(step *fw.Step, nodes map[*fw.Pod]*fw.Node, gpus map[*fw.Pod][]int) bool {
	return slices.ContainsFunc(step.Pods, func(pod *fw.Pod) bool { return nodes[pod] != nil }) && k.policies.Admit(step) == nil &&
		k.placer.Place(place.Request{Step: step, Pinned: nodes, GPUs: gpus, IgnoreReservations: true, Final: true})
}

// EndEntering follows the last Enter. It returns the room that was held before and is not now.
func (k *Keeper) EndEntering() (events cluster.Events) {
	for _, pod := range slices.SortedFunc(k.Successors(), cluster.ByName) {
		if pod.State == fw.Waiting {
			k.enterMove(k.successors[pod], nil)
		}
	}
	k.enterLaterStages()
	for _, pod := range k.entered {
		delete(k.before, heldRoom{pod.UID, pod.Node})
	}
	for room, gang := range k.before {
		events.Free(room.node)
		events.Touch(gang)
	}
	clear(k.before)
	return events
}

// NextStep returns a step of the gang that has held room and has not had its turn, or nil.
func (k *Keeper) NextStep(gang *fw.Gang) *fw.Step {
	if len(k.steps) == 0 {
		return nil
	}
	for len(k.steps[gang]) > 0 {
		// A claimant may have taken the room of some pods.
		pods := slices.DeleteFunc(slices.Clone(k.steps[gang][0].Pods), func(pod *fw.Pod) bool { return !pod.State.Planned() })
		if len(pods) > 0 {
			return &fw.Step{Gang: gang, Pods: pods}
		}
		k.steps[gang] = k.steps[gang][1:]
	}
	return nil
}

// Settle is the turn of a step that NextStep returned. Inside the transaction the step takes its own room
// if that is free now, else any that is, and else goes on waiting. If its room no longer suits it, its pods
// are left waiting and Settle reports false. freed are the nodes that it gives up.
func (k *Keeper) Settle(step *fw.Step) (placed bool, freed []*fw.Node) {
	k.steps[step.Gang] = k.steps[step.Gang][1:]
	held, before := make(map[*fw.Pod]*fw.Node, len(step.Pods)), make([]fw.Position, len(step.Pods))
	for i, pod := range step.Pods {
		held[pod], before[i] = pod.Node, pod.Position
		k.cluster.Move(pod, fw.Position{State: fw.Waiting})
	}
	step.Charge = k.cluster.ChargeOf(step.Pods)
	own := place.Request{Step: step, Pinned: held, IgnoreReservations: true, Final: true}
	placed = k.placeToBind(own) || k.placeToBind(place.Request{Step: step, Final: true}) || k.placer.Place(own)
	for i, pod := range step.Pods {
		if !sameRoom(pod.Position, before[i]) {
			freed = append(freed, held[pod])
		}
		if backup := before[i].Backup; backup != nil && backup != pod.Backup {
			freed = append(freed, backup)
		}
	}
	return placed, freed
}

// sameRoom looks inside the node too, as a pod that takes another GPU or zone there leaves one free.
func sameRoom(a, b fw.Position) bool {
	return a.Node == b.Node && slices.Equal(a.GPUs, b.GPUs) && slices.EqualFunc(a.Zones, b.Zones, func(x, y fw.ZoneDraw) bool { return x.Zone == y.Zone })
}

func (k *Keeper) placeToBind(request place.Request) bool {
	mark := k.cluster.Mark()
	request.NowOnly = true
	if k.placer.Place(request) && !plan.MustWait(request.Step) {
		return true
	}
	k.cluster.RollBack(mark)
	return false
}

// EndCycle notes the room that the plan leaves held.
func (k *Keeper) EndCycle(p *plan.Plan) {
	k.endTakenHolds()
	k.recordLaterStages()
	for _, standIn := range k.draft.StandIns {
		k.before[heldRoom{standIn.UID, standIn.Node}] = standIn.Gang
	}
	for _, decision := range p.Decisions {
		for _, placement := range decision.Placements {
			if decision.AfterEvictions {
				k.before[heldRoom{placement.Pod.UID, placement.Node}] = decision.Gang
			} else if hold, is := k.successors[placement.Pod]; is && hold.Node != placement.Node.Name {
				k.end(cluster.Move, func(other cluster.Hold) bool { return other.Predecessor == hold.Predecessor })
			}
		}
		if len(decision.Moves) > 0 {
			k.lapsesAt(k.draft.Now.Add(cluster.SuccessorPatience))
		}
	}
	if len(k.before)+k.cluster.Holds(cluster.LostMember).Len() == 0 {
		k.Next = time.Time{}
	}
}
