package ingest

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	json "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/kubernetes/pkg/apis/core/v1/helper/qos"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/gpuvendor"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/input/stored"
)

// readShape returns what a pod asks of a node. If part of that is unusable it
// returns the rest, and an error.
func readShape(pod *corev1.Pod, admitted *stored.Admission) (*fw.Shape, error) {
	var problem error
	if name := tameQuantities(pod); name != "" {
		problem = fmt.Errorf("its request for %s is negative", name)
	}
	// A pod that is being resized holds the most that the kubelet may give it.
	resized := pod.Spec.NodeName != "" && mayBeResized(pod)
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{
		UseStatusResources: resized, InPlacePodLevelResourcesVerticalScalingEnabled: resized,
	})
	shape := &fw.Shape{Requests: objects.Resources(requests, math.MaxInt64), Rules: readRules(&pod.Spec)}
	shape.Requests.Pods = 1
	setDevices(shape, gpuvendor.Known.Devices(&shape.Requests))
	shape.Models, shape.Guaranteed = namedModels(shape.Rules), qos.ComputePodQOS(pod) == corev1.PodQOSGuaranteed
	shape.Aligned = readAligned(&pod.Spec, shape)
	for _, port := range schedutil.GetHostPorts(pod) {
		if port.HostIP == "0.0.0.0" {
			port.HostIP = ""
		}
		shape.Ports = append(shape.Ports, corev1.ContainerPort{HostIP: port.HostIP, HostPort: port.HostPort, Protocol: port.Protocol})
	}
	slice, err := readSlice(pod.Annotations, shape.WantsGPU())
	if admitted != nil {
		slice, err = admitted.GPUSlice(), nil
	}
	if err == nil {
		shape.Slice = slice
	}
	shape.Key = shapeKey(shape)
	return shape, errors.Join(problem, err)
}

func setDevices(shape *fw.Shape, devices []fw.Device) {
	shape.Devices, shape.OtherGPUs = devices, fw.Worth(nil).Total(devices, false)
}

// mayBeResized reports false if the status only repeats the spec, as it nearly always does.
func mayBeResized(pod *corev1.Pod) bool {
	differs := func(statuses []corev1.ContainerStatus, containers []corev1.Container) bool {
		for i := range statuses {
			s := &statuses[i]
			c := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == s.Name })
			repeats := func(list corev1.ResourceList) bool {
				return len(list) == 0 || c >= 0 && maps.EqualFunc(list, containers[c].Resources.Requests, resource.Quantity.Equal)
			}
			if !repeats(s.AllocatedResources) || s.Resources != nil && !repeats(s.Resources.Requests) {
				return true
			}
		}
		return false
	}
	return pod.Spec.Resources != nil || pod.Status.AllocatedResources != nil || resourcehelper.IsPodResizeInfeasible(pod) ||
		differs(pod.Status.ContainerStatuses, pod.Spec.Containers) || differs(pod.Status.InitContainerStatuses, pod.Spec.InitContainers)
}

func shapeKey(s *fw.Shape) string {
	r := &s.Requests
	key := appendNumbers(make([]byte, 0, 512), r.CPU, r.Memory, r.GPUs, r.Pods, int64(s.Slice.Devices), s.Slice.Share, s.Slice.MiB)
	key = appendAmounts(key, r.Other)
	if s.OtherGPUs > 0 || s.ClaimedGPUs > 0 {
		key = appendNumbers(append(key, '+'), s.OtherGPUs, s.ClaimedGPUs, s.OwnDevices)
	}
	for _, p := range s.Ports {
		key = fmt.Appendf(key, ":%q%q%d", p.HostIP, p.Protocol, p.HostPort)
	}
	key = append(key, s.Rules.ID()...)
	if s.Bounded {
		key = append(key, '~')
	}
	if s.Guaranteed {
		key = append(key, '=')
	}
	for _, c := range s.Aligned {
		key = append(key, '|')
		if c.Ends {
			key = append(key, '<')
		}
		key = appendAmounts(appendNumbers(key, c.Requests.CPU, c.Requests.Memory, c.Requests.GPUs), c.Requests.Other)
	}
	return string(key)
}

