package record

import (
	"cmp"
	"time"

	json "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
)

// life is when a pod came, got its node and gave it up.
type life struct {
	Created time.Time `json:"created"`
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
	// Evicted says that it was stopped by the cluster, and not by its owner or its own end.
	Evicted bool `json:"evicted,omitzero"`
}

// update keeps what an earlier version of the pod showed, and this one does not.
func (l *life) update(seen life) {
	*l = life{seen.Created, cmp.Or(l.Started, seen.Started), cmp.Or(l.Ended, seen.Ended), l.Evicted || seen.Evicted}
}

// podTimes is the fields of a Pod that tell of its life.
type podTimes struct {
	Metadata struct {
		Created time.Time `json:"creationTimestamp"`
	} `json:"metadata"`
	Spec struct {
		Node string `json:"nodeName"`
	} `json:"spec"`
	Status struct {
		Phase      corev1.PodPhase `json:"phase"`
		Reason     string          `json:"reason"`
		StartTime  time.Time       `json:"startTime"`
		Conditions []struct {
			Type    corev1.PodConditionType `json:"type"`
			Status  corev1.ConditionStatus  `json:"status"`
			Changed time.Time               `json:"lastTransitionTime"`
		} `json:"conditions"`
		Containers []struct {
			State struct {
				Terminated struct {
					FinishedAt time.Time `json:"finishedAt"`
				} `json:"terminated"`
			} `json:"state"`
		} `json:"containerStatuses"`
	} `json:"status"`
}

func lifeOf(source []byte) life {
	var pod podTimes
	_ = json.Unmarshal(source, &pod, jsontext.AllowInvalidUTF8(true)) // A time that is garbled counts as missing.
	status := &pod.Status
	l := life{Created: pod.Metadata.Created, Evicted: status.Reason == "Evicted"}
	var scheduled, lastChange, finished time.Time
	for _, c := range status.Conditions {
		lastChange = latest(lastChange, c.Changed)
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionTrue {
			scheduled = c.Changed
		}
		l.Evicted = l.Evicted || c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue
	}
	if pod.Spec.Node != "" {
		l.Started = cmp.Or(scheduled, status.StartTime, l.Created)
	}
	if status.Phase == corev1.PodSucceeded || status.Phase == corev1.PodFailed {
		for _, c := range status.Containers {
			finished = latest(finished, c.State.Terminated.FinishedAt)
		}
		l.Ended = latest(cmp.Or(finished, lastChange), l.Started, l.Created)
	}
	return l
}
