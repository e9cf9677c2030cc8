package ingest

import (
	"maps"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/input/stored"
	"github.com/berth-scheduler/berth/internal/workload"
)

// change takes an object other than a pod or a node, or nil, and notes what Sync must look at again.
func (s *Store) change(kind *objects.Kind, ref objects.Ref, after metav1.Object) {
	before := s.Get(ref)
	s.put(ref, after)
	if after != nil {
		s.noteFound(ref)
	}
	if broken, is := after.(*objects.Broken); is {
		s.c.Warn(ref.String(), "it cannot be read: "+broken.Problem)
	}
	if s.controllers.change(ref, after) {
		for _, e := range s.dependents[ref] {
			if e.gang != nil && e.gang.run.declared > 1 {
				s.touchGang(e.gang)
			}
		}
	}
	if checkpoint, is := after.(*corev1.ConfigMap); is && stored.IsHistory(checkpoint) {
		s.restoreHistory(checkpoint)
		return
	}
	if kind == objects.Maintenance || kind == objects.PowerBudget {
		if !sameIntent(before, after) {
			s.passOn(before, after)
		}
		return
	}
	if ref == objects.YuniKornConfig() {
		s.siteChanged = true
		return
	}
	if kind.Custom && kind != objects.NodeTopology && kind != objects.NodeLatency || kind == objects.NativePodGroup || kind.IsWorkload() {
		if !sameIntent(before, after) {
			s.changeCustom(kind, ref)
		} else if kind.Kind == "Queue" {
			s.refreshUsage(ref.Name)
		}
		return
	}
	switch kind {
	case objects.PriorityClass:
		s.priorities.change(ref.Name, after)
		s.touchAllGangs()
		return
	case objects.Namespace:
		if after == nil {
			s.c.SetNamespace(ref.Name, nil)
		} else {
			s.c.SetNamespace(ref.Name, after.GetLabels())
		}
		s.queuesSeeNamespace(ref.Name)
	case objects.ResourceClaim:
		s.touchDependents(ref)
	case objects.ResourceSlice:
		s.slicesChanged = true
	case objects.DeviceClass:
		s.slicesChanged, s.accelerators.classesChanged = true, true
	}
	s.passOn(before, after)
}

// passOn tells the policies of an object that only they understand.
func (s *Store) passOn(before, after metav1.Object) {
	was, _ := before.(runtime.Object)
	is, _ := after.(runtime.Object)
	s.c.ChangeObject(was, is)
}

// restoreHistory believes only berth's own namespace, where no tenant writes.
func (s *Store) restoreHistory(checkpoint *corev1.ConfigMap) {
	if checkpoint.Namespace != s.Namespace {
		return
	}
	counts, err := stored.ReadHistory(checkpoint)
	if err != nil {
		s.c.Warn("ConfigMap/"+checkpoint.Namespace+"/"+checkpoint.Name, "it is ignored: "+err.Error())
	}
	s.c.History.Restore(counts)
}

func (s *Store) changeCustom(kind *objects.Kind, ref objects.Ref) {
	s.siteChanged = s.siteChanged || s.projects.Reads(kind)
	switch kind.Kind {
	case "Queue":
		s.queuesChanged, s.siteChanged = true, s.siteChanged || s.gangsReadQueues
	case "ClusterPolicy":
		s.changeGPURuntime()
	case "PodGroup", "PodGang":
		s.touchDependents(ref)
		if kind == objects.KAIPodGroup {
			ref.GroupKind = objects.PodGroup.GroupKind
		}
		if g := s.gangs[workload.Key{Ref: ref}]; g != nil {
			s.touchGang(g)
		}
	default:
		s.touchDependents(ref)
	}
}

// sameIntent reports whether two versions of an object differ only in status,
// or in the usage that berth itself records.
func sameIntent(a, b metav1.Object) bool {
	if a == nil || b == nil || a.GetUID() != b.GetUID() || reflect.TypeOf(a) != reflect.TypeOf(b) {
		return false
	}
	intent := func(o metav1.Object) metav1.ObjectMeta {
		meta := objects.SlimMeta(o)
		meta.ResourceVersion = ""
		maps.DeleteFunc(meta.Annotations, func(key, _ string) bool { return strings.HasPrefix(key, v1alpha1.AnnotationUsage) })
		return meta
	}
	specA, specB := reflect.ValueOf(a).Elem().FieldByName("Spec"), reflect.ValueOf(b).Elem().FieldByName("Spec")
	return specA.IsValid() && objects.StatusThatCounts(a) == objects.StatusThatCounts(b) && equality.Semantic.DeepEqual(intent(a), intent(b)) && equality.Semantic.DeepEqual(specA.Interface(), specB.Interface())
}
