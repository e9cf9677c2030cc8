package ingest

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/stored"
)

var decimal = regexp.MustCompile(`^(\d{1,12}(\.\d*)?|\.\d+)$`)

// readBounds returns nil for a pod with no latency bound.
func readBounds(labels, notes map[string]string) (*fw.Bounds, error) {
	var keys []string
	for key := range labels {
		if strings.HasPrefix(key, v1alpha1.LabelBoundPrefix) {
			keys = append(keys, key)
		}
	}
	if keys == nil {
		return nil, nil
	}
	slices.Sort(keys)
	bounds := &fw.Bounds{NoBackup: strings.EqualFold(strings.TrimSpace(notes[v1alpha1.AnnotationBackup]), "false")}
	for _, key := range keys {
		text := strings.TrimSpace(labels[key])
		if !decimal.MatchString(text) {
			return nil, fmt.Errorf("label %s: %.40q is not a number of milliseconds", key, text)
		}
		ms, _ := strconv.ParseFloat(text, 64)
		bounds.Each = append(bounds.Each, fw.Bound{Origin: strings.TrimPrefix(key, v1alpha1.LabelBoundPrefix), Milliseconds: ms})
	}
	return bounds, nil
}

// backupOf believes a bound pod's annotation until this process decides for itself.
// From then on the annotation only trails the model.
func (s *Store) backupOf(e *entry, host *fw.Node) *fw.Node {
	switch name := e.Annotations[v1alpha1.AnnotationBackupNode]; {
	case e.info.Bounds == nil || e.info.Bounds.NoBackup || e.gang == nil:
		return nil
	case e.model.Node == host && s.c.Decided():
		return e.model.Backup
	case name == "" || name == host.Name:
		return nil
	default:
		return s.c.NodeNamed(name)
	}
}

// restoreOrphans reads, from the placeholders that an earlier process left, the
// claims of pods that have been deleted since.
func (s *Store) restoreOrphans(pods []*entry) {
	// A pause pod and the one that replaces it list the same pods.
	restored := map[types.UID]bool{}
	for _, e := range pods {
		text := e.Annotations[v1alpha1.AnnotationCovers]
		if text == "" || e.Node == "" || !s.isPlaceholder(e.Pod) {
			continue
		}
		covers, err := stored.ReadCovers(text)
		if err != nil {
			s.c.Warn("Pod/"+e.info.Key(), "annotation "+v1alpha1.AnnotationCovers+" is ignored: it is not a list of covered pods")
			continue
		}
		for _, cover := range covers {
			if object, _ := s.Pod(cover.Namespace, cover.Name); (object == nil || object.UID != cover.UID) && (cover.UID == "" || !restored[cover.UID]) {
				restored[cover.UID] = true
				s.c.AddOrphan(cover, s.c.NodeNamed(e.Node))
			}
		}
	}
}
