// Package scenarios tests berth through its command line, on clusters written as data.
package scenarios

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	json "github.com/go-json-experiment/json"
	starjson "go.starlark.net/lib/json"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/berth-scheduler/berth/internal/cli"
	engineplan "github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/report"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

// tester is what testing.T and rapid.T have in common.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
	Errorf(format string, args ...any)
}

func berth(input Manifest, args ...string) (stdout, stderr string, status int) {
	var out, errs bytes.Buffer
	status = cli.Run(context.Background(), args, strings.NewReader(string(input)), &out, &errs)
	return out.String(), errs.String(), status
}

// run runs a command that reads a cluster, and fails the test unless it succeeds.
func run(t tester, cluster Manifest, args ...string) string {
	t.Helper()
	stdout, stderr, status := berth(cluster, append([]string{args[0], "-f", "-", "--now", Now.Format(time.RFC3339)}, args[1:]...)...)
	if status != 0 || strings.Contains(stdout, engineplan.InternalError) {
		t.Fatalf("berth %v: exit %d: %s\n%s\n%.20000s", args, status, stderr, stdout, cluster)
	}
	return stdout
}

func decode[T any](t tester, text string) *T {
	t.Helper()
	value := new(T)
	if err := json.Unmarshal([]byte(text), value); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return value
}

// plan returns a plan that has passed the checker.
func plan(t tester, cluster Manifest, args ...string) *report.Plan {
	t.Helper()
	p := decode[report.Plan](t, run(t, cluster, append([]string{"plan", "--check", "-o", "json"}, args...)...))
	p.Stats.DecideSeconds = 0
	return p
}

func explain(t tester, cluster Manifest, name string, args ...string) *report.Explanation {
	t.Helper()
	return decode[report.Explanation](t, run(t, cluster, append([]string{"explain", Namespace + "/" + name, "-o", "json"}, args...)...))
}

func file(t testing.TB, name, content string) string {
	t.Helper()
	name = filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

func configFile(t testing.TB, body string) string {
	t.Helper()
	return file(t, "config.yaml", "apiVersion: berth.scheduler/v1alpha1\nkind: Configuration\n"+body)
}

// expect evaluates Starlark expressions over a plan. testdata/expect.star has their vocabulary.
func expect(t *testing.T, planJSON string, expressions ...string) {
	t.Helper()
	expectExplained(t, planJSON, "null", expressions)
}

func expectExplained(t *testing.T, planJSON, explanationJSON string, expressions []string) {
	t.Helper()
	thread := &starlark.Thread{}
	glob := starlark.NewBuiltin("glob", func(_ *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, _ []starlark.Tuple) (starlark.Value, error) {
		matches, err := path.Match(string(args[0].(starlark.String)), string(args[1].(starlark.String)))
		return starlark.Bool(matches), err
	})
	names, err := starlark.ExecFileOptions(&syntax.FileOptions{}, thread, "testdata/expect.star", nil,
		starlark.StringDict{"json": starjson.Module, "text": starlark.String(planJSON), "explained": starlark.String(explanationJSON), "glob": glob})
	if len(expressions) == 0 {
		err = errors.New("the scenario expects nothing")
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, expression := range expressions {
		if value, err := starlark.EvalOptions(&syntax.FileOptions{}, thread, "expect", expression, names); err != nil || value != starlark.True {
			t.Errorf("expected %s, got %v %v", expression, value, err)
		}
	}
	if t.Failed() {
		t.Log(strings.Join(strings.Fields(planJSON), " "))
	}
}

// scenario is a cluster, and what must hold of its plan.
type scenario struct {
	name    string
	cluster []Manifest
	// batch is the inside of the configuration's block of that name, in flow YAML.
	batch string
	args  []string
	want  string
}

type cluster = []Manifest

func runAll(t *testing.T, scenarios []scenario) {
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			args := slices.Concat([]string{"plan", "--check", "-o", "json", "--config", configFile(t, "batch: {"+s.batch+"}")}, s.args)
			expect(t, run(t, Join(s.cluster...), args...), strings.Split(strings.Join(strings.Fields(s.want), " "), "; ")...)
		})
	}
}

// TestCases runs each file under testdata. Its comments "# args:", "# explain:" and "# expect:" drive the run.
func TestCases(t *testing.T) {
	files, err := filepath.Glob("testdata/*/*.case.yaml")
	if err != nil || len(files) == 0 {
		t.Fatal("no cases:", err)
	}
	for _, name := range files {
		t.Run(strings.TrimPrefix(name, "testdata/"), func(t *testing.T) {
			text, err := os.ReadFile(name)
			if err != nil {
				t.Fatal(err)
			}
			args, expressions, explanation := []string{"-o", "json"}, []string{}, "null"
			for line := range strings.Lines(string(text)) {
				if more, found := strings.CutPrefix(line, "# args:"); found {
					args = append(args, strings.Fields(strings.ReplaceAll(more, "{dir}", filepath.Dir(name)))...)
				} else if pod, found := strings.CutPrefix(line, "# explain:"); found {
					explanation = run(t, Manifest(text), append([]string{"explain", strings.TrimSpace(pod)}, args...)...)
				} else if expression, found := strings.CutPrefix(line, "# expect:"); found {
					expressions = append(expressions, strings.TrimSpace(expression))
				}
			}
			expectExplained(t, run(t, Manifest(text), append([]string{"plan", "--check"}, args...)...), explanation, expressions)
		})
	}
}
