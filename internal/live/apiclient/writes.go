package apiclient

import (
	"context"

	json "github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/berth-scheduler/berth/internal/input/objects"
)

// SetCondition writes one condition of a pod, and leaves its others alone.
func SetCondition(ctx context.Context, client coreclient.PodsGetter, pod PodRef, condition corev1.PodCondition) error {
	var patch struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Status   struct {
			Conditions []corev1.PodCondition `json:"conditions"`
		} `json:"status"`
	}
	patch.Metadata.UID, patch.Status.Conditions = pod.UID, []corev1.PodCondition{condition}
	data, err := json.Marshal(patch, objects.EncodeOptions)
	if err != nil {
		return err
	}
	_, err = client.Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, data, metav1.PatchOptions{}, "status")
	return err
}

// LoadConfigMap reads one within CallTimeout.
func LoadConfigMap(ctx context.Context, client coreclient.ConfigMapsGetter, namespace, name string) (*corev1.ConfigMap, error) {
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	return client.ConfigMaps(namespace).Get(ctx, name, metav1.GetOptions{})
}

// SaveConfigMap replaces one, or creates it.
func SaveConfigMap(ctx context.Context, client coreclient.ConfigMapsGetter, object *corev1.ConfigMap) error {
	configMaps := client.ConfigMaps(object.Namespace)
	_, err := configMaps.Update(ctx, object, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		_, err = configMaps.Create(ctx, object, metav1.CreateOptions{})
	}
	return err
}
