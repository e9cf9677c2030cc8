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
	Cluster fw.Cluster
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

// totals are the amounts of a gang or a queue, by dimension.
type totals struct{ allocated, nonPreemptible, waiting [fw.Basic]float64 }

// status always lists all three resources, so that a merge patch leaves none behind.
func (t *totals) status() v1alpha1.ResourcesStatus {
	list := func(amounts ...[fw.Basic]float64) corev1.ResourceList {
		var sum [fw.Basic]int64
		for dim, scale := range [fw.Basic]float64{fw.DimGPU: 1000 / float64(fw.WholeGPU), fw.DimCPU: 1, fw.DimMemory: 1} {
			for _, a := range amounts {
				sum[dim] += int64(math.Round(min(a[dim]*scale, 4e18)))
			}
		}
		return corev1.ResourceList{
			ingest.ResourceNames[fw.DimGPU]:    *resource.NewMilliQuantity(sum[fw.DimGPU], resource.DecimalSI),
			ingest.ResourceNames[fw.DimCPU]:    *resource.NewMilliQuantity(sum[fw.DimCPU], resource.DecimalSI),
			ingest.ResourceNames[fw.DimMemory]: *resource.NewQuantity(sum[fw.DimMemory], resource.BinarySI),
		}
	}
	return v1alpha1.ResourcesStatus{Allocated: list(t.allocated), AllocatedNonPreemptible: list(t.nonPreemptible), Requested: list(t.allocated, t.waiting)}
}
