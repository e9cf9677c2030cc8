package live

import (
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/live/bind"
	"github.com/berth-scheduler/berth/internal/live/evict"
	"github.com/berth-scheduler/berth/internal/panics"
)

// apply starts the writes that a plan calls for. A panic fails only the part of the plan that caused it.
func (g *generation) apply(now time.Time, p *work) {
	g.noteMissingObjects(p)
	if g.dryRun != nil {
		g.dryRun.apply(now, p)
		return
	}
	for _, step := range p.steps {
		for i := range step.Placements {
			g.prepare(&step.Placements[i])
		}
		g.binder.Add(step)
	}
	for _, set := range p.evictions {
		g.evict(now, set)
	}
	for _, w := range p.waiting {
		if caught := panics.Catch(func() { g.pods.Set(now, w.pod, w.Waiting) }); caught != nil {
			g.model.warn("Pod/"+w.pod.String(), caught)
		}
	}
	g.model.catch("PodGroups", func() { g.recordGangs(now, p) })
	for replacement, lost := range p.replaced {
		g.placeholders.Replaces(replacement, lost)
	}
	g.model.catch("placeholders", func() { g.placeholders.Reconcile(now) })
}

func (g *generation) noteMissingObjects(p *work) {
	for _, step := range p.steps {
		for _, placement := range step.Placements {
			g.missingObjects.Delete(placement.Pod.UID)
		}
	}
	for _, w := range p.waiting {
		if mayMissObject(w.Wait) {
			g.missingObjects.Insert(w.pod.UID)
		} else {
			g.missingObjects.Delete(w.pod.UID)
		}
	}
}

// mayMissObject reports whether a pod may wait for a queue, a group, an owner or a topology of a kind that is not watched yet.
func mayMissObject(wait *fw.Wait) bool {
	return wait != nil && !wait.MoreNodesHelp && (wait.Reason == fw.NoQueue || wait.Reason == fw.GangIncomplete || wait.Reason == fw.Topology)
}

// prepare adds to a placement its annotations, and what must be ready before its bind.
func (g *generation) prepare(placement *bind.Placement) {
	g.pods.CancelPending(placement.Pod)
	add := func(preparation bind.Preparation) {
		if preparation != nil {
			placement.Preparations = append(placement.Preparations, preparation)
		}
	}
	caught := panics.Catch(func() {
		pod := g.model.pod(placement.Pod)
		placement.Annotations = g.model.Annotations(pod)
		if claims := g.model.Upstream.Preparation(pod); claims != nil {
			add(claims)
		}
		add(g.gpus.Prepare(pod))
		add(g.placeholders.Prepare(pod))
	})
	if caught != nil {
		g.model.warn("Pod/"+placement.Pod.String(), caught)
		add(bind.Failed(caught))
	}
}

func (g *generation) evict(now time.Time, set evictionSet) {
	request := evict.Request{Victims: set.victims}
	failed := func(failure *evict.Failure) {
		for _, n := range set.nominations {
			g.pods.Forget(n.pod.UID)
		}
		g.model.evictionFailed(failure)
	}
	caught := panics.Catch(func() {
		for _, n := range set.nominations {
			request.Nominations = append(request.Nominations, g.pods.Nominate(now, n.pod, n.node, n.moves))
		}
	})
	if caught != nil {
		g.model.warn("Pod/"+set.victims[0].Pod.String(), caught)
		failed(request.NotStarted())
		return
	}
	g.evictor.Start(request, failed)
}

func (g *generation) recordGangs(now time.Time, p *work) {
	for _, gang := range p.started {
		g.gangs.Started(now, gang)
	}
	for _, gang := range p.lostPods {
		g.gangs.Evicted(now, gang)
	}
	for gang, since := range p.stale {
		g.gangs.SetStale(now, gang, since)
	}
	for _, gang := range p.changed {
		g.gangs.Changed(gang)
		if _, stale := p.stale[gang]; !stale {
			g.gangs.ClearStale(gang)
		}
	}
}
