package assess

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/humanize"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/report"
)

// knownKeys has the labels and annotations that the reference lists, one a line. The reference's test writes it.
//
//go:embed keys.txt
var knownKeys string

var (
	// schedulerDomain matches the API groups and key prefixes of schedulers, their queues and their GPU sharing.
	schedulerDomain = regexp.MustCompile(`(^|\.)(berth\.scheduler|kai\.scheduler|run\.ai|volcano\.sh|kueue\.x-k8s\.io|yunikorn\.apache\.org|koordinator\.sh|grove\.io|hami\.io|` +
		`scheduling\.(x-|sigs\.)?k8s\.io|scheduler\.alpha\.kubernetes\.io|kubescheduler\.config\.k8s\.io|resource\.k8s\.io|armadaproject\.io|slinky\.slurm\.net)$`)
	// schedulerConfig matches the ConfigMaps in which other schedulers keep their queues and plugins.
	schedulerConfig = regexp.MustCompile(`scheduler|yunikorn|kueue`)
	skippedKind     = regexp.MustCompile(`^(\S+) \((.*)\)$`)
)

// ignored gathers what bears on scheduling and berth does not read.
type ignored struct {
	// foreign caches, for each key that has been seen, whether it is a scheduler's and unknown.
	foreign map[string]bool
	uses    map[string]*use
}

// use is one field or key, and the objects that have it.
type use struct {
	objects int
	// first is the least of their names, so that the order of the input does not show.
	first string
}

func newIgnored() ignored {
	g := ignored{foreign: map[string]bool{}, uses: map[string]*use{}}
	for key := range strings.FieldsSeq(knownKeys) {
		g.foreign[key] = false
	}
	return g
}

func (g ignored) note(what string, o objects.Object) {
	id := o.ID()
	if g.uses[what] == nil {
		g.uses[what] = &use{first: id}
	}
	u := g.uses[what]
	u.objects, u.first = u.objects+1, min(u.first, id)
}

func (g ignored) see(o objects.Object, source []byte) {
	if !o.Kind.Selects(o) {
		if schedulerConfig.MatchString(o.GetName()) {
			g.note("the configuration of another scheduler", o)
		}
		return
	}
	for sort, keys := range map[string]map[string]string{"label ": o.GetLabels(), "annotation ": o.GetAnnotations()} {
		for key := range keys {
			if g.isForeign(key) {
				g.note(sort+key, o)
			}
		}
	}
	for _, field := range unreadFields(o, source) {
		g.note("field "+field+" of "+o.Kind.String(), o)
	}
}

func (g ignored) isForeign(key string) bool {
	foreign, seen := g.foreign[key]
	if !seen {
		prefix, _, hasPrefix := strings.Cut(key, "/")
		foreign = hasPrefix && schedulerDomain.MatchString(prefix)
		g.foreign[key] = foreign
	}
	return foreign
}

// unreadFields returns the paths that are set in the source and missing from the object. It looks
// at all of a scheduler's own objects, and at the scheduling policy of a training job.
func unreadFields(o objects.Object, source []byte) []string {
	var path []string
	_, broken := o.Object.(*objects.Broken)
	switch {
	case broken || !o.Kind.Custom:
		return nil
	case schedulerDomain.MatchString(o.Kind.Group) && o.Kind.Kind != "Job":
		path = []string{"spec"}
	case o.Kind.IsWorkload() && bytes.Contains(source, []byte("schedulingPolicy")):
		path = []string{"spec", "runPolicy", "schedulingPolicy"}
	default:
		return nil
	}
	read, _ := json.Marshal(o.Object, objects.EncodeOptions) // A fault makes every field count as unread.
	given, kept := jsontext.Value(source), jsontext.Value(read)
	for _, name := range path {
		given, kept = fieldsOf(given)[name], fieldsOf(kept)[name]
	}
	fields := missing(strings.Join(path, "."), given, kept)
	slices.Sort(fields)
	return slices.Compact(fields)
}

// fieldsOf returns nil for a value that is no JSON object.
func fieldsOf(value jsontext.Value) (fields map[string]jsontext.Value) {
	_ = json.Unmarshal(value, &fields)
	return fields
}

func missing(path string, given, kept jsontext.Value) (paths []string) {
	switch given.Kind() {
	case '{':
		keptFields := fieldsOf(kept)
		for name, value := range fieldsOf(given) {
			if keptFields[name] != nil {
				paths = append(paths, missing(path+"."+name, value, keptFields[name])...)
			} else if !isZero(value) {
				paths = append(paths, path+"."+name)
			}
		}
	case '[':
		var givenItems, keptItems []jsontext.Value
		_ = errors.Join(json.Unmarshal(given, &givenItems), json.Unmarshal(kept, &keptItems))
		for i := range min(len(givenItems), len(keptItems)) {
			paths = append(paths, missing(path+"[]", givenItems[i], keptItems[i])...)
		}
	}
	return paths
}

func isZero(value jsontext.Value) bool {
	return slices.Contains([]string{"null", "false", "0", `""`, "{}", "[]"}, strings.Join(strings.Fields(string(value)), ""))
}

func (g ignored) finding(warnings []cluster.Warning, skipped map[string]int) report.Finding {
	f := report.Finding{ID: "NotHonoured", Unit: "settings"}
	for what, u := range g.uses {
		f.Count(what, 1, fmt.Sprintf("on %s, such as %s", humanize.Count(u.objects, "object"), u.first))
	}
	for kind, count := range skipped {
		parts := skippedKind.FindStringSubmatch(kind)
		if parts == nil {
			continue
		}
		gvk := schema.FromAPIVersionAndKind(parts[2], parts[1])
		if objects.Lookup(gvk.GroupKind()) != nil {
			f.Count("kind "+kind, 1, humanize.Count(count, "object")+" in a version that berth does not read")
		} else if schedulerDomain.MatchString(gvk.Group) {
			f.Count("kind "+kind, 1, humanize.Count(count, "object"))
		}
	}
	for _, w := range warnings {
		if !strings.HasPrefix(w.Object, "File/") {
			f.Count(w.Object, 1, w.Message)
		}
	}
	f.Title = humanize.Count(len(f.Objects), "setting") + " in use that berth would not honour, or would warn of"
	f.Advice = "See whether you rely on them before you move pods to berth."
	return f
}
