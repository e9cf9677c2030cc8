package ingest

import (
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/panics"
	"github.com/berth-scheduler/berth/internal/workload"
)

// catch turns a panic into a warning about the objects that were being read.
func (s *Store) catch(what string, work func()) {
	if caught := panics.Catch(work); caught != nil {
		s.c.Warn(what, caught.Report())
	}
}

// regroupOrSetAside takes a pod whose gang cannot be found for another scheduler's: it keeps any room that it has, and gets none.
func (s *Store) regroupOrSetAside(e *entry) {
	if caught := panics.Catch(func() { s.regroup(e) }); caught != nil {
		s.c.Warn("Pod/"+e.info.Key(), caught.Report())
		s.join(e, nil)
	}
}

// resolveOrSetAside blocks a gang whose spec cannot be worked out.
func (s *Store) resolveOrSetAside(g *gangEntry) {
	caught := panics.Catch(func() { s.resolve(g) })
	if caught == nil {
		return
	}
	root := &fw.Group{MinPods: 1}
	spec := fw.GangSpec{Namespace: g.key.Namespace, Name: g.key.Name + g.key.Part, Kind: g.key.Kind, Root: root, Blocked: blockedBy(caught)}
	s.c.Warn(spec.Kind+"/"+spec.Key(), caught.Report())
	g.tree = workload.Tree{}
	s.c.SetGang(&g.model, spec, func(*fw.Pod) *fw.Group { return root })
}

// enterOrSetAside blocks a pod that cannot be entered, so that no cycle moves it.
func (s *Store) enterOrSetAside(e *entry, at fw.Position) {
	info := e.info
	caught := panics.Catch(func() { s.enter(e, info, at) })
	if caught == nil {
		return
	}
	s.c.Warn("Pod/"+info.Key(), caught.Report())
	info.Blocked = blockedBy(caught)
	// A policy may panic again, but policies are told of a pod only after the model has counted it.
	_ = panics.Catch(func() { s.enter(e, info, at) })
}

func blockedBy(caught *panics.Error) *fw.Wait { return fw.Waitf(fw.InvalidRequest, "%s", caught) }
