// Package backup looks after pods with a latency bound: it gives each a backup
// node, fails it over, and plans hosts and backups jointly so that they share room.
package backup

import (
	"cmp"
	"slices"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
)

// orphanLife is how long a deleted lost pod's room is held for its replacement.
const orphanLife = 5 * time.Minute

// Keeper keeps the backups of one cluster.
type Keeper struct {
	*shared
	// Planner plans hosts and backups together.
	Planner Planner
	// Next is when the pods of a node that is not ready are due to be evicted, or zero.
	Next time.Time
	// handedOver has the replacements that have taken a lost pod's room, until they are seen bound.
	handedOver map[*fw.Pod]lostRoom
	// replaces has this cycle's replacements.
	replaces map[*fw.Pod]lostRoom
	// lifted are the nodes whose placeholders are open to replacements at present.
	lifted []*fw.Node
	// review is set if something has happened that could spoil a backup, or allow one.
	review bool
}

// shared is what the parts of this package work with.
type shared struct {
	cluster  *cluster.Cluster
	policies *policyset.Set
	draft    *plan.Draft
	placer   *place.Placer

	// proposals are this cycle's, from the joint plan.
	proposals map[*fw.Pod]proposal
	// excused are the pods that take another's place in this cycle, and so may go without a backup.
	excused map[*fw.Pod]bool
	// changes is what this package has done to other gangs since it last said.
	changes cluster.Events
}

// proposal is a host and a backup that the joint plan has for a pod.
type proposal struct{ host, backup *fw.Node }

// New returns a keeper.
func New(c *cluster.Cluster, policies *policyset.Set, draft *plan.Draft, placer *place.Placer) *Keeper {
	s := &shared{cluster: c, policies: policies, draft: draft, placer: placer, proposals: map[*fw.Pod]proposal{}, excused: map[*fw.Pod]bool{}}
	return &Keeper{shared: s, Planner: Planner{shared: s, tried: map[*fw.Pod][]*fw.Node{}}, handedOver: map[*fw.Pod]lostRoom{}, replaces: map[*fw.Pod]lostRoom{}}
}

// Expire ends the room that is held for lost pods that were deleted and not replaced.
func (k *Keeper) Expire(now time.Time) { k.cluster.ExpireOrphans(now, orphanLife) }

// StartCycle is told what has happened since the last one.
func (k *Keeper) StartCycle(events cluster.Events) {
	k.review = events.Kinds != 0
	k.Planner.noteEvents(events)
	clear(k.proposals)
	clear(k.excused)
	clear(k.replaces)
}

// Excuse lets a pod go without a backup in this cycle, as it was moved for berth's reasons.
func (k *Keeper) Excuse(pod *fw.Pod) { k.excused[pod] = true }

func wantsBackup(pod *fw.Pod) bool { return pod.Bounds != nil && !pod.Bounds.NoBackup && !pod.Daemon }

func oldestFirst(a, b *fw.Pod) int { return cmp.Or(a.Created.Compare(b.Created), cluster.ByName(a, b)) }

// boundedWhere returns the bounded pods that meet a condition, oldest first.
func (s *shared) boundedWhere(wanted func(*fw.Pod) bool) (pods []*fw.Pod) {
	for pod := range s.cluster.Bounded {
		if wanted(pod) {
			pods = append(pods, pod)
		}
	}
	slices.SortFunc(pods, oldestFirst)
	return pods
}

func (s *shared) setBackup(pod *fw.Pod, node *fw.Node) {
	at := pod.Position
	s.changes.Free(at.Backup)
	at.Backup = node
	s.cluster.Move(pod, at)
}

func (s *shared) takeChanges() cluster.Events {
	changes := s.changes
	s.changes = cluster.Events{}
	return changes
}

func (s *shared) propose(pod *fw.Pod, to proposal) {
	s.proposals[pod] = to
	s.placer.Propose(pod, to.host)
}

func (s *shared) attempt(pod *fw.Pod) *place.Attempt {
	return s.placer.Attempt(place.Request{Step: s.draft.StepOf(pod)})
}

func (s *shared) placeOn(pod *fw.Pod, node *fw.Node) bool {
	return s.placer.Place(place.Request{Step: s.draft.StepOf(pod), Pinned: map[*fw.Pod]*fw.Node{pod: node}})
}
