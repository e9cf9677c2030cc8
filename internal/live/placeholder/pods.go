package placeholder

import (
	"cmp"
	"context"
	"crypto/sha256"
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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/wait"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/input/stored"
	"github.com/berth-scheduler/berth/internal/live/apiclient"
	"github.com/berth-scheduler/berth/internal/live/ownpod"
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

// desiredPods is what a node's pause pods should be together.
type desiredPods struct {
	node string
	size amounts
	// room is what the node's other pods leave, and maxPods how many pause pods there may be.
	room    amounts
	maxPods int
	// noNewDevices keeps the pause pods from taking more devices than they have.
	noNewDevices bool
	// zones has the records of the next pause pods that take a GPU.
	zones []map[string]string
	owner []metav1.OwnerReference
	// lost are the covered pods whose host has failed, and covers the others.
	lost, covers []cluster.Cover
}

func (d *desiredPods) empty() bool { return len(d.lost)+len(d.covers) == 0 }

// annotation lists as many of the covered pods as fit, the lost ones first.
func (d *desiredPods) annotation() string {
	covers := slices.Concat(d.lost, d.covers)
	for {
		text := stored.WriteCovers(covers)
		if len(text) <= longestCovers {
			return text
		}
		covers = covers[:len(covers)*longestCovers/len(text)]
	}
}

// writeResult is what came of a write.
type writeResult struct {
	err error
	// tooLarge says that pods are left that take more than is desired.
	tooLarge bool
	// failedWith is why a pod that was there had failed, if one had.
	failedWith string
	// pods are those that the write left.
	pods sets.Set[types.UID]
}

// transient reports whether the error may well be gone at the next try.
func (r *writeResult) transient() bool {
	return apiclient.Transient(r.err) || apierrors.IsConflict(r.err)
}

func (w *podWriter) owns(pod metav1.Object) bool {
	holder := pod.GetAnnotations()[annotationHeldBy]
	return pod.GetLabels()[v1alpha1.LabelPlaceholder] == "true" && (holder == "" || holder == w.scheduler)
}

func (w *podWriter) nameOn(node string) string {
	name := w.scheduler + "-placeholder-" + node
	if len(validation.IsDNS1123Subdomain(name+"-12345")) > 0 {
		return fmt.Sprintf("placeholder-%.16x", sha256.Sum256([]byte(name)))
	}
	return name
}

// write makes a node's pause pods what is desired. Room that is to stay held is never let go, unless the
// node is too full to hold it twice: a pod is resized in place, or else a further pod takes what is missing.
func (w *podWriter) write(ctx context.Context, desired desiredPods) (result writeResult) {
	var pods []*corev1.Pod
	if pods, result.failedWith, result.err = w.living(ctx, desired.node); result.err != nil {
		return result
	}
	if len(pods) > 0 && !desired.empty() {
		pods[0] = w.resize(ctx, pods[0], desired.size.less(sizeOf(pods[1:]...)))
	}
	kept, surplus, added := desired.divide(pods)
	makeFirst := len(surplus) > 0 && desired.hasRoomFor(pods, added)
	if !makeFirst {
		if result.err = w.remove(ctx, surplus...); result.err != nil {
			result.tooLarge = true
			return result
		}
	}
	kept, result.err = w.complete(ctx, desired, kept, added)
	if makeFirst {
		err := w.remove(ctx, surplus...)
		result.err, result.tooLarge = cmp.Or(err, result.err), err != nil
	}
	result.pods = sets.New[types.UID]()
	for _, pod := range kept {
		result.pods.Insert(pod.UID)
	}
	return result
}

// living returns a node's pause pods, oldest first, and deletes those that have ended.
func (w *podWriter) living(ctx context.Context, node string) (pods []*corev1.Pod, failedWith string, err error) {
	list, err := w.client.List(ctx, metav1.ListOptions{LabelSelector: v1alpha1.LabelPlaceholder + "=true", FieldSelector: "spec.nodeName=" + node})
	if err != nil {
		return nil, "", err
	}
	for i := range list.Items {
		switch pod, status := &list.Items[i], &list.Items[i].Status; {
		case !w.owns(pod) || pod.Spec.NodeName != node:
		case status.Phase == corev1.PodFailed || status.Phase == corev1.PodSucceeded:
			failedWith = strings.TrimSpace(string(status.Phase) + " " + status.Reason + " " + status.Message)
			err = cmp.Or(err, w.remove(ctx, pod))
		case pod.DeletionTimestamp != nil:
			err = cmp.Or(err, w.remove(ctx, pod))
		default:
			pods = append(pods, pod)
		}
	}
	slices.SortFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), strings.Compare(a.Name, b.Name))
	})
	return pods, failedWith, err
}

