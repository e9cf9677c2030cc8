package objects

import (
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
)

// Annotations that keep autoscalers off a pod.
const (
	AnnotationDoNotDisrupt = "karpenter.sh/do-not-disrupt"
	AnnotationSafeToEvict  = "cluster-autoscaler.kubernetes.io/safe-to-evict"
)

// readAnnotations are the prefixes of the annotations that scheduling depends on.
var readAnnotations = []string{
	"berth.scheduler/", "kai.scheduler/", "gpu-fraction", "gpu-memory", "pod-group-name",
	"scheduling.k8s.io/", "scheduling.volcano.sh/", "volcano.sh/task-spec", "phd.uqtr.ca/", corev1.MirrorPodAnnotationKey,
	"pv.kubernetes.io/", "volume.kubernetes.io/", "volume.beta.kubernetes.io/storage-", "storageclass.kubernetes.io/",
	"storage.alpha.kubernetes.io/", "resource.kubernetes.io/", "topology.node.k8s.io/", "mean-free-", "std-free-", "forcasted-free-",
	AnnotationDoNotDisrupt, AnnotationSafeToEvict, AnnotationArgoNode, batchv1.JobIndexFailureCountAnnotation,
	"kueue.x-k8s.io/", "yunikorn.apache.org/", "volcano.sh/preemptable", AnnotationMinScale, AnnotationOldMinScale, AnnotationGroveTopology,
	AnnotationJobSetExclusive, AnnotationJobSetBySelector, AnnotationLWSExclusive,
}

// SlimMeta keeps the metadata that scheduling depends on.
func SlimMeta(o metav1.Object) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{
		Name: o.GetName(), Namespace: o.GetNamespace(), UID: o.GetUID(), ResourceVersion: o.GetResourceVersion(),
		CreationTimestamp: o.GetCreationTimestamp(), DeletionTimestamp: o.GetDeletionTimestamp(),
		Labels: o.GetLabels(), Annotations: slimAnnotations(o.GetAnnotations()),
	}
	if owner := metav1.GetControllerOfNoCopy(o); owner != nil {
		meta.OwnerReferences = []metav1.OwnerReference{*owner}
	}
	return meta
}

func slimAnnotations(all map[string]string) (kept map[string]string) {
	for key, value := range all {
		if slices.ContainsFunc(readAnnotations, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
			if kept == nil {
				kept = map[string]string{}
			}
			kept[key] = value
		}
	}
	return kept
}

// SlimNode returns what scheduling depends on in a node.
func SlimNode(node *corev1.Node) *corev1.Node {
	slim := &corev1.Node{
		ObjectMeta: SlimMeta(node),
		Spec:       corev1.NodeSpec{Unschedulable: node.Spec.Unschedulable, Taints: node.Spec.Taints},
		Status:     corev1.NodeStatus{Allocatable: node.Status.Allocatable, DeclaredFeatures: node.Status.DeclaredFeatures},
	}
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady {
			slim.Status.Conditions = []corev1.NodeCondition{{Type: c.Type, Status: c.Status}}
			if c.Status != corev1.ConditionTrue {
				slim.Status.Conditions[0].LastTransitionTime = c.LastTransitionTime
			}
		}
	}
	return slim
}

// SlimPod returns what scheduling depends on in a pod. It lists what to keep,
// so a field that Kubernetes adds later cannot leak a secret.
func SlimPod(pod *corev1.Pod) *corev1.Pod {
	spec, status := &pod.Spec, &pod.Status
	slim := &corev1.Pod{
		ObjectMeta: SlimMeta(pod),
		Spec: corev1.PodSpec{
			SchedulerName: spec.SchedulerName, NodeName: spec.NodeName, SchedulingGates: spec.SchedulingGates, SchedulingGroup: spec.SchedulingGroup,
			Containers: slimContainers(spec.Containers), InitContainers: slimContainers(spec.InitContainers),
			Resources: spec.Resources, Overhead: spec.Overhead, ResourceClaims: spec.ResourceClaims, Volumes: SchedulableVolumes(pod),
			NodeSelector: spec.NodeSelector, Affinity: spec.Affinity, Tolerations: spec.Tolerations, TopologySpreadConstraints: spec.TopologySpreadConstraints,
			Priority: spec.Priority, PriorityClassName: spec.PriorityClassName, PreemptionPolicy: spec.PreemptionPolicy,
			TerminationGracePeriodSeconds: spec.TerminationGracePeriodSeconds,
			ActiveDeadlineSeconds:         spec.ActiveDeadlineSeconds, RestartPolicy: spec.RestartPolicy, HostNetwork: spec.HostNetwork, HostUsers: spec.HostUsers,
		},
		Status: corev1.PodStatus{
			Phase: status.Phase, Reason: status.Reason, StartTime: status.StartTime, NominatedNodeName: status.NominatedNodeName,
			ContainerStatuses: slimStatuses(status.ContainerStatuses), InitContainerStatuses: slimStatuses(status.InitContainerStatuses),
			Resources: status.Resources, AllocatedResources: status.AllocatedResources,
			ResourceClaimStatuses: status.ResourceClaimStatuses, ExtendedResourceClaimStatus: status.ExtendedResourceClaimStatus,
		},
	}
	slim.DeletionGracePeriodSeconds = pod.DeletionGracePeriodSeconds
	if slices.Contains(pod.Finalizers, batchv1.JobTrackingFinalizer) {
		slim.Finalizers = []string{batchv1.JobTrackingFinalizer}
	}
	for _, c := range status.Conditions {
		switch c.Type {
		case ConditionMoves, v1alpha1.ConditionIdle:
			slim.Status.Conditions = append(slim.Status.Conditions, c)
		case corev1.PodResizePending, corev1.PodReady:
			slim.Status.Conditions = append(slim.Status.Conditions, corev1.PodCondition{Type: c.Type, Status: c.Status, Reason: c.Reason})
		}
	}
	return slim
}

