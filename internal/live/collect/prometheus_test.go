package collect

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/berth-scheduler/berth/internal/input/usage"
)

func newCollector(t *testing.T, feed usage.Feed, pods ...usage.BoundPod) (*Collector, *strings.Builder) {
	t.Helper()
	log := &strings.Builder{}
	return &Collector{feed: feed, source: prometheus{feed}, history: usage.NewHistory(feed.Window.Duration), complaints: map[string]string{}, Options: Options{
		Log: slog.New(slog.NewTextHandler(log, nil)), Apply: func(task func()) { task() },
		Assignments: func(context.Context) (*usage.Assignments, error) {
			return &usage.Assignments{At: time.Now(), Nodes: []usage.NodePods{{Node: "n1", Pods: pods}}}, nil
		},
	}}, log
}

func (c *Collector) estimate(t *testing.T) usage.Estimate {
	assignments, _ := c.Assignments(t.Context())
	return c.history.Statistics(assignments).Nodes["n1"]
}

// canned answers range queries. Beside 1 of its own the node has had a pod of 4, which left three hours ago, and for an hour one of 2.
func canned(now time.Time, failing *string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		number := func(name string) float64 {
			value, _ := strconv.ParseFloat(r.FormValue(name), 64)
			return value
		}
		query := r.FormValue("query")
		if *failing != "" && strings.Contains(query, *failing) {
			http.Error(w, "down", http.StatusBadGateway)
			return
		}
		values := map[string][]string{}
		for at := number("start"); at <= number("end"); at += number("step") {
			total, hours := 1, (float64(now.Unix())-at)/3600
			if hours > 3 {
				total, values["old"] = 5, append(values["old"], fmt.Sprintf(`[%.3f,"4"]`, at))
			} else if hours < 1 {
				total, values["new"] = 3, append(values["new"], fmt.Sprintf(`[%.3f,"2"]`, at))
			}
			values[""] = append(values[""], fmt.Sprintf(`[%.3f,"%d"]`, at, total))
		}
		var series []string
		for pod, points := range values {
			if (pod == "") == strings.Contains(query, `id="/"`) {
				series = append(series, fmt.Sprintf(`{"metric":{"instance":"n1:10250","namespace":"ml","pod":%q},"values":[%s]}`, pod, strings.Join(points, ",")))
			}
		}
		_, _ = fmt.Fprintf(w, `{"status":"success","data":{"resultType":"matrix","result":[%s]}}`, strings.Join(series, ","))
	}
}

func TestThePastIsFetchedOnceTheSourceAnswers(t *testing.T) {
	now, failing := time.Now(), "container"
	server := httptest.NewServer(canned(now, &failing))
	defer server.Close()
	feed := usage.DefaultFeed()
	feed.PrometheusURL = server.URL
	// With this many pods the past comes in several answers.
	pods := []usage.BoundPod{{Key: "ml/new", Started: now.Add(-time.Hour)}}
	for i := range 3000 {
		pods = append(pods, usage.BoundPod{Key: fmt.Sprint("ml/unstarted-", i)})
	}
	c, log := newCollector(t, feed, pods...)
	for range 2 {
		if c.collect(t.Context()) || strings.Count(log.String(), "queries.nodeCPU") != 1 {
			t.Fatalf("a failure must be logged, and once:\n%s", log)
		}
	}
	failing = ""
	if got := c.collect(t.Context()); !got || math.Abs(c.estimate(t).Mean[usage.CPU]-3000) > 30 || math.Abs(c.estimate(t).Seconds-86400) > 900 {
		t.Errorf("got %+v, want a day at 3 CPUs\n%s", c.estimate(t), log)
	}
	failing = "POD"
	if time.Sleep(2 * time.Millisecond); !c.collect(t.Context()) || !strings.Contains(log.String(), "queries.podCPU") {
		t.Errorf("the nodes' figures must do without the pods':\n%s", log)
	}
}

func TestATokenAPrivateCAAndATenantAreUsedAndAPartialAnswerIsRefused(t *testing.T) {
	var warning atomic.Value
	warning.Store("PromQL info: it might not be a counter")
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer secret" || r.Header.Get("X-Scope-OrgID") != "ml" {
			http.Error(w, "who?", http.StatusUnauthorized)
			return
		}
		_, _ = fmt.Fprintf(w, `{"status":"success","warnings":[%q],"data":{"resultType":"matrix","result":[{"metric":{"node":"n1"},"values":[[%s,"2"]]}]}}`,
			warning.Load(), r.FormValue("start"))
	}))
	defer server.Close()
	dir := t.TempDir()
	for name, text := range map[string]string{
		"token": "secret", "ca.crt": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
		"http.yaml": fmt.Sprintf("{authorization: {credentials_file: %s/token}, tls_config: {ca_file: %[1]s/ca.crt}, http_headers: {X-Scope-OrgID: {values: [ml]}}}", dir),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	feed := usage.DefaultFeed()
	feed.PrometheusURL, feed.PrometheusHTTPConfig = server.URL, filepath.Join(dir, "http.yaml")
	if sample, err := (prometheus{feed}).sample(t.Context(), time.Now()); err != nil || sample.Nodes["n1"][usage.CPU] != 2000 {
		t.Fatalf("got %+v, with the error %v", sample, err)
	}
	warning.Store("a store did not answer")
	if sample, err := (prometheus{feed}).sample(t.Context(), time.Now()); sample != nil || !strings.Contains(fmt.Sprint(err), "a store did not answer") {
		t.Errorf("got %+v, with the error %v", sample, err)
	}
}

