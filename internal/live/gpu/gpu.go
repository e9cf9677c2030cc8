// Package gpu has a reservation pod hold each shared GPU, so that the kubelet gives it to
// nobody else, and tells the sharers which device that is.
//
// The model counts a shared GPU for its sharers. A reservation that has none
// therefore holds a device that looks free, and must go before that device is used.
package gpu

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/input/ingest"
	"github.com/berth-scheduler/berth/internal/live/apiclient"
	"github.com/berth-scheduler/berth/internal/live/bind"
	"github.com/berth-scheduler/berth/internal/live/taskqueue"
)

const (
	// idleTimeout is how long a reservation outlasts its sharers, unless its device is needed.
	idleTimeout = 10 * time.Second
	// retryInterval is how long the watch has to show a create or a delete before it is sent again.
	retryInterval = 3 * time.Second
)

// Options are what a Controller needs.
type Options struct {
	Pods PodOptions
	// Namespace is where the reservation pods are.
	Namespace string
	Client    coreclient.PodsGetter
	Tasks     *taskqueue.Queue
	Cluster   *cluster.Cluster
}

// Controller creates and deletes reservation pods. It is for the loop only.
type Controller struct {
	Options
	ctx   context.Context
	nodes map[string]*nodeState
	dirty map[*nodeState]struct{}
	// calls counts the creates and deletes that are under way.
	calls int
}

// New returns a Controller whose calls end with the context.
func New(ctx context.Context, options Options) *Controller {
	return &Controller{Options: options, ctx: ctx, nodes: map[string]*nodeState{}, dirty: map[*nodeState]struct{}{}}
}

// markDirty returns a node's state, which the next Reconcile will look at.
func (c *Controller) markDirty(name string) *nodeState {
	if c.nodes[name] == nil {
		c.nodes[name] = &nodeState{name: name, own: map[int]*reservation{}, kai: map[string]*reservation{}}
	}
	c.dirty[c.nodes[name]] = struct{}{}
	return c.nodes[name]
}

func (c *Controller) forgetIfEmpty(n *nodeState) {
	if len(n.own)+len(n.kai)+len(n.waiters) == 0 {
		delete(c.nodes, n.name)
		delete(c.dirty, n)
	}
}

// PodChanged takes any pod that the watch has shown.
func (c *Controller) PodChanged(pod *ingest.Pod, deleted bool) {
	if pod.Reservation == nil || pod.Node == "" {
		return
	}
	index, err := strconv.Atoi(pod.Labels[v1alpha1.LabelGPUReservation])
	group := pod.Labels[ingest.LabelKAIGPUGroup]
	switch {
	case pod.Namespace == ingest.KAIReservations && group != "":
		track(c.markDirty(pod.Node).kai, group, pod, deleted)
	case pod.Namespace == c.Namespace && err == nil && index >= 0 && pod.Name == reservationName(pod.Node, index):
		track(c.markDirty(pod.Node).own, index, pod, deleted)
	default:
		return
	}
	c.forgetIfEmpty(c.nodes[pod.Node])
}

// Prepare returns what a placed pod must wait for before it is bound, or nil.
// A sharer waits for its reservations, and any pod that wants a GPU for idle ones to go.
func (c *Controller) Prepare(pod *fw.Pod) bind.Preparation {
	shares, reserves := len(pod.GPUs) > 0, c.Pods.Image != ""
	if shares && !reserves {
		c.Cluster.Warn("--gpu-reservation-image", "pods share GPUs, and without this flag they are not told which device is theirs")
	}
	meetsReservations := c.nodes[pod.Node.Name] != nil && (shares || pod.Shape.Requests.GPUs > 0)
	if needsOwn := shares && reserves; !needsOwn && !meetsReservations {
		return nil
	}
	w := &waiter{client: c.Client, pod: pod, ref: apiclient.RefTo(pod), indexes: slices.Sorted(slices.Values(pod.GPUs)), result: make(chan error, 1)}
	n := c.markDirty(pod.Node.Name)
	n.waiters = append(n.waiters, w)
	return w
}

// Resync has the next Reconcile look at every node, for what only time changes.
func (c *Controller) Resync() {
	for _, n := range c.nodes {
		c.dirty[n] = struct{}{}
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
		c.forgetIfEmpty(n)
	}
}

// Idle reports whether no call is under way.
func (c *Controller) Idle() bool { return c.calls == 0 }

