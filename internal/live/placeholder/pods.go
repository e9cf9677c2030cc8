package placeholder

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
	"k8s.io/apimachinery/pkg/util/wait"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/input/stored"
	"github.com/berth-scheduler/berth/internal/live/apiclient"
)

const (
	// annotationHeldBy names a placeholder's scheduler, so that another berth in the namespace leaves it alone.
	annotationHeldBy = v1alpha1.Group + "/held-by"
	// shrinkTimeout is how long a kubelet may take to show a resize before the pod is replaced instead.
	shrinkTimeout = 3 * time.Second
	// longestCovers keeps a placeholder's annotations within the API server's 256 KiB.
	longestCovers = 240 << 10
)

// PodOptions say how to run the pause pods.
type PodOptions struct{ Image, PriorityClass string }

// podWriter writes the pause pods that stand for placeholders. It is safe for concurrent use.
type podWriter struct {
	client    coreclient.PodInterface
	options   PodOptions
	scheduler string
	log       *slog.Logger
	// warnOfMissingClass keeps that warning to one line.
	warnOfMissingClass sync.Once
}

// desiredPod is what a node's pause pod should be.
type desiredPod struct {
	node string
	size fw.Resources
	// lost are the covered pods whose host has failed, and covers the others.
	lost, covers []cluster.Cover
	// duplicates are the names of other placeholders on the node, which are deleted.
	duplicates []string
}

func (d *desiredPod) empty() bool { return len(d.lost)+len(d.covers) == 0 }

// annotation lists as many of the covered pods as fit, the lost ones first.
func (d *desiredPod) annotation() string {
	covers := slices.Concat(d.lost, d.covers)
	for {
		text := stored.WriteCovers(covers)
		if len(text) <= longestCovers {
			return text
		}
		covers = covers[:len(covers)*longestCovers/len(text)]
	}
}

