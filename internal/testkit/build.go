// Package testkit builds Kubernetes objects in a line each, so that a test shows only the fields that matter.
package testkit

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	json "github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// Namespace is that of every namespaced object.
const Namespace = "ml"

// Now is the time at which tests decide.
var Now = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// Manifest is one or more objects, as YAML or JSON.
type Manifest string

// Join makes one stream of manifests.
func Join(manifests ...Manifest) Manifest {
	var stream strings.Builder
	for _, m := range manifests {
		stream.WriteString("\n---\n" + string(m))
	}
	return Manifest(stream.String())
}

// Encode writes an object, which must have its TypeMeta.
func Encode(object metav1.Object) Manifest {
	data, err := json.Marshal(object, objects.EncodeOptions, json.Deterministic(true))
	if err != nil {
		panic(err)
	}
	return Manifest(data)
}

// Objectf returns an object from a kind, a name and the rest of its fields in flow YAML.
func Objectf(kind *objects.Kind, name, format string, args ...any) Manifest {
	namespace := ""
	if kind.Namespaced {
		namespace = ", namespace: " + Namespace
	}
	return Manifest(fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s%s}, %s}",
		kind.At(kind.Versions[0]).GroupVersion(), kind.Kind, name, namespace, fmt.Sprintf(format, args...)))
}

// Queue returns a queue with a GPU quota and limit, and more of its spec.
func Queue(name string, quota, limit float64, more ...string) Manifest {
	return Objectf(objects.Queue, name, "spec: {resources: {gpu: {quota: %v, limit: %v}}, %s}", quota, limit, strings.Join(more, ", "))
}

// PodGroup returns a PodGroup with the given fields in its spec.
func PodGroup(name, spec string) Manifest { return Objectf(objects.PodGroup, name, "spec: {%s}", spec) }

// Racks is a topology named dc, of zones, racks and hosts.
var Racks = Objectf(objects.Topology, "dc", "spec: {levels: [{nodeLabel: zone}, {nodeLabel: rack}, {nodeLabel: kubernetes.io/hostname, alias: host}]}")

// Budget returns a disruption budget over the pods with the label app=name.
func Budget(name string, allowed int) Manifest {
	return Objectf(objects.Budget, name, "spec: {selector: {matchLabels: {app: %s}}}, status: {disruptionsAllowed: %d}", name, allowed)
}

// pairs reads "a=1 b=2".
func pairs(text string) map[string]string {
	values := map[string]string{}
	for _, pair := range strings.Fields(text) {
		key, value, _ := strings.Cut(pair, "=")
		values[key] = value
	}
	return values
}

func amounts(text string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for name, value := range pairs(text) {
		if name == "gpu" {
			name = "nvidia.com/gpu"
		}
		list[corev1.ResourceName(name)] = resource.MustParse(value)
	}
	return list
}

// overlay sets the fields that some flow YAML gives.
func overlay[T any](into *T, fields string) {
	if err := yaml.UnmarshalStrict([]byte("{"+fields+"}"), into); err != nil {
		panic(err)
	}
}

// Node returns a ready node. Its size, such as "gpu=8 cpu=4", overrides 64 CPUs,
// 256Gi and 110 pods. labels are like "rack=r1", and spec is flow YAML.
func Node(name, size, labels string, spec ...string) Manifest {
	node := &corev1.Node{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Node"},
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: pairs(corev1.LabelHostname + "=" + name + " " + labels)},
		Status: corev1.NodeStatus{
			Capacity:   amounts("cpu=64 memory=256Gi pods=110 " + size),
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
	if len(spec) > 0 {
		overlay(&node.Spec, strings.Join(spec, ", "))
	}
	return Encode(node)
}

// Drawing gives a node a power that rises in a line from idle to full.
func Drawing(node Manifest, idle, full int) Manifest {
	return Manifest(strings.Replace(string(node), `"labels":`, fmt.Sprintf(`"annotations":{"phd.uqtr.ca/power_idle":"%d","phd.uqtr.ca/power_max":"%d"},"labels":`, idle, full), 1))
}

// Option changes a pod.
type Option func(*corev1.Pod)

// NewPod returns a waiting pod of berth's, a minute old, with requests such as "gpu=1 cpu=2".
func NewPod(name, requests string, options ...Option) *corev1.Pod {
	limits := amounts(requests)
	delete(limits, corev1.ResourceCPU)
	delete(limits, corev1.ResourceMemory)
	pod := &corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: name, UID: types.UID("uid-" + name),
			CreationTimestamp: metav1.NewTime(Now.Add(-time.Minute)), Labels: map[string]string{}, Annotations: map[string]string{}},
		Spec: corev1.PodSpec{SchedulerName: v1alpha1.SchedulerName, Containers: []corev1.Container{{
			Name: "main", Image: "app:1", Resources: corev1.ResourceRequirements{Requests: amounts(requests), Limits: limits},
		}}},
	}
	for _, option := range options {
		option(pod)
	}
	return pod
}

