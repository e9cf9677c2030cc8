package extender

import (
	stdjson "encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/config"
	"github.com/berth-scheduler/berth/internal/policy/overload"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

func post(t *testing.T, path string, body io.Reader, policies ...v1alpha1.WeightedPolicy) (status int, answer string) {
	t.Helper()
	options := Options{Scheduler: scheduler.Options{Config: config.Default(), SafeVariables: overload.ReadVariables(os.Getenv)}, Log: slog.New(slog.DiscardHandler)}
	options.Scheduler.Config.Profiles = []v1alpha1.Profile{{Name: "mine", Policies: policies}}
	e, err := New(options)
	if err != nil {
		t.Fatal(err)
	}
	recorder := httptest.NewRecorder()
	e.ServeHTTP(recorder, httptest.NewRequest(http.MethodPost, "/scheduler/"+path, body))
	return recorder.Code, recorder.Body.String()
}

func decoded[T any](t *testing.T, path, body string, policies ...v1alpha1.WeightedPolicy) (result T) {
	t.Helper()
	status, answer := post(t, path, strings.NewReader(body), policies...)
	if err := stdjson.Unmarshal([]byte(answer), &result); status != http.StatusOK || err != nil {
		t.Fatalf("%s: status %d, %v: %s", path, status, err, answer)
	}
	return result
}

// asking is a pod of 1 CPU, and nodes of 8 with these annotations.
func asking(annotations ...string) string {
	var nodes []string
	for i, notes := range annotations {
		nodes = append(nodes, fmt.Sprintf(`{"metadata": {"name": "n%d", "annotations": {%s}}, "spec": {"podCIDR": "kept"}, "status": {"allocatable": {"cpu": "8", "memory": "8Gi"}}}`, len(annotations)-i, notes))
	}
	return `{"pod": {"Spec": {"containers": [{"resources": {"requests": {"cpu": "1"}}}]}}, "NODES": {"Items": [` + strings.Join(nodes, ",") + `]}}`
}

func free(mean, deviation int) string {
	return fmt.Sprintf(`"mean-free-cpu": "%d", "std-free-cpu": "%d"`, mean, deviation)
}

var workedExamples = asking(free(5000, 800), free(2600, 400), free(2600, 800), free(2200, 800), free(1808, 32), free(5000, 2880), "")

func TestTheOriginalsAnswers(t *testing.T) {
	for path, want := range map[string]string{
		"safe-overload": "[{n7 9} {n6 8} {n5 2} {n4 0} {n3 0} {n2 1} {n1 0}]",
		"safe-balance":  "[{n7 6} {n6 5} {n5 4} {n4 4} {n3 5} {n2 5} {n1 0}]",
	} {
		if got := fmt.Sprint(decoded[extenderv1.HostPriorityList](t, "priorities/"+path, workedExamples)); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
	result := decoded[extenderv1.ExtenderFilterResult](t, "predicates/safe-overload", workedExamples)
	if len(result.Nodes.Items) != 5 || result.Nodes.Items[0].Spec.PodCIDR != "kept" || result.Error != "" || result.NodeNames != nil ||
		len(result.FailedNodes) != 2 || !strings.Contains(result.FailedNodes["n4"], "risk of 0.38") {
		t.Errorf("got %+v", result)
	}
	if result := decoded[extenderv1.ExtenderBindingResult](t, "bind", "{}"); result.Error == "" {
		t.Error("a bind must be refused")
	}
}

func TestArgumentsOutrankVariables(t *testing.T) {
	failed := func(args string) int {
		policy := v1alpha1.WeightedPolicy{Policy: v1alpha1.Policy{Name: "SafeOverload"}}
		policy.Args.Raw = []byte(args)
		return len(decoded[extenderv1.ExtenderFilterResult](t, "predicates/safe-overload", workedExamples, policy).FailedNodes)
	}
	t.Setenv("SAFEPERCENTILE", "5")
	if byVariable, byArgument := failed("{}"), failed(`{"percentile": 50}`); byVariable != 4 || byArgument != 0 {
		t.Errorf("%d and %d nodes failed", byVariable, byArgument)
	}
	t.Setenv("SAFEPERCENTILE", "five")
	if failed("{}") != 2 {
		t.Error("a bad variable must give the default")
	}
}

func TestThePowerRouteRatesTheNodesTogether(t *testing.T) {
	drawing := func(peak int) string {
		return fmt.Sprintf(`"phd.uqtr.ca/power_idle": "100", "phd.uqtr.ca/power_max": "%d"`, peak)
	}
	body := asking(drawing(300), drawing(200), drawing(400))
	if got := fmt.Sprint(decoded[extenderv1.HostPriorityList](t, "priorities/power-aware", body)); got != "[{n3 5} {n2 10} {n1 0}]" {
		t.Errorf("got %s", got)
	}
	search := v1alpha1.WeightedPolicy{Policy: v1alpha1.Policy{Name: "PowerAware"}}
	search.Args.Raw = []byte(`{"optimizer": "Nsga2"}`)
	if got := fmt.Sprint(decoded[extenderv1.HostPriorityList](t, "priorities/power-aware", body, search)); got != "[{n3 0} {n2 10} {n1 0}]" {
		t.Errorf("with a search, got %s", got)
	}
}

type spaces struct{}

func (spaces) Read(into []byte) (int, error) {
	return copy(into, strings.Repeat(" ", min(len(into), 1<<16))), nil
}

func TestARequestThatCannotBeServedSaysWhy(t *testing.T) {
	for body, want := range map[string]string{
		``: "not an ExtenderArgs", `[1]`: "not an ExtenderArgs", `{"Pod": {}, "Nodes": {"items": [{}`: "not an ExtenderArgs",
		`{"Pod": null, "Nodes": {}}`: "no Pod", `{"Pod": {}}`: "neither",
		`{"Pod": {}, "Nodes": null, "NodeNames": ["n1"]}`:                                                       "--kubeconfig",
		`{"Pod": {}, "Nodes": {"items": [null]}}`:                                                               "items[0]: it has no metadata.name",
		`{"Pod": {"spec": {"overhead": {"cpu": "1e99999999"}}}, "Nodes": {}}`:                                   "spec.overhead.cpu",
		`{"Pod": {"spec": {"containers": [` + strings.Repeat("{},", 300_000) + `{}]}}, "NodeNames": []}`:        "limit of 250000 fields",
		`{"Pod": {}, "Nodes": {"items": [{"spec": {"taints": [` + strings.Repeat("{},", maxValues) + `{}]}}]}}`: "limit of 5000000 fields",
		`{"Pod": {}, "Nodes": {"items": [` + strings.Repeat("{},", maxNodes+1) + `{}]}}`:                        "limit of 20000 nodes",
	} {
		if got := decoded[extenderv1.ExtenderFilterResult](t, "predicates/safe-overload", body).Error; !strings.Contains(got, want) {
			t.Errorf("%.60s: got %q, want %q", body, got, want)
		}
		if status, got := post(t, "priorities/safe-balance", strings.NewReader(body)); status != http.StatusBadRequest || !strings.Contains(got, want) {
			t.Errorf("%.60s: got %d %q, want %q", body, status, got, want)
		}
	}
	if status, got := post(t, "priorities/safe-overload", spaces{}); status != http.StatusBadRequest || !strings.Contains(got, "128 MiB") {
		t.Errorf("an endless body got %d %q", status, got)
	}
	if status, got := post(t, "priorities/safe-overload", strings.NewReader(asking())); status != http.StatusOK || got != "[]" {
		t.Errorf("no nodes got %d %q", status, got)
	}
}
