package objects

import (
	json "github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// SparkApp is what berth reads of a SparkApplication.
type SparkApp struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   SparkSpec `json:"spec"`
	Status struct {
		State struct {
			Name string `json:"state,omitempty"`
		} `json:"applicationState,omitzero"`
	} `json:"status,omitzero"`
}

// SparkSpec is what decides the number and the size of an application's pods.
type SparkSpec struct {
	Type                  string            `json:"type,omitempty"`
	Suspend               bool              `json:"suspend,omitzero"`
	Driver                SparkPod          `json:"driver,omitzero"`
	Executor              SparkPod          `json:"executor,omitzero"`
	NodeSelector          map[string]string `json:"nodeSelector,omitempty"`
	MemoryOverheadFactor  SparkSetting      `json:"memoryOverheadFactor,omitempty"`
	BatchScheduler        string            `json:"batchScheduler,omitempty"`
	BatchSchedulerOptions struct {
		Queue             string `json:"queue,omitempty"`
		PriorityClassName string `json:"priorityClassName,omitempty"`
	} `json:"batchSchedulerOptions,omitzero"`
	DynamicAllocation struct {
		Enabled          bool   `json:"enabled,omitzero"`
		MinExecutors     *int32 `json:"minExecutors,omitempty"`
		InitialExecutors *int32 `json:"initialExecutors,omitempty"`
	} `json:"dynamicAllocation,omitzero"`
	Conf struct {
		DynamicAllocation SparkSetting `json:"spark.dynamicAllocation.enabled,omitempty"`
		MinExecutors      SparkSetting `json:"spark.dynamicAllocation.minExecutors,omitempty"`
		Instances         SparkSetting `json:"spark.executor.instances,omitempty"`
		DriverCores       SparkSetting `json:"spark.driver.cores,omitempty"`
		DriverMemory      SparkSetting `json:"spark.driver.memory,omitempty"`
		DriverOverhead    SparkSetting `json:"spark.driver.memoryOverhead,omitempty"`
		ExecutorCores     SparkSetting `json:"spark.executor.cores,omitempty"`
		ExecutorMemory    SparkSetting `json:"spark.executor.memory,omitempty"`
		ExecutorOverhead  SparkSetting `json:"spark.executor.memoryOverhead,omitempty"`
		PySparkMemory     SparkSetting `json:"spark.executor.pyspark.memory,omitempty"`
		OffHeap           SparkSetting `json:"spark.memory.offHeap.enabled,omitempty"`
		OffHeapSize       SparkSetting `json:"spark.memory.offHeap.size,omitempty"`
		SchedulerName     SparkSetting `json:"spark.kubernetes.scheduler.name,omitempty"`
	} `json:"sparkConf,omitzero"`
}

// SparkPod describes the driver, or the executors.
type SparkPod struct {
	Instances      *int32       `json:"instances,omitempty"`
	Cores          *int32       `json:"cores,omitempty"`
	CoreRequest    SparkSetting `json:"coreRequest,omitempty"`
	Memory         SparkSetting `json:"memory,omitempty"`
	MemoryOverhead SparkSetting `json:"memoryOverhead,omitempty"`
	GPU            struct {
		Name     string `json:"name"`
		Quantity int64  `json:"quantity"`
	} `json:"gpu,omitzero"`
	Template          *corev1.PodTemplateSpec `json:"template,omitempty"`
	Labels            map[string]string       `json:"labels,omitempty"`
	Annotations       map[string]string       `json:"annotations,omitempty"`
	Sidecars          []corev1.Container      `json:"sidecars,omitempty"`
	InitContainers    []corev1.Container      `json:"initContainers,omitempty"`
	NodeSelector      map[string]string       `json:"nodeSelector,omitempty"`
	Tolerations       []corev1.Toleration     `json:"tolerations,omitempty"`
	Affinity          *corev1.Affinity        `json:"affinity,omitempty"`
	SchedulerName     string                  `json:"schedulerName,omitempty"`
	PriorityClassName string                  `json:"priorityClassName,omitempty"`
}

// SparkSetting is text that people also write as a bare number or boolean.
type SparkSetting string

// UnmarshalJSON takes any of those.
func (s *SparkSetting) UnmarshalJSON(data []byte) error {
	if first := data[0]; first == 't' || first == 'f' || '0' <= first && first <= '9' {
		*s = SparkSetting(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(s))
}

// DropTemplates implements templateHolder.
func (a *SparkApp) DropTemplates() {
	for _, pod := range []*SparkPod{&a.Spec.Driver, &a.Spec.Executor} {
		pod.Template, pod.Annotations = slimTemplate(pod.Template), slimAnnotations(pod.Annotations)
		pod.Sidecars, pod.InitContainers = slimContainers(pod.Sidecars), slimContainers(pod.InitContainers)
	}
}