// Pod is NewPod as a manifest.
func Pod(name, requests string, options ...Option) Manifest {
	return Encode(NewPod(name, requests, options...))
}

// Pods returns the pods name-0 and so on.
func Pods(name string, count int, requests string, options ...Option) Manifest {
	pods := make([]Manifest, count)
	for i := range pods {
		pods[i] = Pod(name+"-"+strconv.Itoa(i), requests, options...)
	}
	return Join(pods...)
}

// On has the pod running on a node since an hour ago.
func On(node string) Option {
	return func(pod *corev1.Pod) {
		Age(time.Hour)(pod)
		pod.Spec.NodeName, pod.Status.Phase, pod.Status.StartTime = node, corev1.PodRunning, new(pod.CreationTimestamp)
	}
}

// Age sets how long ago the pod was created, and started if it has.
func Age(age time.Duration) Option {
	return func(pod *corev1.Pod) {
		if pod.CreationTimestamp = metav1.NewTime(Now.Add(-age)); pod.Status.StartTime != nil {
			pod.Status.StartTime = new(pod.CreationTimestamp)
		}
	}
}

// Terminating has the pod's deletion due after so long.
func Terminating(after time.Duration) Option {
	return func(pod *corev1.Pod) { pod.DeletionTimestamp = new(metav1.NewTime(Now.Add(after))) }
}

// Labels adds labels such as "app=web".
func Labels(text string) Option {
	return func(pod *corev1.Pod) {
		for key, value := range pairs(text) {
			pod.Labels[key] = value
		}
	}
}

// Notes adds annotations such as "gpu-fraction=0.5".
func Notes(text string) Option {
	return func(pod *corev1.Pod) {
		for key, value := range pairs(text) {
			pod.Annotations[key] = value
		}
	}
}

// Spec sets fields of the pod's spec, in flow YAML.
func Spec(fields string) Option { return func(pod *corev1.Pod) { overlay(&pod.Spec, fields) } }

// Container sets fields of the pod's container, in flow YAML.
func Container(fields string) Option {
	return func(pod *corev1.Pod) { overlay(&pod.Spec.Containers[0], fields) }
}

// Status sets fields of the pod's status, in flow YAML.
func Status(fields string) Option { return func(pod *corev1.Pod) { overlay(&pod.Status, fields) } }

// Priority sets spec.priority.
func Priority(priority int) Option {
	return func(pod *corev1.Pod) { pod.Spec.Priority = new(int32(priority)) }
}

// In names the pod's queue.
func In(queue string) Option { return Labels(v1alpha1.LabelQueue + "=" + queue) }

// Gang makes the pod a member of a gang by label.
func Gang(name string, minimum int) Option {
	return func(pod *corev1.Pod) {
		pod.Labels[v1alpha1.LabelGang], pod.Annotations[v1alpha1.AnnotationMinMembers] = name, strconv.Itoa(minimum)
	}
}

// Member joins a PodGroup, or with "group/leaf" one of its subgroups.
func Member(path string) Option {
	return func(pod *corev1.Pod) {
		group, leaf, nested := strings.Cut(path, "/")
		if pod.Annotations["pod-group-name"] = group; nested {
			pod.Labels["kai.scheduler/subgroup-name"] = leaf
		}
	}
}

// Owner gives the pod a controller.
func Owner(apiVersion, kind, name string) Option {
	return func(pod *corev1.Pod) {
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: name, UID: types.UID("uid-of-" + name), Controller: new(true)}}
	}
}

// Replica gives the pod a ReplicaSet of its own, which would recreate it.
func Replica(pod *corev1.Pod) { Owner("apps/v1", "ReplicaSet", pod.Name)(pod) }

