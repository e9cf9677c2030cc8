// Package gpu has a reservation pod hold each shared GPU, so that the kubelet gives it to
// nobody else, and tells the sharers which device that is.
//
// The model counts a shared GPU for its sharers. A reservation that has none
// therefore holds a device that looks free, and must go before that device is used.
// Sharers that have none use a device that the kubelet takes to be free: see search.go.
package gpu

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/input/ingest"
	"github.com/berth-scheduler/berth/internal/live/apiclient"
	"github.com/berth-scheduler/berth/internal/live/bind"
	"github.com/berth-scheduler/berth/internal/live/evict"
	"github.com/berth-scheduler/berth/internal/live/ownpod"
	"github.com/berth-scheduler/berth/internal/live/taskqueue"
)

const (
	// idleTimeout is how long a reservation outlasts its sharers, unless its device is needed.
	idleTimeout = 10 * time.Second
	// kaiPatience is how long KAI Scheduler may take to bind a reservation's first sharer.
	kaiPatience = 2 * time.Minute
	// fullResync is how often the nodes are looked at on which nothing is under way.
	fullResync = 10 * time.Second
)

// Options are what a Controller needs.
type Options struct {
	Pods PodOptions
	// Namespace is where the reservation pods are.
	Namespace string
	Client    kubernetes.Interface
	Tasks     *taskqueue.Queue
	Cluster   *cluster.Cluster
	Store     *ingest.Store
	Zones     ownpod.ZoneRecords
	// Settling reports whether a node's placeholder may be about to give up a GPU.
	Settling func(node string) bool
	// Evict starts an eviction, which may be refused.
	Evict func(evict.Victim)
	Log   *slog.Logger
}

// Controller creates and deletes reservation pods. It is for the loop only.
type Controller struct {
	Options
	ctx        context.Context
	nodes      map[string]*nodeState
	dirty      map[*nodeState]struct{}
	lastResync time.Time
	// calls counts those that are under way.
	calls int
}

// New returns a Controller whose calls end with the context.
func New(ctx context.Context, options Options) *Controller {
	return &Controller{Options: options, ctx: ctx, nodes: map[string]*nodeState{}, dirty: map[*nodeState]struct{}{}}
}

// markDirty returns a node's state, which the next Reconcile will look at.
func (c *Controller) markDirty(name string) *nodeState {
	if c.nodes[name] == nil {
		c.nodes[name] = &nodeState{name: name, released: map[*fw.Pod]*waiter{}}
	}
	c.dirty[c.nodes[name]] = struct{}{}
	return c.nodes[name]
}

// PodChanged takes any pod that the watch has shown.
func (c *Controller) PodChanged(pod *ingest.Pod, deleted bool) {
	switch {
	case pod.Node == "":
	case pod.Reservation != nil && c.Store.IsReservation(pod):
		c.markDirty(pod.Node).track(pod, deleted)
	case c.nodes[pod.Node] != nil || pod.Annotations[v1alpha1.AnnotationVisibleDevices] != "":
		c.markDirty(pod.Node)
	}
}

// Prepare returns what a placed pod must wait for before it is bound, or nil.
// A sharer waits for its reservations, and any other pod until those of its node are as the model has them.
func (c *Controller) Prepare(pod *fw.Pod) bind.Preparation {
	n := c.nodes[pod.Node.Name]
	if needsOwn := len(pod.GPUs) > 0 && c.Pods.Image != ""; !needsOwn && (n == nil || n.settled && len(n.waiters) == 0 && !wantsGPU(pod) && !c.isDirty(n)) {
		return nil
	}
	w := &waiter{
		client: c.Client.CoreV1(), pod: pod, ref: apiclient.RefTo(pod), indexes: slices.Sorted(slices.Values(pod.GPUs)),
		prefix: c.Store.DevicePrefix(), result: make(chan error, 1),
	}
	n = c.markDirty(pod.Node.Name)
	n.waiters = append(n.waiters, w)
	return w
}

func (c *Controller) isDirty(n *nodeState) bool {
	_, dirty := c.dirty[n]
	return dirty
}

func wantsGPU(pod *fw.Pod) bool { return len(pod.GPUs) > 0 || pod.Shape.Requests.GPUs > 0 }

