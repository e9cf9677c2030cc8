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
	"github.com/berth-scheduler/berth/internal/advice"
	"github.com/berth-scheduler/berth/internal/check"
	engineplan "github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/input/config"
	"github.com/berth-scheduler/berth/internal/input/manifest"
	"github.com/berth-scheduler/berth/internal/input/objects"
	storedformat "github.com/berth-scheduler/berth/internal/input/stored"
	"github.com/berth-scheduler/berth/internal/report"
	"github.com/berth-scheduler/berth/internal/scheduler"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

// world is one scheduler that runs cycle after cycle, with the test in the part
// of the API server, the kubelets and the controllers.
type world struct {
	*scheduler.Scheduler
	t       tester
	config  *v1alpha1.Configuration
	now     time.Time
	objects map[objects.Ref]objects.Object
	serial  int
	// uncached outlives a restart. cycles counts those since the last one.
	uncached bool
	cycles   int
	// advises has every waiting gang advised in each cycle, as `berth run` does.
	advises bool
}

func newWorld(t tester, cluster Manifest) *world {
	return configuredWorld(t, "", cluster)
}

func configuredWorld(t tester, configFile string, cluster Manifest) *world {
	loaded, err := config.Load(configFile)
	if err != nil {
		t.Fatalf("%v", err)
	}
	w := &world{t: t, config: loaded, now: Now, objects: map[objects.Ref]objects.Object{}}
	w.restart()
	w.create(cluster)
	return w
}

// restart replaces the scheduler with one that knows only the objects.
func (w *world) restart() {
	s, err := scheduler.New(scheduler.Options{Config: w.config, DisableCaches: w.uncached})
	if err != nil {
		w.t.Fatalf("%v", err)
	}
	w.Scheduler, w.cycles = s, 0
	for _, ref := range slices.SortedFunc(maps.Keys(w.objects), func(a, b objects.Ref) int { return strings.Compare(a.String(), b.String()) }) {
		w.Store.Set(w.objects[ref])
	}
}

// disableCaches restarts the scheduler with every cache off, or on.
func (w *world) disableCaches(disabled bool) {
	w.uncached = disabled
	w.restart()
}

// outcome is a plan, with what `berth run` writes on pods for it. The maps are by namespace/name.
type outcome struct {
	*report.Plan
	// annotations are those that the policies add to a binding.
	annotations map[string]map[string]string
	// moves has the message of a claimant's Moves condition.
	moves map[string]string
}

// decide runs one cycle, and changes no object.
func (w *world) decide() outcome {
	w.t.Helper()
	o := outcome{annotations: map[string]map[string]string{}, moves: map[string]string{}}
	missed := 0
	w.Cycle(w.now, func(result *engineplan.Plan) {
		o.Plan, missed = report.NewPlan(w.Scheduler, result), result.MissedWakeUps
		for _, d := range result.Decisions {
			for _, at := range d.Placements {
				o.annotations[at.Pod.Key()] = w.Annotations(at.Pod)
			}
			if len(d.Moves) > 0 && len(d.Placements) > 0 {
				o.moves[d.Placements[0].Pod.Key()] = storedformat.WriteMovesIn(d.Placements[0].Pod.Namespace, d.Moves)
			}
		}
		if w.advises {
			adviser := advice.New(w.Scheduler, w.now)
			line, places := adviser.Line()
			for _, gang := range line {
				adviser.Advise(gang, places[gang])
			}
		}
	})
	if missed > 0 {
		w.t.Fatalf("only the sweep woke a gang that could be placed:\n%s", describe(o.Plan))
	}
	w.cycles++
	if text := fmt.Sprint(o.Warnings); strings.Contains(text, engineplan.InternalError) {
		w.t.Fatalf("%s", text)
	}
	return o
}

func (w *world) checker() *check.Checker {
	checker := check.New(nil)
	checker.Now, checker.Config = w.now, w.config
	for _, o := range w.objects {
		checker.Add(o)
	}
	return checker
}

// check judges the last cycle's plan, which must not have been carried out yet.
func (w *world) check(plan *report.Plan) error {
	if w.cycles == 1 {
		return w.checker().Plan(plan)
	}
	return w.checker().LaterPlan(plan)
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
func (w *world) cycle() *report.Plan {
	w.t.Helper()
	plan := w.decide().Plan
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
	if err := w.checker().Cluster(); err != nil {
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
