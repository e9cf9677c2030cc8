package manifest

import (
	"bytes"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/input/objects"
)

// A stream of YAML documents has no end mark, so this file looks for the traces that a cut leaves in the last one.

// checkEnd turns the last result of an input into an error if it is surely cut off, or adds a warning if it may be.
func (p piece) checkEnd(results []result) []result {
	last := &results[len(results)-1]
	if last.err != nil {
		return results
	}
	o := last.object
	missing := ""
	if p.form != listRest && o.Kind != nil {
		missing = missingEnd(o, p.text)
	}
	line := lastLine(p.text)
	switch {
	case p.unfinished() && missing != "" && o.GetResourceVersion() != "":
		*last = result{err: &Error{Line: p.line, Object: o.ID(), Err: errCutOff}}
		return results
	case p.form != document:
		return results // A list shows a cut by the kind that follows its items.
	case missing != "":
		return append(results, result{warning: fmt.Sprintf("its last object, %s, has no %s; was it cut off?", o.ID(), missing)})
	case p.unfinished():
		return append(results, result{warning: "its last line has no line break; was it cut off?"})
	case bytes.HasSuffix(line, []byte(":")) || string(line) == "-":
		return append(results, result{warning: fmt.Sprintf("its last line, %.60q, has no value; was it cut off?", line)})
	}
	return results
}

// unfinished reports whether the input ends in this piece, without a line break.
func (p piece) unfinished() bool { return p.last && !bytes.HasSuffix(p.text, []byte("\n")) }

func lastLine(text []byte) []byte {
	text = bytes.TrimSpace(text)
	line := bytes.TrimSpace(text[bytes.LastIndexByte(text, '\n')+1:])
	if bytes.HasPrefix(line, []byte("#")) {
		return nil
	}
	return line
}

// missingEnd names a part that comes late in such an object and that this one lacks, or returns "".
func missingEnd(o objects.Object, text []byte) string {
	has := func(key string) bool { return bytes.Contains(text, []byte(key+":")) }
	served := o.GetResourceVersion() != ""
	switch v := o.Object.(type) {
	case *corev1.Pod:
		if served && v.Status.QOSClass == "" && v.Status.Phase == "" {
			return "status.phase"
		}
	case *corev1.Node:
		if len(v.Status.Allocatable) == 0 || v.Status.Allocatable.Pods().IsZero() && !has("nodeInfo") {
			return "status.allocatable.pods"
		} else if served && len(v.Status.Conditions) == 0 && !has("nodeInfo") {
			return "status.conditions"
		}
	case *objects.Workload:
		if !has("spec") {
			return "spec"
		} else if served && !has("status") {
			return "status"
		}
	default:
		if created := o.GetCreationTimestamp(); o.Kind.Custom && o.Kind != objects.NodeTopology && o.Kind != objects.NodeLatency && !created.IsZero() && !has("spec") {
			return "spec"
		}
	}
	return ""
}
