package workload

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
)

// Topologies are those of a cluster, whoever's they are.
type Topologies struct {
	// All are in order of precedence.
	All      []*v1alpha1.Topology
	interned map[constraintKey]*fw.Constraint
}

type constraintKey struct {
	levels              string
	required, preferred int
	locator             fw.Locator
}

// Named returns nil if there is none.
func (t *Topologies) Named(name string) *v1alpha1.Topology {
	if i := slices.IndexFunc(t.All, func(topology *v1alpha1.Topology) bool { return topology.Name == name }); i >= 0 {
		return t.All[i]
	}
	return nil
}

// Intern makes equal constraints one, so that the engine can tell that gangs are alike.
func (t *Topologies) Intern(c fw.Constraint) *fw.Constraint {
	key := constraintKey{strings.Join(c.Levels, "\n"), c.Required, c.Preferred, c.Locator}
	if t.interned == nil {
		t.interned = map[constraintKey]*fw.Constraint{}
	}
	if t.interned[key] == nil {
		t.interned[key] = &c
	}
	return t.interned[key]
}

// LevelsOf returns a topology's node labels, widest first.
func LevelsOf(topology *v1alpha1.Topology) (levels []string) {
	for _, level := range topology.Spec.Levels {
		levels = append(levels, level.NodeLabel)
	}
	return levels
}

// DepthOf counts the levels down to one that is named by its label or alias. It is 0 if there is none.
func DepthOf(topology *v1alpha1.Topology, level string) int {
	return 1 + slices.IndexFunc(topology.Spec.Levels, func(l v1alpha1.TopologyLevel) bool {
		return level != "" && (l.NodeLabel == level || l.Alias == level)
	})
}

// ByLabels returns the constraint of a project whose levels are node labels, or nil if both are empty.
// A topology that has those levels adds the others. It may be nil.
func (t *Topologies) ByLabels(topology *v1alpha1.Topology, required, preferred string) *fw.Constraint {
	levels := slices.Compact(slices.DeleteFunc([]string{required, preferred}, func(level string) bool { return level == "" }))
	if len(levels) == 0 {
		return nil
	}
	if topology != nil && !slices.ContainsFunc(levels, func(level string) bool { return !slices.Contains(LevelsOf(topology), level) }) {
		levels = LevelsOf(topology)
	}
	depth := 1 + slices.Index(levels, required)
	return t.Intern(fw.Constraint{Levels: levels, Required: depth, Preferred: max(depth, 1+slices.Index(levels, preferred))})
}

// Constraint looks up the levels that a constraint names. If it cannot, the gang is blocked.
func (g *Gang) Constraint(given v1alpha1.TopologyConstraint) *fw.Constraint {
	if given.RequiredTopologyLevel == "" && given.PreferredTopologyLevel == "" {
		return nil
	}
	name := cmp.Or(given.Topology, g.Topology.Topology, g.Setting("topology"))
	topology := g.Topologies.Named(name)
	if topology == nil {
		g.Block(fw.Topology, "topology %q does not exist", name)
		return nil
	}
	for _, level := range []string{given.RequiredTopologyLevel, given.PreferredTopologyLevel} {
		if level != "" && DepthOf(topology, level) == 0 {
			g.Block(fw.Topology, "topology %s has no level %q", name, level)
		}
	}
	required := DepthOf(topology, given.RequiredTopologyLevel)
	return g.Topologies.Intern(fw.Constraint{Levels: LevelsOf(topology), Required: required, Preferred: max(required, DepthOf(topology, given.PreferredTopologyLevel))})
}

// Placement returns the constraint in some annotations, whose keys start with a prefix.
func Placement(notes map[string]string, prefix string) v1alpha1.TopologyConstraint {
	return v1alpha1.TopologyConstraint{
		Topology:               Setting(notes, "topology"),
		RequiredTopologyLevel:  Setting(notes, prefix+"topology-required-placement"),
		PreferredTopologyLevel: Setting(notes, prefix+"topology-preferred-placement"),
	}
}

// Segments returns the size and the constraint of the segments that a template's annotations ask for. A size
// above 0 beats the annotation's. It returns 0 if there are none.
func (g *Gang) Segments(notes map[string]string, size int) (int, *fw.Constraint) {
	given, text := Placement(notes, "segment-"), Setting(notes, "segment-size")
	if text == "" && (size <= 0 || given.RequiredTopologyLevel+given.PreferredTopologyLevel == "") {
		return 0, nil
	}
	if cmp.Or(given.Topology, g.Setting("topology")) == "" {
		g.Warn("its segments are ignored, as no annotation names a topology")
		return 0, nil
	}
	if size <= 0 {
		if size, _ = ParseCount(text); size == 0 {
			g.Block(fw.InvalidRequest, "annotation segment-size: %.40q is not a whole number above 0", text)
			return 0, nil
		}
	}
	return size, g.Constraint(given)
}

// Segment names the segment of so many pods in which a pod's index lies. It is empty if the text is no index.
func Segment(index string, size int) string {
	i, err := ParseCount(index)
	if err != nil {
		return ""
	}
	return SegmentName(i / size)
}

// SegmentName pads the number, so that segments are in order by name.
func SegmentName(segment int) string { return fmt.Sprintf("segment-%04d", segment) }
