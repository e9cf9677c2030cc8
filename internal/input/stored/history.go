package stored

import (
	"fmt"
	"time"

	json "github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/cluster"
)

const (
	historyLabel = "eviction-counts"
	historyKey   = "evictions.json"
)

type history struct {
	APIVersion  string      `json:"apiVersion"`
	Controllers []evictions `json:"controllers"`
}

type evictions struct {
	UID  types.UID `json:"uid"`
	Pods int       `json:"pods"`
	Last time.Time `json:"last"`
}

// HistoryName returns the name of the ConfigMap in which a scheduler counts its evictions.
func HistoryName(scheduler string) string { return scheduler + "-" + historyLabel }

// IsHistory reports whether a ConfigMap is such a one.
func IsHistory(checkpoint *corev1.ConfigMap) bool {
	return checkpoint.Labels[v1alpha1.LabelCheckpoint] == historyLabel
}

// WriteHistory returns that ConfigMap.
func WriteHistory(namespace, scheduler string, all []cluster.Evictions) *corev1.ConfigMap {
	h := history{APIVersion: v1alpha1.APIVersion}
	for _, e := range all {
		h.Controllers = append(h.Controllers, evictions{e.Controller, e.Pods, e.Last.UTC()})
	}
	text, _ := json.Marshal(h) // These types always encode.
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: HistoryName(scheduler), Labels: map[string]string{v1alpha1.LabelCheckpoint: historyLabel}},
		Data:       map[string]string{historyKey: string(text)},
	}
}

// ReadHistory is the reverse of WriteHistory.
func ReadHistory(checkpoint *corev1.ConfigMap) (all []cluster.Evictions, err error) {
	var h history
	if err := json.Unmarshal([]byte(checkpoint.Data[historyKey]), &h); err != nil {
		return nil, fmt.Errorf("data.%s: %w", historyKey, err)
	}
	if h.APIVersion != v1alpha1.APIVersion {
		return nil, fmt.Errorf("data.%s: its apiVersion is %.60q, and not %s", historyKey, h.APIVersion, v1alpha1.APIVersion)
	}
	for _, e := range h.Controllers {
		all = append(all, cluster.Evictions{Controller: e.UID, Pods: e.Pods, Last: e.Last})
	}
	return all, nil
}
