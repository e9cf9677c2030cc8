package live

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"github.com/berth-scheduler/berth/internal/input/objects"
)

// podPage is how many whole pods are in memory at once.
const podPage = 500

// newPodInformer lists page by page where the API server cannot stream, and
// compacts each page. The usual list holds every pod whole, and may come from a stale cache.
func (w *watches) newPodInformer() cache.SharedIndexInformer {
	pods := w.chores.CoreV1().Pods(metav1.NamespaceAll)
	list := func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
		all := &metainternal.List{}
		for options := (metav1.ListOptions{Limit: podPage}); ; {
			page, err := pods.List(ctx, options)
			if err != nil {
				return nil, err
			}
			for i := range page.Items {
				kept, _ := compactOrSetAside(objects.Pod, &page.Items[i]) // Only custom kinds can fail.
				all.Items = append(all.Items, &compacted{kept.(metav1.Object)})
			}
			if all.ResourceVersion, options.Continue = page.ResourceVersion, page.Continue; page.Continue == "" {
				return all, nil
			}
		}
	}
	return cache.NewSharedIndexInformer(&cache.ListWatch{ListWithContextFunc: list, WatchFuncWithContext: pods.Watch}, &corev1.Pod{}, 0, nil)
}

// compacted carries what is kept of an object through a list, which takes only runtime.Objects.
type compacted struct{ metav1.Object }

func (*compacted) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (c *compacted) DeepCopyObject() runtime.Object { return c }
