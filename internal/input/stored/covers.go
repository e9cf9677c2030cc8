package stored

import (
	"time"

	json "github.com/go-json-experiment/json"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/internal/cluster"
)

// Cover is one entry in the annotation berth.scheduler/covers of a placeholder's pod.
type Cover struct {
	Namespace  string    `json:"namespace"`
	Name       string    `json:"name"`
	UID        types.UID `json:"uid"`
	Controller types.UID `json:"controller"`
	Host       string    `json:"host"`
	Requests   Requests  `json:"requests"`
	// Gone is when the pod was first seen deleted.
	Gone time.Time `json:"gone,omitzero"`
}

// WriteCovers returns the text of the annotation.
func WriteCovers(covers []cluster.Cover) string {
	entries := make([]Cover, len(covers))
	for i, c := range covers {
		entries[i] = Cover{c.Namespace, c.Name, c.UID, c.Controller, c.Host, requestsOf(c.Requests), c.Gone}
	}
	text, _ := json.Marshal(entries) // These types always encode.
	return string(text)
}

// ReadCovers is the reverse of WriteCovers.
func ReadCovers(text string) (covers []cluster.Cover, err error) {
	var entries []Cover
	if err := json.Unmarshal([]byte(text), &entries); err != nil {
		return nil, err
	}
	for _, c := range entries {
		if c.Host == "" || c.Requests.Pods != 1 || c.Requests.negative() {
			return nil, errNotBerths
		}
		covers = append(covers, cluster.Cover{Namespace: c.Namespace, Name: c.Name, UID: c.UID, Controller: c.Controller,
			Host: c.Host, Requests: c.Requests.resources(), Gone: c.Gone})
	}
	return covers, nil
}
