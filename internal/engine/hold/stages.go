package hold

import (
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
)

// seat is what a pod must be to take a later stage's room. The role and the rank may be zero, for any.
type seat struct {
	group, role string
	leader      bool
	rank        int64
}

// seats hands out a gang's holds, each once.
type seats struct {
	holds  []cluster.Hold
	taken  []bool
	bySeat map[seat][]int
}

func newSeats(holds []cluster.Hold) *seats {
	s := &seats{holds, make([]bool, len(holds)), map[seat][]int{}}
	for i, hold := range holds {
		exact := seat{hold.Group, hold.Predecessor.Role, hold.Predecessor.Leader, hold.Predecessor.Rank}
		s.bySeat[exact] = append(s.bySeat[exact], i)
		if exact.rank != 0 {
			exact.rank = 0
			s.bySeat[exact] = append(s.bySeat[exact], i)
		}
	}
	return s
}

func (s *seats) take(pod *fw.Pod) (cluster.Hold, bool) {
	group := pod.Group.Name
	for _, key := range []seat{{group, pod.Role, pod.Leader, pod.Rank}, {group, pod.Role, pod.Leader, 0}, {group, "", pod.Leader, 0}} {
		for len(s.bySeat[key]) > 0 {
			i := s.bySeat[key][0]
			if s.bySeat[key] = s.bySeat[key][1:]; !s.taken[i] {
				s.taken[i] = true
				return s.holds[i], true
			}
		}
	}
	return cluster.Hold{}, false
}

// matchLaterStages gives the room of later stages to those of their pods that have come.
func (k *Keeper) matchLaterStages(matched map[*fw.Pod]bool) {
	k.laterRoom, k.arrivals = nil, nil
	stages := k.cluster.Holds(cluster.LaterStage)
	if stages.Len() == 0 {
		return
	}
	k.laterRoom, k.arrivals = map[*fw.Gang][]cluster.Hold{}, map[*fw.Pod]bool{}
	for _, gang := range gangsOf(stages) {
		room := newSeats(stages.Of(cluster.HoldOwner{Gang: gang}))
		stages.Set(cluster.HoldOwner{Gang: gang}, nil)
		waiting := slices.DeleteFunc(slices.Clone(gang.Pods), func(pod *fw.Pod) bool { return !pod.Eligible() || matched[pod] || k.Nodes[pod] != nil })
		slices.SortFunc(waiting, k.policies.ComparePods)
		for _, pod := range waiting {
			if hold, found := room.take(pod); found && runs(gang) {
				k.giveTo(pod, hold)
				k.arrivals[pod] = true
			}
		}
		for i, hold := range room.holds {
			if !room.taken[i] {
				k.laterRoom[gang] = append(k.laterRoom[gang], hold)
			}
		}
	}
}

// placeArrivals places anywhere the pods of a later stage that do not suit the room that was kept for them.
func (k *Keeper) placeArrivals(step *fw.Step) bool {
	return slices.ContainsFunc(step.Pods, func(pod *fw.Pod) bool { return k.arrivals[pod] }) && k.policies.Admit(step) == nil &&
		k.placer.Place(place.Request{Step: step, Final: true})
}

// enterLaterStages enters the stand-ins of the gangs that have started, or have room to: first on their own nodes, and the rest anywhere.
func (k *Keeper) enterLaterStages() {
	gangs := slices.DeleteFunc(k.cluster.StagedGangs(), func(gang *fw.Gang) bool { return gang.Root.Active == 0 || gang.Barred != nil })
	slices.SortFunc(gangs, policyset.CompareGangNames)
	for _, gang := range gangs {
		later, until := gang.Awaited(k.draft.Now)
		room, pinned, gpus := newSeats(k.laterRoom[gang]), map[*fw.Pod]*fw.Node{}, map[*fw.Pod][]int{}
		var seated []*fw.Pod
		for _, standIn := range later {
			if hold, found := room.take(standIn); found {
				seated, pinned[standIn], gpus[standIn] = append(seated, standIn), k.cluster.Node(hold.Node), hold.GPUs
			}
		}
		k.enterStandIns(seated, place.Request{Pinned: pinned, GPUs: gpus, IgnoreReservations: true})
		if !until.IsZero() {
			k.lapsesAt(until)
		}
	}
	for _, gang := range gangs {
		later, _ := gang.Awaited(k.draft.Now)
		k.enterStandIns(slices.DeleteFunc(slices.Clone(later), func(pod *fw.Pod) bool { return pod.State != fw.Gone }), place.Request{})
	}
}

// enterStandIns enters them all at once, or else as many as fit.
func (k *Keeper) enterStandIns(standIns []*fw.Pod, terms place.Request) {
	enter := func(pods ...*fw.Pod) bool {
		terms.Step = k.draft.StepOf(pods...)
		if k.policies.Admit(terms.Step) != nil || !k.placer.Place(terms) {
			return false
		}
		k.draft.CommitHeld(terms.Step)
		k.entered = append(k.entered, pods...)
		return true
	}
	if len(standIns) == 0 || enter(standIns...) || len(standIns) == 1 {
		return
	}
	var failed *fw.Pod
	for _, pod := range standIns {
		alike := failed != nil && terms.Pinned == nil && pod.Shape == failed.Shape && pod.Group == failed.Group
		if !alike && !enter(pod) {
			failed = pod
		}
	}
}

// recordLaterStages keeps for the next cycle the room that their stand-ins have.
func (k *Keeper) recordLaterStages() {
	holds := map[*fw.Gang][]cluster.Hold{}
	for _, pod := range k.draft.StandIns {
		if gang := pod.Gang; pod.Later && pod.State != fw.Gone {
			holds[gang] = append(holds[gang], cluster.Hold{Node: pod.Node.Name, GPUs: pod.GPUs, Gang: gang, Queue: gang.Queue.Name, Group: pod.Group.Name, Predecessor: &pod.PodInfo})
		}
	}
	for gang, own := range holds {
		k.cluster.Holds(cluster.LaterStage).Set(cluster.HoldOwner{Gang: gang}, own)
	}
}
