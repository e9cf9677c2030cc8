package v1alpha1

import (
	"math"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// LabelBoundPrefix starts the label delay_<origin>, whose value is the longest
// round trip from that origin, in milliseconds, at which a pod may run.
const LabelBoundPrefix = "delay_"

// Annotations on pods with a latency bound.
const (
	// AnnotationBackup, when "false", asks for the bound without the backup.
	AnnotationBackup = Group + "/backup"
	// AnnotationBackupNode is written by berth: where room is held for the pod to restart.
	AnnotationBackupNode = Group + "/backup-node"
)

// LabelPlaceholder, when "true", marks the pod in berth's namespace that keeps
// other schedulers out of the room held on a backup node.
const LabelPlaceholder = Group + "/placeholder"

// AnnotationCovers, on a placeholder, lists the pods that it covers, so that a claim outlives a deleted pod.
const AnnotationCovers = Group + "/covers"

// A node with this label and value is preferred by pods that have no bound.
const (
	LabelNodeRole = "kubernetes.io/role"
	RoleCloud     = "cloud"
)

// NodeLatency holds the round trips measured from the node that it is named after.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=berth
type NodeLatency struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// RTTMs is the round trip to each other node, by its name, in milliseconds.
	RTTMs map[string]Milliseconds `json:"rttMs,omitempty"`
}

// NodeLatencyList is a list of NodeLatencies.
//
// +kubebuilder:object:root=true
type NodeLatencyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []NodeLatency `json:"items"`
}

// Milliseconds is a measured time.
//
// +kubebuilder:validation:Type=number
type Milliseconds float64

// UnmarshalJSON reads whatever is no number as NaN, so that one garbled
// measurement does not cost the others.
func (m *Milliseconds) UnmarshalJSON(data []byte) error {
	value, err := strconv.ParseFloat(strings.Trim(string(data), `" `), 64)
	if err != nil || math.IsInf(value, 0) {
		value = math.NaN()
	}
	*m = Milliseconds(value)
	return nil
}

// MarshalJSON writes what is no finite number as null.
func (m Milliseconds) MarshalJSON() ([]byte, error) {
	if value := float64(m); !math.IsNaN(value) && !math.IsInf(value, 0) {
		return strconv.AppendFloat(nil, value, 'f', -1, 64), nil
	}
	return []byte("null"), nil
}