// MayBind reports false if, since a pod was prepared, a reservation was lost that keeps it off another's device.
func (c *Controller) MayBind(pod *fw.Pod) bool {
	n := c.nodes[pod.Node.Name]
	if n == nil {
		return true
	}
	if pod.Shape.Requests.GPUs > 0 {
		return !n.search.active
	}
	return !slices.ContainsFunc(pod.GPUs, func(index int) bool { return n.shared[index] != nil && n.shared[index].unguarded() })
}

// Busy reports whether a pod that took one of a node's GPUs now could get a sharer's, or one that is meant for a reservation.
func (c *Controller) Busy(node string) bool {
	n := c.nodes[node]
	return n != nil && (n.search.active || len(n.waiters) > 0)
}

// Resync has the next Reconcile look for what only time changes.
func (c *Controller) Resync(now time.Time) {
	all := now.Sub(c.lastResync) >= fullResync
	if all {
		c.lastResync = now
	}
	for _, n := range c.nodes {
		if all || !n.settled {
			c.dirty[n] = struct{}{}
		}
	}
}

// Reconcile starts the creates and deletes that are due. The model must be up to date.
func (c *Controller) Reconcile(now time.Time) {
	for n := range c.dirty {
		delete(c.dirty, n)
		// The garbage collector sees to a node that is gone, and another berth to one outside the pool.
		if node := c.Cluster.Node(n.name); node == nil || node.Problem != "" {
			n.abandon()
		} else {
			c.reconcile(now, n, node)
		}
		if len(n.reservations)+len(n.waiters)+len(n.shared) == 0 {
			delete(c.nodes, n.name)
		}
	}
}

// Idle reports whether no call is under way.
func (c *Controller) Idle() bool { return c.calls == 0 }

func (c *Controller) reconcile(now time.Time, n *nodeState, node *fw.Node) {
	n.match(now, node)
	c.search(now, n, node)
	c.deleteUseless(now, n, node)
	c.serveWaiters(now, n, node)
	// The waiters have now been told of the creates that failed.
	n.reservations = slices.DeleteFunc(n.reservations, func(r *reservation) bool { return r.uid == "" && r.problem != "" })
	budgeted := c.keepBudgets(now, n, node)
	n.settled = budgeted && len(n.waiters)+len(n.unguarded())+len(n.astray) == 0 &&
		!slices.ContainsFunc(n.reservations, func(r *reservation) bool { return r.uid == "" || r.leaving || r.idle() })
}

// overcommitted reports whether idle reservations hold a GPU or a pod slot that the model has given away.
func overcommitted(n *nodeState, node *fw.Node) bool {
	var idle int64
	for _, r := range n.reservations {
		if r.idle() && (r.own() || !r.ended) {
			idle++
		}
	}
	held := node.Now.SharedGPUs + idle
	return idle > 0 && (node.Now.Used.GPUs+held > node.Allocatable.GPUs || node.Now.Used.Pods+held > node.Allocatable.Pods)
}

// deleteUseless deletes the reservations that serve nobody.
func (c *Controller) deleteUseless(now time.Time, n *nodeState, node *fw.Node) {
	// A pod that was promised a GPU may wait for the NUMA zone of one, and a drain for the pod itself.
	needed := overcommitted(n, node) || node.Cordoned || slices.ContainsFunc(c.Cluster.Holds(cluster.Nomination).On(node), func(hold *cluster.Hold) bool {
		return hold.Pod != nil && hold.Pod.Shape.Requests.GPUs > 0
	})
	n.reservations = slices.DeleteFunc(n.reservations, func(r *reservation) bool {
		// A create that went unanswered may land as late as this.
		return r.uid == "" && !r.calling && now.Sub(r.lastCall) >= idleTimeout
	})
	for _, r := range n.reservations {
		expired := r.idle() && !n.search.active && (needed || r.searches || now.Sub(r.idleSince) >= idleTimeout)
		switch {
		case r.uid == "":
		case r.own() && (expired || r.leaving || r.problem != ""):
			c.delete(now, n, r)
		case !r.own() && expired && needed && !r.leaving && !r.ended && now.Sub(r.created) >= kaiPatience:
			c.evict(now, n, r.ref(), "IdleReservation", "it holds a GPU that has no sharer, and another pod needs that GPU")
		}
	}
}

func (c *Controller) serveWaiters(now time.Time, n *nodeState, node *fw.Node) {
	all := n.waiters
	n.waiters = nil
	for i, w := range all {
		ready, err := c.provide(now, w, all[i:], n, node)
		if !ready && err == nil {
			n.waiters = append(n.waiters, w)
			continue
		}
		if len(w.devices) > 0 {
			n.released[w.pod] = w
		}
		w.result <- err
	}
}

