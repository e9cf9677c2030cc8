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
	// bindWait is how long after one pod's question the next pod waits to see where that one went.
	bindWait = time.Second
)

var errListing = errors.New("still listing the cluster's nodes and pods")

// live is the model of a watched cluster.
type live struct {
	*advisor.Advisor
	collectors []*collect.Collector
	// listed is closed once the model is whole.
	listed chan struct{}
	// last is the pod of the latest question, until its fate is seen.
	last *asked
}

type asked struct {
	uid     types.UID
	at      time.Time
	settled chan struct{}
}

func (l *live) run(ctx context.Context, options Options, warner *advisor.Warner) error {
	for _, collector := range l.collectors {
		collector.Prime(ctx)
	}
	if err := l.follow(ctx, options); err != nil || ctx.Err() != nil {
		return err
	}
	close(l.listed)
	var collecting sync.WaitGroup
	defer collecting.Wait()
	for _, collector := range l.collectors {
		collecting.Go(func() { collector.Run(ctx) })
	}
	for {
		select {
		case <-ctx.Done():
			return nil
		case now := <-time.After(time.Second):
			l.Do(func() {
				l.Sync(now)
				warner.Drain(l.Advisor)
			})
		}
	}
}

func (l *live) follow(ctx context.Context, options Options) error {
	config := rest.CopyConfig(options.Config)
	config.ContentType = runtime.ContentTypeProtobuf
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	nodes, pods := coreinformers.NewNodeInformer(client, 0, nil), coreinformers.NewPodInformer(client, metav1.NamespaceAll, 0, nil)
	if err := errors.Join(nodes.SetTransform(compact), pods.SetTransform(compact)); err != nil {
		return err
	}
	nodesListed, nodesErr := l.Follow(ctx, objects.Node, nodes, nil)
	podsListed, podsErr := l.Follow(ctx, objects.Pod, pods, l.podChanged)
	if err := errors.Join(nodesErr, podsErr, l.FollowZones(ctx, options.Config, options.Log)); err != nil {
		return err
	}
	cache.WaitFor(ctx, "", nodesListed, podsListed)
	return nil
}

func compact(item any) (any, error) {
	switch v := item.(type) {
	case *corev1.Pod:
		return ingest.ReadPod(v), nil
	case *corev1.Node:
		return objects.SlimNode(v), nil
	}
	return item, nil
}

func (l *live) ready() bool {
	select {
	case <-l.listed:
		return true
	default:
		return false
	}
}

func (l *live) roster(context.Context) (roster *usage.Roster, _ error) {
	l.Do(func() {
		l.Store.Sync()
		roster = usage.RosterOf(l.Cluster, time.Now())
	})
	return roster, nil
}

func (l *live) podChanged(o objects.Object) {
	if pod, _ := l.Store.Pod(o.GetNamespace(), o.GetName()); pod == nil || !pod.Waits() {
		l.settle(o.GetUID())
	}
}

// await returns once the model can answer for a pod. kube-scheduler asks about
// the next pod before it has bound the last, and does not say where that one
// goes. Without the wait, a whole burst would be judged on the same figures.
func (l *live) await(ctx context.Context, pod *fw.Pod) error {
	select {
	case <-l.listed:
	case <-time.After(listWait):
		return errListing
	}
	var earlier *asked
	l.Do(func() { earlier = l.last })
	if earlier != nil && earlier.uid != pod.UID {
		select {
		case <-earlier.settled:
		case <-time.After(time.Until(earlier.at.Add(bindWait))):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	l.Do(func() {
		if l.last = nil; pod.UID != objects.MadeUID(objects.Pod.Ref(pod.Namespace, pod.Name)) {
			l.last = &asked{pod.UID, time.Now(), make(chan struct{})}
		}
	})
	return nil
}

// settle ends the wait for a pod that is bound, or will not be. The lock is held.
func (l *live) settle(uid types.UID) {
	if l.last != nil && l.last.uid == uid {
		close(l.last.settled)
		l.last = nil
	}
}