// nodeExporter has the series that kube-prometheus-stack has of a node n2, which uses 1.5 CPUs and 5 GB.
func nodeExporter(w http.ResponseWriter, _ *http.Request) {
	const exporter = `namespace="monitoring",pod="stack-prometheus-node-exporter-x7k2p"`
	now := time.Now().UnixMilli()
	w.Header().Set("Content-Type", "text/plain; version=0.0.4")
	for labels, use := range map[string]float64{`cpu="0",mode="user"`: 0.75, `cpu="0",mode="idle"`: 0.25, `cpu="1",mode="system"`: 0.75, `cpu="1",mode="iowait"`: 0.25} {
		_, _ = fmt.Fprintf(w, "node_cpu_seconds_total{%s,%s} %f %d\n", exporter, labels, use*float64(now-1e12)/1000, now)
	}
	_, _ = fmt.Fprintf(w, "node_memory_MemTotal_bytes{%s} 8e9\nnode_memory_MemAvailable_bytes{%[1]s} 3e9\nkube_pod_info{%[1]s,node=\"n2\"} 1\n", exporter)
}

// cadvisor has the series of a kubelet whose node uses 3 CPUs and 3 GB, and its one pod 2 of each.
func cadvisor(w http.ResponseWriter, _ *http.Request) {
	now := time.Now().UnixMilli()
	w.Header().Set("Content-Type", "text/plain; version=0.0.4")
	for labels, use := range map[string]float64{
		`id="/",container="",pod="",namespace=""`: 3, `id="/kubepods",container="",pod="",namespace=""`: 2,
		`id="/kubepods/a",container="",pod="a",namespace="ml"`: 2, `id="/kubepods/a/0",container="POD",pod="a",namespace="ml"`: 0.1,
		`id="/kubepods/a/1",container="app",pod="a",namespace="ml"`: 1.5, `id="/kubepods/a/2",container="proxy",pod="a",namespace="ml"`: 0.5,
	} {
		_, _ = fmt.Fprintf(w, "container_cpu_usage_seconds_total{%s,cpu=\"total\"} %f %d\n", labels, use*float64(now-1e12)/1000, now)
		_, _ = fmt.Fprintf(w, "container_memory_working_set_bytes{%s} %f %d\n", labels, use*1e9, now)
	}
}

func TestTheDefaultQueriesOnARealServer(t *testing.T) {
	program, err := exec.LookPath("prometheus")
	if err != nil {
		t.Skip("there is no prometheus on PATH")
	}
	kubelet := httptest.NewServer(http.HandlerFunc(cadvisor))
	defer kubelet.Close()
	stack := httptest.NewServer(http.HandlerFunc(nodeExporter))
	defer stack.Close()
	dir, target := t.TempDir(), kubelet.Listener.Addr().String()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	// Two jobs scrape the one kubelet, and name its node in different ways.
	if err := errors.Join(listener.Close(), os.WriteFile(filepath.Join(dir, "config.yaml"), fmt.Appendf(nil, `{global: {scrape_interval: 1s}, scrape_configs: [
 {job_name: a, static_configs: [{targets: [%q], labels: {node: n1}}]}, {job_name: b, static_configs: [{targets: [%[1]q], labels: {instance: n1}}]},
 {job_name: stack, static_configs: [{targets: [%q]}]}]}`, target, stack.Listener.Addr().String()), 0o600)); err != nil {
		t.Fatal(err)
	}
	server := exec.CommandContext(t.Context(), program, "--config.file", filepath.Join(dir, "config.yaml"), "--storage.tsdb.path", dir, "--web.listen-address", listener.Addr().String())
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })

	feed := usage.DefaultFeed()
	feed.PrometheusURL, feed.Window.Duration, feed.Interval.Duration = "http://"+listener.Addr().String(), time.Minute, time.Second
	for deadline := time.Now().Add(90 * time.Second); ; time.Sleep(500 * time.Millisecond) {
		// A new collector has only one sample of its own, so the rest is the server's past.
		c, log := newCollector(t, feed, usage.BoundPod{Key: "ml/a", Started: time.Now().Add(-time.Hour)})
		if c.collect(t.Context()); c.estimate(t).Seconds >= 3 {
			sample, err := c.source.sample(t.Context(), time.Now())
			if err != nil {
				t.Fatal(err)
			}
			if got := fmt.Sprintf("%.3g", sample.Nodes["n2"]); got != "[1.5e+03 5e+09]" {
				t.Errorf("node-exporter's node uses %s", got)
			}
			pod := sample.Pods["ml/a"]
			if got := fmt.Sprintf("%.3g %s %.3g %d", c.estimate(t).Mean, pod.Node, pod.Use, len(sample.Pods)); got != "[3e+03 3e+09] n1 [2e+03 2e+09] 1" {
				t.Errorf("got %s", got)
			}
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("nothing was measured:\n%s", log)
		}
	}
}
