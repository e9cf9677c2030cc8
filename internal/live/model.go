package live

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/cluster/fit"
	"github.com/berth-scheduler/berth/internal/input/stored"
	"github.com/berth-scheduler/berth/internal/live/apiclient"
	"github.com/berth-scheduler/berth/internal/live/evict"
	"github.com/berth-scheduler/berth/internal/live/gpu"
	"github.com/berth-scheduler/berth/internal/live/metrics"
	"github.com/berth-scheduler/berth/internal/live/status"
	"github.com/berth-scheduler/berth/internal/panics"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

// model is a scheduler as the loop uses it. Apart from the watch's objects, all
// that changes the scheduler goes through these methods, which name pods and do not point at them.
type model struct {
	*scheduler.Scheduler
	gpus       *gpu.Controller
	cycleStart time.Time
	// sharedQueues are those that the last cycle worked out shares for.
	sharedQueues []*fw.Queue
}

func newModel(options scheduler.Options) (m *model, err error) {
	m = &model{}
	options.Elapsed = func() time.Duration { return time.Since(m.cycleStart) }
	m.Scheduler, err = scheduler.New(options)
	return m, err
}

// pod returns nil for a pod that is gone, or has been replaced under its name.
func (m *model) pod(ref apiclient.PodRef) *fw.Pod {
	if _, pod := m.Store.Pod(ref.Namespace, ref.Name); pod != nil && pod.UID == ref.UID {
		return pod
	}
	return nil
}

// update changes a pod if it is still there. Policies are told of the change, and may panic.
func (m *model) update(ref apiclient.PodRef, change func(*fw.Pod)) {
	if pod := m.pod(ref); pod != nil {
		m.catch("Pod/"+ref.String(), func() { change(pod) })
	}
}

func (m *model) warn(object string, caught *panics.Error) { m.Cluster.Warn(object, caught.Report()) }

// catch turns a panic into a warning about an object.
func (m *model) catch(object string, work func()) {
	if caught := panics.Catch(work); caught != nil {
		m.warn(object, caught)
	}
}

// read lets a reader see the model, and takes back whatever trial a panic interrupts.
func (m *model) read(read func(*scheduler.Scheduler)) *panics.Error {
	m.Store.Sync()
	mark := m.Cluster.Mark()
	caught := panics.Catch(func() { read(m.Scheduler) })
	if caught != nil {
		m.Cluster.RollBack(mark)
	}
	return caught
}

// observe takes the place of a cycle on a standby.
func (m *model) observe(now time.Time) { m.Engine.Observe(now) }

// batchWindow returns for how long waiting pods are gathered before a cycle.
func (m *model) batchWindow() time.Duration { return m.Engine.Window() }

// mayReoptimize is false while a moved pod has yet to restart, as a plan made then would leave out its backup.
func (m *model) mayReoptimize() bool {
	return m.Cluster.HasBounded() && m.Cluster.Holds(cluster.Move).Len() == 0
}

// requestReoptimize lets the next cycle move running pods that have a latency bound.
func (m *model) requestReoptimize() { m.Engine.Reoptimize() }

func (m *model) forMetrics() metrics.Model {
	return metrics.Model{Cluster: m.Cluster, Queues: m.sharedQueues, FairShare: m.Engine.FairShare, Waiting: m.waitingOf, Shields: m.Budgets.Shields()}
}

// waitingOf is the status.WaitingFunc.
func (m *model) waitingOf(pod *fw.Pod) (status.Waiting, bool) {
	switch node := m.Cluster.Nominated(pod); {
	case pod.State != fw.Waiting:
		return status.Waiting{}, false
	case node != "":
		return status.Waiting{Nominated: node}, true
	}
	return status.Waiting{Wait: pod.Wait}, pod.Wait != nil
}

// StillFits implements bind.Model.
func (m *model) StillFits(ref apiclient.PodRef) bool {
	pod := m.pod(ref)
	return pod != nil && pod.State == fw.Binding && pod.Node.Object != nil && !fit.Overfull(pod) && m.gpus.MayBind(pod)
}

