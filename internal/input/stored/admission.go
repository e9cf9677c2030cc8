package stored

import (
	"math"
	"time"

	json "github.com/go-json-experiment/json"

	fw "github.com/berth-scheduler/berth/framework"
)

// Admission is the annotation berth.scheduler/admitted: the terms that a pod was bound with.
type Admission struct {
	Terms `json:",inline"`

	Slice Slice `json:"slice,omitzero"`
	// Daemon says that it belongs to its node.
	Daemon bool `json:"daemon,omitzero"`
	// Borrowed says that it took its queue's non-preemptible pods past their quota, as a surge pod may.
	Borrowed        bool      `json:"borrowed,omitzero"`
	EstimateSeconds int64     `json:"estimateSeconds,omitzero"`
	At              time.Time `json:"at,omitzero"`
}

// Terms are what all the pods of a gang share.
type Terms struct {
	Queue       string `json:"queue"`
	Priority    int32  `json:"priority,omitzero"`
	Preemptible bool   `json:"preemptible,omitzero"`
	Protected   bool   `json:"protected,omitzero"`
}

// AdmissionOf describes a pod that has just been placed.
func AdmissionOf(pod *fw.Pod, now time.Time) *Admission {
	gang, slice := pod.Gang, pod.Shape.Slice
	return &Admission{
		Terms: Terms{gang.ShownQueue(), gang.Priority, gang.Preemptible, gang.Protected}, Slice: Slice{slice.Devices, slice.Share, slice.MiB}, Daemon: pod.Daemon,
		Borrowed: !gang.Preemptible && gang.Queue.Overcommitted(), EstimateSeconds: int64(math.Ceil(pod.Estimate.Seconds())), At: now.UTC().Truncate(time.Second),
	}
}

// String returns the text of the annotation.
func (a *Admission) String() string {
	text, _ := json.Marshal(a) // These types always encode.
	return string(text)
}

// ReadAdmission is the reverse of String.
func ReadAdmission(text string) (*Admission, error) {
	a := &Admission{}
	if json.Unmarshal([]byte(text), a) != nil || a.Queue == "" || !a.Slice.valid() || a.EstimateSeconds < 0 {
		return nil, errNotBerths
	}
	return a, nil
}

// GPUSlice returns the part of some GPUs that the pod holds.
func (a *Admission) GPUSlice() fw.Slice {
	return fw.Slice{Devices: a.Slice.Devices, Share: a.Slice.Share, MiB: a.Slice.MiB}
}

// Estimate returns how long the pod said that it would run, or 0.
func (a *Admission) Estimate() time.Duration {
	return time.Duration(min(a.EstimateSeconds, math.MaxInt32)) * time.Second
}

func (s Slice) valid() bool {
	return min(s.Share, s.MiB, int64(s.Devices)) >= 0 && s.Devices <= fw.MaxGPUs && s.Share <= fw.WholeGPU && (s.Devices > 0) == (max(s.Share, s.MiB) > 0)
}
