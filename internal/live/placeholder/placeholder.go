// Package placeholder keeps a pause pod on each backup node, of the size that the model holds
// there, so that other schedulers leave that room free too.
//
// A pod is bound only once the placeholders on its host and on its backup are as the plan has them.
package placeholder

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/workqueue"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/input/ingest"
	"github.com/berth-scheduler/berth/internal/live/apiclient"
	"github.com/berth-scheduler/berth/internal/live/bind"
	"github.com/berth-scheduler/berth/internal/live/taskqueue"
	"github.com/berth-scheduler/berth/internal/live/writequeue"
)

const (
	// workers is how many placeholders are written at once.
	workers = 16
	// longestBackoff keeps a placeholder from staying away for long once the cause of its failure is gone.
	longestBackoff = 30 * time.Second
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
	Log                  *slog.Logger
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
	// duplicates are the names of further placeholders on the node.
	duplicates []string
	// uid is that of the pod that the last write left. ended are the pods that were seen to end during the present write.
	uid     types.UID
	ended   []types.UID
	retryAt time.Time
	// failure is the result of the last write, if that failed.
	failure *writeResult
}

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
		c.nodes[node] = &nodeState{}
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
	switch {
	case !deleted && pod.Name != c.writer.nameOn(pod.Node):
		n = c.markDirty(pod.Node)
		if !slices.Contains(n.duplicates, pod.Name) {
			n.duplicates = append(n.duplicates, pod.Name)
		}
	case !deleted && n == nil:
		c.markDirty(pod.Node)
	case n == nil || !ended:
	case n.writing:
		n.ended = append(n.ended, pod.UID)
	case n.uid == pod.UID:
		n.dirty = true
	}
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
		c.startWrite(n, c.desired(node, placeholders[node]))
	}
}

func (c *Controller) placeholdersByNode() map[string]*cluster.Placeholder {
	byNode := map[string]*cluster.Placeholder{}
	for _, placeholder := range c.Cluster.Placeholders() {
		byNode[placeholder.Node.Name] = placeholder
	}
	return byNode
}

// desired describes the pause pod for a placeholder of the model, which may be nil.
func (c *Controller) desired(node string, placeholder *cluster.Placeholder) desiredPod {
	desired := desiredPod{node: node}
	if placeholder == nil {
		return desired
	}
	desired.size = placeholder.Size
	for _, pod := range placeholder.Pods() {
		if cluster.Lost(pod) {
			desired.lost = append(desired.lost, c.Cluster.CoverOf(pod))
		} else {
			desired.covers = append(desired.covers, c.Cluster.CoverOf(pod))
		}
	}
	return desired
}

func (c *Controller) startWrite(n *nodeState, desired desiredPod) {
	waiters := n.waiters
	desired.duplicates = n.duplicates
	n.waiters, n.duplicates = nil, nil
	n.dirty, n.writing = false, true
	c.writing++
	var result writeResult
	c.Tasks.Go(func() {
		ctx, cancel := context.WithTimeout(c.ctx, apiclient.CallTimeout)
		defer cancel()
		result = c.writer.write(ctx, desired)
	}, func() {
		c.writing--
		n.dirty = n.dirty || slices.Contains(n.ended, result.uid)
		n.writing, n.uid, n.ended = false, result.uid, nil
		if result.err == nil {
			c.handleSuccess(n, desired, waiters, &result)
		} else {
			c.handleFailure(n, desired, waiters, &result)
		}
	})
}

func (c *Controller) handleSuccess(n *nodeState, desired desiredPod, waiters []*waiter, result *writeResult) {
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

func (c *Controller) handleFailure(n *nodeState, desired desiredPod, waiters []*waiter, result *writeResult) {
	n.failure, n.dirty = result, true
	n.duplicates = append(n.duplicates, desired.duplicates...)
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
