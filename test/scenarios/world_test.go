package scenarios

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/check"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/input/config"
	"github.com/berth-scheduler/berth/internal/input/manifest"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/report"
	"github.com/berth-scheduler/berth/internal/scheduler"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

// world is one scheduler that runs cycle after cycle, with the test in the part
// of the API server, the kubelets and the controllers.
type world struct {
	*scheduler.Scheduler
	t       tester
	now     time.Time
	objects map[objects.Ref]objects.Object
	serial  int
}

func newWorld(t tester, cluster Manifest) *world {
	return configuredWorld(t, "", cluster)
}

func configuredWorld(t tester, configFile string, cluster Manifest) *world {
	loaded, err := config.Load(configFile)
	if err != nil {
		t.Fatalf("%v", err)
	}
	s, err := scheduler.New(scheduler.Options{Config: loaded})
	if err != nil {
		t.Fatalf("%v", err)
	}
	w := &world{Scheduler: s, t: t, now: Now, objects: map[objects.Ref]objects.Object{}}
	w.create(cluster)
	return w
}

func read(t tester, cluster Manifest) (all []objects.Object) {
	reader := manifest.Reader{Emit: func(o objects.Object) error {
		all = append(all, o)
		return nil
	}}
	if err := reader.ReadStream("cluster", strings.NewReader(string(cluster)), false); err != nil {
		t.Fatalf("%v", err)
	}
	return all
}

func (w *world) create(cluster Manifest) {
	for _, o := range read(w.t, cluster) {
		w.set(o)
	}
}

func (w *world) set(o objects.Object) {
	w.objects[o.Ref()] = o
	w.Store.Set(o)
}

func (w *world) remove(ref objects.Ref) {
	w.Store.Delete(w.objects[ref])
	delete(w.objects, ref)
}

func podRef(key string) objects.Ref {
	return objects.Pod.Ref(Namespace, strings.TrimPrefix(key, Namespace+"/"))
}

func (w *world) pod(key string) *corev1.Pod { return w.objects[podRef(key)].Object.(*corev1.Pod) }

// pods returns them by name.
func (w *world) pods(keep func(*corev1.Pod) bool) (pods []*corev1.Pod) {
	for o := range maps.Values(w.objects) {
		if pod, ok := o.Object.(*corev1.Pod); ok && keep(pod) {
			pods = append(pods, pod)
		}
	}
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return strings.Compare(a.Name, b.Name) })
	return pods
}

func (w *world) update(key string, change func(*corev1.Pod)) {
	pod := w.pod(key).DeepCopy()
	change(pod)
	w.set(objects.Object{Kind: objects.Pod, Object: pod})
}

// cycle makes a plan, binds what can be bound and starts the victims' termination.
func (w *world) cycle() (plan *report.Plan) {
	w.t.Helper()
	w.Cycle(w.now, func(result *engine.Result) { plan = report.NewPlan(w.Scheduler, result) })
	if text := fmt.Sprint(plan.Warnings); strings.Contains(text, engine.InternalError) {
		w.t.Fatalf("%s", text)
	}
	for _, p := range plan.Placements {
		w.update(p.Pod, func(pod *corev1.Pod) {
			if pod.Status.NominatedNodeName = p.Node; p.AfterEvictions {
				return
			}
			pod.Spec.NodeName, pod.Status = p.Node, corev1.PodStatus{Phase: corev1.PodRunning, StartTime: new(metav1.NewTime(w.now))}
			if p.GPUs != nil {
				metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.AnnotationGPUs, strings.ReplaceAll(strings.Trim(fmt.Sprint(p.GPUs), "[]"), " ", ","))
			}
		})
	}
	for _, row := range plan.Placeholders {
		for _, key := range row.Covers {
			if _, exists := w.objects[podRef(key)]; exists && w.pod(key).Annotations[v1alpha1.AnnotationBackupNode] != row.Node {
				w.update(key, func(pod *corev1.Pod) {
					metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.AnnotationBackupNode, row.Node)
				})
			}
		}
	}
	for _, e := range plan.Evictions {
		w.update(e.Pod, func(pod *corev1.Pod) { pod.DeletionTimestamp = new(metav1.NewTime(w.now.Add(30 * time.Second))) })
	}
	checker := check.New(nil)
	for _, o := range w.objects {
		checker.Add(o)
	}
	if err := checker.Cluster(); err != nil {
		w.t.Fatalf("%v", err)
	}
	return plan
}

// replaceTerminating lets terminating pods go, and recreates them as a controller would.
func (w *world) replaceTerminating() {
	for _, old := range w.pods(func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil }) {
		w.remove(podRef(old.Name))
		pod := old.DeepCopy()
		w.serial++
		pod.UID, pod.CreationTimestamp, pod.DeletionTimestamp = types.UID(fmt.Sprint("again-", w.serial)), metav1.NewTime(w.now), nil
		pod.Spec.NodeName, pod.Status = "", corev1.PodStatus{}
		w.set(objects.Object{Kind: objects.Pod, Object: pod})
	}
}