// resize changes a pod's CPU and memory in place where the cluster can, and returns the pod as it then is.
func (w *podWriter) resize(ctx context.Context, pod *corev1.Pod, wanted amounts) *corev1.Pod {
	has := pod.Spec.Containers[0].Resources.Requests
	requests, resizable := maps.Clone(has), amounts{fw.CPU: wanted[fw.CPU], fw.Memory: wanted[fw.Memory]}.requirements().Requests
	maps.Copy(requests, resizable)
	if has.Cpu().Cmp(*resizable.Cpu()) != 0 || has.Memory().Cmp(*resizable.Memory()) != 0 {
		patch, _ := json.Marshal([]struct {
			Op    string              `json:"op"`
			Path  string              `json:"path"`
			Value corev1.ResourceList `json:"value"`
		}{{"add", "/spec/containers/0/resources/requests", requests}})
		patched, err := w.client.Patch(ctx, pod.Name, types.JSONPatchType, patch, metav1.PatchOptions{}, "resize")
		if err != nil {
			return pod
		}
		pod = patched
	}
	shrunk := func() bool {
		return sizeOf(pod)[fw.CPU] <= wanted[fw.CPU] && sizeOf(pod)[fw.Memory] <= wanted[fw.Memory]
	}
	if !shrunk() {
		// A pod that stays too large is replaced.
		_ = wait.PollUntilContextTimeout(ctx, shrinkTimeout/30, shrinkTimeout, false, func(ctx context.Context) (bool, error) {
			current, err := w.client.Get(ctx, pod.Name, metav1.GetOptions{})
			if err == nil {
				pod = current
			}
			return shrunk(), err
		})
	}
	return pod
}

// sizeOf returns what pause pods take, by their specs or by what their kubelet last reported.
func sizeOf(pods ...*corev1.Pod) amounts {
	size := amounts{}
	for _, pod := range pods {
		// A sidecar that a webhook has added would never shrink.
		bare := &corev1.Pod{Spec: corev1.PodSpec{Containers: pod.Spec.Containers[:1]}, Status: pod.Status}
		size.addList(resourcehelper.PodRequests(bare, resourcehelper.PodResourcesOptions{UseStatusResources: true}))
	}
	return size
}

func (w *podWriter) remove(ctx context.Context, pods ...*corev1.Pod) error {
	for _, pod := range pods {
		err := w.client.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &pod.UID}})
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

// complete adds pods of some sizes to those that stay. The first of all has the list of covered pods.
func (w *podWriter) complete(ctx context.Context, desired desiredPods, pods []*corev1.Pod, added []amounts) ([]*corev1.Pod, error) {
	covers := desired.annotation()
	for _, pod := range pods {
		if err := w.describe(ctx, pod, desired.owner, covers); err != nil {
			return pods, err
		}
		covers = ""
	}
	for _, size := range added {
		pod := w.newPod(desired, size, covers)
		if size[fw.GPU] == 1 && len(desired.zones) > 0 {
			maps.Copy(pod.Annotations, desired.zones[0])
			desired.zones = desired.zones[1:]
		}
		made, err := w.create(ctx, pod)
		if err != nil {
			return pods, err
		}
		pods, covers = append(pods, made), ""
	}
	return pods, nil
}

// describe brings a pod's metadata up to date. Those of an earlier release have no owner.
func (w *podWriter) describe(ctx context.Context, pod *corev1.Pod, owner []metav1.OwnerReference, covers string) error {
	patch := apiclient.MetadataPatch{UID: pod.UID, Annotations: map[string]string{v1alpha1.AnnotationCovers: covers, objects.AnnotationSafeToEvict: "true"}}
	if len(pod.OwnerReferences) == 0 {
		patch.Owners = owner
	}
	if pod.Annotations[v1alpha1.AnnotationCovers] == covers && patch.Owners == nil {
		return nil
	}
	_, err := w.client.Patch(ctx, pod.Name, types.MergePatchType, patch.JSON(), metav1.PatchOptions{})
	return err
}

func (w *podWriter) newPod(desired desiredPods, size amounts, covers string) *corev1.Pod {
	pod := ownpod.On(desired.node, w.nameOn(desired.node), []corev1.Container{{Name: "pause", Image: w.options.Image, Resources: size.requirements()}}, nil)
	pod.OwnerReferences, pod.Labels[v1alpha1.LabelPlaceholder] = desired.owner, "true"
	pod.Annotations[annotationHeldBy], pod.Annotations[objects.AnnotationSafeToEvict] = w.scheduler, "true"
	if covers != "" {
		pod.Annotations[v1alpha1.AnnotationCovers] = covers
	}
	pod.Spec.PriorityClassName, pod.Spec.TerminationGracePeriodSeconds = w.options.PriorityClass, new(int64(0))
	return pod
}

func (w *podWriter) create(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	made, err := w.client.Create(ctx, pod, metav1.CreateOptions{})
	if apierrors.IsForbidden(err) && strings.Contains(err.Error(), "no PriorityClass") {
		w.warnOfMissingClass.Do(func() {
			w.log.Warn("the placeholders' PriorityClass does not exist, so other schedulers may preempt them", "priorityClass", pod.Spec.PriorityClassName)
		})
		pod.Spec.PriorityClassName = ""
		made, err = w.client.Create(ctx, pod, metav1.CreateOptions{})
	}
	if apierrors.IsAlreadyExists(err) {
		pod.Name += "-" + rand.String(5)
		made, err = w.client.Create(ctx, pod, metav1.CreateOptions{})
	}
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("%w; create it, or name another with --own-namespace", err)
	}
	return made, err
}