func appendNumbers(key []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		key = append(strconv.AppendInt(key, n, 36), ' ')
	}
	return key
}

func appendAmounts(key []byte, amounts []fw.Amount) []byte {
	for _, a := range amounts {
		key = strconv.AppendInt(strconv.AppendQuote(key, a.Name), a.Value, 36)
	}
	return key
}

// readSlice reads the annotations that ask for part of a GPU.
func readSlice(notes map[string]string, wantsWhole bool) (slice fw.Slice, err error) {
	fraction, byFraction := notes[v1alpha1.AnnotationGPUFraction]
	memory, byMemory := notes[v1alpha1.AnnotationGPUMemory]
	devices, counted := notes[v1alpha1.AnnotationGPUDevices]
	switch {
	case !byFraction && !byMemory && counted:
		return slice, fmt.Errorf("annotation %s needs %s or %s beside it", v1alpha1.AnnotationGPUDevices, v1alpha1.AnnotationGPUFraction, v1alpha1.AnnotationGPUMemory)
	case !byFraction && !byMemory:
		return slice, nil
	case byFraction && byMemory, wantsWhole:
		return slice, fmt.Errorf("it may ask for only one of %s, %s and whole or MIG GPUs", v1alpha1.AnnotationGPUFraction, v1alpha1.AnnotationGPUMemory)
	case byFraction:
		share, err := strconv.ParseFloat(strings.TrimSpace(fraction), 64)
		if err != nil || !(share > 0 && share < 1) {
			return slice, fmt.Errorf("annotation %s: %.40q is not a number above 0 and below 1", v1alpha1.AnnotationGPUFraction, fraction)
		}
		// Cut to millionths, so that six times 0.1666667 is still one GPU.
		slice.Share = min(max(1, fw.Share(share*1e6+1e-6)), 1e6-1) * (fw.WholeGPU / 1e6)
	default:
		if slice.MiB, err = strconv.ParseInt(strings.TrimSpace(memory), 10, 64); err != nil || slice.MiB <= 0 {
			return slice, fmt.Errorf("annotation %s: %.40q is not a whole number of MiB above 0", v1alpha1.AnnotationGPUMemory, memory)
		}
	}
	slice.Devices = 1
	if counted {
		if slice.Devices, err = strconv.Atoi(strings.TrimSpace(devices)); err != nil || slice.Devices < 1 || slice.Devices > fw.MaxGPUs {
			return slice, fmt.Errorf("annotation %s: %.40q is not a whole number from 1 to %d", v1alpha1.AnnotationGPUDevices, devices, fw.MaxGPUs)
		}
	}
	return slice, nil
}

func readRules(spec *corev1.PodSpec) *fw.NodeRules {
	rules := &fw.NodeRules{Selector: spec.NodeSelector, Tolerations: spec.Tolerations}
	if spec.Affinity != nil {
		rules.Affinity = spec.Affinity.NodeAffinity
	}
	if len(rules.Selector) == 0 && len(rules.Tolerations) == 0 && rules.Affinity == nil {
		return nil
	}
	// These types always encode.
	key, _ := json.Marshal(rules, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	rules.Key = string(key)
	return rules
}

// namedModels returns the only GPU models that the rules allow, or nil if they name none.
func namedModels(rules *fw.NodeRules) []string {
	if rules == nil {
		return nil
	}
	for i := range gpuvendor.Known {
		if models := modelsByLabel(rules, gpuvendor.Known[i].ModelLabel); models != nil {
			return models
		}
	}
	return nil
}

func modelsByLabel(rules *fw.NodeRules, label string) []string {
	if model, named := rules.Selector[label]; named {
		return []string{model}
	}
	if rules.Affinity == nil || rules.Affinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return nil
	}
	models := map[string]bool{}
	for _, term := range rules.Affinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		i := slices.IndexFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool {
			return r.Key == label && r.Operator == corev1.NodeSelectorOpIn
		})
		if i < 0 {
			return nil
		}
		for _, model := range term.MatchExpressions[i].Values {
			models[model] = true
		}
	}
	return slices.Sorted(maps.Keys(models))
}
