package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/berth-scheduler/berth/internal/humanize"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// This file has what is particular to the output of `kubectl cluster-info dump` and to Troubleshoot's support bundles.

// logStart begins the line that kubectl prints before each container's log.
var logStart = []byte("==== START logs for container ")

// skipLog passes over a container's log, which may hold any bytes and need not end in a line break.
func (s *splitter) skipLog() error {
	first := s.line
	header, err := s.readLine(nil)
	if err != nil {
		return err
	}
	end := bytes.Replace(bytes.TrimSpace(header), []byte("START"), []byte("END"), 1)
	for {
		text, err := s.in.Peek(max(len(end), s.in.Buffered()))
		passed := len(text) - len(end) + 1
		at := bytes.Index(text, end)
		if at >= 0 {
			passed = at + len(end)
		} else if err != nil {
			return &Error{Line: first, Err: errors.New("the file ends in the middle of a container's log; was it cut off?")}
		}
		s.line += countLines(text[:passed])
		s.discard(text[:passed])
		if at >= 0 {
			return nil
		}
	}
}

// fewestNamespaces is how many Kubernetes itself creates.
const fewestNamespaces = 4

// warnOfPartialDump catches a cluster-info dump of kubectl's default two namespaces, in which every node looks nearly empty.
func (r *Reader) warnOfPartialDump(path string) {
	namespaces := r.lists["ReplicationControllerList"]
	if r.lists["NodeList"] == 1 && 0 < namespaces && namespaces < fewestNamespaces && r.lists["PodList"] == namespaces {
		r.warn(path, fmt.Sprintf("this dump has %s, and the room that other pods hold counts as free; use kubectl cluster-info dump --all-namespaces",
			humanize.Count(namespaces, "namespace")))
	}
}

// bundleFolder returns the name that follows cluster-resources/ in a support bundle's path, or "".
func bundleFolder(name string) string {
	_, below, _ := strings.Cut("/"+name, "/cluster-resources/")
	first, _, _ := strings.Cut(below, "/")
	return strings.TrimSuffix(first, ".json")
}

// impliedType returns the type of the objects in a file of a support bundle. Older bundles state it only in the path.
func impliedType(name string) typeMeta {
	resource := strings.ReplaceAll(bundleFolder(name), "-", "")
	resource = cmp.Or(map[string]string{"pvs": "persistentvolumes", "pvcs": "persistentvolumeclaims"}[resource], resource)
	for _, kind := range objects.Kinds {
		if kind.Resource == resource && !kind.Custom {
			return typeMeta{kind.WithVersion(kind.Versions[0]).GroupVersion().String(), kind.Kind}
		}
	}
	if resource != "" {
		return typeMeta{unknownVersion, resource}
	}
	return typeMeta{}
}

// unknownVersion stands in for the apiVersion of an object that states none, and whose kind berth does not read.
const unknownVersion = "unknown"

// reportCollectorErrors passes on what a support bundle could not list, if berth would have read it.
func (f *folder) reportCollectorErrors(file string, text []byte) {
	listed := impliedType("cluster-resources/" + strings.TrimSuffix(filepath.Base(file), "-errors.json"))
	if said := bytes.Trim(text, "[]{} \t\r\n"); listed.APIVersion != unknownVersion && len(said) > 0 && string(said) != "null" {
		f.warn(file, fmt.Sprintf("the bundle may lack objects of the kind %s: %.200s", listed.Kind, bytes.Join(bytes.Fields(said), []byte(" "))))
	}
}
