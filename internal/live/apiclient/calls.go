package apiclient

import (
	"context"
	"errors"
	"net/http"
	"time"

	json "github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	fw "github.com/berth-scheduler/berth/framework"
)

// CallTimeout is how long any one call may take.
const CallTimeout = 30 * time.Second

// Call runs a call with that time limit.
func Call(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	return call(ctx)
}

// Transient reports whether a call that failed is worth repeating. Such a call may also have taken effect.
func Transient(err error) bool {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered {
		return true
	}
	code := status.Status().Code
	return code >= http.StatusInternalServerError || code == http.StatusTooManyRequests || code == http.StatusRequestTimeout || code == http.StatusUnauthorized
}

// PodRef names a pod. Every write carries the UID, so none reaches a new pod of the same name.
type PodRef struct {
	Namespace, Name string
	UID             types.UID
}

// RefTo names a pod of the model.
func RefTo(pod *fw.Pod) PodRef { return PodRef{pod.Namespace, pod.Name, pod.UID} }

// String returns namespace/name.
func (r PodRef) String() string { return r.Namespace + "/" + r.Name }

// IsWaiting reports whether an object is the named pod, and still needs a node.
func (r PodRef) IsWaiting(pod *corev1.Pod) bool {
	return pod.UID == r.UID && pod.Spec.NodeName == "" && pod.DeletionTimestamp == nil
}

// ObjectMeta returns the name and the UID as a request's metadata.
func (r PodRef) ObjectMeta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: r.Namespace, Name: r.Name, UID: r.UID}
}

// MetadataPatch sets labels and annotations of the object with this UID. An empty value removes its key.
type MetadataPatch struct {
	UID                 types.UID
	Labels, Annotations map[string]string
	// Owners, if there are any, replace the object's.
	Owners []metav1.OwnerReference
}

// JSON returns the merge patch. Equal patches give equal bytes.
func (p MetadataPatch) JSON() []byte {
	var body struct {
		Metadata struct {
			UID         types.UID               `json:"uid"`
			Labels      map[string]*string      `json:"labels,omitempty"`
			Annotations map[string]*string      `json:"annotations,omitempty"`
			Owners      []metav1.OwnerReference `json:"ownerReferences,omitempty"`
		} `json:"metadata"`
	}
	body.Metadata.UID, body.Metadata.Labels, body.Metadata.Annotations = p.UID, nullIfEmpty(p.Labels), nullIfEmpty(p.Annotations)
	body.Metadata.Owners = p.Owners
	data, _ := json.Marshal(body, json.Deterministic(true)) // The keys and values are names, which always encode.
	return data
}

func nullIfEmpty(values map[string]string) map[string]*string {
	nullable := make(map[string]*string, len(values))
	for key, value := range values {
		nullable[key] = nil
		if value != "" {
			nullable[key] = &value
		}
	}
	return nullable
}
