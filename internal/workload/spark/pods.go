package spark

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload"
)

const (
	mebibyte    = 1 << 20
	minOverhead = 384 * mebibyte
	// The overhead is a part of the heap, and a larger one where the work is done outside the JVM.
	jvmOverhead, otherOverhead = 0.1, 0.4
)

// templateOf works out the pod of the driver or of an executor, as Spark and the operator's webhook would.
func templateOf(spec *objects.SparkSpec, role string) (*corev1.PodTemplateSpec, error) {
	pod, conf := &spec.Driver, [3]objects.SparkSetting{spec.Conf.DriverCores, spec.Conf.DriverMemory, spec.Conf.DriverOverhead}
	if role == executor {
		pod, conf = &spec.Executor, [3]objects.SparkSetting{spec.Conf.ExecutorCores, spec.Conf.ExecutorMemory, spec.Conf.ExecutorOverhead}
	}
	cpu, err := resource.ParseQuantity(cmp.Or(string(pod.CoreRequest), strconv.Itoa(count(pod.Cores, conf[0], 1))))
	if err != nil || len(pod.CoreRequest) > 20 {
		return nil, &objects.FieldError{Field: "spec." + role + ".coreRequest", Problem: fmt.Sprintf("%.40q is not a quantity such as 500m", pod.CoreRequest)}
	}
	memory, err := memoryOf(spec, role, cmp.Or(pod.Memory, conf[1], "1g"), cmp.Or(pod.MemoryOverhead, conf[2]))
	if err != nil {
		return nil, err
	}
	requests := corev1.ResourceList{corev1.ResourceCPU: cpu, corev1.ResourceMemory: *resource.NewQuantity(memory, resource.BinarySI)}
	if pod.GPU.Name != "" && pod.GPU.Quantity > 0 {
		requests[corev1.ResourceName(pod.GPU.Name)] = *resource.NewQuantity(pod.GPU.Quantity, resource.DecimalSI)
	}
	template := workload.TemplateOf(requests)
	if pod.Template != nil {
		template = pod.Template.DeepCopy()
		setRequests(&template.Spec, requests)
	}
	template.Labels, template.Annotations = labels.Merge(template.Labels, pod.Labels), labels.Merge(template.Annotations, pod.Annotations)
	into := &template.Spec
	into.Containers, into.InitContainers = append(into.Containers, pod.Sidecars...), append(into.InitContainers, pod.InitContainers...)
	into.NodeSelector = labels.Merge(into.NodeSelector, labels.Merge(spec.NodeSelector, pod.NodeSelector))
	into.Tolerations, into.Affinity = append(into.Tolerations, pod.Tolerations...), cmp.Or(pod.Affinity, into.Affinity)
	into.SchedulerName = cmp.Or(pod.SchedulerName, into.SchedulerName, spec.BatchScheduler, string(spec.Conf.SchedulerName))
	into.PriorityClassName = cmp.Or(pod.PriorityClassName, into.PriorityClassName, spec.BatchSchedulerOptions.PriorityClassName)
	return template, nil
}

// setRequests sets those of Spark's container, which is a template's first.
func setRequests(spec *corev1.PodSpec, requests corev1.ResourceList) {
	if len(spec.Containers) == 0 {
		spec.Containers = []corev1.Container{{Name: "spark"}}
	}
	own := &spec.Containers[0].Resources
	if own.Requests == nil {
		own.Requests = corev1.ResourceList{}
	}
	maps.Copy(own.Requests, requests)
}

func memoryOf(spec *objects.SparkSpec, role string, heap, overhead objects.SparkSetting) (int64, error) {
	var problem error
	size := func(field string, text objects.SparkSetting) int64 {
		bytes, ok := parseSize(string(cmp.Or(text, "0")))
		if !ok {
			problem = cmp.Or[error](problem, &objects.FieldError{Field: field, Problem: fmt.Sprintf("%.40q is not a size such as 512m or 4g", text)})
		}
		return bytes
	}
	total := size("spec."+role+".memory", heap)
	if overhead != "" {
		total += size("spec."+role+".memoryOverhead", overhead)
	} else {
		total += max(minOverhead, int64(overheadFactor(spec)*float64(total/mebibyte))*mebibyte)
	}
	if role == executor && spec.Type == "Python" {
		total += size("spec.sparkConf.spark.executor.pyspark.memory", spec.Conf.PySparkMemory)
	}
	if role == executor && spec.Conf.OffHeap == "true" {
		total += size("spec.sparkConf.spark.memory.offHeap.size", spec.Conf.OffHeapSize)
	}
	return total, problem
}

func overheadFactor(spec *objects.SparkSpec) float64 {
	if factor, err := strconv.ParseFloat(string(spec.MemoryOverheadFactor), 64); err == nil && factor >= 0 && factor < 100 {
		return factor
	}
	if spec.Type == "Python" || spec.Type == "R" {
		return otherOverhead
	}
	return jvmOverhead
}

var jvmSize = regexp.MustCompile(`^(\d{1,12})(?:([kmgt])i?b?|(b))?$`)

// parseSize reads a size as the JVM writes it, in which m is 2^20 bytes. A bare number counts those.
func parseSize(text string) (bytes int64, ok bool) {
	match := jvmSize.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if match == nil {
		return 0, false
	}
	number, _ := strconv.ParseInt(match[1], 10, 64)
	const most = 1 << 50
	return min(most, fw.MulCapped(number, 1<<(10*strings.Index("bkmgt", cmp.Or(match[2], match[3], "m"))))), true
}
