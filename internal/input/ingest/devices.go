package ingest

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// DeviceNaming is how sharers are told of their GPUs.
type DeviceNaming string

// The values of --gpu-device-names, and one for a berth that cannot reserve. The zero value is as NoNames.
const (
	// AutoNames follows the ClusterPolicy of NVIDIA's GPU Operator.
	AutoNames DeviceNaming = "auto"
	UUIDNames DeviceNaming = "uuid"
	CDINames  DeviceNaming = "cdi"
	// NoNames only counts shares, and leaves it to something else to give the devices.
	NoNames DeviceNaming = "none"
	// NoReservations lets no sharer start.
	NoReservations DeviceNaming = "no-reservations"
)

const (
	deviceVariable = "NVIDIA_VISIBLE_DEVICES"
	devicesField   = "metadata.annotations['" + v1alpha1.AnnotationVisibleDevices + "']"
	// annotationContainer names the container that gets the shared GPU.
	annotationContainer = "gpu-fraction-container-name"
)

// cdiByDefault is the release of the operator from which NVIDIA's runtime is not the nodes' default, and speaks only CDI.
var cdiByDefault = version.MajorMinor(25, 10)

// deviceAccess is what a sharer's spec says of how its GPU would reach it.
type deviceAccess struct {
	// named says that its container takes the variable from berth's annotation, and all that one sets it to every GPU.
	named, all, runtimeClass bool
}

func readDeviceAccess(pod *corev1.Pod) deviceAccess {
	access := deviceAccess{runtimeClass: pod.Spec.RuntimeClassName != nil && *pod.Spec.RuntimeClassName != ""}
	chosen := pod.Annotations[annotationContainer]
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		var last corev1.EnvVar
		for _, v := range c.Env {
			if v.Name == deviceVariable {
				last = v
			}
		}
		named := last.ValueFrom != nil && last.ValueFrom.FieldRef != nil && last.ValueFrom.FieldRef.FieldPath == devicesField
		access.named = access.named || named && (chosen == "" || chosen == c.Name)
		access.all = access.all || last.Value == "all"
	}
	return access
}

// gpuRuntime is what the nodes' container runtimes ask of a sharer.
type gpuRuntime struct{ cdi, needsClass, nri bool }

// changeGPURuntime follows a change to a ClusterPolicy.
func (s *Store) changeGPURuntime() {
	var runtime gpuRuntime
	for policy := range all[*objects.ClusterPolicy](s.catalog, objects.GPUOperator) {
		release, err := version.ParseGeneric(policy.Labels["app.kubernetes.io/version"])
		if cdi, recent := policy.Spec.CDI, err != nil || release.AtLeast(cdiByDefault); cdi.Enabled && (recent || cdi.Default) {
			runtime = gpuRuntime{cdi: true, needsClass: recent, nri: cdi.NRIPluginEnabled}
		}
	}
	if s.Devices != AutoNames || runtime == s.gpuRuntime {
		return
	}
	s.gpuRuntime = runtime
	for _, e := range s.pods {
		if e.Node == "" && e.info.Shape.Slice.Devices > 0 {
			s.touchPod(e)
		}
	}
}

// DevicePrefix returns what goes before each UUID that a sharer is given.
func (s *Store) DevicePrefix() string {
	if s.Devices == CDINames || s.gpuRuntime.cdi {
		return fw.CDIPrefix
	}
	return ""
}

// checkDeviceAccess returns why a sharer that waits would see every GPU or none, or nil.
func (s *Store) checkDeviceAccess(p *Pod) *fw.Wait {
	var why string
	switch {
	case s.Devices == "" || s.Devices == NoNames || p.Node != "" || p.info.Shape.Slice.Devices == 0:
		return nil
	case s.Devices == NoReservations:
		why = "berth runs without --gpu-reservation-image, and so cannot give it a GPU"
	case p.deviceAccess.all:
		why = "it would see every GPU of its node, as it sets " + deviceVariable + " to all"
	case !p.deviceAccess.named:
		why = "it would see every GPU of its node or none: its container must take " + deviceVariable + " from the fieldRef " + devicesField
	case s.gpuRuntime.nri:
		why = "it would see no GPU: with the GPU Operator's cdi.nriPluginEnabled, nothing reads " + deviceVariable
	case s.gpuRuntime.needsClass && !p.deviceAccess.runtimeClass:
		why = "it would see no GPU: where the GPU Operator uses CDI, a pod that shares one needs runtimeClassName: nvidia"
	default:
		return nil
	}
	return fw.Waitf(fw.InvalidRequest, "%s", why)
}
