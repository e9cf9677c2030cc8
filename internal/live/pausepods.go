package live

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	json "github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
)

const (
	// annotationHeldBy names a placeholder's scheduler, so that another berth in the namespace leaves it alone.
	annotationHeldBy = v1alpha1.Group + "/held-by"
	// shrinkTimeout is how long a kubelet may take to show a resize before the pod is replaced instead.
	shrinkTimeout = 3 * time.Second
	// longestCovers keeps a placeholder's annotations within the API server's 256 KiB.
	longestCovers = 240 << 10
)

// pausePods writes the pods that stand for placeholders. Any goroutine may use it.
type pausePods struct {
	client    coreclient.PodInterface
	options   EdgeOptions
	scheduler string
	log       *slog.Logger
	noClass   sync.Once
}

func newPausePods(r *runner) *pausePods {
	return &pausePods{client: r.chores.CoreV1().Pods(r.options.Namespace), options: r.options.Edge, scheduler: r.Store.Schedulers[0], log: r.log}
}

// pauseOrder is what a node's pause pod should be.
type pauseOrder struct {
	node         string
	size         fw.Resources
	lost, covers []cluster.Cover
	// strays are other pods to delete.
	strays []string
}

func (o *pauseOrder) empty() bool { return len(o.lost)+len(o.covers) == 0 }

// annotation lists as many of the covered pods as fit, the lost ones first.
func (o *pauseOrder) annotation() string {
	covers := slices.Concat(o.lost, o.covers)
	for {
		text, _ := json.Marshal(covers)
		if len(text) <= longestCovers {
			return string(text)
		}
		covers = covers[:len(covers)*longestCovers/len(text)]
	}
}

func (o *pauseOrder) resources() corev1.ResourceRequirements {
	// A resize cannot remove a request, but it can make it zero.
	r := corev1.ResourceRequirements{Limits: corev1.ResourceList{},
		Requests: corev1.ResourceList{corev1.ResourceCPU: {}, corev1.ResourceMemory: {}}}
	for text, amount := range o.size.All {
		switch name := corev1.ResourceName(text); name {
		case corev1.ResourcePods:
		case corev1.ResourceCPU:
			r.Requests[name] = *resource.NewMilliQuantity(amount, resource.DecimalSI)
		case corev1.ResourceMemory, corev1.ResourceEphemeralStorage:
			r.Requests[name] = *resource.NewQuantity(amount, resource.BinarySI)
		default: // These cannot be overcommitted, and so need a limit.
			r.Requests[name] = *resource.NewQuantity(amount, resource.BinarySI)
			r.Limits[name] = r.Requests[name]
		}
	}
	return r
}

// writeOutcome is what came of an order.
type writeOutcome struct {
	err error
	// oversize says that the pod that was there took more than the order allows.
	oversize bool
	// rejected is why that pod had failed, if it had.
	rejected string
	uid      types.UID
}

// passing reports whether the error may well be gone at the next try.
func (o *writeOutcome) passing() bool {
	return !errors.Is(o.err, errNameTaken) && (transient(o.err) || apierrors.IsConflict(o.err) || apierrors.IsAlreadyExists(o.err))
}

var errNameTaken = errors.New("a pod that is not this scheduler's placeholder on the node has its name")

func (w *pausePods) owns(pod metav1.Object) bool {
	holder := pod.GetAnnotations()[annotationHeldBy]
	return pod.GetLabels()[v1alpha1.LabelPlaceholder] == "true" && (holder == "" || holder == w.scheduler)
}

func (w *pausePods) nameOn(node string) string {
	name := w.scheduler + "-placeholder-" + node
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Sprintf("placeholder-%.16x", sha256.Sum256([]byte(name)))
	}
	return name
}

