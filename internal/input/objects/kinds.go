// Package objects knows the Kubernetes kinds that berth reads: their Go types,
// how to decode and default them, and what in them berth does not need.
package objects

import (
	"slices"
	"strings"

	topologyv1alpha2 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth-scheduler/berth/api/v1alpha1"
)

// Object is an object with its kind.
type Object struct {
	Kind *Kind
	metav1.Object
}

// ID returns Kind/name or Kind/namespace/name.
func (o Object) ID() string { return o.Ref().String() }

// Ref returns the object's identity.
func (o Object) Ref() Ref { return Ref{o.Kind.GroupKind, o.GetNamespace(), o.GetName()} }

// Ref names an object, of any kind.
type Ref struct {
	schema.GroupKind
	Namespace, Name string
}

func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Kind + "/" + r.Name
	}
	return r.Kind + "/" + r.Namespace + "/" + r.Name
}

// ControllerOf returns the object's controller, and false if it has none.
func ControllerOf(o metav1.Object) (Ref, bool) {
	owner := metav1.GetControllerOfNoCopy(o)
	if owner == nil {
		return Ref{}, false
	}
	return Ref{schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind(), o.GetNamespace(), owner.Name}, true
}

// Kind describes one kind.
type Kind struct {
	schema.GroupKind
	// Versions are all read into one Go type. The preferred one is first.
	Versions   []string
	Resource   string
	Namespaced bool
	// Custom is set for kinds that a CustomResourceDefinition brings.
	Custom bool
	// Label, if set, is a label that berth's objects of the kind have. Others are not read.
	Label string
	New   func() metav1.Object
}

// Selects reports whether berth reads this object of the kind.
func (k *Kind) Selects(o metav1.Object) bool {
	_, labelled := o.GetLabels()[k.Label]
	return k.Label == "" || labelled || k.Ref(o.GetNamespace(), o.GetName()) == YuniKornConfig()
}

// At returns the kind's resource in one version.
func (k *Kind) At(version string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: k.Group, Version: version, Resource: k.Resource}
}

// Ref names an object of the kind.
func (k *Kind) Ref(namespace, name string) Ref { return Ref{k.GroupKind, namespace, name} }

// FullResource returns the name that kubectl and RBAC know the kind by.
func (k *Kind) FullResource() string { return k.At("").GroupResource().String() }

// IsWorkload reports whether objects of the kind are *Workload.
func (k *Kind) IsWorkload() bool {
	_, is := k.New().(*Workload)
	return is
}

// Kinds is every kind that berth reads.
var Kinds []*Kind

var byGroupKind = map[schema.GroupKind]*Kind{}

// Lookup returns nil for a kind that berth does not read.
func Lookup(gk schema.GroupKind) *Kind { return byGroupKind[gk] }

// LookupVersion returns nil also for a version that berth does not read.
func LookupVersion(apiVersion, kind string) *Kind {
	gvk := schema.FromAPIVersionAndKind(apiVersion, kind)
	if k := byGroupKind[gvk.GroupKind()]; k != nil && slices.Contains(k.Versions, gvk.Version) {
		return k
	}
	return nil
}

const (
	clusterWide = false
	namespaced  = true
)

func define[T any, P interface {
	*T
	metav1.Object
}](group, versions, kind, resource string, scope bool) *Kind {
	k := &Kind{
		GroupKind: schema.GroupKind{Group: group, Kind: kind}, Versions: strings.Fields(versions), Resource: resource,
		Namespaced: scope, Custom: strings.Contains(group, ".") && (!strings.HasSuffix(group, ".k8s.io") || group == topologyGroup || group == "sparkoperator.k8s.io"),
		New: func() metav1.Object { return P(new(T)) },
	}
	Kinds, byGroupKind[k.GroupKind] = append(Kinds, k), k
	return k
}

