package status

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	json "github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/input/ingest"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/live/apiclient"
	"github.com/berth-scheduler/berth/internal/live/taskqueue"
	"github.com/berth-scheduler/berth/internal/live/writequeue"
)

// Options are what the writers of PodGroups and Queues need.
type Options struct {
	Client  dynamic.Interface
	Writes  *writequeue.Queue
	Tasks   *taskqueue.Queue
	Store   *ingest.Store
	Cluster *cluster.Cluster
}

// statusPart is the part of an object that is its status. Each annotation is a part too.
const statusPart = "status"

// patcher sends a merge patch unless the last one for the same part of the object said the same.
// It compares with its own last patch and not with the object, so another controller that writes the same status starts no fight.
type patcher struct {
	Options
	// written has a summary of the last patch, by object and part.
	written map[objects.Ref]map[string]string
	// onDropped, if set, is called on the loop for an object whose patch was given up.
	onDropped func(objects.Ref)
}

func newPatcher(options Options) *patcher {
	return &patcher{Options: options, written: map[objects.Ref]map[string]string{}}
}

func (p *patcher) forget(ref objects.Ref) { delete(p.written, ref) }

// lastStatus returns the summary of the last status that was written, or "".
func (p *patcher) lastStatus(o objects.Object) string { return p.written[o.Ref()][statusPart] }

// annotate sets annotations, and removes those whose value is empty.
func (p *patcher) annotate(o objects.Object, annotations map[string]string) {
	data := apiclient.MetadataPatch{UID: o.GetUID(), Annotations: annotations}.JSON()
	p.patch(o, slices.Min(slices.Collect(maps.Keys(annotations))), string(data), data)
}

func patchStatus[T any](p *patcher, o objects.Object, summary string, status T) {
	data, _ := json.Marshal(struct {
		Status T `json:"status"`
	}{status}, json.Deterministic(true), objects.EncodeOptions)
	p.patch(o, statusPart, summary, data, "status")
}

func (p *patcher) patch(o objects.Object, part, summary string, data []byte, subresources ...string) {
	ref := o.Ref()
	if p.written[ref][part] == summary {
		return
	}
	if p.written[ref] == nil {
		p.written[ref] = map[string]string{}
	}
	p.written[ref][part] = summary
	client := p.Client.Resource(o.Kind.At(o.Kind.Versions[0])).Namespace(ref.Namespace)
	p.Writes.Add(fmt.Sprintf("%s of %s in %s", part, ref, ref.Group), writequeue.Write{
		Send: func(ctx context.Context) error {
			_, err := client.Patch(ctx, ref.Name, types.MergePatchType, data, metav1.PatchOptions{}, subresources...)
			return err
		},
		Dropped: func() {
			p.Tasks.Post(func() {
				delete(p.written[ref], part)
				if p.onDropped != nil {
					p.onDropped(ref)
				}
			})
		},
	})
}

// totals are the amounts of a gang or a queue, one for each resource that queues count.
type totals []total

type total struct {
	dimension                          fw.Dimension
	allocated, nonPreemptible, waiting float64
}

// status lists zeros too, so that a merge patch leaves no amount behind.
func (all totals) status() v1alpha1.ResourcesStatus {
	status := v1alpha1.ResourcesStatus{Allocated: corev1.ResourceList{}, AllocatedNonPreemptible: corev1.ResourceList{}, Requested: corev1.ResourceList{}}
	for _, t := range all {
		name := corev1.ResourceName(t.dimension.Resource)
		status.Allocated[name] = quantity(t.dimension, t.allocated)
		status.AllocatedNonPreemptible[name] = quantity(t.dimension, t.nonPreemptible)
		status.Requested[name] = quantity(t.dimension, t.allocated, t.waiting)
	}
	return status
}

// quantity adds up some amounts, in thousandths if the dimension counts parts.
func quantity(d fw.Dimension, amounts ...float64) resource.Quantity {
	sum := func(factor float64) (sum int64) {
		for _, amount := range amounts {
			sum += int64(math.Round(min(amount*factor, 4e18)))
		}
		return sum
	}
	switch {
	case d.Scale() > 1:
		return *resource.NewMilliQuantity(sum(1000/d.Scale()), resource.DecimalSI)
	case d.Resource == fw.Memory:
		return *resource.NewQuantity(sum(1), resource.BinarySI)
	}
	return *resource.NewQuantity(sum(1), resource.DecimalSI)
}
