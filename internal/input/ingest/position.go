package ingest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/humanize"
)

// enterPods writes pods to the model. Sharers that do not say which GPUs they
// hold come last and by name, so that the guess does not depend on the order of events.
func (s *Store) enterPods(pods []*entry) {
	var unplaced []*entry
	for _, e := range pods {
		e.dirty = false
		at := s.position(e)
		if at.Node != nil && len(at.GPUs) != e.info.Shape.Slice.Devices {
			unplaced = append(unplaced, e)
		} else {
			s.enterOrSetAside(e, at)
		}
	}
	slices.SortFunc(unplaced, func(a, b *entry) int { return strings.Compare(a.info.Key(), b.info.Key()) })
	for _, e := range unplaced {
		at := s.position(e)
		at.GPUs = guessGPUs(e, at.Node)
		s.enterOrSetAside(e, at)
	}
}

func (s *Store) enter(e *entry, info fw.PodInfo, at fw.Position) {
	if at.State == fw.Gone && e.model.State == fw.Gone {
		return
	}
	info.Claims = s.gpuClaims(e.Pod)
	info.Shape = s.fullShape(&info, e)
	s.controllers.describe(&info, e)
	if s.IsReservation(e.Pod) {
		describeReservation(&info, e.Pod)
	}
	info.Blocked = cmp.Or(info.Blocked, s.checkDeviceAccess(e.Pod))
	if info.Shape.Slice.Devices == 0 {
		at.GPUs = nil
	}
	var in cluster.Membership
	if e.gang != nil {
		in = cluster.Membership{Gang: &e.gang.model, Group: e.gang.leafOf(e)}
	}
	s.c.SetPod(&e.model, info, in, at)
	if e.nominationChanged && at.State == fw.Waiting {
		s.c.Nominate(&e.model, e.Nominated)
	}
	e.nominationChanged = false
	if e.model.Shape.Key == e.info.Shape.Key {
		e.info.Shape = e.model.Shape // One copy serves all the pods that share it.
	}
}

func (s *Store) position(e *entry) fw.Position {
	was := e.model.Position
	switch {
	case e.phase == corev1.PodSucceeded && e.gang != nil:
		return fw.Position{State: fw.Succeeded}
	case e.Nominated != "" && e.Waits() && !s.Serves(e.Pod):
		// Its scheduler has evicted for it, or is about to bind it.
		at := fw.Position{State: fw.Running, Node: s.c.NodeNamed(e.Nominated)}
		if was.Node == at.Node {
			at.GPUs = was.GPUs
		}
		return at
	case e.finished(), e.Node == "" && e.gang == nil, s.isPlaceholder(e.Pod):
		return fw.Position{}
	case e.Node == "" && was.State == fw.Binding:
		return was // No timer ends this: only a bind that is seen, or known to have failed.
	case e.Node == "":
		return fw.Position{State: fw.Waiting}
	}
	at := fw.Position{State: fw.Running, Node: s.c.NodeNamed(e.Node)}
	if at.Backup = s.backupOf(e, at.Node); was.Node == at.Node {
		at.Zones = was.Zones
	}
	if was.State == fw.Leaving || was.State == fw.Stuck {
		at.State = was.State
	} else if e.DeletionTimestamp != nil {
		at.State = fw.Leaving
	}
	if devices := e.info.Shape.Slice.Devices; devices > 0 {
		text, annotated := e.Annotations[v1alpha1.AnnotationGPUs]
		if at.GPUs = e.gpus(); at.GPUs == nil && was.Node == at.Node {
			at.GPUs = was.GPUs
		} else if at.GPUs == nil && annotated {
			s.c.Warn("Pod/"+e.info.Key(), fmt.Sprintf("annotation %s is ignored: %.40q is not %s", v1alpha1.AnnotationGPUs, text, humanize.Count(devices, "GPU index number")))
		}
	}
	return at
}

// isPlaceholder reports whether a pod only stands for room that the model counts by itself.
func (s *Store) isPlaceholder(p *Pod) bool {
	return p.Namespace == s.Namespace && p.Labels[v1alpha1.LabelPlaceholder] == "true"
}
