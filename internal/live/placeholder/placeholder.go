// Package placeholder keeps pause pods on each backup node, of the size that the model holds
// there, so that other schedulers leave that room free too.
//
// A pod is bound only once the placeholders on its host and on its backup are as the plan has them.
package placeholder

import (
	"context"
	"log/slog"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/workqueue"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/input/ingest"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/live/apiclient"
	"github.com/berth-scheduler/berth/internal/live/bind"
	"github.com/berth-scheduler/berth/internal/live/ownpod"
	"github.com/berth-scheduler/berth/internal/live/taskqueue"
	"github.com/berth-scheduler/berth/internal/live/writequeue"
)

const (
	// workers is how many placeholders are written at once.
	workers = 16
	// longestBackoff keeps a placeholder from staying away for long once the cause of its failure is gone.
	longestBackoff = 30 * time.Second
	// sparePods is how many pause pods a node may have beyond one for each GPU.
	sparePods = 4
)

// Options are what a Controller needs.
type Options struct {
	Pods PodOptions
	// Namespace is where the pause pods are, and Scheduler the name that marks them as this berth's.
	Namespace, Scheduler string
	Client               coreclient.PodsGetter
	Writes               *writequeue.Queue
	Tasks                *taskqueue.Queue
	Cluster              *cluster.Cluster
	Store                *ingest.Store
	Zones                ownpod.ZoneRecords
	// GPUsBusy reports whether a node's free GPUs must be left alone for now.
	GPUsBusy func(node string) bool
	Log      *slog.Logger
}

// Controller is for the loop only.
type Controller struct {
	Options
	ctx     context.Context
	writer  *podWriter
	backoff workqueue.TypedRateLimiter[string]
	nodes   map[string]*nodeState
	// covered has each pod that had a backup at the last Reconcile.
	covered map[*fw.Pod]coverage
	// replacements has each replacement that is not bound yet, with the lost pod whose room it takes.
	replacements map[*fw.Pod]*fw.Pod
	// newWaiters are those of the pods that have been placed since the last Reconcile.
	newWaiters []*waiter
	// annotated has the backup-node annotations that have been sent, and do not show yet.
	annotated map[*fw.Pod]sentAnnotation
	writing   int
}

// coverage is all that a placeholder's size and annotation depend on, of one pod.
type coverage struct {
	host    *fw.Node
	backup  string
	shape   *fw.Shape
	deleted time.Time
}

func coverageOf(pod *fw.Pod) coverage {
	return coverage{host: pod.Node, backup: pod.Backup.Name, shape: pod.Shape, deleted: pod.Deleted}
}

func hasBackup(pod *fw.Pod) bool { return pod.Backup != nil && !pod.Backup.Failed() }

// nodeState is a node that has a placeholder, or should have one.
type nodeState struct {
	// dirty says that the pause pod may differ from the model, and writing that it is being written.
	dirty, writing bool
	// waiters are released by the next write.
	waiters []*waiter
	// pods are those that the last write left. seen has the pods that the watch has shown since it began, and whether they have ended.
	pods sets.Set[types.UID]
	seen map[types.UID]bool
	// limit is the one under which the last write was made.
	limit   deviceLimit
	retryAt time.Time
	// failure is the result of the last write, if that failed.
	failure *writeResult
}

// deviceLimit is how a placeholder's devices give way to pods that are being bound.
type deviceLimit int

const (
	allDevices deviceLimit = iota
	noNewDevices
	// noDevices leaves a pod the NUMA zones that were picked for it.
	noDevices
)

// New returns a Controller whose calls end with the context.
func New(ctx context.Context, options Options) *Controller {
	return &Controller{
		Options: options, ctx: ctx,
		writer:  &podWriter{client: options.Client.Pods(options.Namespace), options: options.Pods, scheduler: options.Scheduler, log: options.Log},
		backoff: workqueue.NewTypedItemExponentialFailureRateLimiter[string](time.Second, longestBackoff),
		nodes:   map[string]*nodeState{}, covered: map[*fw.Pod]coverage{}, replacements: map[*fw.Pod]*fw.Pod{},
	}
}

func (c *Controller) markDirty(node string) *nodeState {
	if c.nodes[node] == nil {
		c.nodes[node] = &nodeState{seen: map[types.UID]bool{}}
	}
	c.nodes[node].dirty = true
	return c.nodes[node]
}

// PodChanged takes any pod that the watch has shown.
func (c *Controller) PodChanged(pod *ingest.Pod, deleted bool) {
	if pod.Namespace != c.Namespace || pod.Node == "" || !c.writer.owns(pod) {
		return
	}
	n, ended := c.nodes[pod.Node], deleted || pod.DeletionTimestamp != nil || pod.FailedWith != ""
	if n == nil && deleted {
		return
	}
	if n == nil {
		n = c.markDirty(pod.Node)
	}
	n.seen[pod.UID] = ended
	n.review()
}

