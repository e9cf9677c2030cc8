package manifest

import (
	"bytes"
	"strings"
)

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

// unread is the bulk of a dump, which berth has no use for. No two kinds that it
// reads give one of these paths different meanings, so one tree serves them all.
var unread = func() fields {
	container := without(`image command args env envFrom lifecycle livenessProbe readinessProbe startupProbe
		securityContext terminationMessagePath terminationMessagePolicy`, fields{"volumeMounts": without("mountPath readOnly", nil)})
	containerStatus := without("state lastState image imageID containerID volumeMounts user", nil)
	metadata := without("managedFields", fields{"annotations": without("kubectl.kubernetes.io/last-applied-configuration", nil)})
	spec := without("ephemeralContainers securityContext imagePullSecrets dnsConfig serviceAccount serviceAccountName", fields{
		"containers": container, "initContainers": container, "volumes": without("projected configMap secret downwardAPI", nil),
	})
	spec["template"] = fields{"metadata": metadata, "spec": spec}
	return fields{"metadata": metadata, "spec": spec, "status": without("images hostIP hostIPs podIP podIPs ephemeralContainerStatuses", fields{
		"containerStatuses": containerStatus, "initContainerStatuses": containerStatus, "conditions": without("lastProbeTime lastHeartbeatTime lastTransitionTime", nil),
	})}
}()

// unreadIn returns nil for what a person wrote, so that a fault in any field of it is reported.
func unreadIn(text []byte) fields {
	if bytes.Contains(text, []byte("resourceVersion")) || bytes.Contains(text, []byte("managedFields")) {
		return unread
	}
	return nil
}

// condense is a short cut to a piece's JSON, without what is unread. It reports
// false for anything unusual, and what it returns may yet be invalid.
func (p piece) condense(out []byte) ([]byte, bool) {
	switch drop := unreadIn(p.text); {
	case p.unfinished || p.form == listRest:
		return nil, false
	case p.form == wrappedItem:
		entry, alone := bytes.CutPrefix(p.text, []byte("items:\n"))
		if !alone || p.shift != 1 {
			return nil, false
		}
		list, ok := condenseYAML(out, entry, drop)
		if !ok || !bytes.HasPrefix(list, []byte("[{")) {
			return nil, false
		}
		return list[1 : len(list)-1], true
	case !looksLikeJSON(p.text):
		object, ok := condenseYAML(out, p.text, drop)
		return object, ok && object[0] == '{'
	case drop != nil:
		return condenseJSON(out, p.text, drop)
	}
	return nil, false
}
