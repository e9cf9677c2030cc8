package extender

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/ingest"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/input/usage"
	"github.com/berth-scheduler/berth/internal/kubescheduler/advisor"
	"github.com/berth-scheduler/berth/internal/live/collect"
)

const (
	// listWait is how long a request waits for the first lists. kube-scheduler gives up after 5 s.
	listWait = 3 * time.Second
	// bindWait is how long, after the request for one pod, the next pod's request waits to see it bound.
	bindWait = time.Second
)

var errListing = errors.New("still listing the cluster's nodes and pods")

// watchedCluster is the model of a watched cluster.
type watchedCluster struct {
	*advisor.Advisor
	collectors []*collect.Collector
	podReader  ingest.PodReader
	// listed is closed once the informers have synced.
	listed chan struct{}
	// last is the latest request, until its pod is bound, deleted or rejected by every node.
	last *lastRequest
}

type lastRequest struct {
	uid  types.UID
	at   time.Time
	done chan struct{}
}

func (c *watchedCluster) run(ctx context.Context, options Options, warnings *advisor.WarningLogger) error {
	for _, collector := range c.collectors {
		collector.Prime(ctx)
	}
	if err := c.watch(ctx, options); err != nil || ctx.Err() != nil {
		return err
	}
	close(c.listed)
	var collecting sync.WaitGroup
	defer collecting.Wait()
	for _, collector := range c.collectors {
		collecting.Go(func() { collector.Run(ctx) })
	}
	for {
		select {
		case <-ctx.Done():
			return nil
		case now := <-time.After(time.Second):
			c.Do(func() {
				c.Sync(now)
				warnings.Drain(c.Advisor)
			})
		}
	}
}

func (c *watchedCluster) watch(ctx context.Context, options Options) error {
	config := rest.CopyConfig(options.Config)
	config.ContentType = runtime.ContentTypeProtobuf
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	nodes, pods := coreinformers.NewNodeInformer(client, 0, nil), coreinformers.NewPodInformer(client, metav1.NamespaceAll, 0, nil)
	if err := errors.Join(nodes.SetTransform(c.compact), pods.SetTransform(c.compact)); err != nil {
		return err
	}
	nodesListed, nodesErr := c.Watch(ctx, objects.Node, nodes, nil)
	podsListed, podsErr := c.Watch(ctx, objects.Pod, pods, c.podChanged)
	if err := errors.Join(nodesErr, podsErr, c.WatchZones(ctx, options.Config, options.Log)); err != nil {
		return err
	}
	cache.WaitFor(ctx, "", nodesListed, podsListed)
	return nil
}

// compact is the informers' transform. It keeps only what the model needs.
func (c *watchedCluster) compact(item any) (any, error) {
	switch v := item.(type) {
	case *corev1.Pod:
		return c.podReader.Read(v), nil
	case *corev1.Node:
		return objects.SlimNode(v), nil
	}
	return item, nil
}

func (c *watchedCluster) ready() bool {
	select {
	case <-c.listed:
		return true
	default:
		return false
	}
}

func (c *watchedCluster) assignments(context.Context) (assignments *usage.Assignments, _ error) {
	c.Do(func() {
		c.Store.Sync()
		assignments = usage.AssignmentsOf(c.Cluster, time.Now())
	})
	return assignments, nil
}

func (c *watchedCluster) podChanged(o objects.Object) {
	if pod, _ := c.Store.Pod(o.GetNamespace(), o.GetName()); pod == nil || !pod.Waits() {
		c.endWait(o.GetUID())
	}
}

func (c *watchedCluster) waitUntilListed() error {
	select {
	case <-c.listed:
		return nil
	case <-time.After(listWait):
		return errListing
	}
}

// waitUntilCurrent returns once the model can answer for a pod. kube-scheduler asks about
// the next pod before it has bound the last, and does not say where that one
// goes. Without the wait, a whole burst would be judged on the same figures.
func (c *watchedCluster) waitUntilCurrent(ctx context.Context, pod *fw.Pod) error {
	if err := c.waitUntilListed(); err != nil {
		return err
	}
	var earlier *lastRequest
	c.Do(func() { earlier = c.last })
	if earlier != nil && earlier.uid != pod.UID {
		select {
		case <-earlier.done:
		case <-time.After(time.Until(earlier.at.Add(bindWait))):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	c.Do(func() {
		c.last = nil
		if pod.UID != objects.MadeUID(objects.Pod.Ref(pod.Namespace, pod.Name)) {
			c.last = &lastRequest{pod.UID, time.Now(), make(chan struct{})}
		}
	})
	return nil
}

// endWait ends the wait for a pod that is bound, or will not be. The lock is held.
func (c *watchedCluster) endWait(uid types.UID) {
	if c.last != nil && c.last.uid == uid {
		close(c.last.done)
		c.last = nil
	}
}
