package offline

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	nrt "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"github.com/k8stopologyawareschedwg/podfingerprint"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// drain makes a pod on a drained node wait again. It reports false if the pod would just be gone.
func (in *Input) drain(pod *corev1.Pod) bool {
	if len(in.Drain) == 0 || finished(pod) || !slices.Contains(in.Drain, pod.Spec.NodeName) && in.collateral[objects.Pod.Ref(pod.Namespace, pod.Name)] != toDrain {
		return true
	}
	if objects.IsDaemon(pod) || pod.DeletionTimestamp != nil {
		return false
	}
	in.unbind(pod)
	return true
}

func (in *Input) unbind(pod *corev1.Pod) {
	pod.Spec.NodeName = ""
	pod.Status = corev1.PodStatus{Phase: corev1.PodPending, ResourceClaimStatuses: pod.Status.ResourceClaimStatuses}
	delete(pod.Annotations, v1alpha1.AnnotationGPUs)
	delete(pod.Annotations, v1alpha1.AnnotationBackupNode)
	in.drained[objects.Pod.Ref(pod.Namespace, pod.Name)] = objects.SlimPod(pod)
}

func (in *Input) removeNodes() error {
	for _, name := range in.Drain {
		in.store.Delete(objects.Object{Kind: objects.Node, Object: &metav1.ObjectMeta{Name: name}})
	}
	for _, pod := range in.drained {
		for _, name := range objects.ClaimNames(pod) {
			claim, known := in.store.Get(objects.ResourceClaim.Ref(pod.Namespace, name)).(*resourcev1.ResourceClaim)
			if !known {
				continue
			}
			claim = claim.DeepCopy()
			claim.Status.ReservedFor = slices.DeleteFunc(claim.Status.ReservedFor, func(r resourcev1.ResourceClaimConsumerReference) bool { return r.UID == pod.UID })
			if len(claim.Status.ReservedFor) == 0 {
				claim.Status = resourcev1.ResourceClaimStatus{}
			}
			in.set(objects.Object{Kind: objects.ResourceClaim, Object: claim})
		}
	}
	return nil
}

// noteForCopies keeps what a new node of the same sort would come with.
func (in *Input) noteForCopies(o objects.Object) {
	var node string
	switch v := o.Object.(type) {
	case *corev1.Node, *storagev1.CSINode, *nrt.NodeResourceTopology:
		node = o.GetName()
	case *resourcev1.ResourceSlice:
		node = ptr.Deref(v.Spec.NodeName, "")
	case *corev1.Pod:
		if len(in.Copies) > 0 && objects.IsDaemon(v) && !finished(v) && v.DeletionTimestamp == nil {
			node = v.Spec.NodeName
		}
	}
	if _, copied := in.Copies[node]; copied {
		in.perNode[node] = append(slices.DeleteFunc(in.perNode[node], func(earlier objects.Object) bool { return earlier.Ref() == o.Ref() }), o)
	}
}

func (in *Input) addNodes() error {
	for _, name := range slices.Sorted(maps.Keys(in.Copies)) {
		if in.cluster.Node(name) == nil {
			return fmt.Errorf("--add-nodes: there is no node %q", name)
		}
		err := in.makeRoom(objects.Node, in.Copies[name])
		for made, i := 0, 1; err == nil && made < in.Copies[name]; i++ {
			if suffix := fmt.Sprintf("-copy-%d", i); in.cluster.Node(name+suffix) == nil {
				made++
				err = in.copyNode(name, suffix)
			}
		}
		if err != nil {
			return fmt.Errorf("--add-nodes %s: %w", name, err)
		}
	}
	return nil
}

func (in *Input) copyNode(name, suffix string) error {
	for _, o := range in.perNode[name] {
		var copied metav1.Object
		switch v := o.Object.(type) {
		case *corev1.Node:
			copied = healthyCopy(v, name+suffix)
		case *storagev1.CSINode:
			copied = v.DeepCopy()
		case *nrt.NodeResourceTopology:
			copied = emptyZones(v)
		case *resourcev1.ResourceSlice:
			slice := v.DeepCopy()
			slice.Spec.NodeName, slice.Spec.Pool.Name, copied = ptr.To(name+suffix), slice.Spec.Pool.Name+suffix, slice
		case *corev1.Pod:
			pod := objects.SlimPod(v).DeepCopy()
			pod.Spec.NodeName, copied = name+suffix, pod
		}
		copied.SetName(o.GetName() + suffix)
		copied.SetUID("")
		if err := in.create(o.Kind, copied); err != nil {
			return err
		}
	}
	return nil
}

// emptyZones returns a copy on which no pod has drawn.
func emptyZones(original *nrt.NodeResourceTopology) *nrt.NodeResourceTopology {
	topology := original.DeepCopy()
	topology.Annotations = nil
	topology.Attributes = slices.DeleteFunc(topology.Attributes, func(a nrt.AttributeInfo) bool { return a.Name == podfingerprint.Attribute })
	for _, zone := range topology.Zones {
		for i := range zone.Resources {
			zone.Resources[i].Available = zone.Resources[i].Allocatable
		}
	}
	return topology
}

// healthyCopy leaves behind the troubles of the original, and renames it in every label.
func healthyCopy(original *corev1.Node, name string) *corev1.Node {
	node := objects.SlimNode(original).DeepCopy()
	node.Spec.Unschedulable, node.Status.Conditions = false, nil
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return strings.HasPrefix(t.Key, "node.kubernetes.io/") })
	for key, value := range node.Labels {
		if key == corev1.LabelHostname || value == original.Name {
			node.Labels[key] = name
		}
	}
	return node
}
