package ingest

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload"
)

// losses are the members that gangs have lost to something other than berth.
type losses struct {
	// fresh have come since the last Sync.
	fresh []loss
	// failed counts the failed pods that still exist.
	failed map[failure]int
}

type loss struct {
	*entry
	from workload.Key
	pod  fw.PodInfo
}

type failure struct {
	gang       workload.Key
	controller types.UID
}

// failed reports whether a pod has ended with its work undone. One that is told to stop may well exit with 0.
func (e *entry) failed() bool { return e.phase == corev1.PodFailed || e.interrupted && e.finished() }

// note is told of a member that has changed, before the model is.
func (l *losses) note(e *entry, from workload.Key, owners *controllers) {
	ends := e.deleted || e.DeletionTimestamp != nil || e.failed()
	if !ends || e.lost || e.Node == "" || e.controller == nil || from.GroupKind == objects.Pod.GroupKind || e.succeeded() && !e.failed() {
		return
	}
	e.lost = true
	// berth's own victims are Leaving by now. A pod that is first seen like this may have been replaced long ago, which only its owner knows.
	state := e.model.State
	if state.Active() && e.model.Backup == nil || state == fw.Gone && e.controller.model.Wants >= 0 {
		pod := e.info
		owners.describe(&pod, e)
		l.fresh = append(l.fresh, loss{e, from, pod})
	}
}

// countFailed records the gang in which a pod has failed, or with nil that it counts in none.
func (l *losses) countFailed(e *entry, in *failure) {
	if old := e.failedIn; old != nil {
		l.failed[*old]--
		if l.failed[*old] == 0 {
			delete(l.failed, *old)
		}
	}
	e.failedIn = in
	if in != nil {
		l.failed[*in]++
	}
}

func (l *losses) hasFailedMember(g *gangEntry) bool {
	return len(l.failed) > 0 && slices.ContainsFunc(g.members, func(e *entry) bool { return l.failed[failure{g.key, e.info.Controller}] > 0 })
}

// hold asks for the room of each fresh loss to be kept. The engine ends the holds that are not needed.
func (l *losses) hold(c *cluster.Cluster, gangs map[workload.Key]*gangEntry) {
	slices.SortFunc(l.fresh, func(a, b loss) int {
		return cmp.Or(b.pod.Created.Compare(a.pod.Created), strings.Compare(a.Name, b.Name))
	})
	for _, lost := range l.fresh {
		g := gangs[lost.from]
		if g == nil || g.run.declared <= 1 || g.model.Root.Active == 0 || lost.earlier {
			continue
		}
		c.Holds(cluster.LostMember).Add(cluster.HoldOwner{Gang: &g.model}, cluster.Hold{
			Node: lost.Node, GPUs: lost.gpus(), Gang: &g.model, Queue: g.model.Queue.Name, Group: g.leafOf(lost.entry).Name, Predecessor: &lost.pod,
		})
	}
	l.fresh = nil
}
