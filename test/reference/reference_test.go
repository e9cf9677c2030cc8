// Package reference keeps docs/reference.md true. `go test ./test/reference -update` rewrites its generated tables.
package reference

import (
	"flag"
	"go/ast"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const page = root + "docs/reference.md"

var update = flag.Bool("update", false, "rewrite the generated tables of docs/reference.md")

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestTheGeneratedTablesAreCurrent(t *testing.T) {
	is := read(t, page)
	for name, generate := range map[string]func(*testing.T) string{
		"commands": commandTable, "flags": flagTable, "objects": objectTables, "configuration": configurationTables, "metrics": metricTable,
	} {
		start := "<!-- generated: " + name + " -->\n"
		const end = "<!-- end -->\n"
		before, rest, _ := strings.Cut(is, start)
		_, after, found := strings.Cut(rest, end)
		if !found {
			t.Fatalf("the page has no place for the %s", name)
		}
		is = before + start + "\n" + generate(t) + "\n" + end + after
	}
	keepCurrent(t, page, is)
}

func keepCurrent(t *testing.T, path, text string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	} else if text != read(t, path) {
		t.Errorf("%s is out of date; run `go test ./test/reference -update`", strings.TrimPrefix(path, root))
	}
}

// `berth assess` reports a scheduler's key as not honoured unless the reference lists it.
func TestAssessKnowsTheListedKeys(t *testing.T) {
	_, section, _ := strings.Cut(read(t, page), "\n## Labels and annotations\n")
	section, _, _ = strings.Cut(section, "\n## ")
	var keys []string
	for _, match := range regexp.MustCompile("`([a-z0-9.-]+/[-A-Za-z0-9_.]+)`( †)?").FindAllStringSubmatch(section, -1) {
		keys = append(keys, match[1]+"\n")
		if match[2] != "" {
			keys = append(keys, strings.Replace(match[1], "berth.", "kai.", 1)+"\n")
		}
	}
	slices.Sort(keys)
	keepCurrent(t, root+"internal/assess/keys.txt", strings.Join(slices.Compact(keys), ""))
}

var (
	keyConstant = regexp.MustCompile(`^([lL]abel|[aA]nnotation)[A-Z]`)
	// ownKey is one under a prefix of berth's or of a scheduler that it stands in for.
	ownKey     = regexp.MustCompile(`^([a-z.]*\.scheduler|[a-z.]*volcano\.sh|scheduling\.(x-)?k8s\.io|run\.ai)/[^v/ ][^/ ]*$`)
	metricName = regexp.MustCompile(`^berth_[a-z_]+$`)
)

// namesIn returns what a piece of code lets users write or read.
func namesIn(node ast.Node) (names []string) {
	switch n := node.(type) {
	case *ast.BasicLit:
		if ownKey.MatchString(text(n)) || metricName.MatchString(text(n)) {
			names = append(names, text(n))
		}
	case *ast.BinaryExpr:
		if nameOf(n.X) == "Group" && len(text(n.Y)) > 1 && text(n.Y)[0] == '/' {
			names = append(names, "berth.scheduler"+text(n.Y))
		}
	case *ast.ValueSpec:
		for i, value := range n.Values {
			if kind := nameOf(n.Type); text(value) != "" && (kind == "Reason" || kind == "Action" || keyConstant.MatchString(n.Names[i].Name)) {
				names = append(names, text(value))
			}
		}
	case *ast.CallExpr:
		// These read a key under berth's prefix or KAI Scheduler's.
		if slices.Contains([]string{"either", "label", "annotation"}, nameOf(n.Fun)) && len(n.Args) > 0 && text(n.Args[len(n.Args)-1]) != "" {
			names = append(names, "berth.scheduler/"+text(n.Args[len(n.Args)-1]))
		}
	}
	return names
}

func TestEveryKeyReasonAndMetricIsListed(t *testing.T) {
	listed, found := read(t, page), 0
	for node := range sourceOf(t, "api", "cmd", "framework", "internal") {
		for _, name := range namesIn(node) {
			found++
			// A prefix is listed with a word in capitals after it, and a key that KAI Scheduler shares with a mark.
			shared := "`" + strings.Replace(name, "kai.", "berth.", 1) + "` †"
			if !regexp.MustCompile("`"+regexp.QuoteMeta(name)+"[A-Z]*`").MatchString(listed) && !strings.Contains(listed, shared) {
				t.Errorf("docs/reference.md needs a line on `%s`", name)
			}
		}
	}
	if found < 100 {
		t.Errorf("only %d names were found in the code", found)
	}
}

func TestEveryFlagOfTheSandboxIsListed(t *testing.T) {
	_, listed, _ := strings.Cut(read(t, page), "`berth-sandbox")
	listed, _, _ = strings.Cut(listed, "\n## ")
	for node := range sourceOf(t, "cmd/berth-sandbox") {
		if call, is := node.(*ast.CallExpr); is && len(call.Args) > 3 && strings.Contains(nameOf(call.Fun), "Var") && !strings.Contains(listed, "--"+text(call.Args[1])) {
			t.Errorf("docs/reference.md needs a line on berth-sandbox --%s", text(call.Args[1]))
		}
	}
}

func TestAlertsUseMetricsThatExist(t *testing.T) {
	metrics := metricTable(t)
	for _, name := range regexp.MustCompile(`berth_[a-z_]+`).FindAllString(read(t, root+"charts/berth/files/alerts.yaml"), -1) {
		if !strings.Contains(metrics, code(name)) {
			t.Errorf("an alert uses %s, which berth does not export", name)
		}
	}
}
