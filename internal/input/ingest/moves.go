package ingest

import (
	"maps"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/input/stored"
)

// readMoves takes the room that a claimant's condition records, unless the engine has made that very record: its own holds know more.
func (s *Store) readMoves(claimant *Pod) {
	moves, owner := s.c.Holds(cluster.Move), cluster.HoldOwner{Pod: claimant.UID}
	if stored.WriteMovesIn(claimant.Namespace, moves.Of(owner)) == claimant.moves {
		return
	}
	if holds, err := stored.ReadMoves(claimant.moves); err == nil {
		moves.Set(owner, holds)
		s.movesChanged = true
	}
}

// identifyMoved finds the pods and controllers that records name only by a digest.
// A new record is compared with every pod, and an older one with the pods that have changed.
func (s *Store) identifyMoved(changed []*entry) {
	byController, candidates := map[string][]*fw.PodInfo{}, slices.Values(changed)
	if s.movesChanged {
		s.movesChanged, candidates = false, maps.Values(s.pods)
	}
	for _, holds := range s.c.Holds(cluster.Move).All() {
		for _, hold := range holds {
			if digest := string(hold.Predecessor.Controller); stored.IsDigest(digest) {
				byController[digest] = append(byController[digest], hold.Predecessor)
			}
		}
	}
	if len(byController) == 0 {
		return
	}
	for e := range candidates {
		for _, moved := range byController[stored.Digest(e.info.Controller)] {
			moved.Namespace, moved.Controller = e.Namespace, e.info.Controller
			if moved.Name == stored.Digest(e.UID) {
				moved.Name = e.Name
			}
		}
	}
}