func (c *Controller) reconcile(now time.Time, n *nodeState, node *fw.Node) {
	adopted := n.adopted(node)
	overcommitted := c.deleteIdle(now, n, node, adopted)
	var waiting []*waiter
	for _, w := range n.waiters {
		ready, err := c.provide(now, w, n, node, adopted, overcommitted)
		if ready || err != nil {
			w.result <- err
		} else {
			waiting = append(waiting, w)
		}
	}
	n.waiters = waiting
	// The waiters have now been told of the creates that failed.
	for index, r := range n.own {
		if r.uid == "" && r.problem != "" {
			delete(n.own, index)
		}
	}
}

// deleteIdle deletes the reservations that serve nobody. It reports whether they keep a placed pod from its device.
func (c *Controller) deleteIdle(now time.Time, n *nodeState, node *fw.Node, adopted map[int]*reservation) (overcommitted bool) {
	idleKAI := n.idleKAI(adopted)
	idle := int64(n.markIdle(now, node, adopted) + len(idleKAI))
	overcommitted = idle > 0 && node.Now.Used.GPUs+node.Now.SharedGPUs+idle > node.Allocatable.GPUs
	for index, r := range n.own {
		expired := !r.idleSince.IsZero() && (overcommitted || now.Sub(r.idleSince) >= idleTimeout)
		switch {
		case r.uid == "":
			// A create that went unanswered may land as late as this.
			if expired && !r.calling && now.Sub(r.lastCall) >= idleTimeout {
				delete(n.own, index)
			}
		case expired || r.leaving || r.problem != "":
			c.delete(now, n, r)
		}
	}
	if overcommitted && len(idleKAI) > 0 && len(n.waiters) > 0 {
		c.Cluster.Warn("Pod/"+ingest.KAIReservations+"/"+slices.Min(idleKAI), "it holds a GPU that has no sharer, and a pod waits until it is deleted")
	}
	return overcommitted
}

// provide reports whether a pod's devices are ready for it, and creates the reservations that are missing.
func (c *Controller) provide(now time.Time, w *waiter, n *nodeState, node *fw.Node, adopted map[int]*reservation, overcommitted bool) (ready bool, err error) {
	if w.pod.State != fw.Binding || w.pod.Node != node || w.abandoned.Load() {
		return false, bind.ErrObsolete
	}
	if len(w.indexes) == 0 {
		return !overcommitted, nil
	}
	var devices, groups []string
	for _, index := range w.indexes {
		switch r := cmp.Or(adopted[index], n.own[index]); {
		case r == nil && c.Pods.Image == "":
			return true, nil
		case r != nil && r.problem != "":
			return false, fmt.Errorf("the pod %s was to reserve its GPU on %s, but %s", r.name, n.name, r.problem)
		case r == nil && overcommitted:
			// An idle reservation must give its device back first.
		case r == nil || r.uid == "":
			c.create(now, n, node, index)
		case r.device != "" && !r.leaving:
			devices = append(devices, r.device)
			if r.kaiGroup != "" {
				groups = append(groups, r.kaiGroup)
			}
		}
	}
	if len(devices) < len(w.indexes) {
		return false, nil
	}
	w.devices, w.kaiGroups = devices, groups
	return true, nil
}

func (c *Controller) create(now time.Time, n *nodeState, node *fw.Node, index int) {
	pod := c.Pods.reservationPod(c.Namespace, node.Object, index)
	if n.own[index] == nil {
		n.own[index] = &reservation{name: pod.Name}
	}
	c.call(now, n, n.own[index], "created", func(ctx context.Context) error {
		_, err := c.Client.Pods(c.Namespace).Create(ctx, pod, metav1.CreateOptions{})
		return err
	})
}

func (c *Controller) delete(now time.Time, n *nodeState, r *reservation) {
	r.leaving = true
	name, uid := r.name, r.uid
	c.call(now, n, r, "deleted", func(ctx context.Context) error {
		return c.Client.Pods(c.Namespace).Delete(ctx, name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &uid}})
	})
}

// call creates or deletes a reservation pod, unless the watch may be about to show the last such call.
func (c *Controller) call(now time.Time, n *nodeState, r *reservation, verb string, call func(context.Context) error) {
	if r.calling || r.terminating || now.Sub(r.lastCall) < retryInterval {
		return
	}
	r.calling = true
	c.calls++
	var err error
	c.Tasks.Go(func() { err = apiclient.Call(c.ctx, call) }, func() {
		c.calls--
		r.calling, r.lastCall = false, time.Now()
		if err == nil || apiclient.Transient(err) || apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) || r.leaving && apierrors.IsNotFound(err) {
			return
		}
		problem := fmt.Sprintf("it could not be %s: %s", verb, err)
		c.Cluster.Warn("Pod/"+c.Namespace+"/"+r.name, problem)
		if r.uid == "" {
			r.problem = problem
			c.markDirty(n.name)
		}
	})
}