// Kubernetes' own kinds.
var (
	Node          = define[corev1.Node]("", "v1", "Node", "nodes", clusterWide)
	Pod           = define[corev1.Pod]("", "v1", "Pod", "pods", namespaced)
	Namespace     = define[corev1.Namespace]("", "v1", "Namespace", "namespaces", clusterWide)
	PriorityClass = define[schedulingv1.PriorityClass]("scheduling.k8s.io", "v1", "PriorityClass", "priorityclasses", clusterWide)
	Budget        = define[policyv1.PodDisruptionBudget]("policy", "v1 v1beta1", "PodDisruptionBudget", "poddisruptionbudgets", namespaced)

	Volume           = define[corev1.PersistentVolume]("", "v1", "PersistentVolume", "persistentvolumes", clusterWide)
	VolumeClaim      = define[corev1.PersistentVolumeClaim]("", "v1", "PersistentVolumeClaim", "persistentvolumeclaims", namespaced)
	StorageClass     = define[storagev1.StorageClass]("storage.k8s.io", "v1", "StorageClass", "storageclasses", clusterWide)
	CSINode          = define[storagev1.CSINode]("storage.k8s.io", "v1", "CSINode", "csinodes", clusterWide)
	CSIDriver        = define[storagev1.CSIDriver]("storage.k8s.io", "v1", "CSIDriver", "csidrivers", clusterWide)
	StorageCapacity  = define[storagev1.CSIStorageCapacity]("storage.k8s.io", "v1", "CSIStorageCapacity", "csistoragecapacities", namespaced)
	VolumeAttachment = define[storagev1.VolumeAttachment]("storage.k8s.io", "v1", "VolumeAttachment", "volumeattachments", clusterWide)

	ResourceClaim   = define[resourcev1.ResourceClaim]("resource.k8s.io", "v1 v1beta2 v1beta1", "ResourceClaim", "resourceclaims", namespaced)
	ClaimTemplate   = define[resourcev1.ResourceClaimTemplate]("resource.k8s.io", "v1 v1beta2 v1beta1", "ResourceClaimTemplate", "resourceclaimtemplates", namespaced)
	ResourceSlice   = define[resourcev1.ResourceSlice]("resource.k8s.io", "v1 v1beta2 v1beta1", "ResourceSlice", "resourceslices", clusterWide)
	DeviceClass     = define[resourcev1.DeviceClass]("resource.k8s.io", "v1 v1beta2 v1beta1", "DeviceClass", "deviceclasses", clusterWide)
	DeviceTaintRule = define[resourcev1.DeviceTaintRule]("resource.k8s.io", "v1 v1beta2 v1alpha3", "DeviceTaintRule", "devicetaintrules", clusterWide)
)

// Queues, gangs and topologies.
var (
	Queue    = define[v1alpha1.Queue](v1alpha1.Group, v1alpha1.Version, "Queue", "queues", clusterWide)
	PodGroup = define[v1alpha1.PodGroup](v1alpha1.Group, v1alpha1.Version, "PodGroup", "podgroups", namespaced)
	Topology = define[v1alpha1.Topology](v1alpha1.Group, v1alpha1.Version, "Topology", "topologies", clusterWide)

	KAIQueue    = define[v1alpha1.Queue]("scheduling.run.ai", "v2", "Queue", "queues", clusterWide)
	KAIPodGroup = define[v1alpha1.PodGroup]("scheduling.run.ai", "v2alpha2", "PodGroup", "podgroups", namespaced)
	KAITopology = define[v1alpha1.Topology]("kai.scheduler", "v1alpha1", "Topology", "topologies", clusterWide)

	VolcanoQueue    = define[PeerQueue]("scheduling.volcano.sh", "v1beta1", "Queue", "queues", clusterWide)
	VolcanoPodGroup = define[PeerPodGroup]("scheduling.volcano.sh", "v1beta1", "PodGroup", "podgroups", namespaced)
	HyperNode       = define[VolcanoHyperNode]("topology.volcano.sh", "v1alpha1", "HyperNode", "hypernodes", clusterWide)
	KueueTopology   = define[v1alpha1.Topology]("kueue.x-k8s.io", "v1beta2 v1beta1 v1alpha1", "Topology", "topologies", clusterWide)
	PodGang         = define[GroveGang]("scheduler.grove.io", "v1alpha1", "PodGang", "podgangs", namespaced)
	CoPodGroup      = define[PeerPodGroup]("scheduling.x-k8s.io", "v1alpha1", "PodGroup", "podgroups", namespaced)
	NativePodGroup  = define[schedulingv1beta1.PodGroup]("scheduling.k8s.io", "v1beta1 v1alpha3 v1alpha2", "PodGroup", "podgroups", namespaced)
)

const topologyGroup = "topology.node.k8s.io"

