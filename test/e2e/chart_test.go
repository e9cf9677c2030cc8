package e2e

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	json "github.com/go-json-experiment/json"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/berth-scheduler/berth/internal/cli"
	"github.com/berth-scheduler/berth/internal/crds"
)

const chartDir = "../../charts/berth"

// everyOption turns on all that the chart can make.
const everyOption = `
image: {repository: "registry.example.com:5000/berth", tag: v1.2.3, pullSecrets: [pull]}
pool: team in (a,b)
profile: mine
config: {profiles: [{name: mine, policies: [{name: SafeOverload, args: {source: metrics-api}}]}]}
exposePage: true
extraArgs: [--kube-api-qps=50, --scheduler-name, second]
secrets: [prometheus]
gpuSharing: {runtimeClassName: nvidia}
metrics: {prometheusURL: "http://prometheus.monitoring:9090", dashboard: {enabled: true}, serviceMonitor: {enabled: true, labels: {release: mine}}, prometheusRule: {enabled: true}}
latency: {goldpingerURL: "http://goldpinger.monitoring:8080", probe: {enabled: true, nodeSelector: {edge: "true"}}}
priorityClassName: system-cluster-critical
nodeSelector: {system: "true"}
tolerations: [{key: system, operator: Exists}]
affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, podAffinityTerm: {topologyKey: zone}}]}}
podLabels: {team: platform, app.kubernetes.io/name: mine}
podAnnotations: {note: "a: b"}
`

// tool runs a program that .ci/run installs, with a home of its own, or skips the test.
func tool(t *testing.T, name string, args ...string) (string, error) {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil {
		t.Skipf("there is no %s on PATH", name)
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Env, cmd.Stderr = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}, &stderr
	out, err := cmd.Output()
	if err != nil {
		err = errors.New(err.Error() + ": " + stderr.String() + string(out))
	}
	return string(out), err
}

func mustTool(t *testing.T, name string, args ...string) string {
	t.Helper()
	out, err := tool(t, name, args...)
	if err != nil {
		t.Fatalf("%s %v: %v", name, args, err)
	}
	return out
}

// copyOfChart also makes `go test` notice a change to the chart, which only helm would read otherwise.
func copyOfChart(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(chartDir)); err != nil {
		t.Fatal(err)
	}
	return dir
}

func textOf(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func saved(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func renderChart(t *testing.T, values string) string {
	t.Helper()
	return mustTool(t, "helm", "template", "berth", copyOfChart(t), "--namespace=berth-system", "--values", saved(t, "values.yaml", values))
}

// documentsOf returns the objects of some kinds in a YAML stream.
func documentsOf[T any](t *testing.T, stream string, kinds ...string) (found []T) {
	t.Helper()
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(stream)); ; {
		var document map[string]any
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return found
		} else if err != nil {
			t.Fatal(err)
		}
		if kind, _ := document["kind"].(string); slices.Contains(kinds, kind) {
			var object T
			data, _ := json.Marshal(document)
			if err := yaml.Unmarshal(data, &object); err != nil {
				t.Fatal(err)
			}
			found = append(found, object)
		}
	}
}

func TestTheChartHasTheCRDsOfTheCommand(t *testing.T) {
	split := func(stream string) []string {
		return slices.Sorted(strings.SplitSeq("\n"+strings.TrimSpace(stream), "\n---\n"))
	}
	if !slices.Equal(split(textOf(t, chartDir+"/files/crds.yaml")), split(string(crds.YAML()))) {
		t.Error("the chart's CRDs are not those of `berth crds`; run scripts/manifests")
	}
}

func TestThePlainManifestsAreTheCharts(t *testing.T) {
	mustTool(t, "helm", "lint", "--strict", copyOfChart(t))
	fresh := t.TempDir()
	mustTool(t, "bash", "../../scripts/manifests", fresh)
	compared := 0
	err := fs.WalkDir(os.DirFS(fresh), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			compared++
			if textOf(t, filepath.Join(fresh, path)) != textOf(t, filepath.Join("../../deploy", path)) {
				t.Errorf("deploy/%s is not what the chart gives; run scripts/manifests", path)
			}
		}
		return err
	})
	if err != nil || compared == 0 {
		t.Fatal("nothing was compared:", err)
	}
}

func TestTheChartsArgumentsParse(t *testing.T) {
	for values, want := range map[string]int{"": 1, everyOption: 2, "dryRun: true": 1} {
		// A DaemonSet has its pod template where a Deployment has.
		workloads := documentsOf[appsv1.Deployment](t, renderChart(t, values), "Deployment", "DaemonSet")
		if len(workloads) != want {
			t.Fatalf("%d workloads from %q", len(workloads), values)
		}
		for _, w := range workloads {
			args := w.Spec.Template.Spec.Containers[0].Args
			cmd, flags, err := cli.Root(nil).Find(args)
			if err == nil {
				err = errors.Join(cmd.ParseFlags(flags), cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
			}
			if err != nil || !cmd.Runnable() {
				t.Errorf("berth %q: %v", args, err)
			}
		}
	}
}

func TestTheChartRefusesBadValues(t *testing.T) {
	chart := copyOfChart(t)
	for values, field := range map[string]string{
		"replica: 3": "replica", "replicas: -1": "replicas", "schedulerName: Not_A_Name": "schedulerName", "log: {level: loud}": "level",
		"image: {repository: 'berth:v1'}": "repository", "latency: {probe: {interval: 60}}": "interval", "config: {profiles: mine}": "profiles",
	} {
		if _, err := tool(t, "helm", "template", chart, "--values", saved(t, "values.yaml", values)); err == nil || !strings.Contains(err.Error(), field) {
			t.Errorf("%s gives %v", values, err)
		}
	}
}

func TestTheAlertsFireWhenTheyShould(t *testing.T) {
	type rules struct {
		Spec map[string]any `json:"spec"`
	}
	spec, _ := json.Marshal(documentsOf[rules](t, renderChart(t, everyOption), "PrometheusRule")[0].Spec)
	path, cases := saved(t, "alerts.yaml", string(spec)), textOf(t, "testdata/alerts.yaml")
	mustTool(t, "promtool", "check", "rules", path, chartDir+"/files/alerts.yaml")
	mustTool(t, "promtool", "test", "rules", saved(t, "cases.yaml", "rule_files: ["+path+"]\n"+cases))
	for line := range strings.Lines(textOf(t, chartDir+"/files/alerts.yaml")) {
		if _, name, found := strings.Cut(line, "- alert: "); found && !strings.Contains(cases, strings.TrimSpace(name)) {
			t.Errorf("no case has %s", name)
		}
	}
}
