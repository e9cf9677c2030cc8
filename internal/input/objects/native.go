package objects

import (
	"bytes"
	"errors"
	"strings"

	json "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NativeWorkload holds the gangs of Kubernetes 1.35. Later releases have a PodGroup for each.
var NativeWorkload = define[GangList]("scheduling.k8s.io", "v1alpha1", "Workload", "workloads", namespaced).untyped()

// untyped marks a kind that client-go has no type for, so that it is read as a custom resource is.
func (k *Kind) untyped() *Kind {
	k.Custom = true
	return k
}

// GangList is what berth reads of a NativeWorkload.
type GangList struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		PodGroups []struct {
			Name   string `json:"name"`
			Policy struct {
				Gang *schedulingv1beta1.GangSchedulingPolicy `json:"gang,omitempty"`
			} `json:"policy"`
		} `json:"podGroups,omitempty"`
	} `json:"spec"`
}

// WorkloadRef is a pod's spec.workloadRef, which only Kubernetes 1.35 has.
type WorkloadRef struct {
	Name       string `json:"name"`
	PodGroup   string `json:"podGroup"`
	ReplicaKey string `json:"podGroupReplicaKey"`
}

// AsGroup returns what stands for the reference in a pod of today's type. No real PodGroup has a slash in its name.
func (r WorkloadRef) AsGroup() *corev1.PodSchedulingGroup {
	return &corev1.PodSchedulingGroup{PodGroupName: new(strings.TrimSuffix(r.Name+"/"+r.PodGroup+"/"+r.ReplicaKey, "/"))}
}

// readWorkloadRef gives a decoded pod the reference that its JSON has.
func readWorkloadRef(pod *corev1.Pod, data []byte) error {
	if !bytes.Contains(data, []byte(`"workloadRef"`)) {
		return nil
	}
	var old struct {
		Spec struct {
			Ref *WorkloadRef `json:"workloadRef"`
		} `json:"spec"`
	}
	err := Unmarshal(data, &old)
	if old.Spec.Ref != nil {
		pod.Spec.SchedulingGroup = old.Spec.Ref.AsGroup()
	}
	return err
}

// decodeDisruptionMode also takes the text that it was in v1alpha2.
func decodeDisruptionMode(d *jsontext.Decoder, into *schedulingv1beta1.DisruptionMode) error {
	if d.PeekKind() != '"' {
		return errors.ErrUnsupported
	}
	var mode string
	err := json.UnmarshalDecode(d, &mode)
	if mode == "PodGroup" {
		into.All = &schedulingv1beta1.AllDisruptionMode{}
	}
	return err
}