// review has a node written again if the watch has shown a pod end that should be there, or one that should not.
func (n *nodeState) review() {
	if n.writing {
		return
	}
	for uid, ended := range n.seen {
		n.dirty = n.dirty || ended == n.pods.Has(uid)
	}
	clear(n.seen)
}

// Settling reports whether a node's pause pods may be about to give up room.
func (c *Controller) Settling(node string) bool {
	n := c.nodes[node]
	return n != nil && (n.writing || n.dirty && n.failure == nil && len(n.waiters) > 0)
}

// Prepare returns what a placed pod must wait for before it is bound, or nil.
func (c *Controller) Prepare(pod *fw.Pod) bind.Preparation {
	if pod.Backup == nil && c.nodes[pod.Node.Name] == nil {
		return nil
	}
	w := &waiter{pod: pod, host: pod.Node.Name, done: make(chan struct{})}
	c.newWaiters = append(c.newWaiters, w)
	return w
}

// Replaces records that a placed pod takes the room that was held for a lost one.
func (c *Controller) Replaces(replacement, lost *fw.Pod) { c.replacements[replacement] = lost }

// Reconcile starts the writes that are due. It must follow a cycle, which settles every pod's backup.
func (c *Controller) Reconcile(now time.Time) {
	for replacement := range c.replacements {
		if replacement.State != fw.Binding {
			delete(c.replacements, replacement)
		}
	}
	c.markChangedNodes()
	for _, w := range c.newWaiters {
		c.enqueue(w)
	}
	c.newWaiters = nil
	c.startWrites(now)
	c.AnnotateBackups(now)
}

// Idle reports whether no pause pod is being written.
func (c *Controller) Idle() bool { return c.writing == 0 }

// markChangedNodes marks the nodes whose covered pods have changed since the last Reconcile.
func (c *Controller) markChangedNodes() {
	for pod, was := range c.covered {
		if !hasBackup(pod) || was != coverageOf(pod) {
			delete(c.covered, pod)
			c.markDirty(was.backup)
		}
	}
	for pod := range c.Cluster.Bounded {
		if _, known := c.covered[pod]; !known && hasBackup(pod) {
			c.covered[pod] = coverageOf(pod)
			c.markDirty(pod.Backup.Name)
		}
	}
	for name, n := range c.nodes {
		if node := c.Cluster.Node(name); node != nil && (n.limit != c.limitOn(node) || len(n.pods) > maxPodsOn(node)) {
			n.dirty = true
		}
	}
}

func (c *Controller) limitOn(node *fw.Node) deviceLimit {
	hasDevices := func(r fw.Resources) bool {
		return r.GPUs > 0 || slices.ContainsFunc(r.Other, func(a fw.Amount) bool { return isDevice(a.Name) })
	}
	switch {
	case !hasDevices(node.Placeholder):
		return allDevices
	case slices.ContainsFunc(node.Pods, func(pod *fw.Pod) bool {
		return pod.State == fw.Binding && len(pod.Zones) > 0 && hasDevices(pod.Shape.Requests)
	}):
		return noDevices
	case c.GPUsBusy(node.Name):
		return noNewDevices
	}
	return allDevices
}

// maxPodsOn allows pause pods the slots that the model holds for the covered pods, and those that nothing needs.
func maxPodsOn(node *fw.Node) int {
	return int(max(1, min(node.Placeholder.Pods+node.Free(&node.Now, fw.Pods), node.Placeholder.GPUs+sparePods)))
}

// enqueue has a pod wait for its host and its backup, where those are not up to date.
// A replacement does not wait for its backup, as its restart is urgent.
func (c *Controller) enqueue(w *waiter) {
	nodes := []string{w.host}
	if hasBackup(w.pod) && c.replacements[w.pod] == nil {
		nodes = append(nodes, w.pod.Backup.Name)
	}
	for _, node := range nodes {
		if n := c.nodes[node]; n != nil && (n.dirty || n.writing) {
			n.dirty = true
			n.waiters = append(n.waiters, w)
			w.remaining++
		}
	}
	if w.remaining == 0 {
		close(w.done)
	}
}