// What is known of nodes beyond the Node object.
var (
	NodeTopology = define[topologyv1alpha2.NodeResourceTopology](topologyGroup, "v1alpha2", "NodeResourceTopology", "noderesourcetopologies", clusterWide)
	NodeLatency  = define[v1alpha1.NodeLatency](v1alpha1.Group, v1alpha1.Version, "NodeLatency", "nodelatencies", clusterWide)
	Checkpoint   = define[corev1.ConfigMap]("", "v1", "ConfigMap", "configmaps", namespaced).labelled(v1alpha1.LabelCheckpoint)
)

func (k *Kind) labelled(label string) *Kind {
	k.Label = label
	return k
}

// The owners of pods.
var (
	Deployment  = define[Workload]("apps", "v1", "Deployment", "deployments", namespaced)
	ReplicaSet  = define[Workload]("apps", "v1", "ReplicaSet", "replicasets", namespaced)
	StatefulSet = define[Workload]("apps", "v1", "StatefulSet", "statefulsets", namespaced)
	DaemonSet   = define[Workload]("apps", "v1", "DaemonSet", "daemonsets", namespaced)
	Job         = define[Workload]("batch", "v1", "Job", "jobs", namespaced)
	CronJob     = define[Workload]("batch", "v1", "CronJob", "cronjobs", namespaced)

	JobSet          = define[Workload]("jobset.x-k8s.io", "v1alpha2", "JobSet", "jobsets", namespaced)
	LeaderWorkerSet = define[Workload]("leaderworkerset.x-k8s.io", "v1", "LeaderWorkerSet", "leaderworkersets", namespaced)

	TrainJob               = define[Workload]("trainer.kubeflow.org", "v1alpha1", "TrainJob", "trainjobs", namespaced)
	TrainingRuntime        = define[Runtime]("trainer.kubeflow.org", "v1alpha1", "TrainingRuntime", "trainingruntimes", namespaced)
	ClusterTrainingRuntime = define[Runtime]("trainer.kubeflow.org", "v1alpha1", "ClusterTrainingRuntime", "clustertrainingruntimes", clusterWide)

	PyTorchJob = define[Workload]("kubeflow.org", "v1", "PyTorchJob", "pytorchjobs", namespaced)
	TFJob      = define[Workload]("kubeflow.org", "v1", "TFJob", "tfjobs", namespaced)
	MPIJob     = define[Workload]("kubeflow.org", "v2beta1 v1", "MPIJob", "mpijobs", namespaced)
	JAXJob     = define[Workload]("kubeflow.org", "v1", "JAXJob", "jaxjobs", namespaced)
	XGBoostJob = define[Workload]("kubeflow.org", "v1", "XGBoostJob", "xgboostjobs", namespaced)

	RayCluster = define[Workload]("ray.io", "v1 v1alpha1", "RayCluster", "rayclusters", namespaced)
	RayJob     = define[Workload]("ray.io", "v1 v1alpha1", "RayJob", "rayjobs", namespaced)
	RayService = define[Workload]("ray.io", "v1 v1alpha1", "RayService", "rayservices", namespaced)

	VolcanoJob = define[VolcanoBatchJob]("batch.volcano.sh", "v1alpha1", "Job", "jobs", namespaced)

	SparkApplication = define[SparkApp]("sparkoperator.k8s.io", "v1beta2", "SparkApplication", "sparkapplications", namespaced)
	KnativeService   = define[Workload]("serving.knative.dev", "v1", "Service", "services", namespaced)
	KnativeRevision  = define[Revision]("serving.knative.dev", "v1", "Revision", "revisions", namespaced)

	PodCliqueSet          = define[GroveSet]("grove.io", "v1alpha1", "PodCliqueSet", "podcliquesets", namespaced)
	PodCliqueScalingGroup = define[Link]("grove.io", "v1alpha1", "PodCliqueScalingGroup", "podcliquescalinggroups", namespaced)
	PodClique             = define[Link]("grove.io", "v1alpha1", "PodClique", "podcliques", namespaced)

	Workflow = define[ArgoWorkflow]("argoproj.io", "v1alpha1", "Workflow", "workflows", namespaced)
)

// OnlyForWhatIf reports whether a kind is not watched: it serves to make the
// objects that a controller would, or is one that berth itself writes.
func (k *Kind) OnlyForWhatIf() bool {
	return k == ClaimTemplate || k == TrainingRuntime || k == ClusterTrainingRuntime || k == DaemonSet || k == KnativeService || k == Checkpoint
}