// write makes the node's pause pod match the order.
func (w *pausePods) write(ctx context.Context, order pauseOrder) (o writeOutcome) {
	for _, name := range order.strays {
		if o.err = w.remove(ctx, name, nil); o.err != nil {
			return o
		}
	}
	pod, err := w.client.Get(ctx, w.nameOn(order.node), metav1.GetOptions{})
	switch wanted := order.resources(); {
	case apierrors.IsNotFound(err):
		pod = nil
	case err != nil:
		return writeOutcome{err: err}
	case !w.owns(pod) || pod.Spec.NodeName != order.node:
		return writeOutcome{err: errNameTaken}
	default:
		ended := pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
		if o.oversize = !ended && exceeds(pod, wanted.Requests); ended && !order.empty() {
			o.rejected = strings.TrimSpace(string(pod.Status.Phase) + " " + pod.Status.Reason + " " + pod.Status.Message)
		}
		uid := pod.UID
		if ended || order.empty() || pod.DeletionTimestamp != nil {
			pod = nil
		} else {
			pod = w.resize(ctx, pod, wanted)
		}
		if pod == nil {
			if o.err = w.remove(ctx, w.nameOn(order.node), &uid); o.err != nil {
				return o
			}
		}
		o.oversize = false
	}
	if order.empty() {
		return o
	}
	if covers := order.annotation(); pod == nil {
		pod, o.err = w.create(ctx, order, covers)
	} else if pod.Annotations[v1alpha1.AnnotationCovers] != covers {
		pod, o.err = w.client.Patch(ctx, pod.Name, types.MergePatchType, oneAnnotation(pod.UID, v1alpha1.AnnotationCovers, covers), metav1.PatchOptions{})
	}
	if o.err == nil {
		o.uid = pod.UID
	}
	return o
}

// exceeds reports whether a pause pod takes more than wanted, by its spec or by what its kubelet last reported.
func exceeds(pod *corev1.Pod, wanted corev1.ResourceList) bool {
	// A sidecar that a webhook has added would never shrink.
	bare := &corev1.Pod{Spec: corev1.PodSpec{Containers: pod.Spec.Containers[:1]}, Status: pod.Status}
	for name, amount := range resourcehelper.PodRequests(bare, resourcehelper.PodResourcesOptions{UseStatusResources: true}) {
		if amount.Cmp(wanted[name]) > 0 {
			return true
		}
	}
	return false
}

// resize returns the pod at its new size, or nil if it must be replaced to get there.
func (w *pausePods) resize(ctx context.Context, pod *corev1.Pod, wanted corev1.ResourceRequirements) *corev1.Pod {
	if !maps.EqualFunc(pod.Spec.Containers[0].Resources.Requests, wanted.Requests, resource.Quantity.Equal) {
		patch, _ := json.Marshal([]struct {
			Op    string              `json:"op"`
			Path  string              `json:"path"`
			Value corev1.ResourceList `json:"value"`
		}{{"add", "/spec/containers/0/resources/requests", wanted.Requests}})
		var err error
		if pod, err = w.client.Patch(ctx, pod.Name, types.JSONPatchType, patch, metav1.PatchOptions{}, "resize"); err != nil {
			return nil
		}
	}
	for deadline := time.Now().Add(shrinkTimeout); exceeds(pod, wanted.Requests); {
		if time.Now().After(deadline) || !sleep(ctx, shrinkTimeout/30) {
			return nil
		}
		var err error
		if pod, err = w.client.Get(ctx, pod.Name, metav1.GetOptions{}); err != nil {
			return nil
		}
	}
	if resourcehelper.IsPodResizeInfeasible(pod) {
		return nil
	}
	return pod
}

func (w *pausePods) remove(ctx context.Context, name string, uid *types.UID) error {
	err := w.client.Delete(ctx, name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: uid}})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func (w *pausePods) create(ctx context.Context, order pauseOrder, covers string) (*corev1.Pod, error) {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name:        w.nameOn(order.node),
			Labels:      map[string]string{v1alpha1.LabelPlaceholder: "true"},
			Annotations: map[string]string{v1alpha1.AnnotationCovers: covers, annotationHeldBy: w.scheduler},
		},
		Spec: corev1.PodSpec{
			NodeName:                      order.node,
			PriorityClassName:             w.options.PlaceholderPriorityClass,
			Tolerations:                   []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			TerminationGracePeriodSeconds: new(int64(0)),
			AutomountServiceAccountToken:  new(false),
			EnableServiceLinks:            new(false),
			SecurityContext:               &corev1.PodSecurityContext{RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}},
			Containers: []corev1.Container{{
				Name: "pause", Image: w.options.PlaceholderImage, Resources: order.resources(),
				SecurityContext: &corev1.SecurityContext{
					AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				},
			}},
		},
	}
	made, err := w.client.Create(ctx, pod, metav1.CreateOptions{})
	if apierrors.IsForbidden(err) && strings.Contains(err.Error(), "no PriorityClass") {
		w.noClass.Do(func() {
			w.log.Warn("the placeholders' PriorityClass does not exist, so other schedulers may preempt them", "priorityClass", pod.Spec.PriorityClassName)
		})
		pod.Spec.PriorityClassName = ""
		made, err = w.client.Create(ctx, pod, metav1.CreateOptions{})
	}
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("%w; create it, or name another with --own-namespace", err)
	}
	return made, err
}
