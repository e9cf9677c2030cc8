package reference

import (
	"cmp"
	"fmt"
	"go/ast"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/cli"
	"github.com/berth-scheduler/berth/internal/input/config"
	"github.com/berth-scheduler/berth/internal/policy/numa"
	"github.com/berth-scheduler/berth/internal/policy/overload"
	"github.com/berth-scheduler/berth/internal/policy/pack"
	"github.com/berth-scheduler/berth/internal/policy/poweraware"
)

const module = "github.com/berth-scheduler/berth/"

func row(cells ...string) string {
	escape := strings.NewReplacer("|", `\|`, "\n", " ")
	for i, cell := range cells {
		cells[i] = escape.Replace(cell)
	}
	return "| " + strings.Join(cells, " | ") + " |\n"
}

func header(titles ...string) string {
	return row(titles...) + strings.Repeat("|---", len(titles)) + "|\n"
}

func code(words ...string) string {
	if len(words) == 0 || words[0] == "" {
		return ""
	}
	return "`" + strings.Join(words, "`, `") + "`"
}

func unlessZero(value string) string {
	if slices.Contains([]string{"0", "0s", "false", "[]"}, value) {
		return ""
	}
	return value
}

func commandTable(*testing.T) string {
	table := header("command", "what it does")
	for _, cmd := range cli.Root(nil).Commands() {
		table += row(code("berth "+cmd.Use), cmd.Short)
	}
	return table
}

// flagTable has one row for a flag that means the same to several commands.
func flagTable(*testing.T) string {
	type meaning struct{ name, spelling, value, usage string }
	commands, kubectls := map[meaning][]string{}, map[string]bool{}
	for _, cmd := range cli.Root(nil).Commands() {
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			placeholder, usage := pflag.UnquoteUsage(flag)
			if usage == flag.Usage {
				placeholder = regexp.MustCompile(`^(int|float).*`).ReplaceAllString(strings.Replace(placeholder, "stringArray", "string", 1), "n")
			}
			m := meaning{flag.Name, strings.TrimSpace("--" + flag.Name + " " + strings.ToUpper(placeholder)), unlessZero(flag.DefValue), usage}
			if flag.Shorthand != "" {
				m.spelling = "-" + flag.Shorthand + ", " + m.spelling
			}
			if flag.Hidden {
				kubectls["--"+flag.Name] = true
			} else {
				commands[m] = append(commands[m], cmd.Name())
			}
		})
	}
	table := header("flag", "of", "default", "meaning")
	for _, m := range slices.SortedFunc(maps.Keys(commands), func(a, b meaning) int {
		return cmp.Or(strings.Compare(a.name, b.name), slices.Compare(commands[a], commands[b]))
	}) {
		table += row(code(m.spelling), strings.Join(commands[m], ", "), code(m.value), m.usage)
	}
	return table + "\nA command with `--kubeconfig` also takes these flags of kubectl's: " + code(slices.Sorted(maps.Keys(kubectls))...) + ".\n"
}

func objectTables(t *testing.T) string {
	return fieldTables(t, []titled{{"Queue", v1alpha1.Queue{}}, {"PodGroup", v1alpha1.PodGroup{}}, {"Topology", v1alpha1.Topology{}}, {"Maintenance", v1alpha1.Maintenance{}},
		{"PowerBudget", v1alpha1.PowerBudget{}}, {"NodeLatency", v1alpha1.NodeLatency{}}})
}

func configurationTables(t *testing.T) string {
	return fieldTables(t, []titled{
		{"The file", *config.Default()}, {"Arguments of Pack", pack.DefaultArgs()}, {"Arguments of PowerAware", poweraware.DefaultArgs()},
		{"Arguments of SafeOverload and SafeBalance", overload.DefaultArgs()}, {"Arguments of LeastNUMANodes", numa.Args{}},
	})
}

// titled is a value whose fields hold their defaults.
type titled struct {
	title string
	value any
}

func fieldTables(t *testing.T, all []titled) string {
	var tables []string
	for _, one := range all {
		w := fieldWriter{t: t, seen: map[reflect.Type]string{}}
		w.fields("", reflect.ValueOf(one.value))
		tables = append(tables, "### "+one.title+"\n\n"+header("field", "type", "meaning")+w.rows)
	}
	return strings.Join(tables, "\n")
}

type fieldWriter struct {
	t    *testing.T
	rows string
	// seen has the path at which each struct was spelt out.
	seen map[reflect.Type]string
}