func (c *Controller) startWrites(now time.Time) {
	var placeholders map[string]*cluster.Placeholder
	for node, n := range c.nodes {
		if !n.dirty || n.writing {
			continue
		}
		// After a failure that will last, pods do not wait for the retry.
		if now.Before(n.retryAt) && n.failure != nil && !n.failure.transient() {
			release(n.waiters, node, n.failure)
			n.waiters = nil
		}
		// A pod that a kubelet has failed is made anew slowly, unless a bind waits for it.
		backingOff := now.Before(n.retryAt) && (n.failure != nil || len(n.waiters) == 0)
		if backingOff || c.writing >= workers {
			continue
		}
		if placeholders == nil {
			placeholders = c.placeholdersByNode()
		}
		c.startWrite(n, c.desired(node, n, placeholders[node]))
	}
}

func (c *Controller) placeholdersByNode() map[string]*cluster.Placeholder {
	byNode := map[string]*cluster.Placeholder{}
	for _, placeholder := range c.Cluster.Placeholders() {
		byNode[placeholder.Node.Name] = placeholder
	}
	return byNode
}

// desired describes the pause pods for a placeholder of the model, which may be nil.
func (c *Controller) desired(name string, n *nodeState, placeholder *cluster.Placeholder) desiredPods {
	desired := desiredPods{node: name, size: amounts{}, room: amounts{}}
	if node := c.Cluster.Node(name); node != nil {
		n.limit = c.limitOn(node)
	}
	if placeholder == nil {
		return desired
	}
	node := placeholder.Node
	desired.maxPods, desired.noNewDevices, desired.owner = maxPodsOn(node), n.limit == noNewDevices, c.ownerOn(node)
	for resource, amount := range placeholder.Size.All {
		desired.room[resource] = fw.AddCapped(amount, node.Free(&node.Now, resource))
		if resource != fw.Pods && (n.limit != noDevices || !isDevice(resource)) {
			desired.size[resource] = amount
		}
	}
	desired.zones = c.Zones(node, slices.Repeat([]fw.Resources{{GPUs: 1}}, int(min(desired.size[fw.GPU], fw.MaxGPUs)))...)
	for _, pod := range placeholder.Pods() {
		if cluster.Lost(pod) {
			desired.lost = append(desired.lost, c.Cluster.CoverOf(pod))
		} else {
			desired.covers = append(desired.covers, c.Cluster.CoverOf(pod))
		}
	}
	return desired
}

// ownerOn returns the pause pods' PriorityClass, so that they go when berth is uninstalled, or else their node.
func (c *Controller) ownerOn(node *fw.Node) []metav1.OwnerReference {
	owner := ownpod.NodeAsOwner(node.Object)
	if class := c.Store.Get(objects.PriorityClass.Ref("", c.Pods.PriorityClass)); class != nil {
		owner.APIVersion, owner.Kind, owner.Name, owner.UID = "scheduling.k8s.io/v1", "PriorityClass", class.GetName(), class.GetUID()
	}
	return []metav1.OwnerReference{owner}
}

func (c *Controller) startWrite(n *nodeState, desired desiredPods) {
	waiters := n.waiters
	n.waiters = nil
	n.dirty, n.writing = false, true
	c.writing++
	var result writeResult
	c.Tasks.Go(func() {
		ctx, cancel := context.WithTimeout(c.ctx, apiclient.CallTimeout)
		defer cancel()
		result = c.writer.write(ctx, desired)
	}, func() {
		c.writing--
		n.writing, n.pods = false, result.pods
		n.review()
		if result.err == nil {
			c.handleSuccess(n, desired, waiters, &result)
		} else {
			c.handleFailure(n, desired, waiters, &result)
		}
	})
}

func (c *Controller) handleSuccess(n *nodeState, desired desiredPods, waiters []*waiter, result *writeResult) {
	n.failure = nil
	c.backoff.Forget(desired.node)
	release(waiters, desired.node, result)
	if result.failedWith != "" {
		c.Log.Warn("a placeholder had failed, and is made anew", "node", desired.node, "reason", result.failedWith)
		n.retryAt = time.Now().Add(longestBackoff)
	}
	if !n.dirty && desired.empty() {
		delete(c.nodes, desired.node)
	}
}

func (c *Controller) handleFailure(n *nodeState, desired desiredPods, waiters []*waiter, result *writeResult) {
	n.failure, n.dirty = result, true
	n.retryAt = time.Now().Add(c.backoff.When(desired.node))
	if result.transient() {
		n.waiters = append(n.waiters, waiters...)
	} else {
		release(waiters, desired.node, result)
	}
	// The first, second, fourth, eighth failure and so on are logged.
	if failures := c.backoff.NumRequeues(desired.node); failures&(failures-1) == 0 && c.ctx.Err() == nil {
		c.Log.Warn("a placeholder cannot be written: berth keeps the room free of its own pods, but other schedulers may take it",
			"node", desired.node, "namespace", c.Namespace, "error", result.err)
	}
}