// IsBound implements bind.Model.
func (m *model) IsBound(ref apiclient.PodRef) bool {
	pod := m.pod(ref)
	return pod != nil && pod.State == fw.Running
}

// BindFailed implements bind.Model.
func (m *model) BindFailed(pods []apiclient.PodRef, cause error, retryAt time.Time) {
	for _, ref := range pods {
		m.update(ref, func(pod *fw.Pod) {
			if cause != nil && pod.Gang != nil {
				m.Engine.BackOff(pod.Gang, retryAt, fw.Waitf(fw.SchedulerError, "binding failed: %s", cause))
			}
			m.Engine.BindFailed(pod)
		})
	}
}

// evictionFailed gives the victims that stay their room back. The hold of the pods that were to get it then lapses.
func (m *model) evictionFailed(failure *evict.Failure) {
	if failure.Exempt != nil {
		m.update(failure.Exempt.Pod, func(pod *fw.Pod) { m.Engine.Spare(pod, failure.ExemptUntil) })
	}
	for _, victim := range failure.Remaining {
		m.update(victim.Pod, m.Engine.EvictionFailed)
	}
}

// takeBack undoes all that a dry run has decided for a pod.
func (m *model) takeBack(ref apiclient.PodRef) {
	m.update(ref, func(pod *fw.Pod) {
		m.Engine.BindFailed(pod)
		m.Engine.EvictionFailed(pod)
		if object, _ := m.Store.Pod(ref.Namespace, ref.Name); pod.State == fw.Waiting {
			m.Cluster.Nominate(pod, object.Nominated)
		}
	})
}

// assumptions are what a model holds room for that no object may show even after a drain: binds that are
// unanswered, nominations that could not be written, and moves that were made for no waiting pod.
type assumptions struct {
	placements  []assumedPlacement
	nominations []nomination
	// moves are in their stored form, which points at nothing in the model.
	moves map[types.UID]string
}

type assumedPlacement struct {
	pod          apiclient.PodRef
	node, backup string
	gpus         []int
	zones        []fw.ZoneDraw
}

func (m *model) assumptions() assumptions {
	a := assumptions{moves: map[types.UID]string{}}
	for owner, holds := range m.Cluster.Holds(cluster.Move).All() {
		a.moves[owner.Pod] = stored.WriteMoves(holds)
	}
	for _, pod := range m.Store.Pods {
		if waiting, _ := m.waitingOf(pod); waiting.Nominated != "" {
			a.nominations = append(a.nominations, nomination{pod: apiclient.RefTo(pod), node: waiting.Nominated})
		}
		if pod.State != fw.Binding {
			continue
		}
		placement := assumedPlacement{pod: apiclient.RefTo(pod), node: pod.Node.Name, gpus: pod.GPUs, zones: pod.Zones}
		if pod.Backup != nil {
			placement.backup = pod.Backup.Name
		}
		a.placements = append(a.placements, placement)
	}
	return a
}

// assume takes over another model's assumptions, for the pods that still wait.
func (m *model) assume(a assumptions) {
	for claimant, moves := range a.moves {
		holds, _ := stored.ReadMoves(moves) // It has just been written.
		m.Cluster.Holds(cluster.Move).Set(cluster.HoldOwner{Pod: claimant}, holds)
	}
	for _, n := range a.nominations {
		m.update(n.pod, func(pod *fw.Pod) { m.Cluster.Nominate(pod, n.node) })
	}
	for _, placement := range a.placements {
		m.update(placement.pod, func(pod *fw.Pod) {
			if pod.State != fw.Waiting {
				return
			}
			at := fw.Position{State: fw.Binding, Node: m.Cluster.NodeNamed(placement.node), GPUs: placement.gpus, Zones: placement.zones}
			if placement.backup != "" {
				at.Backup = m.Cluster.NodeNamed(placement.backup)
			}
			m.Cluster.Nominate(pod, "")
			m.Cluster.SetPosition(pod, at)
		})
	}
}