func (w *fieldWriter) fields(prefix string, value reflect.Value) {
	comments := commentsOn(w.t, value.Type())
	for field, value := range value.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case field.Type == reflect.TypeFor[metav1.TypeMeta]() || name == "metadata":
		case field.Anonymous:
			w.fields(prefix, value)
		case prefix == "" && (name == "spec" || name == "status"):
			w.fields(name+".", value)
		case comments[field.Name] == "":
			w.t.Errorf("the field %s needs a comment that starts with %s", prefix+name, field.Name)
		default:
			w.field(prefix+name, comments[field.Name], value)
		}
	}
}

var typeNames = map[reflect.Type]string{
	reflect.TypeFor[metav1.Duration](): "duration", reflect.TypeFor[metav1.Time](): "time", reflect.TypeFor[metav1.Condition](): "Condition",
	reflect.TypeFor[metav1.LabelSelector](): "label selector", reflect.TypeFor[corev1.ResourceList](): "resource list", reflect.TypeFor[runtime.RawExtension](): "object",
}

func (w *fieldWriter) field(path, meaning string, value reflect.Value) {
	if preset := presetOf(value); preset != "" {
		meaning += " The default is " + code(preset) + "."
	}
	kind, inner := "", path
	for typeNames[value.Type()] == "" && slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map}, value.Kind()) {
		switch value.Kind() {
		case reflect.Slice:
			kind, inner = kind+"list of ", inner+"[]"
		case reflect.Map:
			kind, inner = kind+"map of ", inner+".NAME"
		}
		value = reflect.Zero(value.Type().Elem())
	}
	switch known := typeNames[value.Type()]; {
	case known != "":
		w.rows += row(code(path), kind+known, meaning)
	case value.CanInt():
		w.rows += row(code(path), kind+"integer", meaning)
	case value.CanFloat():
		w.rows += row(code(path), kind+"number", meaning)
	case value.Kind() != reflect.Struct:
		w.rows += row(code(path), kind+value.Kind().String(), meaning)
	case w.seen[value.Type()] != "":
		w.rows += row(code(path), kind+"object like "+code(w.seen[value.Type()]), meaning)
	default:
		w.seen[value.Type()] = path
		w.rows += row(code(path), kind+"object", meaning)
		w.fields(inner+".", value)
	}
}

// presetOf returns a default that is short enough for a cell.
func presetOf(value reflect.Value) string {
	var preset string
	switch v := value.Interface().(type) {
	case metav1.Duration:
		preset = regexp.MustCompile(`([hm])(0[ms])+$`).ReplaceAllString(v.Duration.String(), "$1")
	case poweraware.Criterion:
		preset = fmt.Sprintf("{weight: %v, type: %s}", v.Weight, v.Type)
	default:
		if value.CanInt() || value.CanFloat() || value.Kind() == reflect.Bool || value.Kind() == reflect.String && value.Len() < 30 {
			preset = fmt.Sprint(v)
		}
	}
	return unlessZero(preset)
}

// commentsOn returns what each field's comment says after the field's name.
func commentsOn(t *testing.T, of reflect.Type) map[string]string {
	comments := map[string]string{}
	for node := range sourceOf(t, strings.TrimPrefix(of.PkgPath(), module)) {
		if spec, is := node.(*ast.TypeSpec); is && spec.Name.Name == of.Name() {
			for _, field := range spec.Type.(*ast.StructType).Fields.List {
				said, _, _ := strings.Cut(field.Doc.Text(), "\n+")
				for _, name := range field.Names {
					if rest, starts := strings.CutPrefix(strings.TrimSpace(said), name.Name); starts {
						comments[name.Name] = regexp.MustCompile(`^(?: is| are|,)? `).ReplaceAllString(rest, "")
					}
				}
			}
		}
	}
	return comments
}

// metricTable reads the source, as a scrape shows only the series that exist at the time.
func metricTable(t *testing.T) string {
	var rows []string
	add := func(kind string, words []string) {
		if len(words) < 2 || !strings.HasPrefix(words[0], "berth_") {
			return
		}
		if strings.HasSuffix(words[0], "_total") {
			kind = "counter"
		}
		rows = append(rows, row(code(words[0]), kind, code(words[2:]...), words[1]))
	}
	for node := range sourceOf(t, "internal") {
		var words []string
		switch n := node.(type) {
		case *ast.CallExpr:
			for _, argument := range n.Args {
				words = append(words, text(argument))
			}
			add("gauge", words)
		case *ast.CompositeLit:
			for _, element := range n.Elts {
				if pair, is := element.(*ast.KeyValueExpr); is && text(pair.Value) != "" {
					words = append(words, text(pair.Value))
				}
			}
			add(strings.ToLower(strings.TrimSuffix(nameOf(n.Type), "Opts")), words)
		}
	}
	slices.Sort(rows)
	return header("metric", "type", "labels", "meaning") + strings.Join(rows, "")
}
