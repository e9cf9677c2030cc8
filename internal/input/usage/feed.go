package usage

import (
	"errors"
	"fmt"
	"net/url"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Source is where use is read from.
type Source string

// The sources.
const (
	// Auto is MetricsAPI, once the policy is in use. A node that this has not measured is judged by its annotations.
	Auto        Source = "auto"
	Annotations Source = "annotations"
	MetricsAPI  Source = "metrics-api"
	Prometheus  Source = "prometheus"
)

// Feed says how use is measured. Policies with equal feeds share a collector.
type Feed struct {
	// Source is auto, annotations, metrics-api or prometheus. Auto is metrics-api, and annotations for a node that it lacks.
	Source Source `json:"source"`
	// Window is the time that mean and deviation cover.
	Window metav1.Duration `json:"window"`
	// Interval is the time between samples.
	Interval metav1.Duration `json:"interval"`
	// PrometheusURL is the server to ask, for the source prometheus.
	PrometheusURL string `json:"prometheusURL"`
	// PrometheusHTTPConfig is a file in the format of Prometheus' http_config, for a token, a private CA or a tenant header.
	PrometheusHTTPConfig string `json:"prometheusHTTPConfig"`
	// Queries replace the PromQL for the series of the kubelet and node-exporter.
	Queries Queries `json:"queries"`
}

// Queries are PromQL, giving cores and bytes.
type Queries struct {
	// NodeCPU gives the cores that each node uses.
	NodeCPU string `json:"nodeCPU"`
	// NodeMemory gives the bytes that each node uses.
	NodeMemory string `json:"nodeMemory"`
	// PodCPU gives the cores that each pod uses.
	PodCPU string `json:"podCPU"`
	// PodMemory gives the bytes that each pod uses.
	PodMemory string `json:"podMemory"`
}

// DefaultFeed has queries for the kubelet's cAdvisor series. Their max keeps a
// kubelet that two jobs scrape from counting twice. kube-prometheus-stack drops the
// kubelet's series of whole nodes, so there node-exporter's stand in, named through kube-state-metrics.
func DefaultFeed() Feed {
	const (
		node       = "node, kubernetes_io_hostname, instance"
		containers = `{pod!="", container!="", container!="POD"}`
	)
	ofNodes := func(series string) string { return "max by (" + node + ") (" + series + ")" }
	ofPods := func(series string) string {
		return "sum by (namespace, pod, " + node + ") (max by (namespace, pod, container, " + node + ") (" + series + "))"
	}
	orExporter := func(series string) string {
		const nodeOfExporter = `topk by (namespace, pod) (1, max by (namespace, pod, node) (kube_pod_info{pod=~".*node-exporter.*", node!=""}))`
		return " or on (node) max by (node) (" + series + " * on (namespace, pod) group_left (node) " + nodeOfExporter + ")"
	}
	const (
		busyCores = `sum by (namespace, pod) (max by (namespace, pod, cpu, mode) (irate(node_cpu_seconds_total{mode!~"idle|iowait|steal"}[5m])))`
		usedBytes = `max by (namespace, pod) (node_memory_MemTotal_bytes - node_memory_MemAvailable_bytes)`
	)
	return Feed{Source: Auto, Window: metav1.Duration{Duration: 24 * time.Hour}, Interval: metav1.Duration{Duration: time.Minute}, Queries: Queries{
		NodeCPU:    ofNodes(`irate(container_cpu_usage_seconds_total{id="/"}[5m])`) + orExporter(busyCores),
		NodeMemory: ofNodes(`container_memory_working_set_bytes{id="/"}`) + orExporter(usedBytes),
		PodCPU:     ofPods("irate(container_cpu_usage_seconds_total" + containers + "[5m])"),
		PodMemory:  ofPods("container_memory_working_set_bytes" + containers),
	}}
}

// Resolution is the step in which the feed's past is worth fetching.
func (f *Feed) Resolution() time.Duration {
	return max(f.Interval.Duration, (f.Window.Duration / slotsPerWindow).Truncate(time.Second))
}

// Validate says which argument is unusable.
func (f *Feed) Validate() error {
	address, err := url.Parse(f.PrometheusURL)
	switch {
	case f.Source != Auto && f.Source != Annotations && f.Source != MetricsAPI && f.Source != Prometheus:
		return fmt.Errorf("source: %q is not one of %s, %s, %s, %s", f.Source, Auto, Annotations, MetricsAPI, Prometheus)
	case f.Window.Duration < time.Second || f.Window.Duration > 31*24*time.Hour:
		return errors.New("window: it must be from 1s to 744h")
	case f.Interval.Duration < time.Second || f.Interval.Duration > MaxAge/3:
		return errors.New("interval: it must be from 1s to 5m")
	case f.Source != Prometheus && (f.PrometheusURL != "" || f.PrometheusHTTPConfig != "" || f.Queries != DefaultFeed().Queries):
		return errors.New("prometheusURL, prometheusHTTPConfig and queries: they need source: prometheus")
	case f.Source == Prometheus && (err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https"):
		return errors.New("prometheusURL: source prometheus needs an address such as http://prometheus.monitoring:9090")
	case f.Queries.NodeCPU == "" || f.Queries.NodeMemory == "" || f.Queries.PodCPU == "" || f.Queries.PodMemory == "":
		return errors.New("queries: none may be empty")
	}
	return nil
}