func (d *desiredPod) resources() corev1.ResourceRequirements {
	// A resize cannot remove a request, but it can make it zero.
	r := corev1.ResourceRequirements{Limits: corev1.ResourceList{},
		Requests: corev1.ResourceList{corev1.ResourceCPU: {}, corev1.ResourceMemory: {}}}
	for text, amount := range d.size.All {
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

// writeResult is what came of a write.
type writeResult struct {
	err error
	// tooLarge says that a pod is left that takes more than is desired.
	tooLarge bool
	// failedWith is why the pod that was there had failed, if it had.
	failedWith string
	// uid is that of the pod that a successful write left.
	uid types.UID
}

// transient reports whether the error may well be gone at the next try.
func (r *writeResult) transient() bool {
	return !errors.Is(r.err, errNameTaken) && (apiclient.Transient(r.err) || apierrors.IsConflict(r.err) || apierrors.IsAlreadyExists(r.err))
}

var errNameTaken = errors.New("a pod that is not this scheduler's placeholder on the node has its name")

func (w *podWriter) owns(pod metav1.Object) bool {
	holder := pod.GetAnnotations()[annotationHeldBy]
	return pod.GetLabels()[v1alpha1.LabelPlaceholder] == "true" && (holder == "" || holder == w.scheduler)
}

func (w *podWriter) nameOn(node string) string {
	name := w.scheduler + "-placeholder-" + node
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Sprintf("placeholder-%.16x", sha256.Sum256([]byte(name)))
	}
	return name
}

// write makes a node's pause pod what is desired.
func (w *podWriter) write(ctx context.Context, desired desiredPod) writeResult {
	for _, name := range desired.duplicates {
		if err := w.remove(ctx, name, nil); err != nil {
			return writeResult{err: err}
		}
	}
	var result writeResult
	pod, err := w.client.Get(ctx, w.nameOn(desired.node), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		pod = nil
	case err != nil:
		return writeResult{err: err}
	case !w.owns(pod) || pod.Spec.NodeName != desired.node:
		return writeResult{err: errNameTaken}
	default:
		pod, result = w.resizeOrRemove(ctx, pod, desired)
	}
	if result.err != nil || desired.empty() {
		return result
	}
	if covers := desired.annotation(); pod == nil {
		pod, result.err = w.create(ctx, desired, covers)
	} else if pod.Annotations[v1alpha1.AnnotationCovers] != covers {
		patch := apiclient.MetadataPatch{UID: pod.UID, Annotations: map[string]string{v1alpha1.AnnotationCovers: covers}}
		pod, result.err = w.client.Patch(ctx, pod.Name, types.MergePatchType, patch.JSON(), metav1.PatchOptions{})
	}
	if result.err == nil {
		result.uid = pod.UID
	}
	return result
}

// resizeOrRemove returns the pod at its desired size. If it cannot get there or is not wanted, it is deleted, and nil returned.
func (w *podWriter) resizeOrRemove(ctx context.Context, pod *corev1.Pod, desired desiredPod) (resized *corev1.Pod, result writeResult) {
	wanted := desired.resources()
	ended := pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
	switch {
	case desired.empty():
	case ended:
		result.failedWith = strings.TrimSpace(string(pod.Status.Phase) + " " + pod.Status.Reason + " " + pod.Status.Message)
	case pod.DeletionTimestamp == nil:
		resized = w.resize(ctx, pod, wanted)
	}
	if resized == nil {
		result.err = w.remove(ctx, pod.Name, &pod.UID)
		result.tooLarge = result.err != nil && !ended && exceeds(pod, wanted.Requests)
	}
	return resized, result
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
func (w *podWriter) resize(ctx context.Context, pod *corev1.Pod, wanted corev1.ResourceRequirements) *corev1.Pod {
	if !maps.EqualFunc(pod.Spec.Containers[0].Resources.Requests, wanted.Requests, resource.Quantity.Equal) {
		patch, _ := json.Marshal([]struct {
			Op    string              `json:"op"`
			Path  string              `json:"path"`
			Value corev1.ResourceList `json:"value"`
		}{{"add", "/spec/containers/0/resources/requests", wanted.Requests}})
		patched, err := w.client.Patch(ctx, pod.Name, types.JSONPatchType, patch, metav1.PatchOptions{}, "resize")
		if err != nil {
			return nil
		}
		pod = patched
	}
	var err error
	if exceeds(pod, wanted.Requests) {
		err = wait.PollUntilContextTimeout(ctx, shrinkTimeout/30, shrinkTimeout, false, func(ctx context.Context) (shrunk bool, err error) {
			pod, err = w.client.Get(ctx, pod.Name, metav1.GetOptions{})
			return err == nil && !exceeds(pod, wanted.Requests), err
		})
	}
	if err != nil || resourcehelper.IsPodResizeInfeasible(pod) {
		return nil
	}
	return pod
}

func (w *podWriter) remove(ctx context.Context, name string, uid *types.UID) error {
	err := w.client.Delete(ctx, name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: uid}})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func (w *podWriter) create(ctx context.Context, desired desiredPod, covers string) (*corev1.Pod, error) {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name:        w.nameOn(desired.node),
			Labels:      map[string]string{v1alpha1.LabelPlaceholder: "true"},
			Annotations: map[string]string{v1alpha1.AnnotationCovers: covers, annotationHeldBy: w.scheduler},
		},
		Spec: corev1.PodSpec{
			NodeName:                      desired.node,
			PriorityClassName:             w.options.PriorityClass,
			Tolerations:                   []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			TerminationGracePeriodSeconds: new(int64(0)),
			AutomountServiceAccountToken:  new(false),
			EnableServiceLinks:            new(false),
			SecurityContext:               &corev1.PodSecurityContext{RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}},
			Containers: []corev1.Container{{
				Name: "pause", Image: w.options.Image, Resources: desired.resources(),
				SecurityContext: &corev1.SecurityContext{
					AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				},
			}},
		},
	}
	made, err := w.client.Create(ctx, pod, metav1.CreateOptions{})
	if apierrors.IsForbidden(err) && strings.Contains(err.Error(), "no PriorityClass") {
		w.warnOfMissingClass.Do(func() {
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