// Repels keeps pods with the label app=app out of the pod's domain of a node label.
func Repels(app, key string) Option {
	return Spec(fmt.Sprintf("affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: %s, labelSelector: {matchLabels: {app: %s}}}]}}", key, app))
}

// Seeks keeps the pod in a domain that has a pod with the label app=app.
func Seeks(app, key string) Option {
	return Spec(fmt.Sprintf("affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: %s, labelSelector: {matchLabels: {app: %s}}}]}}", key, app))
}

// Mounts gives the pod a volume claim.
func Mounts(claim string) Option {
	return Spec("volumes: [{name: data, persistentVolumeClaim: {claimName: " + claim + "}}]")
}

// Claims gives the pod a resource claim.
func Claims(claim string) Option {
	return Spec("resourceClaims: [{name: gpu, resourceClaimName: " + claim + "}]")
}

// LocalClass is a storage class that binds volumes only once a pod has a node.
var LocalClass = Objectf(objects.StorageClass, "local", "provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer")

// LocalVolume returns a free volume of that class on a node.
func LocalVolume(name, node string) Manifest {
	return Objectf(objects.Volume, name, `spec: {storageClassName: local, capacity: {storage: 10Gi}, accessModes: [ReadWriteOnce], local: {path: /data},
 nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%s]}]}]}}}`, node)
}

// VolumeClaim returns an unbound claim on that class.
func VolumeClaim(name string) Manifest {
	return Objectf(objects.VolumeClaim, name, "spec: {storageClassName: local, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}")
}

// GPUClass is the DeviceClass of Devices.
var GPUClass = Objectf(objects.DeviceClass, "gpu.example.com", `spec: {selectors: [{cel: {expression: 'device.driver == "gpu.example.com"'}}]}`)

// Devices returns a ResourceSlice with the GPUs gpu-0 and so on of a node.
func Devices(node string, count int) Manifest {
	devices := make([]string, count)
	for i := range devices {
		devices[i] = fmt.Sprintf("{name: gpu-%d}", i)
	}
	return Objectf(objects.ResourceSlice, node, "spec: {driver: gpu.example.com, nodeName: %s, pool: {name: %[1]s, generation: 1, resourceSliceCount: 1}, devices: [%s]}",
		node, strings.Join(devices, ", "))
}

// DeviceRequest is the spec of a claim for so many of those GPUs.
func DeviceRequest(count int) string {
	return fmt.Sprintf("{devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com, count: %d}}]}}", count)
}

// DeviceClaim returns an unallocated claim.
func DeviceClaim(name string, count int) Manifest {
	return Objectf(objects.ResourceClaim, name, "spec: %s", DeviceRequest(count))
}

// HeldDevice returns a claim that holds gpu-0 of a node for a pod.
func HeldDevice(name, node, pod string) Manifest {
	return Objectf(objects.ResourceClaim, name, `spec: %s, status: {reservedFor: [{resource: pods, name: %s, uid: uid-%[2]s}],
 allocation: {devices: {results: [{request: gpu, driver: gpu.example.com, pool: %s, device: gpu-0}]},
 nodeSelector: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [%[3]s]}]}]}}}`, DeviceRequest(1), pod, node)
}

// Admitted gives a bound pod the record of its terms, from the fields of that in flow YAML.
func Admitted(fields string) Option {
	text, err := yaml.YAMLToJSON([]byte("{" + fields + "}"))
	if err != nil {
		panic(err)
	}
	return func(pod *corev1.Pod) { pod.Annotations[v1alpha1.AnnotationAdmitted] = string(text) }
}

// Elsewhere puts the pod in another namespace.
func Elsewhere(namespace string) Option { return func(pod *corev1.Pod) { pod.Namespace = namespace } }

// Revision makes the pod one of a ReplicaSet of a Deployment.
func Revision(deployment, hash string) Option {
	return func(pod *corev1.Pod) {
		Owner("apps/v1", "ReplicaSet", deployment+"-"+hash)(pod)
		pod.Labels["pod-template-hash"] = hash
	}
}

// QueueWith returns a queue with the given fields in its spec.
func QueueWith(name, spec string) Manifest { return Objectf(objects.Queue, name, "spec: {%s}", spec) }