// provide reports whether a pod may be bound, and creates a reservation that it lacks.
// n.waiters are those before it that still wait, and rest is the pod and those after it.
func (c *Controller) provide(now time.Time, w *waiter, rest []*waiter, n *nodeState, node *fw.Node) (ready bool, err error) {
	switch {
	case w.pod.State != fw.Binding || w.pod.Node != node || w.abandoned.Load():
		return false, bind.ErrObsolete
	case len(w.indexes) > 0:
		return c.provideShares(now, w, rest, n, node)
	case w.pod.Shape.Requests.GPUs == 0:
		return n.unseen() == nil && (node.Now.Used.Pods+int64(len(n.reservations)) <= node.Allocatable.Pods || !overcommitted(n, node)), nil
	case n.search.active && n.search.problem != "":
		return false, fmt.Errorf("on %s it could get a GPU that others share, whose reservation is lost: %s", n.name, n.search.problem)
	}
	// Its zones were picked with the reservations of the sharers before it in theirs.
	early := len(w.pod.Zones) > 0 && slices.ContainsFunc(n.waiters, n.lacksReservation)
	ready = !early && !n.search.active && n.unseen() == nil && !overcommitted(n, node)
	if ready && w.overtook {
		return false, bind.ErrObsolete
	}
	return ready, nil
}

var errUnguarded = errors.New("the GPU that it was to share has lost its reservation")

func (c *Controller) provideShares(now time.Time, w *waiter, rest []*waiter, n *nodeState, node *fw.Node) (ready bool, err error) {
	var devices, groups []string
	for _, index := range w.indexes {
		gpu := n.shared[index]
		switch r := gpu.guard; {
		case r == nil && c.Pods.Image == "":
			return true, nil
		case gpu.unguarded() && (!n.search.active || n.search.problem != ""):
			return false, errUnguarded
		case gpu.unguarded(), r == nil && n.search.active:
		case r == nil:
			c.reserve(now, w, rest, n, node, index)
		case r.problem != "":
			return false, fmt.Errorf("the pod %s was to reserve its GPU on %s, but %s", r.name, n.name, r.problem)
		case r.uid == "":
			c.create(now, n, r)
		case r.device != "" && !r.leaving:
			devices = append(devices, r.device)
			if !r.own() {
				groups = append(groups, r.kaiGroup)
			}
		}
	}
	switch {
	case len(devices) < len(w.indexes):
		return false, nil
	case w.overtook:
		return false, bind.ErrObsolete
	}
	w.devices, w.kaiGroups = devices, groups
	return true, nil
}

// reserve starts a GPU's first reservation. A kubelet gives a pod the lowest NUMA zone that is free when
// it arrives, so that waits for the pods that were placed earlier. Those of the sharer's own gang wait
// for the sharer in turn: the reservation overtakes them, and the gang is then placed again.
func (c *Controller) reserve(now time.Time, w *waiter, rest []*waiter, n *nodeState, node *fw.Node, index int) {
	if n.unseen() != nil || overcommitted(n, node) || c.Settling(n.name) {
		return
	}
	for _, pod := range node.Pods {
		earlier := pod.State == fw.Binding && pod.Shape.Requests.GPUs > 0 && len(pod.Zones) > 0 &&
			!slices.ContainsFunc(rest, func(later *waiter) bool { return later.pod == pod })
		if earlier && pod.Gang != w.pod.Gang {
			return
		}
		w.overtook = w.overtook || earlier
	}
	for _, later := range rest {
		later.overtook = later.overtook || w.overtook && len(later.pod.Zones) > 0
	}
	n.shared[index].guard = c.add(now, n, node, index)
}

// evict asks for a pod's eviction, again and again while a budget refuses it.
func (c *Controller) evict(now time.Time, n *nodeState, pod apiclient.PodRef, action fw.Action, why string) {
	const again = 30 * time.Second
	for ref, at := range n.evicted {
		if now.Sub(at) >= again {
			delete(n.evicted, ref)
		}
	}
	if _, asked := n.evicted[pod]; asked {
		return
	}
	if n.evicted == nil {
		n.evicted = map[apiclient.PodRef]time.Time{}
	}
	n.evicted[pod] = now
	c.Evict(evict.Victim{Pod: pod, Node: n.name, Cause: evict.Cause{Action: action, Words: why}})
}
