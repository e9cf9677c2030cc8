package sandbox

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"
)

// Annotations that tell the simulated kubelet how a pod behaves. Each is a duration.
const (
	// AnnotationRuntime is how long the pod runs before it succeeds. Without it, it runs for ever.
	AnnotationRuntime = "sandbox.berth.scheduler/runtime"
	// AnnotationShutdown is how long the pod takes to stop, within its grace period. The default is 0.
	AnnotationShutdown = "sandbox.berth.scheduler/shutdown"
)

// kubelets plays the kubelet of every node. It runs no containers.
type kubelets struct {
	client  kubernetes.Interface
	pods    corelisters.PodLister
	nodes   corelisters.NodeLister
	devices *devices
	queue   workqueue.TypedRateLimitingInterface[cache.ObjectName]
}

func newKubelets(client kubernetes.Interface, pods coreinformers.PodInformer, nodes coreinformers.NodeInformer) (*kubelets, error) {
	k := &kubelets{client, pods.Lister(), nodes.Lister(), &devices{pods: pods.Lister(), holders: map[string]*corev1.Pod{}},
		workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[cache.ObjectName](10*time.Millisecond, 5*time.Second))}
	enqueue := func(item any) {
		if pod := item.(*corev1.Pod); pod.Spec.NodeName != "" {
			k.queue.Add(cache.MetaObjectToName(pod))
		}
	}
	_, err := pods.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: enqueue, UpdateFunc: func(_, item any) { enqueue(item) }})
	return k, err
}

func (k *kubelets) run(ctx context.Context, workers int) {
	context.AfterFunc(ctx, k.queue.ShutDown)
	var all sync.WaitGroup
	for range workers {
		all.Go(func() {
			for name, over := k.queue.Get(); !over && ctx.Err() == nil; name, over = k.queue.Get() {
				if err := k.sync(ctx, name); err != nil {
					k.queue.AddRateLimited(name)
				} else {
					k.queue.Forget(name)
				}
				k.queue.Done(name)
			}
		})
	}
	all.Wait()
}

func (k *kubelets) sync(ctx context.Context, name cache.ObjectName) error {
	pod, err := k.pods.Pods(name.Namespace).Get(name.Name)
	if apierrors.IsNotFound(err) || pod.Spec.NodeName == "" {
		return nil
	}
	// due reports whether so long has passed, and otherwise comes back when it has.
	due := func(since time.Time, after time.Duration) bool {
		left := time.Until(since.Add(after))
		if left > 0 {
			k.queue.AddAfter(name, left)
		}
		return left <= 0
	}
	finished := podutil.IsPodTerminal(pod)
	runtime, unending := time.ParseDuration(pod.Annotations[AnnotationRuntime])
	switch {
	case pod.DeletionTimestamp != nil && finished:
		return k.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name,
			metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &pod.UID}})
	case pod.DeletionTimestamp != nil:
		grace := time.Duration(ptr.Deref(pod.DeletionGracePeriodSeconds, 0)) * time.Second
		if shutdown, _ := time.ParseDuration(pod.Annotations[AnnotationShutdown]); due(pod.DeletionTimestamp.Add(-grace), min(shutdown, grace)) {
			return k.setPhase(ctx, pod, corev1.PodFailed)
		}
	case pod.Status.Phase == corev1.PodPending:
		node, err := k.nodes.Get(pod.Spec.NodeName)
		if err != nil {
			return err
		}
		if pod = pod.DeepCopy(); !k.devices.admit(pod, node) {
			pod.Status.Reason, pod.Status.Message = "UnexpectedAdmissionError", "Pod was rejected: too few devices are available for "+string(gpu)
			return k.setPhase(ctx, pod, corev1.PodFailed)
		}
		return k.setPhase(ctx, pod, corev1.PodRunning)
	case !finished && unending == nil && pod.Status.StartTime != nil && due(pod.Status.StartTime.Time, runtime):
		return k.setPhase(ctx, pod, corev1.PodSucceeded)
	}
	return nil
}

func (k *kubelets) setPhase(ctx context.Context, pod *corev1.Pod, phase corev1.PodPhase) error {
	pod = pod.DeepCopy()
	ready := corev1.ConditionFalse
	if pod.Status.Phase = phase; phase == corev1.PodRunning {
		ready, pod.Status.StartTime = corev1.ConditionTrue, new(metav1.Now())
	}
	podutil.UpdatePodCondition(&pod.Status, &corev1.PodCondition{Type: corev1.PodReady, Status: ready})
	_, err := k.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}
