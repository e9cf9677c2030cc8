package offline

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload"
)

// expandWorkloads makes the pods of every workload that has none yet.
func (in *Input) expandWorkloads() error {
	if len(in.workloads) == 0 {
		return nil
	}
	started := map[objects.Ref]bool{}
	for pod := range in.store.Pods {
		for _, owner := range in.store.Owners(pod) {
			started[owner] = true
		}
	}
	for _, ref := range slices.SortedFunc(maps.Keys(in.workloads), byRef) {
		o := in.workloads[ref]
		// A workload that another made is left to its maker, except that a CronJob's runs are their own.
		owner, _ := objects.ControllerOf(o)
		_, made := in.workloads[owner]
		if started[ref] || made && owner.GroupKind != objects.CronJob.GroupKind {
			continue
		}
		if o.Kind == objects.DaemonSet {
			in.noteDaemonSet(o)
		} else if err := in.expand(o); err != nil {
			return fmt.Errorf("%s: %w", ref, err)
		}
	}
	return nil
}

func (in *Input) expand(o objects.Object) error {
	if w, is := o.Object.(*objects.Workload); is && o.HandWritten() && (w.Spec.Suspend || w.Spec.RunPolicy.Suspend) {
		in.cluster.Warn(o.ID(), "it is suspended, so it has no pods to plan")
	}
	made, err := in.store.Projects().Expand(o, in.store.Catalog())
	if err != nil {
		return err
	}
	for _, child := range made.Objects {
		child.SetNamespace(o.GetNamespace())
		child.SetOwnerReferences(controlledBy(o))
		if err := in.create(child.Kind, child.Object); err != nil {
			return err
		}
		if err := in.expand(child); err != nil {
			return err
		}
	}
	return in.createPods(o, made.Pods)
}

func (in *Input) createPods(o objects.Object, sets []workload.Replicas) error {
	total := 0
	for _, set := range sets {
		if set.Template != nil {
			total += max(0, min(set.Count, limits["Pod"]+1))
		}
	}
	if err := in.makeRoom(objects.Pod, total); err != nil {
		return err
	}
	for _, set := range sets {
		for i := 0; set.Template != nil && i < set.Count; i++ {
			if err := in.createPod(o, set, i); err != nil {
				return err
			}
		}
	}
	return nil
}

func (in *Input) createPod(owner objects.Object, set workload.Replicas, i int) error {
	template := set.Template.DeepCopy()
	if len(template.Spec.Containers) == 0 {
		return &objects.FieldError{Field: "template.spec.containers", Problem: "a pod needs at least one container"}
	}
	pod := &corev1.Pod{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: owner.GetNamespace(), Name: cmp.Or(set.Name, fmt.Sprintf("%s%s-%d", owner.GetName(), set.Infix, set.First+i)), CreationTimestamp: in.now,
		Labels: template.Labels, Annotations: template.Annotations, OwnerReferences: controlledBy(owner),
	}}
	for in.store.Has(objects.Pod.Ref(pod.Namespace, pod.Name)) {
		pod.Name += "-" + strings.ToLower(owner.Kind.Kind)
	}
	if set.Labels != nil {
		pod.Labels = labels.Merge(pod.Labels, set.Labels(i))
	}
	for _, wanted := range set.Claims {
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: wanted.Name + "-" + pod.Name}, Spec: *wanted.Spec.DeepCopy()}
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: wanted.Name,
			VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}}})
		if !in.store.Has(objects.VolumeClaim.Ref(claim.Namespace, claim.Name)) {
			if err := in.create(objects.VolumeClaim, claim); err != nil {
				return err
			}
		}
	}
	return in.create(objects.Pod, pod)
}
