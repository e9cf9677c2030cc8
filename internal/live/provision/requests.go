package provision

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/live/apiclient"
)

const (
	namePrefix = "berth-"
	// labelRequester marks a scheduler's requests, and labelRequest the pods that an autoscaler imagines for one.
	labelRequester = v1alpha1.Group + "/requester"
	labelRequest   = v1alpha1.Group + "/request"
	// With these an autoscaler leaves a pod to its request, and adds no node for it alone.
	annotationConsumes = "autoscaling.x-k8s.io/consume-provisioning-request"
	annotationClass    = "autoscaling.x-k8s.io/provisioning-class-name"
	// retryAfter is how long a request that has failed or expired stays before it is made anew.
	retryAfter = 5 * time.Minute
)

var resource = schema.GroupVersionResource{Group: "autoscaling.x-k8s.io", Version: "v1", Resource: "provisioningrequests"}

// request is the part of a ProvisioningRequest that berth uses.
type request struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Class      string            `json:"provisioningClassName"`
		Parameters map[string]string `json:"parameters,omitempty"`
		PodSets    []podSet          `json:"podSets"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions,omitempty"`
	} `json:"status"`
}

type podSet struct {
	Template corev1.LocalObjectReference `json:"podTemplateRef"`
	Count    int64                       `json:"count"`
}

func (r *request) spent() bool {
	return slices.ContainsFunc([]string{"Failed", "BookingExpired", "CapacityRevoked"}, func(kind string) bool {
		c := meta.FindStatusCondition(r.Status.Conditions, kind)
		return c != nil && c.Status == metav1.ConditionTrue && time.Since(c.LastTransitionTime.Time) > retryAfter
	})
}

// Requester keeps the requests of one scheduler. It is for one goroutine, off the loop.
type Requester struct {
	Core      coreclient.CoreV1Interface
	Dynamic   dynamic.Interface
	Scheduler string

	// marked has the pods that this process has annotated, by request.
	marked map[string][]apiclient.PodRef
}

// Active reports whether there may be requests to withdraw.
func (r *Requester) Active() bool { return len(r.marked) > 0 }

// Sync makes the requests that are needed, and deletes the others.
func (r *Requester) Sync(ctx context.Context, needs []Need) error {
	if r.marked == nil {
		r.marked = map[string][]apiclient.PodRef{}
	}
	requester := strings.TrimRight(fmt.Sprintf("%.63s", r.Scheduler), "-.")
	list, err := r.Dynamic.Resource(resource).List(ctx, metav1.ListOptions{LabelSelector: labelRequester + "=" + requester})
	if apierrors.IsNotFound(err) {
		return errors.New("the cluster does not serve provisioningrequests.autoscaling.x-k8s.io/v1")
	} else if err != nil {
		return err
	}
	var errs []error
	exists := map[string]bool{}
	wanted := func(name string) bool { return slices.ContainsFunc(needs, func(n Need) bool { return n.name == name }) }
	for _, item := range list.Items {
		var made request
		if runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &made) != nil || !strings.HasPrefix(made.Name, namePrefix) {
			continue
		}
		if exists[made.Namespace+"/"+made.Name] = true; !wanted(made.Name) || made.spent() {
			errs = append(errs, r.withdraw(ctx, &made))
		}
	}
	for name, pods := range r.marked {
		if !wanted(name) && r.annotate(ctx, pods, "", "") == nil {
			delete(r.marked, name)
		}
	}
	for _, need := range needs {
		var err error
		if !exists[need.namespace+"/"+need.name] {
			err = r.create(ctx, need, requester)
		}
		if pods := slices.Concat(need.sets...); err == nil && r.marked[need.name] == nil {
			if err = r.annotate(ctx, pods, need.name, need.ClassName); err == nil {
				r.marked[need.name] = pods
			}
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (r *Requester) annotate(ctx context.Context, pods []apiclient.PodRef, name, class string) error {
	for _, pod := range pods {
		patch := apiclient.MetadataPatch{UID: pod.UID, Annotations: map[string]string{annotationConsumes: name, annotationClass: class}}
		_, err := r.Core.Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch.JSON(), metav1.PatchOptions{})
		// Any other answer is about a pod that has gone.
		if err != nil && (apiclient.Transient(err) || apierrors.IsForbidden(err)) {
			return err
		}
	}
	return nil
}

// withdraw deletes templates by the names that berth gives them, and not by those that the request has, as a tenant could write one.
func (r *Requester) withdraw(ctx context.Context, made *request) error {
	for i := range made.Spec.PodSets {
		if err := r.Core.PodTemplates(made.Namespace).Delete(ctx, templateName(made.Name, i), metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	err := r.Dynamic.Resource(resource).Namespace(made.Namespace).Delete(ctx, made.Name, metav1.DeleteOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func templateName(request string, set int) string { return fmt.Sprintf("%s-%d", request, set) }

// create has the first pod own all that it makes, which so goes with the gang even if berth is away.
func (r *Requester) create(ctx context.Context, need Need, requester string) error {
	first := need.sets[0][0]
	made := &request{TypeMeta: metav1.TypeMeta{APIVersion: resource.GroupVersion().String(), Kind: "ProvisioningRequest"}, ObjectMeta: metav1.ObjectMeta{
		Namespace: need.namespace, Name: need.name, Labels: map[string]string{labelRequester: requester},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: first.Name, UID: first.UID}},
	}}
	made.Spec.Class, made.Spec.Parameters = need.ClassName, need.Parameters
	for i, set := range need.sets {
		pod, err := r.Core.Pods(need.namespace).Get(ctx, set[0].Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		template := &corev1.PodTemplate{ObjectMeta: made.ObjectMeta, Template: need.template(pod)}
		template.Name = templateName(need.name, i)
		if _, err := r.Core.PodTemplates(need.namespace).Create(ctx, template, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
		made.Spec.PodSets = append(made.Spec.PodSets, podSet{corev1.LocalObjectReference{Name: template.Name}, int64(len(set))})
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(made)
	if err == nil {
		_, err = r.Dynamic.Resource(resource).Namespace(need.namespace).Create(ctx, &unstructured.Unstructured{Object: fields}, metav1.CreateOptions{})
	}
	return err
}

// template puts what only berth knows in terms that an autoscaler does. It changes the pod.
func (n Need) template(pod *corev1.Pod) corev1.PodTemplateSpec {
	metav1.SetMetaDataLabel(&pod.ObjectMeta, labelRequest, n.name)
	spec := &pod.Spec
	spec.NodeName, spec.EphemeralContainers = "", nil
	if n.domain != "" {
		affinity := ensure(&ensure(&spec.Affinity).PodAffinity)
		affinity.RequiredDuringSchedulingIgnoredDuringExecution = append(affinity.RequiredDuringSchedulingIgnoredDuringExecution,
			corev1.PodAffinityTerm{TopologyKey: n.domain, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{labelRequest: n.name}}})
	}
	if len(n.unfit) > 0 {
		required := ensure(&ensure(&ensure(&spec.Affinity).NodeAffinity).RequiredDuringSchedulingIgnoredDuringExecution)
		if len(required.NodeSelectorTerms) == 0 {
			required.NodeSelectorTerms = make([]corev1.NodeSelectorTerm, 1)
		}
		for i := range required.NodeSelectorTerms {
			term := &required.NodeSelectorTerms[i]
			term.MatchExpressions = append(term.MatchExpressions, corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpNotIn, Values: n.unfit})
		}
	}
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: *spec}
}

func ensure[T any](field **T) *T {
	if *field == nil {
		*field = new(T)
	}
	return *field
}
