package manifest

import "strings"

// fields is a tree of field names. Lists are transparent to it, and a nil tree keeps everything.
type fields map[string]fields

// dropped marks a field that is left out, with all below it.
var dropped = fields{}

func (f fields) drops() bool { return f != nil && len(f) == 0 }

func without(names string, below fields) fields {
	if below == nil {
		below = fields{}
	}
	for name := range strings.FieldsSeq(names) {
		below[name] = dropped
	}
	return below
}

// unread is the bulk of a dump. objects.Unmarshal skips these fields, so
// condenseYAML need not convert them. No two kinds that berth reads give one of
// these paths different meanings, so one tree serves them all.
var unread = func() fields {
	container := without(`image command args env envFrom lifecycle livenessProbe readinessProbe startupProbe
		securityContext terminationMessagePath terminationMessagePolicy`, fields{"volumeMounts": without("mountPath readOnly", nil)})
	containerStatus := without("state lastState image imageID containerID volumeMounts user", nil)
	metadata := without("managedFields", fields{"annotations": without("kubectl.kubernetes.io/last-applied-configuration", nil)})
	spec := without("ephemeralContainers securityContext imagePullSecrets dnsConfig", fields{
		"containers": container, "initContainers": container, "volumes": without("projected configMap secret downwardAPI", nil),
	})
	spec["template"] = fields{"metadata": metadata, "spec": spec}
	return fields{"metadata": metadata, "spec": spec, "status": without("images hostIPs podIPs ephemeralContainerStatuses", fields{
		"containerStatuses": containerStatus, "initContainerStatuses": containerStatus, "conditions": without("lastHeartbeatTime", nil),
	})}
}()
