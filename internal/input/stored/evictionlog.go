package stored

import (
	"fmt"
	"math"
	"time"

	json "github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/humanize"
)

const (
	evictionLogLabel = "eviction-log"
	evictionLogKey   = "eviction-log.json"
)

// Eviction is the pods of one gang that were evicted together.
type Eviction struct {
	At        time.Time `json:"at"`
	Namespace string    `json:"namespace"`
	Gang      string    `json:"gang"`
	// Owners are the pods' controllers, nearest first, and PodGroup the gang's own object if it has one.
	Owners   []Object `json:"owners,omitempty"`
	PodGroup Object   `json:"podGroup,omitzero"`
	// Pod is the first of the Pods, and Node where it ran. To is where room was held for it to restart.
	Pod  string `json:"pod"`
	Pods int    `json:"pods"`
	Node string `json:"node"`
	To   string `json:"to,omitempty"`

	Reason fw.Action `json:"reason"`
	// For is who gained, as namespace/name. Unlike Why and ForQueue, it is not for the victim's owner to see.
	For            string  `json:"for"`
	ForQueue       string  `json:"forQueue,omitempty"`
	Why            string  `json:"why"`
	LostGPUSeconds float64 `json:"lostGPUSeconds"`
}

// Object names one in the namespace of an Eviction.
type Object struct {
	APIVersion string    `json:"apiVersion"`
	Kind       string    `json:"kind"`
	Name       string    `json:"name"`
	UID        types.UID `json:"uid"`
}

// PodObject names a pod.
func PodObject(name string, uid types.UID) Object {
	return Object{APIVersion: "v1", Kind: "Pod", Name: name, UID: uid}
}

// ForOwner returns what the victim's owner is told.
func (e *Eviction) ForOwner() v1alpha1.PastEviction {
	pods := "pod " + e.Pod
	if e.Pods > 1 {
		pods = fmt.Sprintf("%d pods", e.Pods)
	}
	message := fmt.Sprintf("At %s berth evicted %s", e.At.UTC().Format(time.RFC3339), pods)
	if e.ForQueue != "" {
		message += " for queue " + e.ForQueue
	}
	return v1alpha1.PastEviction{
		Time: metav1.NewTime(e.At), Pods: int32(e.Pods), Reason: string(e.Reason), ForQueue: e.ForQueue, LostGPUSeconds: int64(math.Round(e.LostGPUSeconds)),
		Message: fmt.Sprintf("%s, and so %s of work were lost. %s.", message, humanize.GPUHours(e.LostGPUSeconds), e.Why),
	}
}

type evictionLog struct {
	APIVersion string     `json:"apiVersion"`
	Evictions  []Eviction `json:"evictions"`
}

// EvictionLogName returns the name of the ConfigMap that has a scheduler's latest evictions.
func EvictionLogName(scheduler string) string { return scheduler + "-" + evictionLogLabel }

// IsEvictionLog reports whether a ConfigMap is such a one.
func IsEvictionLog(checkpoint *corev1.ConfigMap) bool {
	return checkpoint.Labels[v1alpha1.LabelCheckpoint] == evictionLogLabel
}

// maxLogBytes is well inside a ConfigMap's 1 MiB.
const maxLogBytes = 768 << 10

// WriteEvictionLog returns that ConfigMap. The evictions are oldest first, and the oldest are left out if they do not fit.
func WriteEvictionLog(namespace, scheduler string, all []Eviction) *corev1.ConfigMap {
	text, _ := json.Marshal(evictionLog{v1alpha1.APIVersion, all}) // These types always encode.
	if len(text) > maxLogBytes {
		return WriteEvictionLog(namespace, scheduler, all[(len(all)+3)/4:])
	}
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: EvictionLogName(scheduler), Labels: map[string]string{v1alpha1.LabelCheckpoint: evictionLogLabel}},
		Data:       map[string]string{evictionLogKey: string(text)},
	}
}

// ReadEvictionLog is the reverse of WriteEvictionLog.
func ReadEvictionLog(checkpoint *corev1.ConfigMap) ([]Eviction, error) {
	var log evictionLog
	if err := json.Unmarshal([]byte(checkpoint.Data[evictionLogKey]), &log); err != nil {
		return nil, fmt.Errorf("data.%s: %w", evictionLogKey, err)
	}
	return log.Evictions, nil
}
