package gpu

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/live/apiclient"
)

// waiter is the preparation of a pod that waits for its devices.
type waiter struct {
	client coreclient.PodsGetter
	ref    apiclient.PodRef
	// pod is read on the loop only.
	pod *fw.Pod
	// indexes is empty for a pod that takes whole GPUs.
	indexes []int
	// prefix goes before each device's name. overtook says that a reservation came out of turn, so that the zones of the plan no longer hold.
	prefix   string
	overtook bool
	// The loop sets devices and kaiGroups before it sends the result.
	devices, kaiGroups []string
	result             chan error
	// abandoned is set once the pod is not going to be bound.
	abandoned atomic.Bool
	labelled  bool
}

func (w *waiter) Write(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return errors.New("a pod that reserves a GPU of its node neither started nor left in time")
	case err := <-w.result:
		if err != nil || len(w.kaiGroups) == 0 {
			return err
		}
		w.labelled = true
		return w.setKAILabels(ctx, true)
	}
}

func (w *waiter) Undo(ctx context.Context) {
	w.abandoned.Store(true)
	if w.labelled {
		_ = w.setKAILabels(ctx, false) // A label on a pod that waits does no harm until it is bound.
	}
}

// setKAILabels has KAI Scheduler count the pod among the sharers of its reservations, and so keep them.
func (w *waiter) setKAILabels(ctx context.Context, member bool) error {
	patch := apiclient.MetadataPatch{UID: w.ref.UID, Labels: map[string]string{}}
	for _, group := range w.kaiGroups {
		key, value := fw.LabelKAIGPUGroup, ""
		if len(w.indexes) > 1 {
			key += "/" + group
		}
		if member {
			value = group
		}
		patch.Labels[key] = value
	}
	_, err := w.client.Pods(w.ref.Namespace).Patch(ctx, w.ref.Name, types.MergePatchType, patch.JSON(), metav1.PatchOptions{})
	return err
}

func (w *waiter) Annotations() map[string]string {
	if len(w.devices) == 0 {
		return nil
	}
	return map[string]string{v1alpha1.AnnotationVisibleDevices: w.prefix + strings.Join(w.devices, ","+w.prefix)}
}
