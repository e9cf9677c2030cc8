package status

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/live/writequeue"
)

// VolcanoAdmitter sets the phase of Volcano's PodGroups to Inqueue, as Volcano's scheduler would.
// Volcano's and Kubeflow's controllers make no pods before that. It is for the loop only.
type VolcanoAdmitter struct {
	options Options
	// changed are the PodGroups for the next Flush to look at.
	changed map[objects.Ref]struct{}
}

// NewVolcanoAdmitter returns an admitter that knows of no PodGroup.
func NewVolcanoAdmitter(options Options) *VolcanoAdmitter {
	return &VolcanoAdmitter{options, map[objects.Ref]struct{}{}}
}

// ObjectChanged takes any object that the watch has shown.
func (v *VolcanoAdmitter) ObjectChanged(o objects.Object, deleted bool) {
	switch {
	case o.Kind != objects.VolcanoPodGroup:
	case deleted:
		delete(v.changed, o.Ref())
	default:
		v.changed[o.Ref()] = struct{}{}
	}
}

// Flush admits the PodGroups that no scheduler has admitted.
func (v *VolcanoAdmitter) Flush() {
	for ref := range v.changed {
		delete(v.changed, ref)
		group, readable := v.options.Store.Get(ref).(*objects.PeerPodGroup)
		if readable && (group.Status.Phase == "" || group.Status.Phase == "Pending") {
			v.admit(ref, group.ResourceVersion)
		}
	}
}

func (v *VolcanoAdmitter) admit(ref objects.Ref, resourceVersion string) {
	groups := v.options.Client.Resource(objects.VolcanoPodGroup.At(objects.VolcanoPodGroup.Versions[0])).Namespace(ref.Namespace)
	patch := []byte(`{"metadata": {"resourceVersion": "` + resourceVersion + `"}, "status": {"phase": "Inqueue"}}`)
	v.options.Writes.Add("phase of "+ref.String(), writequeue.Write{
		Send: func(ctx context.Context) error {
			_, err := groups.Patch(ctx, ref.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
			// Older definitions have no status subresource.
			if apierrors.IsNotFound(err) {
				_, err = groups.Patch(ctx, ref.Name, types.MergePatchType, patch, metav1.PatchOptions{})
			}
			return err
		},
		Dropped: func() { v.options.Tasks.Post(func() { v.changed[ref] = struct{}{} }) },
	})
}
