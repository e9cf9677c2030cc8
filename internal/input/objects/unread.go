package objects

import (
	"time"

	json "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
)

// skipUnread has the decoder pass over the bulk of a dump, which scheduling does
// not read. It goes by type, so it covers pod templates as well as pods. What it
// skips is a subset of what SlimPod and SlimNode drop.
var skipUnread = json.JoinUnmarshalers(
	skip[[]metav1.ManagedFieldsEntry](),
	skip[[]corev1.EphemeralContainer](), skip[*corev1.PodSecurityContext](), skip[[]corev1.LocalObjectReference](), skip[*corev1.PodDNSConfig](),
	skip[*corev1.ProjectedVolumeSource](), skip[*corev1.ConfigMapVolumeSource](), skip[*corev1.SecretVolumeSource](), skip[*corev1.DownwardAPIVolumeSource](),
	skip[[]corev1.HostIP](), skip[[]corev1.PodIP](), skip[[]corev1.ContainerImage](),
	json.UnmarshalFromFunc(decodeContainer), json.UnmarshalFromFunc(decodeContainerStatus),
	json.UnmarshalFromFunc(decodePodCondition), json.UnmarshalFromFunc(decodeNodeCondition), json.UnmarshalFromFunc(decodeDisruptionMode),
)

func skip[T any]() *json.Unmarshalers {
	return json.UnmarshalFromFunc(func(d *jsontext.Decoder, _ *T) error {
		_, err := d.ReadValue() // It is faster than SkipValue, which goes token by token.
		return err
	})
}

func decodeContainer(d *jsontext.Decoder, into *corev1.Container) error {
	var c struct {
		Name               string                         `json:"name"`
		Resources          corev1.ResourceRequirements    `json:"resources"`
		Ports              []corev1.ContainerPort         `json:"ports"`
		RestartPolicy      *corev1.ContainerRestartPolicy `json:"restartPolicy"`
		RestartPolicyRules []corev1.ContainerRestartRule  `json:"restartPolicyRules"`
		VolumeMounts       []struct {
			Name             string   `json:"name"`
			BindMountOptions []string `json:"bindMountOptions"`
		} `json:"volumeMounts"`
	}
	err := json.UnmarshalDecode(d, &c)
	*into = corev1.Container{Name: c.Name, Resources: c.Resources, Ports: c.Ports, RestartPolicy: c.RestartPolicy, RestartPolicyRules: c.RestartPolicyRules}
	// With no pull policy, defaulting would try to parse the image's name.
	into.ImagePullPolicy = corev1.PullIfNotPresent
	for _, mount := range c.VolumeMounts {
		if len(mount.BindMountOptions) > 0 {
			into.VolumeMounts = append(into.VolumeMounts, corev1.VolumeMount{Name: mount.Name, BindMountOptions: mount.BindMountOptions})
		}
	}
	return err
}

func decodeContainerStatus(d *jsontext.Decoder, into *corev1.ContainerStatus) error {
	var s struct {
		Name               string                       `json:"name"`
		Resources          *corev1.ResourceRequirements `json:"resources"`
		AllocatedResources corev1.ResourceList          `json:"allocatedResources"`
	}
	err := json.UnmarshalDecode(d, &s)
	*into = corev1.ContainerStatus{Name: s.Name, Resources: s.Resources, AllocatedResources: s.AllocatedResources}
	return err
}

// condition is that of a pod, without its times.
type condition struct {
	Type    string                 `json:"type"`
	Status  corev1.ConditionStatus `json:"status"`
	Reason  string                 `json:"reason"`
	Message string                 `json:"message"`
}

func decodePodCondition(d *jsontext.Decoder, into *corev1.PodCondition) error {
	var c struct {
		condition
		Since string `json:"lastTransitionTime"`
		Seen  string `json:"lastProbeTime"`
	}
	err := json.UnmarshalDecode(d, &c)
	*into = corev1.PodCondition{Type: corev1.PodConditionType(c.Type), Status: c.Status, Reason: c.Reason, Message: c.Message}
	if into.Type == v1alpha1.ConditionIdle {
		// Without a time, the pod does not count as idle.
		into.LastTransitionTime.Time, _ = time.Parse(time.RFC3339, c.Since)
		into.LastProbeTime.Time, _ = time.Parse(time.RFC3339, c.Seen)
	}
	return err
}

func decodeNodeCondition(d *jsontext.Decoder, into *corev1.NodeCondition) error {
	var c struct {
		Type   corev1.NodeConditionType `json:"type"`
		Status corev1.ConditionStatus   `json:"status"`
		Since  string                   `json:"lastTransitionTime"`
	}
	err := json.UnmarshalDecode(d, &c)
	*into = corev1.NodeCondition{Type: c.Type, Status: c.Status}
	if c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue {
		into.LastTransitionTime.Time, _ = time.Parse(time.RFC3339, c.Since) // Without a time, it has long been so.
	}
	return err
}
