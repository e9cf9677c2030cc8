package live

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// annotationUnadmitted exists only in the cache. It marks a Volcano PodGroup that no scheduler has admitted.
const annotationUnadmitted = v1alpha1.Group + "/unadmitted"

func noteVolcanoPhase(group *unstructured.Unstructured, kept metav1.Object) {
	if phase, _, _ := unstructured.NestedString(group.Object, "status", "phase"); phase == "" || phase == "Pending" {
		meta := metav1.ObjectMeta{Annotations: kept.GetAnnotations()}
		metav1.SetMetaDataAnnotation(&meta, annotationUnadmitted, "true")
		kept.SetAnnotations(meta.Annotations)
	}
}

// volcanoAdmitter stands in for Volcano's scheduler, without whose word
// Volcano's and Kubeflow's controllers make no pods for a PodGroup.
type volcanoAdmitter struct {
	*runner
	// unadmitted has the resourceVersion of each PodGroup that is due.
	unadmitted map[objects.Ref]string
}

func volcanoDuties(r *runner) []duty {
	if !slices.Contains(r.options.Scheduler.Ingest.Schedulers, "volcano") {
		return nil
	}
	return []duty{&volcanoAdmitter{r, map[objects.Ref]string{}}}
}

func (*volcanoAdmitter) name() string { return "Volcano's PodGroups" }

func (v *volcanoAdmitter) objectChanged(o objects.Object, deleted bool) {
	if o.Kind != objects.VolcanoPodGroup {
		return
	}
	if delete(v.unadmitted, o.Ref()); !deleted && o.GetAnnotations()[annotationUnadmitted] != "" {
		v.unadmitted[o.Ref()] = o.GetResourceVersion()
	}
}

func (v *volcanoAdmitter) afterCycle(time.Time, *engine.Result, bool) {
	for ref, version := range v.unadmitted {
		groups := v.dynamic.Resource(objects.VolcanoPodGroup.At(objects.VolcanoPodGroup.Versions[0])).Namespace(ref.Namespace)
		patch := []byte(`{"metadata": {"resourceVersion": "` + version + `"}, "status": {"phase": "Inqueue"}}`)
		v.writer.add("phase of "+ref.String(), &chore{
			write: func(ctx context.Context) error {
				_, err := groups.Patch(ctx, ref.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
				// Older definitions have no status subresource.
				if apierrors.IsNotFound(err) {
					_, err = groups.Patch(ctx, ref.Name, types.MergePatchType, patch, metav1.PatchOptions{})
				}
				return err
			},
			dropped: func() {
				if group := v.Store.Get(ref); group != nil && group.GetResourceVersion() == version {
					v.unadmitted[ref] = version
				}
			},
		})
	}
	clear(v.unadmitted)
}