func slimContainers(containers []corev1.Container) (slim []corev1.Container) {
	for i := range containers {
		c := &containers[i]
		kept := corev1.Container{Name: c.Name, Resources: c.Resources, RestartPolicy: c.RestartPolicy, RestartPolicyRules: c.RestartPolicyRules}
		for _, port := range c.Ports {
			if port.HostPort > 0 {
				kept.Ports = append(kept.Ports, port)
			}
		}
		for _, mount := range c.VolumeMounts {
			if len(mount.BindMountOptions) > 0 {
				kept.VolumeMounts = append(kept.VolumeMounts, corev1.VolumeMount{Name: mount.Name, BindMountOptions: mount.BindMountOptions})
			}
		}
		slim = append(slim, kept)
	}
	return slim
}

func slimStatuses(statuses []corev1.ContainerStatus) (slim []corev1.ContainerStatus) {
	for i := range statuses {
		if s := &statuses[i]; s.Resources != nil || s.AllocatedResources != nil {
			slim = append(slim, corev1.ContainerStatus{Name: s.Name, Resources: s.Resources, AllocatedResources: s.AllocatedResources})
		}
	}
	return slim
}

// SchedulableVolumes returns the pod's volumes that can tie it to some nodes.
func SchedulableVolumes(pod *corev1.Pod) (volumes []corev1.Volume) {
	for i := range pod.Spec.Volumes {
		v := &pod.Spec.Volumes[i]
		kept := corev1.VolumeSource{
			PersistentVolumeClaim: v.PersistentVolumeClaim, GCEPersistentDisk: v.GCEPersistentDisk, AWSElasticBlockStore: v.AWSElasticBlockStore,
			ISCSI: v.ISCSI, RBD: v.RBD, AzureDisk: v.AzureDisk, AzureFile: v.AzureFile, Cinder: v.Cinder, PortworxVolume: v.PortworxVolume, VsphereVolume: v.VsphereVolume,
		}
		if v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil {
			kept.Ephemeral = &corev1.EphemeralVolumeSource{VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{Spec: v.Ephemeral.VolumeClaimTemplate.Spec}}
		}
		if kept != (corev1.VolumeSource{}) {
			volumes = append(volumes, corev1.Volume{Name: v.Name, VolumeSource: kept})
		}
	}
	return volumes
}

// templateHolder is an object with pod templates.
type templateHolder interface {
	// DropTemplates forgets what only a what-if needs, and what may hold secrets. It keeps the size of pods that come in a later stage.
	DropTemplates()
}

// Scrub returns an object without what scheduling does not need and may be
// secret: environments, commands, images, driver parameters and most annotations.
// It may modify the object.
func Scrub(o Object) Object {
	o.SetAnnotations(slimAnnotations(o.GetAnnotations()))
	o.SetManagedFields(nil)
	switch v := o.Object.(type) {
	case *corev1.Pod:
		o.Object = SlimPod(v)
	case *corev1.Node:
		o.Object = SlimNode(v)
	case *corev1.ConfigMap:
		if o.Ref() == YuniKornConfig() {
			v.Data, v.BinaryData = map[string]string{YuniKornQueues: v.Data[YuniKornQueues]}, nil
		}
	case templateHolder:
		v.DropTemplates()
	case *Broken:
		metav1.SetMetaDataAnnotation(&v.ObjectMeta, AnnotationProblem, v.Problem)
	case *corev1.PersistentVolume:
		v.Spec.MountOptions = nil
		if csi := v.Spec.CSI; csi != nil {
			v.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: csi.Driver, VolumeHandle: csi.VolumeHandle}
		}
		if flex := v.Spec.FlexVolume; flex != nil {
			v.Spec.FlexVolume = &corev1.FlexPersistentVolumeSource{Driver: flex.Driver}
		}
	case *storagev1.StorageClass:
		v.Parameters, v.MountOptions = nil, nil
	case *storagev1.VolumeAttachment:
		v.Spec.Source.InlineVolumeSpec, v.Status = nil, storagev1.VolumeAttachmentStatus{Attached: v.Status.Attached}
	case *resourcev1.DeviceClass:
		v.Spec.Config = nil
	case *resourcev1.ResourceClaimTemplate:
		v.Spec.ObjectMeta, v.Spec.Spec.Devices.Config = metav1.ObjectMeta{}, nil
	case *resourcev1.ResourceClaim:
		if v.Spec.Devices.Config, v.Status.Devices = nil, nil; v.Status.Allocation != nil {
			v.Status.Allocation.Devices.Config = nil
		}
	}
	return o
}
